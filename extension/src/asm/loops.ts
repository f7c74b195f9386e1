/** The words for a C++ kernel's loops, and where each is in the assembly. */
import type { Kernel, Listing, Loop } from "../report/generated";
import { counted, numeral } from "../report/wording";

export function assemblyOf(kernel: Kernel): Listing | undefined {
  return kernel.listings.find(({ stage }) => stage === "asm");
}

function holds(outer: Loop, inner: Loop): boolean {
  return outer.line < inner.line && inner.line <= outer.last;
}

export function depthOf(kernel: Kernel, loop: Loop): number {
  return kernel.loops.filter((each) => each.kind === "elements" && holds(each, loop)).length;
}

export function variableOf(kernel: Kernel, loop: Loop): string {
  return /for ?\((?:\w+ )*(\w+)/.exec(kernel.lines[loop.line]?.text ?? "")?.[1] ?? "loop";
}

export function widthText(kernel: Kernel, loop: Loop): string {
  if (loop.kind === "lanes") return "lane by lane";
  if (loop.kind === "tail") return "scalar tail";
  if (loop.kind !== "elements") return "";
  if (loop.width > 1) return `${loop.width} wide`;
  const isOuter = kernel.loops.some((each) => each.kind === "elements" && holds(loop, each));
  return isOuter ? "outer" : "scalar";
}

export function tailText({ step, tail, elements, is_dynamic }: Loop): string {
  if (step === 1) return "";
  if (tail === "none") return "no tail";
  return `${tail} tail${elements === null || is_dynamic ? "" : ` of ${elements % step}`}`;
}

/** The same, under a column's heading. */
export function tailCell(loop: Loop): string {
  return tailText(loop)
    .replace("no tail", "none")
    .replace(/^(\w+) tail(?: of (\d+))?$/, (_, kind, size) => (size ? `${size}, ${kind}` : kind));
}

function threadsText({ kind, threads }: Loop): string {
  return kind === "elements" && threads ? counted(threads, "thread") : "";
}

export function runsText({ kind, runs }: Loop): string {
  return kind !== "elements" ? "" : runs === null ? "unknown" : numeral(runs);
}

/** What stands beside a loop in the code. Threads are named where they divide the trips. */
export function summary(kernel: Kernel, loop: Loop): string {
  const tail = loop.tail === "none" ? "" : tailText(loop);
  const parts = [loop.is_hot && "hot", widthText(kernel, loop), tail];
  return [...parts, loop.is_split && threadsText(loop)].filter(Boolean).join(" · ");
}

/** All that is known of a loop, in sentences. `Backticks` mark code. */
export function description(kernel: Kernel, loop: Loop): string {
  if (loop.kind === "other" || loop.kind === "template")
    return "Inductor wrote this loop as fixed text, and has no plan of it.";
  if (loop.kind === "tail") return "It does what the vector loop leaves over, one at a time.";
  if (loop.kind === "lanes") return `One lane at a time. ${loop.why_scalar}`;
  const { elements, step, runs, threads, tail } = loop;
  const size = elements === null ? "an unknown number of elements" : counted(elements, "element");
  return [
    `\`${variableOf(kernel, loop)}\` covers ${size}, ${step} at a time.`,
    tail === "masked" && "What is left over takes one more trip, with a mask.",
    tail === "scalar" && "What is left over is done one at a time.",
    runs !== null && `It makes ${counted(runs, "trip")} in a launch.`,
    runs !== null && loop.is_dynamic && "That is for the sizes that were traced.",
    loop.is_hot && "No inner loop of this kernel makes more.",
    (threads ?? 1) > 1 &&
      `${threads} threads ${loop.is_split ? "divide its trips" : "share its work"}.`,
    loop.why_scalar && `Not vectorised. ${loop.why_scalar} ${loop.advice}`.trim(),
  ]
    .filter(Boolean)
    .join(" ");
}

export interface Cycles {
  /** For each line of the listing, whether a hot loop runs it. */
  hot: Uint8Array;
  /** Whether any loop does. */
  looped: Uint8Array;
  /** By the line that each begins at. */
  starts: Map<number, { loop: Loop; isTail: boolean }>;
}

export function cyclesOf(kernel: Kernel, { lines, loops }: Listing): Cycles {
  const [hot, looped] = [new Uint8Array(lines.length), new Uint8Array(lines.length)];
  const starts: Cycles["starts"] = new Map();
  for (const { source, spans, is_tail, is_unrolled } of loops) {
    const loop = kernel.loops.find(({ line }) => line === source);
    if (!loop || !spans[0]) continue;
    const hasLabel = (at: number) => lines[at - 1]?.text.startsWith(".L");
    for (const [first, last] of spans) {
      const from = first - Number(!!hasLabel(first));
      if (!is_unrolled) looped.fill(1, from, last + 1);
      if (loop.is_hot && !is_tail) hot.fill(1, from, last + 1);
    }
    // A tail's instructions may have been moved up between the label and the first span.
    const top = spans[0][0];
    const block = lines.findLastIndex(({ text }, at) => at < top && /^(\S|\s+(j|ret))/.test(text));
    const start = hasLabel(block + 1) ? block : top;
    if (!is_unrolled) starts.set(start, { loop, isTail: is_tail });
  }
  return { hot, looped, starts };
}

/** Where to look for a loop: at its cycle, or else at the first instruction of its body. */
export function rowOf(listing: Listing, loop: Loop): number | undefined {
  const own = listing.loops.filter(({ source }) => source === loop.line);
  const cycle = own.find(({ is_tail }) => !is_tail) ?? own[0];
  const inBody = ({ source }: Listing["lines"][number]) =>
    source !== null && loop.line <= source && source <= loop.last;
  const row = cycle?.spans[0]?.[0] ?? listing.lines.findIndex(inBody);
  return row < 0 ? undefined : row;
}
