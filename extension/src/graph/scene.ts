/** Simplifies a graph to the boxes, edges and clusters that are drawn. */
import { append, sum, unique } from "../collections";
import type { Graph, Kernel, Node } from "../report/generated";
import { clipped, counted, valuesText } from "../report/wording";
import { type Fold, type FoldTree, foldsAround, isTerminal } from "./folds";

/** Above this many nodes, inputs and the output become labels: their edges cost the most. */
const TERMINALS_UP_TO = 24;
/** An edge across more ranks than this becomes a label on the box that it leads to. */
const LONGEST_EDGE = 12;
const NOTE_LENGTH = 24;

export interface Box {
  /** The node, or the closed fold, that the box shows. */
  node?: Node;
  fold?: Fold;
  title: string;
  detail: string;
  nodes: readonly number[];
  /** Inputs that have no edge here. Each is named on the box. */
  stubs: Node[];
  isOutput: boolean;
  cluster?: Cluster;
}

export interface Cluster {
  label: string;
  kernel?: Kernel;
  fold?: Fold;
  parent?: Cluster;
}

export interface Scene {
  boxes: Box[];
  /** Pairs of positions in `boxes`. */
  edges: [number, number][];
  clusters: Cluster[];
}

export interface SceneOptions {
  folds?: { tree: FoldTree; open: ReadonlySet<string> };
  /** Draw only these nodes. */
  only?: ReadonlySet<number>;
  /** Given for a post-grad graph, whose clusters are kernels instead of modules. */
  kernelOf?(node: number): Kernel | undefined;
}

/** The stubs that fit on a box, and how many more there are. */
export function shownStubs({ stubs }: Box): { shown: [Node, string][]; more: number } {
  const shown = stubs.slice(0, 2).map((node): [Node, string] => [node, shortName(node)]);
  if (sum(shown, ([, name]) => name.length) > NOTE_LENGTH) shown.splice(1);
  return { shown, more: stubs.length - shown.length };
}

/** The user's name for an input. Long ones differ at the end: `model.h.0.c_fc.weight`. */
function shortName({ name, label }: Node): string {
  const full = label || name;
  const last = full.length > NOTE_LENGTH / 2 ? full.split(".").slice(-2).join(".") : full;
  return last.length > NOTE_LENGTH ? `…${last.slice(1 - NOTE_LENGTH)}` : last;
}

/** Dynamo names nodes after the user's variables, which says nothing of what they do. */
function callTitle({ name, target }: Node): string {
  const parts = target.split(".");
  const operation =
    (/^(aten|prims|_c10d_functional)\./.test(target) ? parts[1] : parts.at(-1)) ?? "";
  const saysIt = name.includes(operation.replace(/^_+|_+$/g, ""));
  return saysIt ? clipped(name, 28) : `${clipped(name, 16)} = ${clipped(operation, 18)}`;
}

function nodeBox(node: Node): Box {
  const title = isTerminal(node) ? shortName(node) : callTitle(node);
  const detail = node.op === "output" ? "" : clipped(valuesText(node), 28);
  return { node, title, detail, nodes: [node.id], stubs: [], isOutput: false };
}

function foldBox(fold: Fold): Box {
  const size = counted(fold.nodes.length, "node");
  const detail = fold.repeats > 1 ? `${fold.repeats} layers · ${size}` : size;
  const title = fold.label.length > 30 ? `…${fold.label.slice(-29)}` : fold.label;
  return { fold, title, detail, nodes: fold.nodes, stubs: [], isOutput: false };
}

export function buildScene(graph: Graph, { folds, only, kernelOf }: SceneOptions): Scene {
  const byId = new Map(graph.nodes.map((node) => [node.id, node]));
  const showTerminals =
    only || graph.nodes.length <= TERMINALS_UP_TO || graph.nodes.every(isTerminal);
  const boxes: Box[] = [];
  const boxOfNode = new Map<number, number>();
  const boxOfFold = new Map<Fold, number>();
  const clusters = new Map<Kernel | Fold, Cluster>();

  function clusterOf(node: Node, openFolds: Fold[], isFold: boolean): Cluster | undefined {
    if (kernelOf) {
      const kernel = isFold || isTerminal(node) ? undefined : kernelOf(node.id);
      if (kernel && !clusters.has(kernel)) clusters.set(kernel, { label: kernel.name, kernel });
      return kernel && clusters.get(kernel);
    }
    let parent: Cluster | undefined;
    for (const fold of openFolds) {
      if (!clusters.has(fold)) clusters.set(fold, { label: fold.label, fold, parent });
      parent = clusters.get(fold);
    }
    return parent;
  }

  for (const node of graph.nodes) {
    if ((only && !only.has(node.id)) || (!showTerminals && isTerminal(node))) continue;
    const around = folds ? foldsAround(folds.tree, node.id) : [];
    const closed = around.find((fold) => !folds?.open.has(fold.key));
    let at = closed && boxOfFold.get(closed);
    if (at === undefined) {
      const openFolds = closed ? around.slice(0, around.indexOf(closed)) : around;
      const box = closed ? foldBox(closed) : nodeBox(node);
      at = boxes.push({ ...box, cluster: clusterOf(node, openFolds, !!closed) }) - 1;
      if (closed) boxOfFold.set(closed, at);
    }
    boxOfNode.set(node.id, at);
  }

  const links: { from: number; to: number; input: Node }[] = [];
  for (const node of graph.nodes) {
    const to = boxOfNode.get(node.id);
    for (const id of node.inputs) {
      const [from, input] = [boxOfNode.get(id), byId.get(id)];
      if (!input || from === to) continue;
      if (from !== undefined && to !== undefined) links.push({ from, to, input });
      else if (to !== undefined && boxes[to]?.node) boxes[to].stubs.push(input);
      else if (from !== undefined && node.op === "output" && boxes[from]?.node)
        boxes[from].isOutput = true;
    }
  }

  const distinct = unique(links, ({ from, to }) => `${from} ${to}`);
  const rank = ranks(boxes.length, distinct);
  const edges: Scene["edges"] = [];
  for (const { from, to, input } of distinct) {
    const length = Math.abs((rank[to] ?? 0) - (rank[from] ?? 0));
    if (length > LONGEST_EDGE) boxes[to]?.stubs.unshift(input);
    else edges.push([from, to]);
  }
  return { boxes, edges, clusters: [...clusters.values()] };
}

/** Roughly the ranks that Graphviz will choose. Boxes are in program order. */
function ranks(count: number, links: readonly { from: number; to: number }[]): number[] {
  const users = new Map<number, number[]>();
  for (const { from, to } of links) append(users, Math.min(from, to), Math.max(from, to));
  const rank = new Array<number>(count).fill(0);
  const rankOf = (box: number) => rank[box] ?? 0;
  for (let box = 0; box < count; box++) {
    for (const user of users.get(box) ?? []) rank[user] = Math.max(rankOf(user), rankOf(box) + 1);
  }
  for (let box = count - 1; box >= 0; box--) {
    const below = users.get(box)?.map(rankOf);
    if (below) rank[box] = below.reduce((a, b) => Math.min(a, b)) - 1;
  }
  return rank;
}

/** Some nodes and those within two steps of them, as far as a small drawing allows. */
export function neighbourhood(graph: Graph, centre: readonly number[], limit = 60): Set<number> {
  const neighbours = new Map<number, number[]>();
  for (const node of graph.nodes) {
    // Everything that is saved for backward meets at the output, which makes nothing nearby.
    if (node.op === "output") continue;
    for (const input of node.inputs) {
      append(neighbours, node.id, input);
      append(neighbours, input, node.id);
    }
  }
  const found = new Set(centre.slice(0, limit / 2));
  for (let step = 0; step < 2; step++) {
    for (const id of [...found].flatMap((member) => neighbours.get(member) ?? [])) {
      if (found.size < limit) found.add(id);
    }
  }
  return found;
}
