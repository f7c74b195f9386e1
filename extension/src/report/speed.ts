/** What `--time` measured, for one frame and phase. */
import { sum } from "../collections";
import type { CallTime, KernelTime, LineTime, Node } from "./generated";
import type { ReportIndex } from "./lookup";
import { isOperation } from "./records";

export type Phase = "forward" | "backward";

export interface Spent {
  /** Of the whole call, or else of the graph alone. Shares are of this. */
  total: number;
  kernels: readonly KernelTime[];
  python: readonly LineTime[];
}

/** The longest call that ran the frame. A function of an earlier cell has no frame to go by. */
export function callOf({ report }: ReportIndex, frame: number | null): CallTime | undefined {
  const own = report.call_times.filter(({ frames }) => frame !== null && frames.includes(frame));
  const calls = own.length ? own : report.call_times.filter(({ frames }) => !frames.length);
  return calls.toSorted((a, b) => b.whole.compiled.median - a.whole.compiled.median)[0];
}

export function spentIn(index: ReportIndex, frame: number | null, phase: Phase): Spent {
  const call = callOf(index, frame);
  const timing = index.report.timings.find((each) => each.frame === frame);
  const all = (call?.frames.length ? call : timing)?.kernels ?? [];
  const kernels = all.filter(({ kernel: id }) => {
    const kernel = index.get("Kernel", id);
    const graph = index.get("Graph", kernel?.graph);
    return kernel?.phase === phase && graph && index.outermost(graph).frame === frame;
  });
  // A graph's kernels were timed in runs of their own, so they can come to more than its median.
  const alone = Math.max(
    timing?.compiled.median ?? 0,
    sum(all, ({ seconds }) => seconds),
  );
  return {
    total: call?.whole.compiled.median ?? alone,
    kernels,
    python: call?.python.filter(({ is_backward }) => is_backward === (phase === "backward")) ?? [],
  };
}

/** Of all that were timed. */
export function slowestKernel({ report }: ReportIndex): KernelTime | undefined {
  const called = new Set(report.call_times.flatMap(({ frames }) => frames));
  const timed = [...report.call_times, ...report.timings.filter(({ frame }) => !called.has(frame))];
  return timed.flatMap(({ kernels }) => kernels).toSorted((a, b) => b.seconds - a.seconds)[0];
}

export function operationsOf(index: ReportIndex, { nodes }: KernelTime): Node[] {
  const all = index.nodes(nodes);
  return all.some(isOperation) ? all.filter(isOperation) : all;
}

/** A fused kernel cannot be taken apart, so its operations share its time equally. */
export function nodeSeconds(index: ReportIndex, { kernels }: Spent): Map<number, number> {
  const seconds = new Map<number, number>();
  for (const kernel of kernels) {
    const nodes = operationsOf(index, kernel);
    for (const { id } of nodes) {
      seconds.set(id, (seconds.get(id) ?? 0) + kernel.seconds / nodes.length);
    }
  }
  return seconds;
}

/** The same, handed back to the nodes of any one graph of the frame. */
export function secondsInGraph(index: ReportIndex, spent: Spent, graph: number) {
  const seconds = new Map<number, number>();
  const isHere = (id: number) => index.graphOfNode.get(id)?.id === graph;
  const joint = index.get("Graph", graph)?.phase === "joint";
  for (const [id, own] of nodeSeconds(index, spent)) {
    const found = [...index.cameFrom([id], joint ? "gradient" : undefined)].filter(isHere);
    for (const each of found) seconds.set(each, (seconds.get(each) ?? 0) + own / found.length);
  }
  return seconds;
}
