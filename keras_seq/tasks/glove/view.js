// Look up a word's neighbours, and walk from one to the next.

export default function view({ words, suggestions }, { button, card, element, field, post, ranking, Results }) {
  const results = new Results("The nearest words appear here, each with its cosine.");
  const word = element("input", { type: "search", dir: "auto", autocapitalize: "none", spellcheck: false });

  async function lookUp(asked, show, signal) {
    const { neighbours } = await post("neighbours", { word: asked }, signal);
    const rows = neighbours.map(({ word, cosine }) => ({
      label: link(word),
      share: cosine,
      figure: cosine.toFixed(3),
    }));
    show(element("h3", {}, "Nearest to “", element("bdi", {}, asked), "”"), ranking(rows));
  }

  function link(target) {
    return button(target, () => {
      word.value = target;
      form.requestSubmit();
    });
  }

  const form = element(
    "form",
    { className: "row" },
    field(`One of ${words.toLocaleString("en")} words`, word),
    element("button", { type: "submit" }, "Look up"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const asked = word.value.trim();
    if (asked) results.update((show, signal) => lookUp(asked, show, signal));
    else results.clear();
  };
  const offers = [element("p", { className: "muted" }, "Or try"), element("div", { className: "row" }, ...suggestions.map(link))];
  return [card("Look up a word", form, ...offers), card("Neighbours", results.node)];
}
