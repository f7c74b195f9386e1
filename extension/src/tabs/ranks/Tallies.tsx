/** What is kept of every rank: its compile times, and what the caches did for it. */
import { useMemo } from "preact/hooks";
import { maximum, unique } from "../../collections";
import type { CacheOutcomes, CompileTimes } from "../../report/generated";
import { ranksText } from "../../report/ranks";
import { shortTime } from "../../report/wording";
import { selectLocation } from "../../state/selection";
import { type Store, useStore } from "../../state/store";
import { Empty } from "../../ui/blocks";
import { type Column, Table } from "../../ui/Table";

type Compile = CompileTimes | CacheOutcomes;

const nameOf = ({ label, function: name }: Compile) => (label ? `${label} ${name}` : "no frame");

const COMPILE: Column<Compile> = {
  title: "Compile",
  width: "2fr",
  least: 110,
  cell: (row) => <code>{nameOf(row)}</code>,
  tooltip: nameOf,
};

function select(store: Store, { location }: Compile): void {
  if (location) store.select(selectLocation(location));
}

function spreadOf(compile: CompileTimes) {
  const sorted = compile.seconds.toSorted((a, b) => a - b);
  const [slowest = 0, half] = [sorted.at(-1), (sorted.length - 1) / 2];
  const median = ((sorted[Math.floor(half)] ?? 0) + (sorted[Math.ceil(half)] ?? 0)) / 2;
  return { ...compile, median, slowest, rank: compile.ranks[compile.seconds.indexOf(slowest)] };
}

type Spread = ReturnType<typeof spreadOf>;

export function TimeTable({ compiles }: { compiles: readonly CompileTimes[] }) {
  const store = useStore();
  const rows = useMemo(
    () => compiles.map(spreadOf).sort((a, b) => b.slowest - a.slowest),
    [compiles],
  );
  if (!rows.length) return <Empty title="No compile has a time" />;
  const longest = maximum(rows, ({ slowest }) => slowest) || 1;
  const figure = (title: string, text: (row: Spread) => string, minor = 0): Column<Spread> => ({
    title,
    width: "58px",
    numeric: true,
    minor,
    cell: text,
    tooltip: text,
  });
  const strip = ({ seconds }: Spread) => (
    <span class="rank-strip">
      {unique(seconds.map((each) => Math.round((100 * each) / longest))).map((share) => (
        <span style={{ left: `${share}%` }} />
      ))}
    </span>
  );
  return (
    <Table<Spread>
      label="Compile times"
      rows={rows}
      columns={[
        COMPILE,
        figure("Slowest", (row) => shortTime(row.slowest)),
        figure("On rank", (row) => String(row.rank)),
        figure("Median", (row) => shortTime(row.median), 1),
        figure("Ranks", (row) => String(row.ranks.length), 3),
        { title: "Each rank", width: "2fr", least: 80, minor: 2, cell: strip },
      ]}
      onSelect={(row) => select(store, row)}
    />
  );
}

const CACHES = { autograd: "AOTAutograd", fx_graph: "FX graph", kernel: "Kernels" };

const isSplit = ({ hit, miss }: CacheOutcomes) => hit.length > 0 && miss.length > 0;

function outcome(title: string, key: "hit" | "miss" | "bypass", minor = 0): Column<CacheOutcomes> {
  const text = (row: CacheOutcomes) => (row[key].length ? ranksText(row[key]) : "");
  const cell = (row: CacheOutcomes) =>
    key === "miss" && isSplit(row) ? <span class="rank-parted">{text(row)}</span> : text(row);
  return {
    title,
    width: key === "miss" ? "4fr" : "2fr",
    least: key === "miss" ? 150 : 90,
    minor,
    cell,
    tooltip: text,
  };
}

export function CacheTable({ caches }: { caches: readonly CacheOutcomes[] }) {
  const store = useStore();
  const name = ({ cache, phase }: CacheOutcomes) =>
    CACHES[cache] + (phase === "backward" ? ", backward" : "");
  return (
    <Table<CacheOutcomes>
      label="Caches by rank"
      rows={caches.toSorted((a, b) => Number(isSplit(b)) - Number(isSplit(a)))}
      columns={[
        COMPILE,
        { title: "Cache", width: "2fr", least: 80, cell: name, tooltip: name },
        outcome("Missed", "miss"),
        outcome("Hit", "hit", 1),
        ...(caches.some(({ bypass }) => bypass.length) ? [outcome("Bypassed", "bypass", 2)] : []),
      ]}
      detail={(row) => row.miss.length > 0 && <p>Missed on {ranksText(row.miss)}.</p>}
      onSelect={(row) => select(store, row)}
    />
  );
}
