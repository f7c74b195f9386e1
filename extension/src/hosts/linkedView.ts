/** An explorer that a renderer draws, tied to the Python widget that its payload names. */
import type { Options, View } from "../mount";
import type { Viewer } from "./loadViewer";
import { awaitLink, connect } from "./widgetLink";

/** What tells one run's report from another's, while its previews come and go. */
export function runOf(payload: unknown): unknown {
  const { key, gzip } = Object(payload);
  return key ?? gzip;
}

export class LinkedView {
  readonly view: View;
  #key: unknown;
  #linked = new AbortController();

  constructor({ mount }: Viewer, element: HTMLElement, payload: unknown, options: Options) {
    this.view = mount(element, payload, options);
    this.#link(payload);
  }

  update(payload: unknown): void {
    void this.view.update(payload);
    this.#link(payload);
  }

  /** Lets go of Python, and stays on show. */
  unlink(): void {
    this.#linked.abort();
  }

  dispose(): void {
    this.unlink();
    this.view.dispose();
  }

  #link(payload: unknown): void {
    const { key } = Object(payload);
    if (typeof key !== "string" || key === this.#key) return;
    this.#key = key;
    this.unlink();
    this.#linked = new AbortController();
    const { signal } = this.#linked;
    void awaitLink(key).then((link) => connect(this.view, link, signal));
  }
}
