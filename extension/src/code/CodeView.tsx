// biome-ignore-all lint/a11y: the scroller takes focus, keys and clicks for all of its rows
import { useMemo, useRef, useState } from "preact/hooks";
import { IconButton, SearchBox } from "../ui/controls";
import { useSize } from "../ui/useSize";
import { CodeRow, columnAt, type LineLook, type Stretch } from "./CodeRow";
import { type Document, Sheet } from "./sheet";
import { tokenizer } from "./tokens";
import { BOTTOM_PADDING, useWindow } from "./useWindow";

const NONE: readonly never[] = [];
/** The width of the ruler in columns, and of a line's padding in pixels. See code.css. */
const RULER = 100;
const LINE_PADDING = 13;
/** How far a drag can select, in rows. */
const LONGEST_DRAG = 2000;

/** A range of text. Rows count from 0, and columns count code points, as in the report. */
export interface Mark {
  row: number;
  column: number;
  endRow: number;
  endColumn: number;
  class: string;
  title?: string;
}

export interface CodeViewProps extends Document {
  label: string;
  /** New `lines` under the same name keep the scroll position. */
  name?: string;
  /** Scroll sideways instead of wrapping. */
  unwrapped?: boolean;
  look(row: number): LineLook;
  marks?: readonly Mark[];
  /** The rows that the selection lights up, in order. Memoise these. */
  lit?: readonly number[];
  /** The row that is itself selected, if one is. The arrow keys move on from it. */
  current?: number;
  /** False while the selection was made in this view, which should then hold still. */
  follow?: boolean;
  /** Where to scroll to while nothing is lit. */
  start?: number;
  canPick?(row: number): boolean;
  /** `column` is undefined for a click in the gutter or beside the text. */
  onPick?(row: number, column: number | undefined, inGutter: boolean): void;
}

function stretchesOf(text: string, row: number, marks: readonly Mark[], query: string): Stretch[] {
  const offset = (column: number) => [...text].slice(0, Math.max(column, 0)).join("").length;
  const stretches: Stretch[] = marks
    .filter((mark) => mark.row <= row && row <= mark.endRow)
    .map((mark) => ({
      from: row === mark.row ? offset(mark.column) : 0,
      to: row === mark.endRow ? offset(mark.endColumn) : text.length,
      class: mark.class,
      title: mark.title,
    }));
  const found = query ? text.toLowerCase().indexOf(query) : -1;
  if (found >= 0) stretches.push({ from: found, to: found + query.length, class: "found" });
  return stretches.filter(({ from, to }) => from < to);
}

/** Read-only code of any length, with syntax colours, linked lines, search (Ctrl+F) and keys. */
export function CodeView(props: CodeViewProps) {
  const { language, headings, heat, current, lit = NONE, marks = NONE } = props;
  const lines = props.lines;
  const [scroller, ruler] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const [size, rulerSize] = [useSize(scroller), useSize(ruler)];
  const isMeasured = size.width > 0 && rulerSize.width > 0;
  const lastNumber = lines.length ? props.look(lines.length - 1).number : 0;
  const digits = String(Math.max(lines.length, Number(lastNumber) || 0)).length;
  const gutter = 14 + 6 * Math.min(Math.max(digits, 2), 4);
  const columns =
    isMeasured && !props.unwrapped
      ? Math.floor(((size.width - gutter - LINE_PADDING) * RULER) / rulerSize.width)
      : Number.POSITIVE_INFINITY;
  const sheet = useMemo(
    () => new Sheet(props, columns),
    [lines, language, headings, heat, columns],
  );
  const tokensOf = useMemo(() => tokenizer(lines, language), [lines, language]);
  const view = useWindow(scroller, sheet, size);

  const [search, setSearch] = useState<string | null>(null);
  const query = search?.toLowerCase() ?? "";
  const litSet = useMemo(() => new Set(lit), [lit]);
  const rowsWith = (words: string) =>
    lines.flatMap((text, row) => (text.toLowerCase().includes(words) ? [row] : []));
  /** What the arrows step through: the matches, or else the first row of each lit run. */
  const stops = useMemo(
    () => (query ? rowsWith(query) : lit.filter((row) => !litSet.has(row - 1))),
    [lit, query, lines],
  );
  const [stepped, setStepped] = useState({ stops, stop: 0 });
  const nearest = query ? 0 : stops.findLastIndex((row) => row <= (current ?? 0));
  const stop = stepped.stops === stops ? stepped.stop : Math.max(0, nearest);

  // While rendering, so that the rows of the new place are the only ones that get drawn.
  const shown = useRef<unknown>(null);
  useMemo(() => {
    if (!isMeasured) return;
    const isNew = shown.current !== (props.name ?? lines);
    shown.current = props.name ?? lines;
    const row = current ?? lit[0] ?? (isNew ? Math.max(props.start ?? 0, 0) : undefined);
    if (row !== undefined && (isNew || props.follow !== false)) view.reveal(row, isNew);
  }, [lines, lit, current, isMeasured]);

  function step(by: number): void {
    const next = (stop + by + stops.length) % stops.length;
    if (!stops.length) return;
    setStepped({ stops, stop: next });
    view.reveal(stops[next] ?? 0, true);
  }

  function find(text: string): void {
    setSearch(text);
    const [first] = text ? rowsWith(text.toLowerCase()) : [];
    if (first !== undefined) view.reveal(first, false);
  }

  function pickNext(by: 1 | -1): void {
    const from = current ?? (lit[0] ?? 0) - by;
    for (let row = from + by; row >= 0 && row < lines.length; row += by) {
      if (props.canPick && !props.canPick(row)) continue;
      props.onPick?.(row, undefined, false);
      view.reveal(row, false);
      view.redraw();
      return;
    }
  }

  /** The row at which text may be selected from. It stays drawn, or the selection would end. */
  const anchor = useRef<number | "all" | null>(null);
  const rowOf = ({ target }: Event) => (target as Element).closest<HTMLElement>(".code-row");
  const selectedText = () => String(getSelection());

  function onKeyDown(event: KeyboardEvent): void {
    const command = (event.ctrlKey || event.metaKey) && event.key.toLowerCase();
    const isInCode = event.target === scroller.current;
    if (command === "f") {
      setSearch(search ?? "");
      requestAnimationFrame(() =>
        scroller.current?.parentElement?.querySelector("input")?.select(),
      );
    } else if (event.key === "Escape" && search !== null) {
      setSearch(null);
      scroller.current?.focus();
    } else if (command === "a" && isInCode) {
      getSelection()?.selectAllChildren(scroller.current as Node);
      anchor.current = "all";
    } else if (isInCode && props.onPick && /^Arrow(Up|Down)$/.test(event.key)) {
      pickNext(event.key === "ArrowDown" ? 1 : -1);
    } else return;
    event.preventDefault();
  }

  function onClick(event: MouseEvent): void {
    // A drag selects text for copying.
    if (event.detail > 0 && selectedText()) return;
    anchor.current = null;
    const row = rowOf(event);
    const line = (event.target as Element).closest(".code-line");
    if (row)
      props.onPick?.(Number(row.dataset.row), line ? columnAt(line, event) : undefined, !line);
  }

  function onCopy(event: ClipboardEvent): void {
    if (anchor.current !== "all") return;
    event.clipboardData?.setData("text/plain", lines.join("\n"));
    event.preventDefault();
  }

  let [first, last] = view.rows();
  const from = anchor.current;
  if (typeof from === "number" && Math.abs(from - first) < LONGEST_DRAG && selectedText()) {
    [first, last] = [Math.min(first, from), Math.max(last, from)];
  }
  const rows = (isMeasured ? lines.slice(first, last + 1) : []).map((line, offset) => {
    const row = first + offset;
    const [look, text] = [props.look(row), line.replace(/[\r\n]/g, " ")];
    const isHeading = headings?.has(row);
    return (
      <CodeRow
        {...look}
        key={row}
        class={`${look.class ?? ""}${isHeading ? " heading" : ""}${litSet.has(row) ? " lit" : ""}`}
        row={row}
        text={text}
        language={language}
        tokens={tokensOf(row)}
        stretches={stretchesOf(text, row, marks, query)}
        columns={isHeading ? Number.POSITIVE_INFINITY : columns}
        height={sheet.top(row + 1) - sheet.top(row)}
        heat={heat?.get(row)}
      />
    );
  });

  const spread = (stops.at(-1) ?? 0) - (stops[0] ?? 0);
  const noun = search === null ? "linked line" : "match";
  return (
    <div class="code-view" onKeyDown={onKeyDown}>
      <div class="code-ruler" ref={ruler} />
      <div
        ref={scroller}
        class={props.unwrapped ? "code-scroller unwrapped" : "code-scroller"}
        role="group"
        aria-label={props.label}
        tabIndex={0}
        onScroll={view.onScroll}
        onClick={onClick}
        onCopy={onCopy}
        onPointerDown={(event) => {
          anchor.current = Number(rowOf(event)?.dataset.row ?? first);
        }}
      >
        <div
          class="code-sheet"
          style={`--gutter:${gutter}px;height:${sheet.height + BOTTOM_PADDING}px;padding-top:${sheet.top(first)}px`}
        >
          {rows}
        </div>
      </div>
      {(search !== null || spread > 10) && (
        <div class="floating">
          {search !== null && (
            <SearchBox
              label="Find in the code"
              value={search}
              onChange={find}
              onEnter={() => step(1)}
            />
          )}
          <span class="muted">{stops.length ? `${stop + 1} of ${stops.length}` : "none"}</span>
          <IconButton icon="up" label={`Previous ${noun}`} onClick={() => step(-1)} />
          <IconButton icon="down" label={`Next ${noun}`} onClick={() => step(1)} />
        </div>
      )}
    </div>
  );
}
