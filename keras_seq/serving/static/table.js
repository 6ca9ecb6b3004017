// A field for a table, which is pasted, typed or taken from a file.

import { button, element, field } from "./elements.js";

const MOST_BYTES = 4_000_000; // what a request has room for

/** `{node, text}`, where `text` is the textarea. `onchosen()` follows the choice of a file. */
export function tableField(name, { value = "", placeholder = "", onchosen = () => {} } = {}) {
  const text = element("textarea", { className: "code", rows: 7, spellcheck: false, value, placeholder });
  const chooser = element("input", { type: "file", accept: ".csv,.tsv,.txt", hidden: true });
  const note = element("span", { className: "muted", role: "status" });
  chooser.onchange = async () => {
    const [file] = chooser.files;
    chooser.value = ""; // so that the same file can be chosen again
    try {
      if (file.size > MOST_BYTES) throw new RangeError();
      text.value = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    } catch {
      note.textContent = `${file.name} cannot be used. Choose UTF-8 text of at most 4 MB.`;
      return;
    }
    note.textContent = file.name;
    onchosen();
  };
  const choice = element("div", { className: "row" }, button("Choose a CSV file", () => chooser.click()), chooser, note);
  return { node: element("div", { className: "stack" }, field(name, text), choice), text };
}
