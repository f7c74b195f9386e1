/** Ranks in words. */
// Twin of analysis/ranks/words.py, held to tests/twins/ranks.json.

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

/** The same, to begin a sentence or a label. */
export function ranksTitle(ranks: readonly number[]): string {
  return `R${ranksText(ranks).slice(1)}`;
}
