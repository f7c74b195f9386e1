/** Whether a view may conclude anything from what the report on show lacks. */
import type { CacheEvent } from "../report/generated";
import { isUnfinished } from "../report/partial";
import type { Store } from "./store";

/** What a statement is about: the whole run, the frame on show, or the code generated for it. */
export type Scope = "run" | "frame" | "code";

/** Why nothing follows from what the report lacks in this scope. Empty if it has all there is. */
export function whyCutShort(store: Store, scope: Scope): string {
  const { report } = store.index.value;
  const isRunning = !!store.status.value;
  const isHit = ({ frame, skipped }: CacheEvent) => frame === store.frameId.value && skipped.length;
  if (scope === "code" && report.caches.some(isHit)) {
    return "A cache had this code, so the stages that made it did not run. The Caches view lists them.";
  }
  if (!(report.partial || isRunning) || isSettled(store, scope)) return "";
  return isRunning
    ? "Work is still running. This fills in as it gets there."
    : `This report is partial. ${report.partial}`;
}

function isSettled(store: Store, scope: Scope): boolean {
  const index = store.index.value;
  const { report } = index;
  // With a status, a complete report is the opening of a large one, which leaves out most fields.
  if (scope === "run" || !report.partial) return false;
  const frame = store.frame.value;
  const hasEnded = !!frame && !isUnfinished(frame, report);
  if (scope === "frame") return hasEnded;
  if (report.wrappers.some(({ graph }) => store.isOnShow(index.get("Graph", graph)))) return true;
  // The code of a backward, and that for an absent GPU, come after the frame has ended.
  const isAbsent = report.targets.some((t) => t.name === store.target.value && !t.present);
  return hasEnded && store.phase.value === "forward" && !isAbsent;
}
