// Type sentences, and see their spans with their labels.

const PAUSE = 120; // milliseconds without a key before the text is sent
const GOLDEN_ANGLE = 137.5; // degrees of hue, which keep any number of labels apart

export default function view({ labels, scheme }, { card, element, field, hint, percent, post, Results }) {
  const noun = scheme === "plain" ? "Tags" : "Spans";
  const results = new Results(`${noun} appear as you type.`);
  const text = element("textarea", { rows: 6, dir: "auto", spellcheck: false });

  function styled(style, ...parts) {
    const node = element(...parts);
    Object.assign(node.style, style);
    return node;
  }

  /** The label is always written out, so its colour only helps. */
  function highlight(label, words, title = "") {
    const colour = `oklch(0.7 0.15 ${250 + GOLDEN_ANGLE * labels.indexOf(label)})`;
    const tint = `color-mix(in srgb, ${colour} 30%, var(--card))`;
    const box = { padding: "0.1em 0.3em", marginInline: "0.1em", borderRadius: "0.3em", boxDecorationBreak: "clone" };
    const name = styled({ fontSize: "0.8rem", fontWeight: 600 }, "bdi", {}, label);
    const parts = words ? [words, "\u00a0", name] : [name]; // a label stays on the line of its last word
    return styled({ ...box, background: tint, color: "inherit" }, "mark", { title }, ...parts);
  }

  function sentence(line, spans) {
    const characters = [...line]; // offsets count code points, and a string's indices do not
    const parts = [];
    let done = 0;
    for (const { label, start, end, probability } of spans) {
      const words = characters.slice(start, end).join("");
      parts.push(characters.slice(done, start).join(""), highlight(label, words, percent(probability)));
      done = end;
    }
    parts.push(characters.slice(done).join(""));
    return styled({ whiteSpace: "pre-wrap", fontSize: "1.15rem", lineHeight: 1.9 }, "p", { dir: "auto" }, ...parts);
  }

  async function tag(show, signal) {
    await new Promise((resume) => setTimeout(resume, PAUSE));
    const texts = text.value.split("\n").filter((line) => line.trim());
    const { spans } = await post("spans", { texts }, signal);
    const lines = texts.map((line, index) => sentence(line, spans[index]));
    show(...lines, ...(spans.flat().length ? [] : [hint("The model finds no spans.")]));
  }

  text.oninput = () => (text.value.trim() ? results.update(tag) : results.clear());
  const legend = element("div", { className: "row" }, ...labels.map((label) => highlight(label, "")));
  const known = element("details", {}, element("summary", {}, "The model's labels"), legend);
  return [card("Type one sentence a line", field("Text", text)), card(noun, results.node, known)];
}
