/** Which group of ranks the explorer shows. */
import { batch } from "@preact/signals";
import { groupOf, reportOfGroup } from "../report/groups";
import type { Store } from "./store";

/** Ids mean other things in another group's report, so only the frame's place carries over. */
export function showGroup(store: Store, group: number): void {
  const index = store.index.value;
  const next = group === groupOf(index) ? null : reportOfGroup(index, group);
  if (!next) return;
  const label = store.frame.value?.label;
  const { frames, graphs } = next.report;
  batch(() => {
    store.select(null);
    store.pinnedGraph.value = null;
    store.update(next);
    const same = frames.find((frame) => frame.label === label);
    store.showFrame(same?.id ?? graphs[0]?.frame ?? frames[0]?.id);
  });
}
