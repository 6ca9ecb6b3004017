// Write with a mouse, a finger or a pen, and see the best readings.

function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** The first point comes twice, so that a single dot is drawn. */
function outline(stroke) {
  return `M${stroke[0]}L${stroke.join(" ")}`;
}

/** Collects strokes in the pad's own units, so that ink survives a turn of the phone. */
class Pad {
  #history = [[]]; // the strokes after each change, which lets a clearing be undone too
  #drawing = null;
  #ink = svg("g", {});
  #changed;

  constructor(width, height, ruled, changed) {
    this.#changed = changed;
    const viewBox = `0 0 ${width} ${height}`;
    this.node = svg("svg", { class: "pad", viewBox, role: "img", "aria-label": "Writing pad" });
    if (ruled) this.node.append(svg("path", { class: "guide", d: `M${-width},${0.65 * height}h${3 * width}` }));
    this.node.append(this.#ink);
    const own = (handle) => (event) => event.pointerId === this.#drawing?.pointer && handle(event);
    this.node.addEventListener("pointerdown", (event) => this.#begin(event));
    this.node.addEventListener("pointermove", own((event) => this.#extend(event)));
    this.node.addEventListener("pointerup", own(() => this.#set([...this.strokes, this.#drawing.points])));
    for (const interruption of ["pointercancel", "lostpointercapture"]) {
      this.node.addEventListener(interruption, own(() => this.#redraw()));
    }
    this.node.addEventListener("contextmenu", (event) => event.preventDefault()); // a long press
  }

  get strokes() {
    return this.#history.at(-1);
  }

  get canUndo() {
    return this.#history.length > 1;
  }

  clear() {
    this.#set([]);
  }

  undo() {
    if (!this.canUndo) return;
    this.#history.pop();
    this.#redraw();
    this.#changed();
  }

  #set(strokes) {
    this.#history.push(strokes);
    this.#redraw();
    this.#changed();
  }

  /** Shows the finished strokes, and drops any other. */
  #redraw() {
    this.#drawing = null;
    this.#ink.replaceChildren(...this.strokes.map((stroke) => svg("path", { d: outline(stroke) })));
  }

  #begin(event) {
    // One pointer writes at a time. A touch that came before a pen was the hand that holds it.
    const overPalm = event.pointerType === "pen" && this.#drawing?.type === "touch";
    if (event.button !== 0 || (this.#drawing && !overPalm)) return;
    if (overPalm) this.#redraw();
    event.preventDefault();
    this.node.setPointerCapture(event.pointerId);
    const path = this.#ink.appendChild(svg("path", {}));
    this.#drawing = { pointer: event.pointerId, type: event.pointerType, points: [], path };
    this.#extend(event);
  }

  #extend(event) {
    const { points, path } = this.#drawing;
    const toPad = this.node.getScreenCTM().inverse();
    // A pen reports faster than the screen draws, and the browser folds those reports into one.
    const reports = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of reports.length ? reports : [event]) {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toPad);
      const point = [x, y].map((value) => Math.round(10 * value) / 10);
      if (`${point}` !== `${points.at(-1)}`) points.push(point);
    }
    path.setAttribute("d", outline(points));
  }
}

export default function view({ mode, labels }, { button, card, element, knownLabels, post, readingsOf, Results }) {
  const isText = mode === "text";
  const results = new Results("The readings appear as you write.");
  const pad = new Pad(isText ? 1000 : 400, isText ? 240 : 320, isText, changed);
  const undo = button("Undo", () => pad.undo());
  const clear = button("Clear", () => pad.clear());

  function changed() {
    undo.disabled = !pad.canUndo;
    clear.disabled = !pad.strokes.length;
    if (pad.strokes.length) results.update(read);
    else results.clear();
  }

  async function read(show, signal) {
    const { readings } = await post("read", { strokes: pad.strokes }, signal);
    show(...readingsOf(readings));
  }

  document.addEventListener("keydown", (event) => {
    if ((event.ctrlKey || event.metaKey) && event.key === "z") pad.undo();
  });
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
