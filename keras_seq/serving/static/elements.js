// Builds the page from nodes. A string only ever becomes a text node, never markup.

/** `element("p", {className: "muted"}, "text", child)`. Properties are the DOM's. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function card(title, ...children) {
  return element("section", { className: "card" }, element("h2", {}, title), ...children);
}

/** A control under its name. */
export function field(name, control) {
  return element("label", { className: "field" }, element("span", {}, name), control);
}

export function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

/** A line in place of a result. */
export function hint(text) {
  return element("p", { className: "hint muted" }, text);
}

export function problem(error) {
  return element("p", { className: "problem", role: "alert" }, error.message);
}

export function percent(probability) {
  return `${(100 * probability).toFixed(1)}%`;
}

/** Bars for rows of `{label, share, figure, chosen}`. `share` is from 0 to 1. */
export function ranking(rows) {
  const items = rows.map(({ label, share, figure = percent(share), chosen = false }) => {
    const item = element(
      "li",
      { className: chosen ? "chosen" : "" },
      element("bdi", { className: "label" }, label),
      element("span", { className: "figure" }, figure),
    );
    item.style.setProperty("--share", Math.max(0, Math.min(1, share)));
    return item;
  });
  return element("ol", { className: "ranking" }, ...items);
}

/** A recogniser's best reading, over the bars of all. */
export function readingsOf(readings) {
  const rows = readings.map(({ text, probability }, place) => ({
    label: text || "(nothing)",
    share: probability,
    chosen: place === 0,
  }));
  return [element("p", { className: "headline", dir: "auto" }, rows[0]?.label ?? ""), ranking(rows)];
}

export function knownLabels(labels, most = 100) {
  const more = labels.length > most ? ` and ${labels.length - most} more` : "";
  return element("p", { className: "muted" }, `It knows ${labels.slice(0, most).join(" ")}${more}`);
}
