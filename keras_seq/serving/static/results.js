// The part of a view that shows what the model said.

import { element, hint, problem } from "./elements.js";

/** Shows the latest piece of work only, so a slow answer never replaces a newer one. */
export class Results {
  #placeholder;
  #current = new AbortController();
  node = element("div", { className: "results", ariaLive: "polite" });

  constructor(placeholder) {
    this.#placeholder = hint(placeholder);
    this.clear();
  }

  stop() {
    this.#current.abort();
    this.node.ariaBusy = "false";
  }

  clear() {
    this.stop();
    this.node.replaceChildren(this.#placeholder);
  }

  /** Runs `work(show, signal)`. `show(...nodes)` replaces the content, and so does an error. */
  async update(work) {
    this.stop();
    const { signal } = (this.#current = new AbortController());
    const show = (...nodes) => signal.aborted || this.node.replaceChildren(...nodes);
    this.node.ariaBusy = "true";
    try {
      await work(show, signal);
    } catch (error) {
      show(problem(error));
    }
    if (!signal.aborted) this.node.ariaBusy = "false";
  }
}
