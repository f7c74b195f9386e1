/** The explorer beside the notebook. It follows one cell through its edits and runs. */
import type { ICodeCellModel } from "@jupyterlab/cells";
import { inspectorIcon } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";
import type { View } from "../../mount";
import type { CellMarks } from "../../state/cellMarks";
import { LinkedView, runOf } from "../linkedView";
import type { Viewer } from "../loadViewer";
import { awaitLink } from "../widgetLink";
import { type ExploredCell, payloadsOf } from "./cell";
import { isEdited } from "./cellText";
import { button, element } from "./dom";
import { noticeOf } from "./notice";
import { pageParts } from "./viewer";

export const PANEL_CLASS = "jitscope-beside";

/** The explorer of one run. */
interface Shown {
  linked: LinkedView;
  layer: HTMLElement;
  /** As the cell's output had it last. The explorer may have a newer one from Python. */
  payload: unknown;
  textWhenRun: string;
  cells: readonly CellMarks[];
  stopWatching(): void;
}

/** A run that is still compiling. `status` is undefined until its widget has been found. */
interface Awaited {
  run: unknown;
  status?: string;
  until: AbortController;
}

let opened = 0;

function errorIn({ outputs }: ICodeCellModel): string {
  const last = outputs.length ? outputs.get(outputs.length - 1) : undefined;
  return last?.type === "error" ? String(last.toJSON().ename) : "";
}

export class BesidePanel extends Widget {
  readonly cell: ExploredCell;
  /** Which of the cell's reports is followed, if it shows several. */
  readonly position: number;
  readonly #viewer: Viewer;
  readonly #notice = element("span", "jitscope-notice");
  readonly #buttons = [
    button("Show cell", () => this.cell.reveal()),
    button("Run", () => this.cell.run()),
  ];
  readonly #bar = element("div", "jitscope-bar", this.#notice, ...this.#buttons);
  readonly #body = element("div", "jitscope-body");
  #shown: Shown | undefined;
  /** Laid out unseen, until it has drawn and can take the place of the one on show. */
  #next: Shown | undefined;
  #awaited: Awaited | undefined;

  constructor(viewer: Viewer, cell: ExploredCell, position: number) {
    super();
    this.#viewer = viewer;
    this.cell = cell;
    this.position = position;
    this.id = `jitscope-beside-${++opened}`;
    this.title.closable = true;
    this.title.icon = inspectorIcon;
    this.addClass(PANEL_CLASS);
    this.node.tabIndex = -1;
    this.#notice.role = "status";
    this.node.append(this.#bar, this.#body);

    const from = this.followed(cell.outputs)?.view?.snapshot;
    const model = cell.widget?.model;
    if (from && model) {
      this.#shown = this.#mount(from.payload);
      this.#shown.payload = this.followed(payloadsOf(model));
      this.#shown.linked.view.open(from.bookmark);
    }
    cell.setPanel(this);
  }

  get view(): View | undefined {
    return this.#shown?.linked.view;
  }

  /** Of a cell's reports, the one that this panel follows. */
  followed<T>(reports: readonly T[]): T | undefined {
    return reports[this.position] ?? reports.at(-1);
  }

  /** Catches up with the cell. */
  follow(): void {
    const model = this.cell.widget?.model;
    const payload = model && this.followed(payloadsOf(model));
    const latest = this.#next ?? this.#shown;
    if (this.#awaited?.run !== runOf(payload)) this.#stopAwaiting();
    if (payload === undefined) {
      // The last report stays on show.
    } else if (latest && runOf(latest.payload) === runOf(payload)) {
      if (Object(latest.payload).gzip !== Object(payload).gzip) latest.linked.update(payload);
      latest.payload = payload;
      if (model?.executionState === "running") latest.textWhenRun = this.cell.textWhenRun ?? "";
    } else if (latest && model?.executionState === "running" && this.#awaited?.status !== "") {
      this.#awaited ??= this.#await(payload);
    } else {
      this.#replace(payload);
    }
    this.#describe(model, payload !== undefined);
  }

  override dispose(): void {
    if (this.isDisposed) return;
    const from = this.view?.snapshot;
    this.#stopAwaiting();
    discard(this.#next);
    discard(this.#shown);
    this.#next = this.#shown = undefined;
    super.dispose();
    this.cell.setPanel(undefined, from);
  }

  protected override onCloseRequest(): void {
    this.dispose();
  }

  protected override onActivateRequest(): void {
    if (this.node.contains(document.activeElement)) return;
    (this.#shown?.layer.querySelector<HTMLElement>(".jitscope") ?? this.node).focus();
  }

  #mount(payload: unknown, before?: View): Shown {
    const layer = this.#body.appendChild(element("div", "jitscope-layer"));
    const linked = new LinkedView(this.#viewer, layer, payload, {
      place: "panel",
      pageParts,
      file: this.cell.notebook.context.path,
      after: before && (() => before.handover),
    });
    const textWhenRun = this.cell.textWhenRun ?? "";
    const shown: Shown = { linked, layer, payload, textWhenRun, cells: [], stopWatching() {} };
    shown.stopWatching = linked.view.onCellMarks((cells) => {
      shown.cells = cells;
      this.cell.refresh();
    });
    return shown;
  }

  /** A new explorer for each run, since Back and the views' state hold the ids of one report. */
  #replace(payload: unknown): void {
    this.#stopAwaiting();
    discard(this.#next);
    const old = this.#shown;
    old?.linked.unlink();
    const next = this.#mount(payload, old?.linked.view);
    if (!old) {
      this.#shown = next;
      return;
    }
    this.#next = next;
    next.layer.style.visibility = "hidden";
    void next.linked.view.ready.then(() => {
      if (this.#next !== next) return;
      const hadFocus = old.layer.contains(document.activeElement);
      [this.#shown, this.#next] = [next, undefined];
      next.layer.style.visibility = "";
      discard(old);
      if (hadFocus) this.onActivateRequest();
      this.cell.refresh();
    });
  }

  /** The previews of a run are passed over: its first holds nothing that a selection could go to. */
  #await(payload: unknown): Awaited {
    const awaited: Awaited = { run: runOf(payload), until: new AbortController() };
    const { signal } = awaited.until;
    const { key } = Object(payload);
    if (typeof key !== "string") return awaited;
    void awaitLink(key).then(({ model }) => {
      if (signal.aborted) return;
      const onStatus = () => {
        awaited.status = model.get("_status");
        this.cell.refresh();
      };
      model.on("change:_status", onStatus);
      signal.addEventListener("abort", () => model.off("change:_status", onStatus));
      onStatus();
    });
    return awaited;
  }

  #stopAwaiting(): void {
    this.#awaited?.until.abort();
    this.#awaited = undefined;
  }

  #describe(model: ICodeCellModel | undefined, hasReport: boolean): void {
    const { context, title } = this.cell.notebook;
    const shown = this.#shown;
    const isRunning = model?.executionState === "running";
    const count = isRunning ? "*" : model?.executionCount;
    const prompt = count ? `In [${count}]` : "";
    const name = `${prompt || "a cell"} of ${title.label}`;
    const source = model?.sharedModel.getSource() ?? "";
    const { text, tone } = noticeOf({
      name,
      isDeleted: !model && context.isReady,
      isRunning: isRunning || !!this.#next,
      progress: this.#awaited?.status ?? "",
      showsReport: !!shown,
      hasReport,
      error: model ? errorIn(model) : "",
      isEdited: !!shown && isEdited(shown.cells, source, shown.textWhenRun),
    });
    this.title.label = prompt ? `jitscope: ${prompt}` : "jitscope";
    this.title.caption = `The explorer of ${name}`;
    // Setting the same text again would make a screen reader repeat it.
    if (this.#notice.textContent !== text) this.#notice.textContent = this.#notice.title = text;
    this.#bar.dataset.tone = tone;
    for (const each of this.#buttons) each.disabled = !model;
  }
}

function discard(shown: Shown | undefined): void {
  shown?.stopWatching();
  shown?.linked.dispose();
  shown?.layer.remove();
}
