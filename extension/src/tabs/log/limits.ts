/** What each view lacks in a report that was read from a log. */
import type { Report } from "../../report/generated";

export function isFromLog(report: Report): boolean {
  return report.logs.length > 0;
}

/** Whether all that is known of a file is the lines that the log quotes. */
export function isQuoted({ logs }: Report, name: string): boolean {
  return logs.some(({ supplied }) => !supplied.some((each) => each.file === name && !each.problem));
}

/** By the title of a tab that has nothing to show. */
export const NOT_IN_A_LOG: Readonly<Record<string, string>> = {
  Inlining: "A log does not tell which calls Dynamo inlined, or why.",
  Modules: "A log does not tell which module made a node.",
  Bytecode: "A log has bytecode only for the pieces after a break, as text among its records.",
  Fusion: "A log holds no schedule, and no reasons against a fusion.",
  Passes: "A log holds the graphs before and after the passes, but not what each pass did.",
  Autograd: "A log holds the forward and backward graphs, but not what is saved between them.",
  GPU: "A log holds Triton's source, but no machine code.",
  Export: "A log has a signature only as text, in the `exported_program` record of a draft.",
  Numbers: "A log holds no tensor, so nothing can be checked, timed or tried.",
};

/** By the title of a tab that shows less than for a live capture. */
export const LESS_IN_A_LOG: Readonly<Record<string, string>> = {
  Provenance: "Links are derived from the log's text, and stop at whole kernels.",
  Breaks: "A log does not tell where a function ends, or in which module a break was.",
  Recompiles:
    "Torch logs the first guard that failed. The others come from comparing both compiles' guards. A log counts no calls.",
  Guards: "A log does not name the objects behind ids.",
  Shapes: "Bounds are those that a symbol began with.",
  Time: "A log times only compiling.",
};
