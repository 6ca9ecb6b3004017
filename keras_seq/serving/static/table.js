// A field for a table, which is pasted, typed or taken from a file, and a form around one.

import { TransientError } from "./api.js";
import { button, card, element, field } from "./elements.js";
import { Results } from "./results.js";

const MAX_BYTES = 4_000_000; // what a request has room for
const FLAG = { True: true, False: false }; // as the server's messages spell them
const CHOICES = { day_first: FLAG, header: FLAG, wide: FLAG, decimal: { "point (1.5)": ".", "comma (1,5)": "," } };
const LISTS = ["time_column", "missing_values"];

/** `{node, text}`, where `text` is the textarea. `onchosen()` follows the choice of a file. */
export function tableField(name, { value = "", placeholder = "", note = "", onchosen = () => {} } = {}) {
  const text = element("textarea", { name: "table", className: "code", rows: 7, spellcheck: false, value, placeholder });
  const chooser = element("input", { type: "file", accept: ".csv,.tsv,.txt,.ts", hidden: true });
  const status = element("span", { className: "muted", role: "status" }, note);
  let latest = null; // the file that is being read, unless an edit or another file has come since
  text.addEventListener("input", () => {
    latest = null;
    status.replaceChildren();
  });
  chooser.onchange = async () => {
    const [file] = chooser.files;
    chooser.value = ""; // so that the same file can be chosen again
    if (!file) return;
    latest = file;
    status.textContent = `Reading ${file.name}`;
    const content = await readText(file).catch(() => null);
    if (latest !== file) return;
    if (content === null) {
      const reason = `${file.name} cannot be used. Choose UTF-8 text of at most 4 MB.`;
      return status.replaceChildren(element("span", { className: "problem" }, reason));
    }
    text.value = content;
    status.textContent = file.name;
    onchosen();
  };
  const choice = element("div", { className: "row" }, button("Choose a CSV file", () => chooser.click()), chooser, status);
  return { node: element("div", { className: "stack" }, field(name, text), choice), text };
}

async function readText(file) {
  return file.size > MAX_BYTES ? null : new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
}

/**
 * A table, the `options` for reading it, and more `fields`, each with the name that the request has for it.
 * `ask(request, signal)` gives the nodes to show for the table and the options.
 */
export class TableForm {
  search = element("input", { type: "search" }); // for `showFigures`, and kept from one answer to the next
  #results = new Results("The answer appears here.");
  #changed;
  #form;
  #panel;
  #options;
  #ask;

  constructor({ name, example, options, fields, action, ask }) {
    const note = "These rows are made up. Paste your own, or choose a file.";
    const table = tableField(name, { value: example, note, onchosen: () => this.update() });
    const grid = element("div", { className: "columns options" }, ...Object.entries(options).map(optionField));
    const controls = element("div", { className: "row" }, ...fields, element("button", { type: "submit" }, action));
    this.#ask = ask;
    this.#options = Object.keys(options);
    this.#changed = element("p", { hidden: true }, `The input has changed. Press ${action} for a new answer.`);
    this.#panel = element("details", {}, element("summary", {}, "Reading options"), grid);
    this.#form = element("form", { className: "stack", noValidate: true }, table.node, this.#panel, controls);
    this.#form.oninput = () => {
      this.#results.outdate();
      this.#changed.hidden = false;
    };
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.update();
    };
  }

  /** Asks about the example, and gives the page's cards. */
  start(title, ...notes) {
    const cards = [card("Paste or choose a table", this.#form), card(title, ...notes, this.#changed, this.#results.node)];
    for (const one of cards) one.classList.add("wide");
    this.update();
    return cards;
  }

  update() {
    this.#results.update(async (show, signal) => {
      const controls = [...this.#form.elements];
      for (const control of controls) control.ariaInvalid = null;
      this.#changed.hidden = true;
      try {
        controls.forEach(checkNumber);
        const request = { table: this.#control("table").value, csv: true };
        for (const name of this.#options) request[name] = readOption(this.#control(name));
        show(...(await this.#ask(request, signal)));
      } catch (error) {
        throw signal.aborted || error instanceof TransientError ? error : this.#explain(error);
      }
    });
  }

  #control(name) {
    return this.#form.elements.namedItem(name);
  }

  /** Marks the box that an error starts with, and names it as the page does. Shows any option that it asks for. */
  #explain({ message, status }) {
    if (status === 413) message = "table: This is too long to send. Give at most 4 MB, or use keras-seq predict.";
    if (this.#options.some((name) => message.includes(name))) this.#panel.open = true;
    const [, name = ""] = message.match(/^(\w+)[:=[]/) ?? [];
    const control = this.#control(name);
    if (!control) return new Error(message);
    control.ariaInvalid = "true";
    return new Error(control.labels[0].firstChild.textContent + message.slice(name.length));
  }
}

function checkNumber({ name, validity, min, max, step }) {
  if (validity.valid) return;
  const [low, high] = [min, max].map((limit) => Number(limit).toLocaleString("en"));
  throw new Error(`${name}: Give a ${step === "any" ? "" : "whole "}number ${max ? `from ${low} to ${high}` : `of at least ${low}`}.`);
}

function optionField([name, help]) {
  let control = element("input", { name, placeholder: "automatic", autocapitalize: "none", spellcheck: false });
  if (name in CHOICES) {
    control = element("select", { name }, ...["automatic", ...Object.keys(CHOICES[name])].map((text) => new Option(text)));
  } else if (LISTS.includes(name)) {
    control = element("textarea", { name, rows: 1, placeholder: "automatic", autocapitalize: "none", spellcheck: false });
    help += " Put each on its own line.";
  }
  return element("div", {}, field(name, control), element("p", { className: "muted" }, help));
}

/** Undefined if it is left to the run. */
function readOption({ name, value }) {
  if (name in CHOICES) return CHOICES[name][value];
  const lines = value.split("\n").map((line) => line.trim()).filter(Boolean);
  return LISTS.includes(name) && lines.length ? lines : lines[0];
}
