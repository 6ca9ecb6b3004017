// Write with a mouse, a finger or a pen, and see the best readings.

// In pixels of the screen. The model scales ink to one size, so it would read a tap's slip as a line.
const MAX_SLIP = { symbol: 8, text: 3 }; // a text has commas
const MAX_DRIFT = 24; // of a finger that rests while another writes

function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** The first point comes twice, so that a single dot is drawn. */
function outline(stroke) {
  return svg("path", { d: `M${stroke[0]}L${stroke.join(" ")}` });
}

/** Collects strokes in the pad's own units, so that ink survives a turn of the phone. */
class Pad {
  #history = [[]]; // the strokes after each change, which lets a clearing be undone too
  #pointers = new Map(); // those that are down, by id
  #finished = svg("g", {});
  #unfinished = svg("g", {});
  #maxSlip;
  #changed;

  constructor(mode, changed) {
    this.#maxSlip = MAX_SLIP[mode];
    this.#changed = changed;
    const [width, height] = mode === "text" ? [1000, 240] : [400, 320];
    const viewBox = `0 0 ${width} ${height}`;
    this.node = svg("svg", { class: "pad", viewBox, role: "img", "aria-label": "Writing pad" });
    if (mode === "text") this.node.append(svg("path", { class: "guide", d: `M${-width},${0.65 * height}h${3 * width}` }));
    this.node.append(this.#finished, this.#unfinished);
    const follow = (type, handle) =>
      this.node.addEventListener(type, (event) => {
        handle(event, this.#pointers.get(event.pointerId));
        this.#unfinished.replaceChildren(...this.#writing.map(({ points }) => outline(points)));
      });
    follow("pointerdown", (event) => this.#begin(event));
    follow("pointermove", (event, pointer) => pointer && this.#extend(event, pointer));
    follow("pointerup", (event, pointer) => pointer && this.#end(event, pointer));
    for (const type of ["pointercancel", "lostpointercapture"]) follow(type, (event) => this.#pointers.delete(event.pointerId));
    // Chromium takes a quick stroke for a fling, and spends the next tap on stopping it.
    this.node.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
    this.node.addEventListener("contextmenu", (event) => event.preventDefault()); // a long press
  }

  get strokes() {
    return this.#history.at(-1);
  }

  get canUndo() {
    return this.#history.length > 1;
  }

  /** The pointers that are down, without the fingers that rest. */
  get #writing() {
    return [...this.#pointers.values()].filter(({ mayRest, reach }) => !mayRest || reach > MAX_DRIFT);
  }

  clear() {
    this.#dropUnfinished();
    this.#history.push([]);
    this.#redraw();
  }

  /** Takes back the stroke that is being written, or else the last change. */
  undo() {
    if (this.#writing.length) return this.#dropUnfinished();
    if (!this.canUndo) return;
    this.#history.pop();
    this.#redraw();
  }

  #dropUnfinished() {
    this.#pointers.clear();
    this.#unfinished.replaceChildren();
  }

  #redraw() {
    this.#finished.replaceChildren(...this.strokes.map(outline));
    this.#changed();
  }

  #begin(event) {
    // A touch that comes before a pen, or with it, is the hand that holds it.
    if (event.button !== 0 || this.#writing.some(({ type }) => type === "pen")) return;
    if (event.pointerType === "pen") this.#dropUnfinished();
    event.preventDefault();
    this.node.setPointerCapture(event.pointerId);
    const pointer = { type: event.pointerType, start: event, points: [], reach: 0, mayRest: false };
    this.#pointers.set(event.pointerId, pointer);
    this.#extend(event, pointer);
  }

  #extend(event, pointer) {
    const { points, start } = pointer;
    const toPad = this.node.getScreenCTM().inverse();
    // A pen reports faster than the screen draws, and the browser folds those reports into one.
    const reports = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of reports.length ? reports : [event]) {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toPad);
      const point = [x, y].map((value) => Math.round(10 * value) / 10);
      if (`${point}` !== `${points.at(-1)}`) points.push(point);
      pointer.reach = Math.max(pointer.reach, Math.hypot(clientX - start.clientX, clientY - start.clientY));
    }
    // A finger rests if it stays where it is while another pointer lands or writes.
    if (event !== start && pointer.reach <= MAX_DRIFT) return;
    for (const other of this.#pointers.values()) other.mayRest ||= other !== pointer && other.type === "touch";
  }

  #end(event, pointer) {
    const wrote = this.#writing.includes(pointer);
    this.#pointers.delete(event.pointerId);
    if (!wrote) return;
    const stroke = pointer.reach > this.#maxSlip ? pointer.points : pointer.points.slice(0, 1);
    this.#history.push([...this.strokes, stroke]);
    this.#redraw();
  }
}

/** By the key's letter, or by its place on a keyboard that has no Latin letters. */
function isUndoKey({ ctrlKey, metaKey, shiftKey, key, code }) {
  const isZ = /^[ -~]$/.test(key) ? key.toLowerCase() === "z" : code === "KeyZ";
  return (ctrlKey || metaKey) && !shiftKey && isZ;
}

/** A browser makes no click of a tap while another finger is on the screen. */
function clickBesideRestingFinger(event) {
  if (!event.touches.length || !event.cancelable) return;
  const [{ clientX, clientY }] = event.changedTouches;
  event.preventDefault();
  if (document.elementFromPoint(clientX, clientY) === event.target) event.target.click();
}

export default function view({ mode, labels }, { button, card, element, knownLabels, post, readingsOf, Results }) {
  const isText = mode === "text";
  const results = new Results("The readings appear as you write.");
  const pad = new Pad(mode, changed);
  const undo = button("Undo", () => pad.undo());
  const clear = button("Clear", () => pad.clear());

  function changed() {
    undo.ariaDisabled = !pad.canUndo;
    clear.ariaDisabled = !pad.strokes.length;
    if (pad.strokes.length) results.update(read);
    else results.clear();
  }

  async function read(show, signal) {
    const { readings } = await post("read", { strokes: pad.strokes }, signal);
    show(...readingsOf(readings, mode));
  }

  for (const each of [undo, clear]) each.addEventListener("touchend", clickBesideRestingFinger);
  document.addEventListener("keydown", (event) => isUndoKey(event) && pad.undo());
  changed();

  const cards = [
    card(isText ? "Write a word or a line" : "Write one symbol", pad.node, element("div", { className: "row" }, undo, clear)),
    card("Readings", results.node, knownLabels(labels)),
  ];
  if (isText) {
    for (const each of cards) each.classList.add("wide");
    pad.node.style.height = "14rem";
  }
  return cards;
}
