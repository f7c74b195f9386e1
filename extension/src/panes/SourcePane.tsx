import { useMemo } from "preact/hooks";
import type { LineLook } from "../code/CodeRow";
import { CodeView, type Mark } from "../code/CodeView";
import { unique } from "../collections";
import type { Location, Region, SourceFile } from "../report/generated";
import { locationKey } from "../report/records";
import { fileName } from "../report/wording";
import { selectPosition } from "../state/selection";
import { stopsIn } from "../state/stops";
import { useStore } from "../state/store";
import { isQuoted } from "../tabs/log/limits";
import { openEvidence, tabsInFront } from "../tabs/navigation";
import { Absent } from "../ui/Absent";
import { classes } from "../ui/blocks";
import { Dropdown } from "../ui/controls";
import { Pane } from "./Pane";
import { SourceFoot } from "./SourceFoot";

/** Where regions overlap, the later of these wins. */
const MODES: Record<Region["mode"], { label: string; meaning: string }> = {
  setup: { label: "set-up", meaning: "Set-up: left to Python on purpose" },
  compiled: { label: "compiled", meaning: "Handed to the compiler" },
  eager: { label: "ran eagerly", meaning: "Handed to the compiler, but ran as Python" },
};

/** A compiled region has a reason only if it could not share the graph before it. */
const startsGraph = (region: Region) => region.mode === "compiled" && Boolean(region.reason);

export function SourcePane() {
  const store = useStore();
  const { files } = store.index.value.report;
  const file = files.find(({ name }) => name === store.file.value);
  const litFiles = new Set(store.highlight.value.stacks.flat().map((at) => at.file));
  const namesakes = useMemo(() => Map.groupBy(files, ({ name }) => fileName(name)), [files]);
  const options = files.map(({ name }) => {
    const short = fileName(name);
    const ambiguous = namesakes.get(short)?.length !== 1;
    const label = ambiguous ? name.split("/").slice(-2).join("/") : short;
    const lit = litFiles.has(name) && name !== file?.name;
    return { value: name, label: lit ? `${label} ●` : label, title: name };
  });
  const switcher =
    files.length > 1 ? (
      <Dropdown
        label="File"
        options={options}
        value={file?.name}
        onChange={(name) => {
          store.file.value = name;
        }}
      />
    ) : (
      <span class="muted clip" title={file?.name}>
        {options[0]?.label}
      </span>
    );
  return (
    <Pane kind="source" controls={switcher}>
      {file?.excerpts.length ? (
        <FileView file={file} />
      ) : (
        <Absent scope="frame" title="No source">
          {file
            ? `Python has no source text for ${fileName(file.name)}.`
            : "The compiler traced no Python while it was watched."}
        </Absent>
      )}
    </Pane>
  );
}

/** A file's excerpts as one document. `numbers` is null for the rows that stand for a gap. */
function layOut(file: SourceFile) {
  const lines: string[] = [];
  const numbers: (number | null)[] = [];
  let next = 1;
  for (const { first_line, lines: texts } of file.excerpts) {
    if (first_line > next) {
      lines.push("⋯");
      numbers.push(null);
    }
    texts.forEach((text, offset) => {
      lines.push(text);
      numbers.push(first_line + offset);
    });
    next = first_line + texts.length;
  }
  return { lines, numbers, rows: new Map(numbers.map((number, row) => [number, row])) };
}

function FileView({ file }: { file: SourceFile }) {
  const store = useStore();
  const index = store.index.value;
  const colours = store.colours.value;
  const selection = store.selection.value;
  const { stacks } = store.highlight.value;
  const { lines, numbers, rows } = useMemo(() => layOut(file), [file]);
  const isHere = (at: { file: string }) => at.file === file.name;

  const linked = useMemo(
    () => new Set(index.sitesOfFile.get(file.name)?.map((site) => site.location.line)),
    [index, file],
  );
  const modes = Object.keys(MODES);
  const regions = index.report.regions
    .filter(isHere)
    .sort((a, b) => modes.indexOf(a.mode) - modes.indexOf(b.mode));
  const stops = useMemo(() => stopsIn(index.report, file.name), [index, file]);

  function mark({ line, span }: Location, look: Pick<Mark, "class" | "title">): Mark[] {
    const row = rows.get(line);
    if (row === undefined || !span) return [];
    const endRow = rows.get(span.end_line) ?? row;
    return [{ row, column: span.column, endRow, endColumn: span.end_column, ...look }];
  }

  const lit = useMemo(() => {
    const innermost = unique(
      stacks.flatMap((stack) => stack.findLast(isHere) ?? []),
      locationKey,
    );
    const rowsOf = (places: Location[]) =>
      unique(places.flatMap(({ line }) => rows.get(line) ?? []));
    const all = rowsOf(stacks.flat().filter(isHere)).sort((a, b) => a - b);
    return { innermost, all, first: rowsOf(innermost)[0] };
  }, [stacks, rows]);
  const tabs = tabsInFront(store);
  const marks = [
    ...lit.innermost.flatMap((at) => mark(at, { class: "expression" })),
    ...tabs
      .flatMap((tab) => tab.sourceMarks?.(store) ?? [])
      .filter(({ location }) => isHere(location))
      .flatMap(({ location, tone, title }) =>
        mark(location, { class: `underlined ${tone}`, title }),
      ),
  ];

  const allHeat = tabs.find((tab) => tab.sourceHeat)?.sourceHeat?.(store);
  const heat = useMemo(
    () => new Map(allHeat?.filter(isHere).map((each) => [rows.get(each.line) ?? -1, each])),
    [allHeat, rows],
  );

  function look(row: number): LineLook {
    const line = numbers[row];
    if (line == null) return { class: "faint", title: "Lines that the compiler did not touch" };
    const region = regions.findLast((r) => r.first_line <= line && line <= r.last_line);
    const stop = stops.get(line);
    const meaning =
      region && [MODES[region.mode].meaning, region.reason].filter(Boolean).join(". ");
    return {
      number: line,
      class: classes(
        colours.ofLine(file.name, line),
        linked.has(line) && "linked traced",
        region?.mode === "eager" && "ran-eagerly",
        selection?.kind === "source" && isHere(selection) && selection.line === line && "current",
      ),
      gutterClass: classes(
        region && `mode-${region.mode}`,
        region && startsGraph(region) && region.first_line === line && "starts-graph",
        stop && "has-break",
      ),
      gutterTitle: stop?.title ?? meaning,
    };
  }

  function pick(row: number, column: number | undefined, inGutter: boolean): void {
    const line = numbers[row];
    if (line == null) return;
    const stop = inGutter && stops.get(line);
    if (stop) openEvidence(store, stop.evidence);
    else store.select(selectPosition(index, file.name, line, column), "source");
  }

  return (
    <>
      <CodeView
        label="Source code"
        isKept
        name={file.name}
        language="source"
        heat={heat}
        lines={lines}
        look={look}
        marks={marks}
        lit={lit.all}
        current={lit.first}
        follow={store.origin !== "source"}
        start={numbers.findIndex((line) => line !== null && linked.has(line))}
        canPick={(row) => linked.has(numbers[row] ?? 0) || stops.has(numbers[row] ?? 0)}
        onPick={pick}
      />
      <SourceFoot file={file.name}>
        {isQuoted(store.index.value.report, file.name) && (
          <span title="A log quotes single lines, without their indentation. `--source` supplies whole files.">
            quoted lines only
          </span>
        )}
        {unique(regions, (region) => region.mode).map(({ mode }) => (
          <span class={`legend mode-${mode}`} title={MODES[mode].meaning}>
            {MODES[mode].label}
          </span>
        ))}
        {regions.some(startsGraph) && (
          <span class="legend starts-graph" title="One graph would not behave as Python does">
            new graph
          </span>
        )}
        {unique([...stops.values()].map(({ label }) => label)).map((label) => (
          <span class="legend has-break">{label}</span>
        ))}
      </SourceFoot>
    </>
  );
}
