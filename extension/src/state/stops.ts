import type { Finding, Report } from "../report/generated";

export interface Stop {
  label: "break" | "failure";
  title: string;
  evidence: Partial<Finding>;
}

const FAILURES = ["failed", "export_failed", "constraint", "undecided"];

/** Where tracing stopped in a file, by line. */
export function stopsIn(report: Report, file: string): Map<number, Stop> {
  const stops = new Map<number, Stop>();
  for (const { id, stack, summary, reason } of report.breaks) {
    const at = stack.findLast((place) => place.file === file);
    const title = `Graph break: ${summary || reason}`;
    if (at) stops.set(at.line, { label: "break", title, evidence: { item: id } });
  }
  for (const finding of report.findings) {
    const { kind, location, text } = finding;
    if (FAILURES.includes(kind) && location?.file === file) {
      stops.set(location.line, { label: "failure", title: text, evidence: finding });
    }
  }
  return stops;
}
