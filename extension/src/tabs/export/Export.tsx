import { useMemo } from "preact/hooks";
import type { Export, Frame, Signature } from "../../report/generated";
import { frameName, numeral, STAGES, withoutBackticks } from "../../report/wording";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { Absent } from "../../ui/Absent";
import {
  Chip,
  CodeBlock,
  Disclosure,
  LocationLink,
  Prose,
  Scroll,
  Tail,
  Toolbar,
  Totals,
} from "../../ui/blocks";
import { Segmented } from "../../ui/controls";
import { SourceCell } from "../../ui/SourceCell";
import { type Column, Table } from "../../ui/Table";
import { useKept } from "../../ui/useKept";
import type { Tab } from "../tab";
import { type Entry, type Group, groupsOf } from "./rows";

export const exportTab: Tab = {
  title: "Export",
  intro:
    "An exported program takes its parameters and buffers as inputs. Its signature says which input and output is which, and its constraints which sizes it accepts.",
  View: ExportView,
  needs: ["exported programs"],
  isEmpty: ({ index }) => !index.value.report.exports.length,
  hint: "Call `torch.export.export` in the cell.",
  explains: ["exported", "export_failed"],
};

/** A longer group starts closed, as the parameters of a real model do. */
const MOST_OPEN = 12;

interface Row {
  group: Group;
  /** None for the group's own row. */
  entry?: Entry;
}

const COLUMNS: Column<Row>[] = [
  {
    title: "Name",
    width: "1.3fr",
    least: 115,
    tooltip: ({ entry }) => entry?.name ?? "",
    cell: ({ group, entry }) =>
      entry ? (
        <Tail>
          <code>{entry.name}</code>
        </Tail>
      ) : (
        <span class="clip">
          <strong>{group.title}</strong> <span class="muted">{numeral(group.entries.length)}</span>
        </span>
      ),
  },
  {
    title: "Value",
    width: "1.2fr",
    least: 115,
    tooltip: ({ entry }) => entry?.value ?? "",
    cell: ({ entry }) => entry && <code class="clip">{entry.value}</code>,
  },
  {
    title: "Note",
    width: "1.4fr",
    least: 140,
    minor: 1,
    tooltip: ({ entry }) => withoutBackticks(entry?.note ?? ""),
    cell: ({ entry }) =>
      entry?.tone ? (
        <Chip tone={entry.tone}>{entry.note}</Chip>
      ) : (
        <span class="clip muted">
          <Prose text={entry?.note ?? ""} />
        </span>
      ),
  },
  {
    title: "Source",
    width: "2fr",
    least: 200,
    minor: 2,
    cell: ({ entry }) => entry?.source && <SourceCell stacks={entry.source.stacks} code />,
  },
];

function howMade({ strict, draft, earlier, continues }: Export): string {
  if (earlier) return "exported before this capture";
  const mode = strict === null ? "" : strict ? "strict" : "non-strict";
  const again = continues !== null && "taken further a second time";
  return [mode, draft && "draft", again].filter(Boolean).join(", ");
}

function ExportView() {
  const store = useStore();
  const index = store.index.value;
  const found = index.report.exports.find(({ frame }) => frame === store.frameId.value);
  const frame = store.frame.value;
  const stageOf = ({ graph }: Signature) => index.get("Graph", graph)?.stage ?? "export";
  // A later stage has the signature of the last program before it.
  const signature =
    found?.signatures.find((each) => stageOf(each) === store.graph.value?.stage) ??
    found?.signatures.at(-1);
  const groups = useMemo(
    () => (found ? groupsOf(index, found, signature) : []),
    [index, found, signature],
  );
  if (!found || !frame) {
    return (
      <Absent scope="frame" title="Not exported">
        This frame was compiled by Dynamo. Choose an exported one above.
      </Absent>
    );
  }
  const show = (chosen: Signature | undefined) => {
    const graph = index.get("Graph", chosen?.graph ?? null);
    if (graph) store.showGraph(graph);
  };
  return (
    <>
      <Toolbar>
        {found.signatures.length > 1 && (
          <Segmented<Signature | undefined>
            label="Program"
            value={signature}
            onChange={show}
            options={found.signatures.map((each) => ({
              value: each,
              label: STAGES[stageOf(each)].label,
              title: STAGES[stageOf(each)].meaning,
            }))}
          />
        )}
        <Totals>
          <code>{frameName(frame)}</code> {howMade(found)}
        </Totals>
      </Toolbar>
      {frame.outcome === "failed" && <Failure frame={frame} />}
      {groups.length > 0 && <Groups groups={groups} />}
    </>
  );
}

function Failure({ frame }: { frame: Frame }) {
  const index = useStore().index.value;
  const at = index.home(frame.stack);
  return (
    <div class="export-failure">
      <Scroll>
        <p class="run">
          <Chip tone="error">{frame.error || "failed"}</Chip>
          {at && <LocationLink location={at} code />}
        </p>
        <Disclosure summary="In torch's words">
          <CodeBlock>{frame.reason}</CodeBlock>
        </Disclosure>
      </Scroll>
    </div>
  );
}

function Groups({ groups }: { groups: Group[] }) {
  const store = useStore();
  const [flipped, setFlipped] = useKept<readonly string[]>("flipped groups", []);
  const isOpen = ({ title, entries }: Group) =>
    entries.length <= MOST_OPEN !== flipped.includes(title);
  const toggle = ({ group: { title } }: Row) =>
    setFlipped(flipped.includes(title) ? flipped.filter((t) => t !== title) : [...flipped, title]);
  const rows = groups.flatMap((group): Row[] => [
    { group },
    ...(isOpen(group) ? group.entries.map((entry) => ({ group, entry })) : []),
  ]);
  const lit = store.highlight.value.nodes;
  return (
    <Table<Row>
      label="Signature"
      rows={rows}
      columns={COLUMNS}
      branch={({ group, entry }) => (entry ? { depth: 1 } : { depth: 0, open: isOpen(group) })}
      onToggle={toggle}
      isWide={({ entry }) => !entry}
      isLit={({ entry }) => lit.has(entry?.item ?? -1)}
      isSelected={({ entry }) => entry?.item != null && entry.item === store.selectedId.value}
      onSelect={(row) => {
        if (!row.entry) toggle(row);
        else if (row.entry.item !== null) store.select(selectItem({ id: row.entry.item }));
      }}
    />
  );
}
