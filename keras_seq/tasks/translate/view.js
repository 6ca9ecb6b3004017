// Type sentences, and see their translations and where the decoder looked.

const PAUSE = 250; // milliseconds without a key before the text is sent
const MOST_CELLS = 10_000;

export default function view({ beam: usualBeam, most_beam: mostBeam, most_characters: mostCharacters }, kit) {
  const { button, card, element, field, hint, percent, post, Results } = kit;
  const translations = new Results("The translation appears as you type.");
  const map = new Results("Each row shows where the decoder looked for one piece of the translation.");
  const text = element("textarea", { rows: 5, dir: "auto", spellcheck: false });
  const beam = element("input", { type: "number", min: 1, max: mostBeam, placeholder: usualBeam });
  const list = element("ol", { className: "lines" });
  let chosen = 0; // the index of the line that the map is for
  let mapped = null; // what the map was last asked for

  const search = () => (beam.value ? { beam: Number(beam.value) } : {});
  const tooLong = (line) => [...line].length > mostCharacters;
  const pause = () => new Promise((resume) => setTimeout(resume, PAUSE));

  /** A piece inside a word is shown with a hyphen before it. */
  function heading(pieces, index, scope) {
    const inside = index > 0 && /\p{LC}$/u.test(pieces[index - 1]) && /^\p{LC}/u.test(pieces[index]);
    const shown = inside ? `-${pieces[index]}` : pieces[index].replace(/^▁(?=.)/u, "");
    return element("th", { scope }, element("bdi", {}, shown));
  }

  function table({ source, target, weights }) {
    const rows = weights.map((row, index) => {
      const cells = row.map((weight, column) => {
        const cell = element("td", { title: `${target[index]} ← ${source[column]}: ${percent(weight)}` });
        cell.style.setProperty("--share", weight);
        return cell;
      });
      return element("tr", {}, heading(target, index, "row"), ...cells);
    });
    const top = element("tr", {}, element("td"), ...source.map((_, index) => heading(source, index, "col")));
    const parts = [element("thead", {}, top), element("tbody", {}, ...rows)];
    const heat = element("div", { className: "heat", tabIndex: 0 }, element("table", {}, ...parts));
    const cue = element("p", { className: "muted", hidden: true }, "Scroll sideways for the rest of the sentence →");
    new ResizeObserver(() => (cue.hidden = heat.scrollWidth <= heat.clientWidth)).observe(heat);
    return element("div", {}, cue, heat);
  }

  async function translate(show, signal) {
    await pause();
    const texts = text.value.split("\n");
    const long = texts.findIndex(tooLong);
    if (long >= 0) {
      const limit = mostCharacters.toLocaleString("en");
      throw new Error(`Line ${long + 1} is past the limit of ${limit} characters. Put each sentence on a line of its own.`);
    }
    const answer = await post("translate", { texts, ...search() }, signal);
    list.replaceChildren(...answer.translations.map((line, index) => listItem(line, index, texts[index])));
    show(list);
    choose(chosen);
  }

  function listItem(translation, index, source) {
    const line = element("p", { dir: "auto" }, translation);
    if (!source.trim()) return element("li", {}, line);
    const number = Object.assign(button(index + 1), { value: index, ariaLabel: `Map of line ${index + 1}` });
    return element("li", { onclick: () => choose(index) }, number, line);
  }

  /** The map is of the line at `index`, or of the nearest one above that has text. */
  function choose(index) {
    const lines = text.value.split("\n");
    const filled = (line) => line.trim();
    const above = lines.slice(0, index + 1).findLastIndex(filled);
    chosen = above >= 0 ? above : lines.findIndex(filled);
    for (const number of list.querySelectorAll("button")) number.ariaPressed = +number.value === chosen;
    const request = { text: lines[chosen], ...search() };
    if (mapped === (mapped = JSON.stringify([chosen, request]))) return;
    if (!request.text) return map.clear();
    const caption = element("h3", { className: "caption" }, `Line ${chosen + 1}: `, element("bdi", {}, request.text));
    map.update(async (show, signal) => {
      await pause();
      try {
        const found = tooLong(request.text) ? null : await post("attention", request, signal);
        const fits = found && found.source.length * found.target.length <= MOST_CELLS;
        show(caption, fits ? table(found) : hint("This sentence is too long to draw."));
      } catch (error) {
        if (!signal.aborted) mapped = null; // so that choosing the line asks again
        throw error;
      }
    });
  }

  function changed(index) {
    if (text.value.trim()) translations.update(translate);
    else translations.clear();
    choose(index);
  }

  const caretLine = () => text.value.slice(0, text.selectionStart).split("\n").length - 1;
  text.oninput = () => changed(caretLine());
  beam.oninput = () => changed(chosen);
  text.onkeyup = text.onclick = () => choose(caretLine());

  const typed = card("Type one sentence a line", field("Text", text), field("Beam", beam));
  const both = element("div", { className: "columns" }, typed, card("Translation", translations.node));
  const help = element("p", { className: "muted" }, "To choose a line, put the cursor on it or click its translation.");
  return [element("div", { className: "stack" }, both, card("Attention", help, map.node))];
}
