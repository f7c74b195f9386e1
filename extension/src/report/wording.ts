/** The report's values in the words and units that the explorer shows. */
// Twin of analysis/wording.py, held to tests/twins/wording.json.
import type { Frame, Graph, Node, Value } from "./generated";
import type { Line } from "./records";

/** With a comma between thousands, whatever the browser's language. */
export function numeral(number: number): string {
  // `toLocaleString` is slow enough to show in a table, and loads the locale's data at first.
  return String(number).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

export function counted(number: number, noun: string, plural = `${noun}s`): string {
  return `${numeral(number)} ${number === 1 ? noun : plural}`;
}

export function duration(seconds: number): string {
  if (seconds >= 1) return `${seconds.toFixed(1)} s`;
  return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
}

/** A measured time, to three digits. */
export function shortTime(seconds: number): string {
  const [unit, scale] = seconds >= 1 ? ["s", 1] : seconds >= 1e-3 ? ["ms", 1e3] : ["µs", 1e6];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

export function bytes(size: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  const amount = size / 1024 ** power;
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${amount.toFixed(power && amount < 10 ? 1 : 0)} ${unit}`;
}

export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

export function firstLine(text: string): string {
  return text.split("\n", 1)[0] ?? "";
}

/** Plain text and the `code` in it, by turns. */
export function splitAtCode(text: string): string[] {
  return text.split(/`([^`]+)`/);
}

/** For a tooltip, which cannot mark code. */
export function withoutBackticks(text: string): string {
  return text.replaceAll("`", "");
}

export function fileName(file: string): string {
  return file.split(/[\\/]/).at(-1) ?? file;
}

/** Without the folders above an installed package. */
export function shortPath(file: string): string {
  return file.split(/(?:site|dist)-packages[\\/]/).at(-1) ?? file;
}

export function place({ file, line }: Line): string {
  return `${fileName(file)}, line ${line}`;
}

/** A function as the user would name it, such as `Block.forward`. */
export function functionName(callable: {
  function: string;
  owner: string;
  stands_for?: string;
}): string {
  if (callable.stands_for) return callable.stands_for;
  return callable.owner ? `${callable.owner}.${callable.function}` : callable.function;
}

export function frameName(frame: Frame): string {
  return functionName(frame) + (frame.resumed_at ? `, from line ${frame.resumed_at.line}` : "");
}

export function valueText({ dtype, shape, text }: Value): string {
  if (!shape) return text || dtype;
  const short = dtype.replace(/^torch\./, "").replace(/^(b?f|u|i)(?:loat|int|nt)(?=\d)/, "$1");
  return `${short}[${shape.join(", ")}]`;
}

/** What a node computes, such as `f32[8, 16]`. */
export function valuesText(node: Node): string {
  const texts = node.values.map(valueText);
  return texts.length > 1 ? `(${texts.join(", ")})` : (texts[0] ?? "");
}

/** The joint graph counts as a stage of its own, between pre-grad and the partitioned graphs. */
export type StageKey = Graph["stage"] | "joint";

export function stageKey(graph: Graph): StageKey {
  return graph.phase === "joint" ? "joint" : graph.stage;
}

export const STAGES: Record<StageKey, { label: string; meaning: string }> = {
  dynamo: { label: "Dynamo", meaning: "The torch calls that Dynamo traced from your Python" },
  export: { label: "Export", meaning: "The operators that torch.export traced from your Python" },
  decomposed: { label: "Decomposed", meaning: "The program after run_decompositions" },
  pre_grad: { label: "Pre-grad", meaning: "After Inductor's passes on torch-level calls" },
  joint: { label: "Joint", meaning: "Forward and backward together, as ATen operators" },
  aot: { label: "AOT", meaning: "ATen operators, as AOTAutograd hands them to Inductor" },
  post_grad: { label: "Post-grad", meaning: "After Inductor's passes: what becomes kernels" },
};

export function stageOrder(graph: Graph): number {
  return Object.keys(STAGES).indexOf(stageKey(graph));
}

export function graphLabel(graph: Graph): string {
  return STAGES[stageKey(graph)].label + (graph.phase === "backward" ? " bwd" : "");
}
