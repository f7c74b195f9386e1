/** Small questions about a record, which need no look-up. */
import type { Frame, Graph, Location, Node, Wrapper } from "./generated";

export type Line = Pick<Location, "file" | "line">;
export type Place = Pick<Location, "file" | "line" | "span">;

export function lineKey({ file, line }: Line): string {
  return `${file}\n${line}`;
}

export function locationKey(at: Place): string {
  return `${lineKey(at)}:${at.span?.column}:${at.span?.end_line}:${at.span?.end_column}`;
}

export function sameLine(a: Line | null, b: Line | null): boolean {
  return !!a && !!b && a.file === b.file && a.line === b.line;
}

/** Whether a node does work, unlike an input, a constant or the output. */
export function isOperation({ op }: Node): boolean {
  return op.startsWith("call_");
}

export function isRecompile(frame: Frame): boolean {
  return frame.outcome === "compiled" && frame.recompile_reasons.length > 0;
}

/** Whether it is a frame's first graph, made from the user's Python. */
export function isTraced(graph: Graph | undefined): boolean {
  return graph?.stage === "dynamo" || graph?.stage === "export";
}

export function isCppWrapper({ lines }: Wrapper): boolean {
  return lines.some(({ text }) => /^(void \w+::run_impl\(|#include )/.test(text));
}
