/** Measured times, laid on the source lines and the nodes that they belong to. */
import { computed } from "@preact/signals";
import { unique } from "../../collections";
import type { Location } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { nodeSeconds, operationsOf, type Spent, secondsInGraph, spentIn } from "../../report/speed";
import { shortTime } from "../../report/wording";
import { ofStore } from "../../state/store";
import type { NodeHeat, SourceHeat } from "../tab";

/** Each moment goes to one line of the file: the innermost. So the lines add up to at most the call. */
export function lineHeat(index: ReportIndex, spent: Spent, file: string): SourceHeat[] {
  const lineOf = (stack: readonly Location[]) => stack.findLast((at) => at.file === file)?.line;
  const linesOf = (node: number) => unique(index.stacksOf([node]).map(lineOf));
  const lines = new Map<number | undefined, { seconds: number; isShared: boolean }>();
  function add(line: number | undefined, seconds: number, isShared: boolean) {
    const known = lines.get(line) ?? { seconds: 0, isShared };
    lines.set(line, { seconds: known.seconds + seconds, isShared: known.isShared || isShared });
  }
  for (const kernel of spent.kernels) {
    const isShared =
      unique(operationsOf(index, kernel).flatMap(({ id }) => linesOf(id))).length > 1;
    for (const [id, seconds] of nodeSeconds(index, { ...spent, kernels: [kernel] })) {
      const own = linesOf(id);
      for (const line of own) add(line, seconds / own.length, isShared);
    }
  }
  for (const { stack, seconds } of spent.python) add(lineOf(index.stack(stack)), seconds, false);
  return [...lines].flatMap(([line, { seconds, isShared }]) => {
    const share = seconds / spent.total;
    const label = shortTime(seconds) + (isShared ? ", shared" : "");
    return line === undefined || share < FAINTEST ? [] : [{ file, line, share, label }];
  });
}

/** Below this share of the call, a figure is clutter. */
const FAINTEST = 0.001;

export const heatsOf = ofStore((store) => {
  const spent = computed(() => spentIn(store.index.value, store.frameId.value, store.phase.value));
  const byGraph = computed(() => ({ of: spent.value, known: new Map<number, NodeHeat>() }));
  return {
    lines: computed(() => lineHeat(store.index.value, spent.value, store.file.value)),
    nodes(graph: number): NodeHeat {
      const { of, known } = byGraph.value;
      const heat = known.get(graph) ?? {
        total: of.total,
        seconds: secondsInGraph(store.index.value, of, graph),
      };
      known.set(graph, heat);
      return heat;
    },
  };
});
