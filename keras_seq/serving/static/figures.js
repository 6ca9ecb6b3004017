// Shows an answer about a table: its warnings, its charts, and its figures to download.

import { chart } from "./chart.js";
import { button, element, field, hint, replaceContent } from "./elements.js";

const CHARTS_A_PAGE = 24;
const MAX_OPEN_TABLES = 3;
const MAX_WARNINGS = 5; // the others are folded

/** Fills a select from `[value, label]` pairs, which may be too many to pass as arguments. */
export function setChoices(select, choices, chosen) {
  const options = new DocumentFragment();
  for (const [value, label] of choices) options.append(new Option(label, value, false, value === chosen));
  select.replaceChildren(options);
  select.disabled = choices.length < 2;
}

/** A pair such as `[24, "25 to 48 of 60"]` for each page. `fromEnd` counts pages from the last item. */
export function listPages(count, size, fromEnd = false) {
  return Array.from({ length: Math.ceil(count / size) }, (_, page) => {
    const start = page * size, stop = Math.min(count, start + size);
    const numbers = fromEnd ? [count - stop + 1, count - start, count] : [start + 1, stop, count];
    const [first, last, all] = numbers.map((number) => number.toLocaleString("en"));
    return [start, `${first} to ${last} of ${all}`];
  });
}

/** Each of `charts` has a `title`, `layers` and the options of `chart`. The input `search` filters them. */
export function showFigures({ warnings, csv }, charts, fileName, search) {
  const pages = element("select", { onchange: drawPage });
  const shown = element("div", { className: "stack", ariaLive: "off" }); // too much to read aloud
  const searchable = charts.length > MAX_OPEN_TABLES;
  let found;

  function find() {
    const wanted = searchable ? search.value.trim().toLowerCase() : "";
    found = charts.filter(({ title }) => title.toLowerCase().includes(wanted));
    setChoices(pages, listPages(found.length, CHARTS_A_PAGE));
    drawPage();
  }

  function drawPage() {
    const page = found.slice(+pages.value, +pages.value + CHARTS_A_PAGE), open = found.length <= MAX_OPEN_TABLES;
    const drawn = page.map(({ title, layers, ...options }) => chart(title, layers, { open, ...options }));
    replaceContent(shown, ...(page.length ? drawn : [hint("No chart has that in its title.")]));
  }

  search.oninput = find;
  find();
  const finders = searchable ? [field("Find", search), field("Charts", pages)] : [];
  const tools = element("div", { className: "row" }, ...finders, button("Download CSV", () => download(csv, fileName)));
  return [...listWarnings(warnings), tools, shown];
}

function listWarnings(warnings) {
  const line = (text) => element("p", { className: "warning" }, element("b", {}, "Warning: "), text);
  const first = warnings.slice(0, MAX_WARNINGS).map(line), rest = warnings.slice(MAX_WARNINGS);
  if (!rest.length) return first;
  const summary = element("summary", {}, `More warnings: ${rest.length.toLocaleString("en")}`);
  return [...first, element("details", {}, summary, element("p", { className: "answer" }, rest.join("\n\n")))];
}

function download(csv, fileName) {
  const href = URL.createObjectURL(new Blob(["\ufeff", csv], { type: "text/csv" })); // the mark tells Excel it is UTF-8
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
