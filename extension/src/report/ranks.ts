/** Ranks in words. */
// Twin of analysis/ranks/words.py, held to tests/twins/ranks.json.
import type { Ranks } from "./generated";

const MOST_SPANS = 6;

/** `rank 3` or `ranks 5 and 6`. Three or more in a row are a range. */
export function ranksText(ranks: readonly number[]): string {
  const runs = Map.groupBy(
    ranks.toSorted((a, b) => a - b),
    (rank, at) => rank - at,
  );
  const spans = [...runs.values()].flatMap((run) => (run.length > 2 ? [run] : run.map((n) => [n])));
  const names = spans.map((span) => (span.length > 1 ? `${span[0]}–${span.at(-1)}` : `${span[0]}`));
  if (spans.length > MOST_SPANS) {
    names.splice(MOST_SPANS - 1, Infinity, `${spans.slice(MOST_SPANS - 1).flat().length} more`);
  }
  const last = names.pop() ?? "";
  const noun = ranks.length === 1 ? "rank" : "ranks";
  return `${noun} ${names.length ? `${names.join(", ")} and ` : ""}${last}`;
}

/** With its holes, the list of a large job's largest group is long and tells nothing. */
export function groupText({ groups }: Ranks, at: number): string {
  const ranks = groups[at]?.ranks ?? [];
  const names = ranksText(ranks);
  return !at && names.includes(",") ? `the largest group (${ranks.length})` : names;
}

/** The same, as a label. */
export function groupTitle(ranks: Ranks, at: number): string {
  const text = groupText(ranks, at).replace(/^the /, "");
  return text.charAt(0).toUpperCase() + text.slice(1);
}
