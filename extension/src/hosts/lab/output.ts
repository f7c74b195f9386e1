/** A report in a cell's output: the explorer, or one line while that is beside the notebook. */
import type { IRenderMime } from "@jupyterlab/rendermime-interfaces";
import { Widget } from "@lumino/widgets";
import type { Snapshot, View } from "../../mount";
import { LinkedView, runOf } from "../linkedView";
import type { Viewer } from "../loadViewer";
import { button, element } from "./dom";
import { loadViewer, pageParts } from "./viewer";

export const MIME_TYPE = "application/vnd.jitscope.report+json";

/** The notebook cell that holds an output. */
export interface Owner {
  /** Undefined in an application that has no room beside the notebook. */
  openBeside: ((output: ReportOutput) => void) | undefined;
  isBeside(output: ReportOutput): boolean;
  showPanel(): void;
  bringBack(): void;
  /** Says that an explorer has come or gone. */
  refresh(): void;
}

export class ReportOutput extends Widget implements IRenderMime.IRenderer {
  /** Set by the plugin, since a renderer is told nothing of where it is. */
  static ownerOf: (output: ReportOutput) => Owner | undefined = () => undefined;

  readonly #file: () => string | undefined;
  #viewer: Viewer | undefined;
  #payload: unknown;
  #owner: Owner | undefined;
  #shown: LinkedView | undefined;
  #bar: HTMLElement | undefined;

  constructor(file: () => string | undefined) {
    super();
    this.#file = file;
  }

  get view(): View | undefined {
    return this.#shown?.view;
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.#payload = model.data[MIME_TYPE];
    this.#viewer = await loadViewer();
    if (this.isDisposed) return;
    this.#owner ??= ReportOutput.ownerOf(this);
    this.#shown?.update(this.#payload);
    this.draw();
    this.#owner?.refresh();
  }

  /** Folds or unfolds as the owner says. `from` is the explorer that comes back from the panel. */
  draw(from?: Snapshot): void {
    const owner = this.#owner;
    if (owner?.isBeside(this)) {
      this.#shown?.dispose();
      this.#shown = undefined;
      this.#bar ??= this.node.appendChild(foldedBar(owner));
    } else if (this.#viewer && !this.#shown) {
      this.#bar?.remove();
      this.#bar = undefined;
      const same = from && runOf(from.payload) === runOf(this.#payload) ? from : undefined;
      const openBeside = owner?.openBeside;
      this.#shown = new LinkedView(this.#viewer, this.node, same?.payload ?? this.#payload, {
        file: this.#file(),
        pageParts,
        openBeside: openBeside && (() => openBeside(this)),
      });
      if (same) this.#shown.view.open(same.bookmark);
    }
  }

  override dispose(): void {
    this.#shown?.dispose();
    this.#shown = undefined;
    this.#owner?.refresh();
    super.dispose();
  }
}

function foldedBar(owner: Owner): HTMLElement {
  const bar = element(
    "div",
    "jitscope-folded",
    button("Shown beside the notebook", () => owner.showPanel()),
    "·",
    button("Bring back", () => owner.bringBack()),
  );
  // Otherwise Enter on a button would start editing the cell.
  bar.dataset.lmSuppressShortcuts = "true";
  return bar;
}
