/** A report's headline, and its figures. */
// Twin of analysis/counts.py and export/summary.py, held to tests/twins/counts.json.
import type { Report } from "./generated";
import { isRecompile, isTraced } from "./records";
import { counted } from "./wording";

export function countsOf({ graphs, breaks, frames }: Report) {
  return {
    graphs: graphs.filter(isTraced).length,
    breaks: breaks.length,
    recompiles: frames.filter(isRecompile).length,
  };
}

/** Each target has its own kernels for the same work, so they are not added up. */
function kernelCounts({ kernels }: Report): string {
  const byTarget = [...Map.groupBy(kernels, ({ target }) => target)];
  if (byTarget.length < 2) return counted(kernels.length, "kernel");
  return byTarget.map(([name, own]) => `${counted(own.length, "kernel")} for ${name}`).join(", ");
}

export function headline(report: Report): string {
  const { built, partial, ranks, seconds } = report;
  const counts = Object.entries(countsOf(report)).map(([name, n]) => counted(n, name.slice(0, -1)));
  counts.push(kernelCounts(report) + (built ? "" : " (not built)"));
  // The time is added up when a capture ends.
  if (seconds || !partial) counts.push(`${seconds.toFixed(1)} s`);
  if (ranks) {
    counts.unshift(
      `${counted(ranks.members.length, "rank")} in ${counted(ranks.groups.length, "group")}`,
    );
  }
  return (partial ? "partial, so far: " : "") + counts.join(" · ");
}
