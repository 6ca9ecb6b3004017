// The part of a view that shows what the model said.

import { TransientError } from "./api.js";
import { button, element, hint, problem, replaceContent } from "./elements.js";

/** Shows the latest piece of work only, so a slow answer never replaces a newer one. */
export class Results {
  #placeholder;
  #failure = element("div", { className: "failure row" });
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

  /**
   * Runs `work(show, signal)`. `show(...nodes)` replaces the content, and so does an error in the input.
   * A failure of the server or the connection keeps the content, and offers to run `work` again.
   */
  async update(work) {
    this.outdate();
    if (this.#failure.contains(document.activeElement)) this.node.focus({ preventScroll: true });
    this.#failure.remove();
    const { signal } = (this.#current = new AbortController());
    const show = (...nodes) => signal.aborted || this.#show(...nodes);
    this.node.ariaBusy = "true";
    try {
      await work(show, signal);
    } catch (error) {
      if (!(error instanceof TransientError)) show(problem(error));
      else if (!signal.aborted) this.#offerRetry(error, work);
    }
    if (!signal.aborted) this.node.ariaBusy = "false";
  }

  #show(...nodes) {
    this.node.classList.remove("outdated");
    replaceContent(this.node, ...nodes);
  }

  #offerRetry(error, work) {
    this.#failure.replaceChildren(problem(error), button("Try again", () => this.update(work)));
    this.node.querySelector(":scope > .problem")?.remove(); // it was about an earlier input
    this.node.prepend(this.#failure);
  }
}
