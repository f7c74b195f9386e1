/** A kernel's title: the modules that it works for, and their operations. */
import { unique } from "../../collections";
import type { Kernel, Node } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { mainWork } from "../../report/recomputed";
import { isOperation, isTraced } from "../../report/records";
import { merged } from "./paths";

const MOST_MODULES = 3;
/** They move no data, or only on behalf of another operation. */
const MINOR = /^(getitem|view|reshape|permute|transpose|t|expand|(un)?squeeze|contiguous|clone)$/;

export interface Title {
  modules: string;
  operations: string;
}

/** `add` for `aten.add.Tensor`, and `gelu` for `torch.nn.functional.gelu`. */
export function operationName({ target }: Node): string {
  const steps = target.split(".");
  const library = steps.findIndex((step) => /^(aten|prims)$/.test(step));
  const isOverload = steps.length > 2 && steps.at(-1) === "default";
  return (library < 0 ? steps.at(isOverload ? -2 : -1) : steps[library + 1]) ?? target;
}

/** The user wrote `layer_norm`, and not the eight operators that it became. */
export function writtenAs(index: ReportIndex, nodes: readonly Node[]): Node[] {
  const ids = nodes.map(({ id }) => id);
  return index
    .nodes(index.cameFrom(ids, "neighbour"))
    .filter((node) => isOperation(node) && isTraced(index.graphOfNode.get(node.id)))
    .sort((a, b) => a.id - b.id);
}

const isMajor = (node: Node) => !MINOR.test(operationName(node));
const listed = (nodes: readonly Node[]) => unique(nodes.map(operationName)).join(", ");

function titled(index: ReportIndex, kernel: Kernel): Title {
  const own = index.nodes(kernel.nodes).filter(isOperation);
  const main = mainWork(index, own);
  const written = writtenAs(index, main.nodes);
  const all = written.length ? written : main.nodes;
  const nodes = all.some(isMajor) ? all.filter(isMajor) : all;
  const modules = unique(nodes.flatMap(({ module }) => module || []));
  const innermost = modules.filter((one) => !modules.some((other) => other.startsWith(`${one}.`)));
  const isGradient = written.length > 0 && kernel.phase === "backward";
  const role = main.onlyRecomputes ? "recomputes " : isGradient ? "backward of " : "";
  // What a gradient repeats of its own forward goes without saying.
  const repeated = (main.nodes.length < own.length ? writtenAs(index, own) : []).filter(
    (node) => isMajor(node) && !written.includes(node),
  );
  return {
    modules: merged(innermost, MOST_MODULES),
    operations: role + listed(nodes) + (repeated.length ? `; recomputes ${listed(repeated)}` : ""),
  };
}

const known = new WeakMap<Kernel, Title>();

export function titleOf(index: ReportIndex, kernel: Kernel): Title {
  if (!known.has(kernel)) known.set(kernel, titled(index, kernel));
  return known.get(kernel) as Title;
}

/** On one line. A kernel that is linked to no node has only torch's name. */
export function titleText(index: ReportIndex, kernel: Kernel): string {
  const { modules, operations } = titleOf(index, kernel);
  return [modules, operations].filter(Boolean).join(": ") || kernel.name;
}
