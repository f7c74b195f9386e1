/** A selection together with all that is on show, as plain data for a URL and for Back. */
import { batch } from "@preact/signals";
import { groupOf } from "../report/groups";
import { stageKey } from "../report/wording";
import { showGroup } from "../state/groups";
import { parseSelection } from "../state/selection";
import type { Store } from "../state/store";
import { QUESTIONS } from "../tabs";
import { openTabFor } from "../tabs/navigation";
import { workbenchOf } from "../workbench/workbench";

/** The selection's own fields, if there is one, so that a bare selection is a bookmark too. */
export type Bookmark = { view: ReturnType<typeof viewOf> };

function viewOf(store: Store) {
  const { question, recent } = workbenchOf(store);
  const group = groupOf(store.index.value);
  return {
    ...(group ? { group } : {}),
    layout: question.value.title,
    recent: recent.value,
    frame: store.frameId.value,
    phase: store.phase.value,
    target: store.target.value,
    stage: store.stage.value,
    graph: store.pinnedGraph.value,
    file: store.file.value,
  };
}

export function bookmarkOf(store: Store): Bookmark {
  return { ...store.selection.value, view: viewOf(store) };
}

/** `bookmark` may come from anywhere. What this report does not hold is left out. */
export function openBookmark(store: Store, bookmark: unknown): void {
  const { view } = Object(bookmark);
  batch(() => {
    showGroup(store, Number.isInteger(view?.group) ? view.group : 0);
    store.select(parseSelection(bookmark));
    if (view) showView(store, view);
    else openTabFor(store);
  });
}

function showView(store: Store, view: Record<string, unknown>): void {
  const { report } = store.index.value;
  const frames = [...report.frames.map(({ id }) => id), ...report.graphs.map(({ frame }) => frame)];
  store.showFrame(among(frames, view.frame, store.frameId.value));
  store.showTarget(among(store.targets.value, view.target, store.target.value));
  const phases = store.frameGraphs.value.flatMap(({ phase }) => (phase === "joint" ? [] : phase));
  store.phase.value = among(phases, view.phase, store.phase.value);
  store.stage.value = among(report.graphs.map(stageKey), view.stage, store.stage.value);
  store.pinnedGraph.value = store.index.value.get("Graph", view.graph as number)?.id ?? null;
  const files = report.files.map(({ name }) => name);
  store.file.value = among(files, view.file, store.file.value);
  const workbench = workbenchOf(store);
  const question = QUESTIONS.find(({ title }) => title === view.layout);
  const recent = Array.isArray(view.recent) ? view.recent : [];
  const isOnShow =
    question === workbench.question.value && String(recent) === String(workbench.recent.value);
  if (question && !isOnShow) workbench.ask(question, recent);
}

function among<T>(known: readonly T[], wanted: unknown, otherwise: T): T {
  return known.includes(wanted as T) ? (wanted as T) : otherwise;
}
