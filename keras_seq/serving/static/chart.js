// Draws a prediction with its band. It is drawn again for each width, so its text keeps its size.

import { element } from "./elements.js";

const LETTER = 7; // pixels
const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MONTH = 30.44 * DAY;
const CLOCK_STEPS = [
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 15, 30].map((n) => n * unit)),
  ...[1, 3, 6, 12, 24, 48, 7 * 24, 14 * 24].map((n) => n * HOUR),
];

/**
 * `chart("load", [{kind: "band", name: "90% interval", x, low, high}, {kind: "mean", name, x, y}])`.
 * The other kinds are "history", "truth" and "points". Later layers lie on top. An x is a number or
 * an ISO 8601 date, which is shown as written, without its zone. A null leaves a gap.
 *
 * `axis` names x. The figures of the layers in `hover` appear under the pointer, and those of the
 * layers in `table`, which have the same x, in a table that starts `open` or closed. Their y may be text.
 * Each of `spans`, `{start, end, label, colour}`, shades a stretch of x. Its colour is a whole number.
 */
export function chart(title, layers, { axis = "", hover = layers, table, open = false, spans = [] } = {}) {
  const dated = layers.some(({ x }) => typeof x[0] === "string");
  const place = (some) =>
    some.filter(({ x }) => x.length).map((one) => ({ ...one, times: one.x, x: dated ? one.x.map(instant) : one.x }));
  [layers, hover] = [place(layers), place(hover)];
  const format = figureFormat(layers);
  const svg = shape("svg", { role: "img", "aria-label": `A chart of ${title}` });
  const tip = element("div", { className: "tip", role: "tooltip", hidden: true });
  const plot = element("div", { className: "plot" }, svg, tip);
  new ResizeObserver(([{ contentRect: { width, height } }]) => {
    if (!width) return;
    const { nodes, x } = drawn(layers, dated, width, height, spans.length ? 24 : 6); // room for their labels
    const cursor = shape("path", { class: "cursor" });
    const shades = shaded(spans, (time) => x(dated ? instant(time) : time), height);
    svg.replaceChildren(...shades, ...nodes, cursor);
    tip.hidden = true;
    plot.onpointermove = plot.onpointerdown = ({ clientX }) => {
      const { at, time, lines } = nearest(hover, x, clientX - svg.getBoundingClientRect().left, format);
      cursor.setAttribute("d", `M${x(at)},6V${height - 22}`);
      tip.replaceChildren(element("b", {}, `${axis} ${time}`), ...lines.map((line) => element("div", {}, line)));
      tip.hidden = false;
      const left = x(at) > width / 2 ? x(at) - tip.offsetWidth - 8 : x(at) + 8;
      tip.style.left = `${Math.max(0, Math.min(left, width - tip.offsetWidth))}px`;
    };
  }).observe(svg);
  plot.onpointerleave = ({ pointerType }) => (tip.hidden ||= pointerType !== "touch"); // a finger hides what it is on
  preventSidewaysFling(plot);
  const keys = layers.map(({ kind, name }) => element("span", { className: `muted ${kind}` }, name));
  const caption = element("figcaption", {}, element("bdi", {}, title), ...keys);
  const label = element("p", { className: "axis muted" }, axis);
  return element("figure", { className: "chart" }, caption, plot, label, table ? figureTable(axis, table, format, open) : "");
}

/** Chromium takes a quick swipe for a fling, and spends the next tap on stopping it. Scrolling and zooming still work. */
function preventSidewaysFling(plot) {
  let start;
  plot.addEventListener("pointerdown", (event) => (start = event));
  const onmove = (event) => {
    const [{ clientX, clientY }, second] = event.touches;
    const sideways = Math.abs(clientX - start.clientX) > Math.abs(clientY - start.clientY);
    if (sideways && !second && event.cancelable) event.preventDefault();
  };
  plot.addEventListener("touchmove", onmove, { passive: false });
}

/** Observed values are written in full, and estimates to three digits of their interval's width. */
function figureFormat(layers) {
  const band = layers.find(({ kind }) => kind === "band");
  const decimals = Math.max(0, 2 - Math.floor(Math.log10(band ? band.high.at(-1) - band.low.at(-1) : 0)));
  const digits = decimals <= 12 ? { minimumFractionDigits: decimals, maximumFractionDigits: decimals } : { maximumSignificantDigits: 6 };
  const estimate = new Intl.NumberFormat("en", { ...digits, signDisplay: "negative" });
  const observed = new Intl.NumberFormat("en", { maximumSignificantDigits: 15 });
  return (value, kind) => (typeof value === "number" ? (kind === "band" || kind === "mean" ? estimate : observed).format(value) : (value ?? ""));
}

/** The point that is drawn nearest to `left`, with a line for each layer that has a value there. */
function nearest(layers, x, left, format) {
  const closer = (a, b) => (Math.abs(x(b) - left) < Math.abs(x(a) - left) ? b : a);
  const at = layers.map((one) => one.x.reduce(closer)).reduce(closer);
  const found = layers.map((one) => ({ ...one, i: one.x.indexOf(at) })).filter(({ i }) => i >= 0);
  const lines = found.flatMap(({ kind, name, y, low, high, i }) => {
    const figure = (y ? [y] : [low, high]).map((values) => format(values[i], kind)).join(" to ");
    return figure ? `${name}: ${figure}` : [];
  });
  return { at, time: found[0].times[found[0].i], lines };
}

/** Its rows are made when it is opened, since a page may have many long tables. */
function figureTable(axis, layers, format, open) {
  const columns = layers.flatMap(({ kind, name, y, low, high }) =>
    y ? { kind, name, values: y } : [{ kind, name: "low", values: low }, { kind, name: "high", values: high }],
  );
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const head = element("thead", {}, row("th", [axis, ...columns.map(({ name }) => name)]));
  const body = element("tbody");
  const box = element("div", { className: "figures", tabIndex: 0 }, element("table", {}, head, body));
  const ontoggle = () =>
    body.replaceChildren(...layers[0].x.map((time, i) => row("td", [time, ...columns.map(({ kind, values }) => format(values[i], kind))])));
  const count = layers[0].x.length, title = `Table, ${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;
  return element("details", { open, ontoggle }, element("summary", {}, title), box);
}

function instant(text) {
  const [day, clock = "00:00"] = text.split(/[T ]/);
  return Date.parse(`${day}T${clock.replace(/[Z+-].*/, "")}Z`);
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function drawn(layers, dated, width, height, top) {
  const across = extent(layers.flatMap(({ x }) => x), 0.01, dated ? DAY : 0);
  const up = extent(layers.flatMap(({ y, low, high }) => y ?? low.concat(high)), 0.05);
  const rows = numberTicks(up, height / 35);
  const left = 10 + LETTER * Math.max(...rows.map(([, text]) => text.length)), bottom = height - 22;
  const [x, y] = [scale(across, left, width - 4), scale(up, bottom, top)];
  const columns = (dated ? dateTicks : numberTicks)(across, (width - left) / (dated ? 85 : 60));
  const grid = [...rows.map(([at]) => `M${left},${y(at)}H${width}`), ...columns.map(([at]) => `M${x(at)},6V${bottom}`)];
  let free = 0; // where the last label ended
  const labels = columns.flatMap(([at, text]) => {
    const half = (LETTER * text.length) / 2;
    if (x(at) - half < free || x(at) + half > width) return [];
    free = x(at) + half + LETTER;
    return shape("text", { x: x(at), y: height - 5, "text-anchor": "middle" }, text);
  });
  const nodes = [
    shape("path", { class: "grid", d: grid.join("") }),
    ...rows.map(([at, text]) => shape("text", { x: left - 6, y: y(at) + 4, "text-anchor": "end" }, text)),
    ...labels,
    ...layers.map((one) => shape("path", { class: one.kind + (one.x.length > 1 ? "" : " lone"), d: outline(one, x, y) })),
  ];
  return { nodes, x };
}

/** A path for each colour, and the label of each span that has room for it. */
function shaded(spans, x, height) {
  const outlines = new Map(), labels = [];
  for (const { start, end, label, colour } of spans) {
    outlines.set(colour, `${outlines.get(colour) ?? ""}M${x(start)},6H${x(end)}V${height - 22}H${x(start)}Z`);
    if (LETTER * `${label} `.length < x(end) - x(start)) labels.push(shape("text", { class: "span", x: x(start) + 3, y: 18 }, label));
  }
  // The golden angle keeps the first hues far apart.
  const paths = [...outlines].map(([colour, d]) => shape("path", { class: "span", d, color: `hsl(${220 + 137.5 * colour} 70% 50%)` }));
  return [...paths, ...labels];
}

function outline({ kind, x: xs, y: ys, low, high }, x, y) {
  const places = (values) => values.map((value, i) => (value === null ? null : `${x(xs[i])},${y(value)}`));
  if (kind === "band") return `M${[...places(low), ...places(high).reverse()].filter(Boolean).join("L")}Z`;
  // A line of no length has round ends, and so is a dot.
  const piece = (place, i, all) => (kind !== "points" && all[i - 1] ? `L${place}` : `M${place}h0`);
  return places(ys).map((place, i, all) => (place ? piece(place, i, all) : "")).join("");
}

/** The least and the greatest value, with a margin, and apart even if they are all alike. */
function extent(values, margin, room) {
  values = values.filter(Number.isFinite);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0] ?? 0));
  const pad = high - low > 1e-13 * Math.abs(low) ? margin * (high - low) : room || Math.abs(low) / 10 || 1;
  return [low - pad, high + pad];
}

function scale([low, high], start, end) {
  return (value) => +(start + ((value - low) / (high - low)) * (end - start)).toFixed(1);
}

/** The least of 1, 2, 5, 10, 20 and so on that is `least` or more. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((n) => n * power >= least);
}

function multiples([low, high], step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** Up to `most` pairs of a place and its label. */
function numberTicks([low, high], most) {
  const step = roundStep((high - low) / Math.max(most, 3)), size = Math.max(-low, high);
  const maximumSignificantDigits = Math.min(17, 2 + Math.floor(Math.log10(size / step)));
  const notation = size < 1e-4 || size >= 1e15 ? "scientific" : step >= 1e4 ? "compact" : "standard";
  const { format } = new Intl.NumberFormat("en", { notation, maximumSignificantDigits, useGrouping: size >= 1e4 });
  return multiples([low, high], step).map((at) => [at, at ? format(at) : "0"]);
}

function dateTicks([low, high], most) {
  const least = (high - low) / Math.max(most, 3);
  const written = (at, start, end) => new Date(at).toISOString().slice(start, end).replace("T", " ");
  const step = least < SECOND / 2 ? roundStep(Math.max(least, 1)) : CLOCK_STEPS.find((one) => one >= least);
  if (step) {
    const end = step < SECOND ? 23 : step < MINUTE ? 19 : 16;
    return multiples([low, high], step).map((at) => [at, at % DAY ? written(at, 11, end) : written(at, 0, 10)]);
  }
  const months = [1, 2, 3, 6, 12].find((n) => n * MONTH >= least) ?? 12 * roundStep(least / MONTH / 12);
  const month = (at) => 12 * new Date(at).getUTCFullYear() + new Date(at).getUTCMonth();
  const starts = multiples([month(low) + 1, month(high)], months).map((n) => new Date(0).setUTCFullYear(0, n));
  return starts.map((at) => [at, written(at, 0, months < 12 ? 7 : 4)]);
}
