/** What each module of a frame did in one phase, for one target. */
import { append, unique } from "../../collections";
import type { Graph, Kernel, Node } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import {
  graphsOfFrame,
  type Module,
  type ModuleTree,
  operationsIn,
  withParents,
} from "../../report/modules";
import { isOperation } from "../../report/records";
import { nodeSeconds, spentIn } from "../../report/speed";
import { stageOrder } from "../../report/wording";

export interface Scope {
  phase: "forward" | "backward";
  target: string;
  /** Where operations are counted. */
  stage: Graph["stage"];
}

/** Each answer includes the modules inside, and is undefined where the report does not know it. */
export interface Work {
  operations(module: Module): number | undefined;
  kernels(module: Module): readonly Kernel[] | undefined;
  /** The time of its kernels, and that as a share of the call. */
  time(module: Module): { seconds: number; share: number } | undefined;
}

function isIn(graph: Graph, { phase, target }: Omit<Scope, "stage">): boolean {
  return graph.phase === phase && (graph.stage === "dynamo" || graph.target === target);
}

/** The stage nearest to the kernels, of this frame if it has a graph. */
export function lastStage(index: ReportIndex, frame: number | null, scope: Omit<Scope, "stage">) {
  const graphs = index.report.graphs.filter((graph) => isIn(graph, scope));
  const own = graphs.filter((graph) => graph.frame === frame);
  const inOrder = (own.length ? own : graphs).sort((a, b) => stageOrder(a) - stageOrder(b));
  return inOrder.at(-1)?.stage ?? "dynamo";
}

export function workIn(index: ReportIndex, { root, byPath }: ModuleTree, scope: Scope): Work {
  const around = (path: string) => withParents(byPath.get(path) ?? root);
  const byModule = (nodes: Node[]) => Map.groupBy(nodes, ({ module }) => module);
  const graphs = graphsOfFrame(index, root.frame).filter((graph) => isIn(graph, scope));

  const counted = graphs.filter(({ stage }) => stage === scope.stage);
  const operations = new Map<Module, number>();
  for (const [path, { length }] of byModule(counted.flatMap(operationsIn))) {
    for (const module of around(path)) {
      operations.set(module, (operations.get(module) ?? 0) + length);
    }
  }

  const isOwn = ({ graph: id }: { graph: number | null }) => {
    const graph = index.get("Graph", id);
    return !!graph && graphs.includes(index.outermost(graph));
  };
  const kernels = new Map<Module, Kernel[]>();
  for (const kernel of index.report.kernels.filter(isOwn)) {
    const paths = [...byModule(index.nodes(kernel.nodes).filter(isOperation)).keys()];
    for (const module of unique([root, ...paths.flatMap(around)])) append(kernels, module, kernel);
  }
  const hasCode = kernels.size > 0 || index.report.wrappers.some(isOwn);

  const spent = spentIn(index, root.frame, scope.phase);
  const times = new Map<Module, number>();
  for (const [id, seconds] of hasCode ? nodeSeconds(index, spent) : []) {
    for (const module of around(index.get("Node", id)?.module ?? "")) {
      times.set(module, (times.get(module) ?? 0) + seconds);
    }
  }

  return {
    time(module) {
      const seconds = times.get(module);
      return seconds === undefined ? undefined : { seconds, share: seconds / spent.total };
    },
    operations: (module) => (counted.length ? (operations.get(module) ?? 0) : undefined),
    kernels: (module) => (hasCode ? (kernels.get(module) ?? []) : undefined),
  };
}
