/** How Dynamo's frames relate to each other: compiles of one code, and pieces of one function. */
import { batch } from "@preact/signals";
import { unique } from "../../collections";
import type { Break, Frame, Graph, RecompileReason, Report } from "../../report/generated";
import { isOperation, isTraced, type Line, lineKey } from "../../report/records";
import { type Highlight, selectItem, selectNodes } from "../../state/selection";
import type { Store } from "../../state/store";

/** Every attempt at one code object, in order. */
export type Compiles = [Frame, ...Frame[]];

/** A log's numbers start again after a reset, and work outside Dynamo has none. */
function codeOf({ id, label, function: name }: Frame): string {
  const number = label.replace(/\/[^/]*$/, "");
  return /\d/.test(number) ? `${number} ${name}` : `#${id}`;
}

export function compilesByCode(report: Report): Compiles[] {
  return [...Map.groupBy(report.frames, codeOf).values()] as Compiles[];
}

/** Aspects that a subject does not name by itself, as `x.size(0)` names a size. */
const PROPERTIES = ["dtype", "stride", "rank", "device", "length", "type", "requires_grad"];

/** What changed, such as `x dtype`. */
export function changedValue({ subject, aspect }: RecompileReason): string {
  return PROPERTIES.includes(aspect) ? `${subject} ${aspect}` : subject;
}

/** A function up to its first break, or a resume function. A branch has two `next`. */
export interface Piece {
  compiles: Compiles;
  breaks: Break[];
  next: Piece[];
}

/** The first piece of the function that each frame belongs to, by the frame's id. */
export function firstPieces(report: Report): Map<number, Piece> {
  const pieces = new Map<number, Piece>();
  const firsts = new Map<number, Piece>();
  for (const compiles of compilesByCode(report)) {
    const piece: Piece = { compiles, breaks: [], next: [] };
    const before = compiles[0].resumes ?? -1;
    pieces.get(before)?.next.push(piece);
    const first = firsts.get(before) ?? piece;
    for (const { id } of compiles) {
      pieces.set(id, piece);
      firsts.set(id, first);
    }
  }
  for (const found of report.breaks) {
    for (const piece of unique(found.frames.map((id) => pieces.get(id)))) piece?.breaks.push(found);
  }
  return firsts;
}

export function dynamoGraph(report: Report, frame: Frame): Graph | undefined {
  return report.graphs.find((graph) => graph.frame === frame.id && isTraced(graph));
}

export function operations(graph: Graph | null | undefined): number[] {
  return graph?.nodes.filter(isOperation).map(({ id }) => id) ?? [];
}

/** Puts a frame on show, and lights up the source that its graph covers. */
export function selectGraphOf(store: Store, frame: Frame): void {
  const nodes = operations(dynamoGraph(store.index.value.report, frame));
  batch(() => {
    store.showFrame(frame.id);
    store.select(nodes.length ? selectNodes(nodes) : selectItem(frame));
  });
}

/** Tells whether the selection touches a line of source. */
export function litLines({ stacks }: Highlight): (at: Line | null | undefined) => boolean {
  const lines = new Set(stacks.flat().map(lineKey));
  return (at) => !!at && lines.has(lineKey(at));
}
