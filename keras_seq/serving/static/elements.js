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

/** Turn it off with `ariaDisabled`, since `disabled` would take the keyboard's focus from it. */
export function button(text, onclick) {
  const node = element("button", { type: "button" }, text);
  node.onclick = (event) => node.ariaDisabled === "true" || onclick?.(event);
  return node;
}

/** `replaceChildren` that keeps the page's scroll position and the keyboard's focus. */
export function replaceContent(node, ...children) {
  const focused = node.contains(document.activeElement) ? document.activeElement : null;
  // A page that gets shorter scrolls back. Allow that only as far as it takes to see the node.
  const scrolled = scrollY + Math.min(0, node.getBoundingClientRect().top);
  document.body.style.minHeight = `calc(${scrolled}px + 100dvh)`;
  node.replaceChildren(...children);
  node.tabIndex = -1;
  if (focused) (focused.isConnected ? focused : node).focus({ preventScroll: true });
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

/** A recogniser's best reading, over the bars of all. A whole text can be right at a low probability, unlike a symbol. */
export function readingsOf(readings, mode) {
  const unsure = mode === "symbol" && readings[0].probability < 0.5;
  const rows = readings.map(({ text, probability }, place) => ({
    label: text || "(nothing)",
    share: probability,
    chosen: place === 0 && !unsure,
  }));
  const headline = element("p", { className: "headline", dir: "auto" }, unsure ? "not sure" : (rows[0]?.label ?? ""));
  headline.classList.toggle("unsure", unsure);
  return [headline, ranking(rows)];
}

export function knownLabels(labels, most = 100) {
  const more = labels.length > most ? ` and ${labels.length - most} more` : "";
  return element("p", { className: "muted" }, `It knows ${labels.slice(0, most).join(" ")}${more}`);
}
