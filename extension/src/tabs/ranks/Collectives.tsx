import { useMemo } from "preact/hooks";
import type { Report } from "../../report/generated";
import { groupOf, reportOfGroup } from "../../report/groups";
import type { ReportIndex } from "../../report/lookup";
import { groupText, groupTitle } from "../../report/ranks";
import { counted, place } from "../../report/wording";
import { selectItem, selectLocation } from "../../state/selection";
import { useStore } from "../../state/store";
import { classes, Empty, LocationLink, Spacer, Toolbar, Totals } from "../../ui/blocks";
import { Segmented } from "../../ui/controls";
import { type Column, Table } from "../../ui/Table";
import { useKept } from "../../ui/useKept";
import type { Tab } from "../tab";
import { type Call, graphCalls, issuedCalls } from "./calls";

export const collectivesTab: Tab = {
  title: "Collectives",
  intro:
    "A collective is a call that every rank of a process group must make, in the same order. If one leaves it out, the others hang.",
  View,
  needs: ["the collectives that ran"],
  isEmpty: ({ index }) => {
    const { collectives, issued, ranks } = index.value.report;
    return !collectives.length && !issued.length && !ranks?.groups.some(({ parting }) => parting);
  },
  explains: ["rank_order"],
};

/** `own` is null past the end of this group's, where the other goes on. */
interface Row {
  number: number | null;
  own: Call | null;
  other: Call | null;
}

/** The group whose order parts from that of the one on show, and the smaller of the two. */
function rivalOf(index: ReportIndex) {
  const { ranks } = index.report;
  const shown = groupOf(index);
  const smaller = shown || (ranks?.groups.findIndex(({ parting }) => parting) ?? -1);
  const parting = ranks?.groups[smaller]?.parting;
  const at = shown ? 0 : smaller;
  const report = parting && reportOfGroup(index, at);
  if (!report) return null;
  const titles = [groupTitle(ranks, shown), groupTitle(ranks, at)];
  return { parting, report, titles, name: groupText(ranks, at) };
}

function rowsOf(own: readonly Call[], others: readonly Call[]): Row[] {
  const byNumber = new Map(others.map((call) => [call.number, call]));
  byNumber.delete(null);
  const last = own.findLast(({ number }) => number !== null)?.number ?? 0;
  return [
    ...own.map((call) => ({
      number: call.number,
      own: call,
      other: byNumber.get(call.number) ?? null,
    })),
    ...others.flatMap((other) =>
      (other.number ?? 0) > last ? { number: other.number, own: null, other } : [],
    ),
  ];
}

function View() {
  const store = useStore();
  const index = store.index.value;
  const { issued, collectives } = index.report;
  const rival = useMemo(() => rivalOf(index), [index]);
  const [wantsRun, setWantsRun] = useKept("ran", true);
  const isRun = issued.length > 0 && (wantsRun || !collectives.length);
  const rows = useMemo(() => {
    const callsOf = isRun ? issuedCalls : graphCalls;
    return rowsOf(callsOf(index), rival ? callsOf(rival.report) : []);
  }, [index, isRun]);
  const parts = rival?.parting.was_issued === isRun ? rival.parting.number : undefined;
  const [clicked, setClicked] = useKept<{ row: Row; selection: unknown } | null>("row", null);
  const selection = store.selection.value;
  const { nodes } = store.highlight.value;

  function select(row: Row): void {
    const { item = null, location } = row.own ?? {};
    if (item !== null) store.select(selectItem({ id: item }));
    else if (location) store.select(selectLocation(location));
    setClicked({ row, selection: store.selection.value });
  }
  function isLit({ own, number }: Row): boolean {
    if (!selection) return number === parts;
    const isThere = selection.kind === "source" && selection.file === own?.location?.file;
    return nodes.has(own?.node ?? -1) || (isThere && selection.line === own?.location?.line);
  }

  if (!rows.length) return <Empty title="No collectives">{noteOf(index.report, false)}</Empty>;
  const count = rows.filter(({ own, number }) => own && number !== null).length;
  return (
    <>
      <Toolbar>
        <Totals>
          {counted(count, "collective")} {isRun ? "ran" : "in graphs"}
          {rival && parts && `. The order parts from that of ${rival.name} at number ${parts}`}
        </Totals>
        <Spacer />
        {issued.length > 0 && collectives.length > 0 && (
          <Segmented
            label="Collectives"
            options={[
              { value: true, label: "As they ran" },
              { value: false, label: "In graphs" },
            ]}
            value={isRun}
            onChange={setWantsRun}
          />
        )}
      </Toolbar>
      <Table<Row>
        label={isRun ? "Collectives that ran" : "Collectives in graphs"}
        rows={rows}
        columns={columnsOf(isRun, parts, rival?.titles ?? [])}
        isSelected={(row) => row === clicked?.row && clicked.selection === selection}
        isLit={isLit}
        onSelect={select}
      />
      <p class="rank-note muted">{noteOf(index.report, isRun)}</p>
    </>
  );
}

function columnsOf(isRun: boolean, parts: number | undefined, titles: string[]): Column<Row>[] {
  const side = (key: "own" | "other", title: string): Column<Row> => ({
    title,
    width: "3fr",
    least: 170,
    tooltip: (row) => row[key]?.text ?? "",
    cell: (row) => (
      <code class={classes(row.number === parts && "rank-parted", row.number === null && "muted")}>
        {row[key]?.text ?? (row.number === null ? "" : "none")}
      </code>
    ),
  });
  const [own, other] = titles;
  return [
    { title: "#", width: "30px", numeric: true, cell: ({ number }) => number },
    side("own", own ?? "Collective"),
    ...(other ? [side("other", other)] : []),
    {
      title: isRun ? "Started by" : "Graph",
      width: isRun ? "2fr" : "90px",
      least: 90,
      minor: 2,
      cell: (row) => row.own?.cause,
      tooltip: (row) => row.own?.cause ?? "",
    },
    {
      title: "Source",
      width: "2fr",
      least: 90,
      minor: 1,
      cell: ({ own }) =>
        own?.location && (
          <span class="rank-source">
            {own.isWithin && (
              <span class="muted" title="Only the function around the call is known">
                in
              </span>
            )}
            <LocationLink location={own.location} />
          </span>
        ),
      tooltip: ({ own }) =>
        own?.location ? `${place(own.location)}: ${own.location.text.trim()}` : "",
    },
  ];
}

function noteOf({ issued, logs }: Report, isRun: boolean): string {
  const forgotten = (issued[0]?.number ?? 1) - 1;
  if (isRun) {
    const lost = forgotten
      ? ` It no longer held the first ${counted(forgotten, "collective")}.`
      : "";
    return `From torch's flight recorder, under the backend's names. Sends and receives are left out.${lost}`;
  }
  const order = "Each graph's, in launch order. Graphs are in the order of their compiles.";
  return logs.length
    ? `${order} A log lacks the collectives that run outside graphs, as those of DDP's reducer and FSDP's hooks do.`
    : order;
}
