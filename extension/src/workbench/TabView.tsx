import { useStore } from "../state/store";
import { isFromLog, LESS_IN_A_LOG } from "../tabs/log/limits";
import { gapOf } from "../tabs/navigation";
import type { Tab } from "../tabs/tab";
import { Chip, Prose } from "../ui/blocks";

/** A tab's content, below the sentence that says what it is or what it lacks. */
export function TabView({ tab }: { tab: Tab }) {
  const store = useStore();
  const gap = gapOf(store, tab);
  const limit = isFromLog(store.index.value.report) && LESS_IN_A_LOG[tab.title];
  return (
    <div class="tab-panel">
      <p class="intro">
        {gap ? (
          <>
            <Chip tone="warning">incomplete</Chip> Could not capture {gap.part}: {gap.reason}
          </>
        ) : (
          <Prose text={tab.intro} />
        )}
        {limit && (
          <>
            {" "}
            <Chip>from a log</Chip> {limit}
          </>
        )}
      </p>
      <tab.View />
    </div>
  );
}
