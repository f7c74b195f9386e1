import { useMemo } from "preact/hooks";
import { CodeView } from "../../code/CodeView";
import type { Artifact, Log as LogFile, Loss } from "../../report/generated";
import { bytes, counted, frameName } from "../../report/wording";
import { useStore } from "../../state/store";
import { Chip, Empty, Spacer, Toolbar, Totals } from "../../ui/blocks";
import { IconButton, SearchBox, Segmented } from "../../ui/controls";
import { download } from "../../ui/download";
import { type Column, Table } from "../../ui/Table";
import { useKept } from "../../ui/useKept";
import type { Tab } from "../tab";
import { isFromLog } from "./limits";
import { languageOf, readable, useText } from "./records";

export const logTab: Tab = {
  title: "Log",
  intro: "Each record as torch wrote it, with the compile's metrics and what no other view shows.",
  View: Log,
  needs: [],
  isEmpty: ({ index }) => !isFromLog(index.value.report),
  explains: ["log"],
};

const LOSSES: Record<Loss["kind"], [noun: string, what: string, isLost: boolean]> = {
  truncated: ["record", "cut short", true],
  checksum: ["record", "with a wrong checksum", true],
  unreadable: ["record", "not readable", true],
  trimmed: ["record", "not checked", false],
  foreign: ["line", "of other output", false],
  unknown: ["record", "of an unknown kind", false],
};
const SCOPES = [
  { value: false, label: "This frame" },
  { value: true, label: "All" },
];

function Log() {
  const store = useStore();
  const index = store.index.value;
  const { artifacts, logs, frames } = index.report;
  const frame = store.frame.value;
  const [isAll, setAll] = useKept("all records", false);
  const [query, setQuery] = useKept("record name", "");
  const [picked, setPicked] = useKept<Artifact | undefined>("record", undefined);
  const rows = useMemo(
    () =>
      artifacts.filter(
        (each) =>
          (isAll || !frame || each.frame === frame.id) &&
          each.name.toLowerCase().includes(query.toLowerCase()),
      ),
    [artifacts, frame, isAll, query],
  );
  // In another frame, the record of the same kind is the one to compare.
  const chosen =
    rows.find((each) => each === picked) ??
    rows.find(({ name }) => name === (picked?.name ?? "compilation_metrics")) ??
    rows[0];
  const columns: Column<Artifact>[] = [
    {
      title: "Record",
      width: "3fr",
      least: 160,
      tooltip: ({ name }) => name,
      cell: ({ name, is_damaged }) => (
        <>
          <code>{name}</code> {is_damaged && <Chip tone="warning">damaged</Chip>}
        </>
      ),
    },
    {
      title: "Compile",
      width: "1.6fr",
      least: 90,
      minor: 1,
      cell: (each) => {
        const own = index.get("Frame", each.frame);
        const attempt = each.attempt ? `, attempt ${each.attempt + 1}` : "";
        return own ? `${own.label}${isAll ? ` ${frameName(own)}` : ""}${attempt}` : "";
      },
    },
    { title: "Size", width: "70px", numeric: true, cell: ({ size }) => bytes(size) },
  ];
  return (
    <>
      <Toolbar>
        {logs.map((log) => (
          <Summary log={log} />
        ))}
        <Spacer />
        {frames.length > 0 && (
          <Segmented label="Records of" options={SCOPES} value={isAll} onChange={setAll} />
        )}
        <SearchBox label="Find a record" value={query} onChange={setQuery} />
      </Toolbar>
      {chosen ? (
        <div class="log-records">
          <div>
            <Table<Artifact>
              label="Records"
              rows={rows}
              columns={columns}
              isSelected={(row) => row === chosen}
              onSelect={setPicked}
              hasOwnDetail
            />
          </div>
          <RecordText artifact={chosen} />
        </div>
      ) : (
        <Empty title="No records">No record here has such a name.</Empty>
      )}
    </>
  );
}

function Summary({ log }: { log: LogFile }) {
  const { torch_version } = useStore().index.value.report;
  const version = torch_version ? `torch ${torch_version}` : "torch's version is not logged";
  return (
    <>
      <Totals title={log.name}>
        {counted(log.records, "record")} · {bytes(log.size)} · {version}
      </Totals>
      {log.losses.map(({ kind, count, line }) => {
        const [noun, what, isLost] = LOSSES[kind];
        return (
          <Chip tone={isLost ? "warning" : "neutral"} title={`The first is at line ${line}`}>
            {counted(count, noun)} {what}
          </Chip>
        );
      })}
    </>
  );
}

function RecordText({ artifact }: { artifact: Artifact }) {
  const text = useText(artifact);
  const lines = useMemo(() => (text === undefined ? [] : readable(text)), [text]);
  const save = () => download(`${artifact.name}.txt`, text ?? "", "text/plain");
  return (
    <div>
      <CodeView
        label="Record"
        language={languageOf(artifact)}
        lines={lines}
        look={(row) => ({ number: row + 1 })}
        controls={<IconButton icon="download" label="Save this record" onClick={save} />}
      />
    </div>
  );
}
