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

  /** Dims the content, which no longer answers the input, until it is replaced. */
  outdate() {
    this.stop();
    this.node.classList.add("outdated");
  }

  clear() {
    this.stop();
    this.#show(this.#placeholder);
  }

  /** Runs `work(show, signal)`. `show(...nodes)` replaces the content, and so does an error. */
  async update(work) {
    this.outdate();
    const { signal } = (this.#current = new AbortController());
    const show = (...nodes) => signal.aborted || this.#show(...nodes);
    this.node.ariaBusy = "true";
    try {
      await work(show, signal);
    } catch (error) {
      show(problem(error));
    }
    if (!signal.aborted) this.node.ariaBusy = "false";
  }

  #show(...nodes) {
    this.node.classList.remove("outdated");
    this.node.replaceChildren(...nodes);
  }
}
