import { useMemo } from "preact/hooks";
import { sum } from "../../collections";
import type { CacheEvent } from "../../report/generated";
import { frameName, shortTime, withoutBackticks } from "../../report/wording";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { Absent } from "../../ui/Absent";
import { Chip, Toolbar, Totals } from "../../ui/blocks";
import { ListDetail } from "../../ui/ListDetail";
import type { Tab } from "../tab";
import {
  CACHE_NAMES,
  type CachedFrame,
  cachedFrames,
  outcomeOf,
  secondsSaved,
  TONES,
  tally,
} from "./looks";
import { KernelStep, LookStep } from "./Steps";

export const cachesTab: Tab = {
  title: "Caches",
  intro:
    "Torch looks for each traced graph in three caches, one inside the other. A hit skips the stages that made the entry.",
  View: Caches,
  needs: ["the compile caches"],
  isEmpty: ({ index }) => !index.value.report.caches.length,
  hint: "Add `--caches`, which leaves torch's graph caches on.",
  explains: ["caches", "cache_bypass", "cache_unstored"],
  count: ({ index }) =>
    index.value.report.findings.filter(({ kind }) => kind.startsWith("cache_")).length,
  sourceMarks: ({ index }) =>
    index.value.report.caches.flatMap(({ cache, location, why }) => {
      const title = `Bypasses the ${CACHE_NAMES[cache]}. ${withoutBackticks(why)}`;
      return location ? { location, tone: "warning", title } : [];
    }),
};

function Caches() {
  const store = useStore();
  const index = store.index.value;
  const frames = useMemo(() => cachedFrames(index), [index]);
  const chosen = frames.find(({ frame }) => frame === store.frame.value) ?? frames[0];
  if (!chosen) {
    return (
      <Absent scope="run" title="No look into a cache">
        Only the Inductor backend has these caches.
      </Absent>
    );
  }
  const steps = (
    <ol class="cache-steps" aria-label="Looks into the caches">
      {chosen.looks.map((look, at) => (
        <LookStep look={look} earlier={chosen.looks.slice(0, at)} />
      ))}
      {!!chosen.kernels.length && <KernelStep events={chosen.kernels} />}
    </ol>
  );
  return (
    <>
      <Overview frames={frames} />
      {frames.length === 1 ? (
        <div class="entry-detail alone">{steps}</div>
      ) : (
        <ListDetail<CachedFrame>
          label="Graphs"
          entries={frames}
          chosen={chosen}
          heading={(each) => ({
            title: each.frame ? `${each.frame.label} ${frameName(each.frame)}` : "Earlier frame",
            note: tally(each.looks.map(({ event }) => event)),
            tone: TONES[outcomeOf(each)],
          })}
          onChoose={({ frame }) =>
            frame ? store.select(selectItem(frame)) : store.showFrame(null)
          }
        >
          {steps}
        </ListDetail>
      )}
    </>
  );
}

function Overview({ frames }: { frames: readonly CachedFrame[] }) {
  const { caches, built } = useStore().index.value.report;
  const saved = sum(frames, secondsSaved);
  const totals = Object.entries(CACHE_NAMES).flatMap(([cache, name]) => {
    const own = caches.filter((event: CacheEvent) => event.cache === cache);
    return own.length ? `${name.replace(" cache", "")}: ${tally(own)}` : [];
  });
  return (
    <Toolbar>
      {saved > 0 && (
        <Chip tone="good" title="Torch's own record of how long the entries took to compile">
          {shortTime(saved)} {built ? "saved" : "to be saved"}, by torch's record
        </Chip>
      )}
      <Totals>{totals.join(" · ")}</Totals>
    </Toolbar>
  );
}
