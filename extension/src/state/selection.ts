/** The one selection, and what it lights up. Pure functions of the report. */
import { reach, unique } from "../collections";
import { kernelsWrittenAt } from "../gpu/links";
import type { CodeLine, Graph, Kernel, Location, Node, Span } from "../report/generated";
import type { Item, ReportIndex, Site } from "../report/lookup";
import { frameOfNode, graphsOfFrame, isWithin, type Module, operationsIn } from "../report/modules";
import { type Line, locationKey, type Place, sameLine } from "../report/records";

/** Plain data: it travels to Python and into a page's URL. */
export type Selection =
  | { kind: "item"; id: number }
  /**
   * With `module`, the ids are that module's in one graph, and it stands for those in all. With
   * `kernel`, other kernels that compute these nodes stay dark.
   */
  | { kind: "nodes"; ids: readonly number[]; module?: string; kernel?: number }
  | { kind: "calls"; ids: readonly number[] }
  /** `clicked` is the line of the click, if that is a later line of the expression. */
  | { kind: "source"; file: string; line: number; span: Span | null; clicked?: number }
  /** `owner` is a kernel, or the graph of a wrapper. `stage` names a listing, or is empty. */
  | { kind: "code"; owner: number; stage: string; index: number };

export interface Highlight {
  /** The nodes that the selection itself stands for. */
  seeds: ReadonlySet<number>;
  /** Those, what they came from, and what they became. */
  nodes: ReadonlySet<number>;
  kernels: ReadonlySet<number>;
  /** The source, as stacks of inlined calls, outermost first. */
  stacks: readonly (readonly Location[])[];
}

export function selectItem({ id }: { id: number }): Selection {
  return { kind: "item", id };
}

export function selectNodes(ids: readonly number[]): Selection {
  return ids.length === 1 && ids[0] !== undefined
    ? selectItem({ id: ids[0] })
    : { kind: "nodes", ids };
}

/** The statements of a kernel that compute these of its nodes. */
export function selectInKernel(kernel: Kernel, nodes: readonly Node[]): Selection {
  return { kind: "nodes", ids: nodes.map(({ id }) => id), kernel: kernel.id };
}

/** A module whose only trace is a break has no nodes, so that is selected. */
export function selectModule(index: ReportIndex, module: Module): Selection | null {
  for (const graph of graphsOfFrame(index, module.frame)) {
    const nodes = operationsIn(graph).filter((node) => isWithin(node, module.path));
    if (nodes.length) return { kind: "nodes", ids: nodes.map(({ id }) => id), module: module.path };
  }
  return module.breaks[0] ? selectItem(module.breaks[0]) : null;
}

export function selectLocation({ file, line, span }: Place) {
  return { kind: "source", file, line, span } satisfies Selection;
}

// Twin of `SelectionCodec` in notebook/selection.py, held to tests/twins/selection.json.
/** A selection from outside (a URL, Python), or null if it is malformed. */
export function parseSelection(value: unknown): Selection | null {
  const { kind, id, ids, module, kernel, file, line, span, clicked, owner, stage, index } =
    Object(value);
  const integers = (...values: unknown[]) => values.every(Number.isInteger);
  if (kind === "item" && integers(id)) return { kind, id };
  const isSeveral = kind === "nodes" || kind === "calls";
  if (isSeveral && Array.isArray(ids) && ids.every(Number.isInteger)) {
    if (kind === "nodes" && integers(kernel)) return { kind, ids, kernel };
    return kind === "nodes" && typeof module === "string" ? { kind, ids, module } : { kind, ids };
  }
  if (kind === "code" && integers(owner, index) && typeof stage === "string") {
    return { kind, owner, stage, index };
  }
  if (kind !== "source" || typeof file !== "string" || !integers(line)) return null;
  const { column, end_line, end_column } = Object(span);
  const whole = integers(column, end_line, end_column);
  const place = { kind, file, line, span: whole ? { column, end_line, end_column } : null };
  return whole && integers(clicked) ? { ...place, clicked } : place;
}

export function sameSelection(a: Selection | null, b: Selection | null): boolean {
  // Python sends a selection back without these fields, and that must not replace it.
  const lost = { clicked: undefined, module: undefined, kernel: undefined };
  const text = (each: Selection | null) => JSON.stringify({ ...parseSelection(each), ...lost });
  return text(a) === text(b);
}

/** The innermost expression with nodes at this position, or else the whole line. */
export function selectPosition(index: ReportIndex, file: string, line: number, column?: number) {
  const before = (l1: number, c1: number, l2: number, c2: number) => (l1 - l2 || c1 - c2) < 0;
  const size = ({ line: first, span }: Location) =>
    span ? (span.end_line - first) * 1e4 + span.end_column - span.column : 0;
  // An input is placed at its first use, which may be a mere part of a call: `y.exp` in `y.exp()`.
  const computes = ({ nodes }: Site) =>
    nodes.some((id) => index.get("Node", id)?.op !== "placeholder");
  const sites = (index.sitesOfFile.get(file) ?? []).filter(computes).map((site) => site.location);
  const covering = sites.filter(({ line: first, span }) => {
    if (!span) return false;
    // A line that starts no expression belongs to the one that runs through it.
    if (column === undefined) return first < line && line <= span.end_line;
    return (
      !before(line, column, first, span.column) &&
      before(line, column, span.end_line, span.end_column)
    );
  });
  const innermost = covering.sort((a, b) => size(a) - size(b))[0];
  const ownLine = column === undefined && sites.some((site) => site.line === line);
  const place = selectLocation(innermost && !ownLine ? innermost : { file, line, span: null });
  return place.line === line ? place : { ...place, clicked: line };
}

export function codeLines(index: ReportIndex, owner: number, stage: string): readonly CodeLine[] {
  const kernel = index.get("Kernel", owner);
  if (!kernel) return index.report.wrappers.find(({ graph }) => graph === owner)?.lines ?? [];
  if (!stage) return kernel.lines;
  return kernel.listings.find((listing) => listing.stage === stage)?.lines ?? [];
}

// Twin of `nodes_of` in analysis/links.py, held to tests/twins/links.json.
function sitesAt(index: ReportIndex, at: Place): Site[] {
  const onLine = (index.sitesOfFile.get(at.file) ?? []).filter((s) => s.location.line === at.line);
  const key = locationKey(at);
  return at.span ? onLine.filter((site) => locationKey(site.location) === key) : onLine;
}

/** Any record with `nodes`, `stack` or `location` fields lights those up, with no code here. */
function evidence(index: ReportIndex, item: Item): { nodes: number[]; stack: Location[] } {
  if (item.type === "Node") return { nodes: [item.record.id], stack: [] };
  if (item.type === "Graph") return { nodes: [], stack: [] };
  if (item.type === "Call") {
    const calls = [...reach([item.record], (call) => call.children)];
    const nodes = calls.flatMap((call) => index.nodesOfCall.get(call.id) ?? []);
    return { nodes, stack: item.record.site ? [item.record.site] : [] };
  }
  const { nodes, stack, location } = item.record as unknown as Record<string, unknown>;
  return {
    nodes: Array.isArray(nodes) ? nodes.filter((id) => index.graphOfNode.has(id)) : [],
    stack: Array.isArray(stack) && stack.length ? stack : location ? [location as Location] : [],
  };
}

/** Follows links up and down from the seeds, but never up and then down to a sibling. */
function lineage(index: ReportIndex, seeds: ReadonlySet<number>): Set<number> {
  const targetOf = (id: number) => index.graphOfNode.get(id)?.target;
  const earlier = index.cameFrom(seeds);
  const nodes = new Set([...earlier, ...index.became(seeds)]);
  // The one exception: the same work as compiled for another target, so that targets compare.
  const targets = new Set([...seeds].map(targetOf));
  if (index.report.graphs.some((graph) => !targets.has(graph.target))) {
    for (const id of index.became(earlier)) if (!targets.has(targetOf(id))) nodes.add(id);
  }
  return nodes;
}

/** A module's operations at every stage, phase and target of the frame that holds this node. */
function workOf(index: ReportIndex, path: string, node: number): number[] {
  const frame = frameOfNode(index, node);
  const own = (graph: Graph) => operationsIn(graph).filter((each) => isWithin(each, path));
  return frame === undefined
    ? []
    : graphsOfFrame(index, frame)
        .flatMap(own)
        .map(({ id }) => id);
}

/** A log may give a kernel's lines of source without its nodes. */
function kernelsLoggedAt(index: ReportIndex, line: Line): Kernel[] {
  const isThere = (id: number) => index.stack(id).some((at) => sameLine(at, line));
  return index.report.kernels.filter(({ stacks }) => stacks.some(isThere));
}

export function highlightOf(index: ReportIndex, selection: Selection | null): Highlight {
  let seeds: readonly number[] = [];
  let stack: readonly Location[] = [];
  let ownKernel: number | null = null;
  let written: Line | undefined;
  let hasEveryStage = false;
  if (selection?.kind === "source") {
    const sites = sitesAt(index, selection);
    // An input is placed at its first use, but the operation there is what was clicked.
    const isInput = (id: number) => Number(index.get("Node", id)?.op === "placeholder");
    seeds = sites.flatMap((site) => site.nodes);
    if (!seeds.every(isInput)) seeds = seeds.filter((id) => !isInput(id));
    stack = [{ text: "", function: "", ...sites[0]?.location, ...selection }];
    written = selection;
    // Stacks are resolved through the links already.
    hasEveryStage = true;
  } else if (selection?.kind === "nodes") {
    const { ids, module } = selection;
    // Links would lead on to other modules, which read what this one saved or was merged with.
    hasEveryStage = module !== undefined;
    ownKernel = selection.kernel ?? null;
    seeds = module === undefined ? ids : workOf(index, module, ids[0] ?? -1);
  } else if (selection?.kind === "calls") {
    const items = selection.ids.flatMap((id) => index.item(id) ?? []);
    const found = items.map((item) => evidence(index, item));
    seeds = found.flatMap(({ nodes }) => nodes);
    stack = found[0]?.stack ?? [];
  } else if (selection?.kind === "code") {
    const line = codeLines(index, selection.owner, selection.stage)[selection.index];
    const launched = index.get("Kernel", line?.kernel);
    seeds = line?.nodes.length ? line.nodes : (launched?.nodes ?? []);
    ownKernel = (launched ?? index.get("Kernel", selection.owner))?.id ?? null;
    if (line && line.stack !== null) {
      stack = [...(index.stacksOf(seeds)[0] ?? []), ...index.stack(line.stack)];
      written = stack.at(-1);
    }
  } else if (selection) {
    const item = index.item(selection.id);
    if (item) ({ nodes: seeds, stack } = evidence(index, item));
    if (item?.type === "Kernel") ownKernel = item.record.id;
    if (item?.type === "Kernel" && item.record.graph === null) {
      stack = index.stack(item.record.lines[0]?.stack ?? -1);
    }
  }
  const seedSet = new Set(seeds);
  const nodes = hasEveryStage ? seedSet : lineage(index, seedSet);
  const own = index.get("Kernel", ownKernel);
  const isWhole = selection?.kind !== "code" || !seeds.length;
  const logged = (isWhole ? (own?.stacks ?? []) : []).map((id) => index.stack(id));
  const kernels = [...nodes]
    .flatMap((id) => index.kernelsOfNode.get(id) ?? [])
    .concat(written ? kernelsWrittenAt(index, written) : [])
    .concat(written ? kernelsLoggedAt(index, written) : [])
    .filter((kernel) => kernel.target !== own?.target);
  return {
    seeds: seedSet,
    nodes,
    kernels: new Set(unique(own ? [own, ...kernels] : kernels).map((kernel) => kernel.id)),
    stacks: stack.length ? [stack] : [...index.stacksOf(seedSet), ...logged],
  };
}
