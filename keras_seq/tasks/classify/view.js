// Type a text, and see its classes.

const PAUSE = 120; // milliseconds without a key before the text is sent

export default function view({ labels }, { card, element, field, post, ranking, Results }) {
  const results = new Results(`The likeliest of ${labels.length} classes appear as you type.`);
  const text = element("textarea", { rows: 6, dir: "auto" });

  async function classify(show, signal) {
    await new Promise((resume) => setTimeout(resume, PAUSE));
    const { labels: chosen, classes } = await post("classify", { text: text.value }, signal);
    const rows = classes.map(({ label, probability }) => ({
      label,
      share: probability,
      chosen: chosen.includes(label),
    }));
    const verdict = chosen.length ? chosen.join(", ") : "(no label)";
    show(element("p", { className: "headline", dir: "auto" }, verdict), ranking(rows));
  }

  text.oninput = () => (text.value.trim() ? results.update(classify) : results.clear());
  return [card("Type or paste a text", field("Text", text)), card("Classes", results.node)];
}
