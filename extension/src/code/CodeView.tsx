// biome-ignore-all lint/a11y: the scroller takes focus, keys and clicks for all of its rows
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { toggled } from "../collections";
import { IconButton, SearchBox } from "../ui/controls";
import { useKeptRef } from "../ui/useKept";
import { useSize } from "../ui/useSize";
import { CodeRow, columnAt, type LineLook, type Stretch } from "./CodeRow";
import { usePreferences } from "./preferences";
import { type Document, drawnText, Sheet } from "./sheet";
import { Toggle } from "./Toggle";
import { tokenizer } from "./tokens";
import { useSearch } from "./useSearch";
import { useSideways } from "./useSideways";
import { rowAround, useTextSelection } from "./useTextSelection";
import { BOTTOM_PADDING, useWindow } from "./useWindow";
import { columnOf } from "./wrap";

const NONE: readonly never[] = [];
/** The width of the ruler in columns, and of a line's padding in pixels. See code.css. */
const RULER = 100;
const LINE_PADDING = 13;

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
  /** The one code of its view, which keeps its place while the view is behind another. */
  isKept?: boolean;
  /** For text in columns, which is not offered wrapped. */
  unwrapped?: boolean;
  /** More buttons for the corner. */
  controls?: ComponentChildren;
  /** What a row stands for, if new `lines` should keep the same thing at the top of the view. */
  identity?(row: number): readonly [group: number, place: number];
  /** When this changes along with `lines`, the selected row stays in view. */
  form?: string;
  look(row: number): LineLook;
  /** A drawing between the numbers and the code, of this width in pixels. */
  margin?: { width: number; draw(row: number): ComponentChildren };
  marks?: readonly Mark[];
  /** The rows that the selection lights up, in order. Memoise these. */
  lit?: readonly number[];
  /** The lit row to show first, if that is not the topmost. */
  foremost?: number;
  /** The row that is itself selected, if one is. The arrow keys move on from it. */
  current?: number;
  /** False while the selection was made in this view, which should then hold still. */
  follow?: boolean;
  /** Where to scroll to while nothing is lit. */
  start?: number;
  canPick?(row: number): boolean;
  /** `column` is undefined for a click in the gutter or beside the text. It opens a folded row. */
  onPick?(row: number, column: number | undefined, inGutter: boolean): void;
}

function stretchesOf(text: string, row: number, marks: readonly Mark[]): Stretch[] {
  const offset = (column: number) => [...text].slice(0, Math.max(column, 0)).join("").length;
  return marks
    .filter((mark) => mark.row <= row && row <= mark.endRow)
    .map((mark) => ({
      from: row === mark.row ? offset(mark.column) : 0,
      to: row === mark.endRow ? offset(mark.endColumn) : text.length,
      class: mark.class,
      title: mark.title,
    }))
    .filter(({ from, to }) => from < to);
}

/** The last row of the same group that does not come after this place. */
function counterpart(
  { lines, identity }: CodeViewProps,
  [group, place] = [0, 0] as readonly number[],
) {
  const row = lines.findLastIndex((_, at) => {
    const [ownGroup, ownPlace = 0] = identity?.(at) ?? [];
    return ownGroup === group && ownPlace <= (place ?? 0);
  });
  return row < 0 ? undefined : row;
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
  const margin = props.margin?.width ?? 0;
  const gutter = 14 + 6 * Math.min(Math.max(digits, 2), 4) + margin;
  const { wrapped } = usePreferences();
  const isWrapped = !props.unwrapped && wrapped.value.has(props.label);
  const columnWidth = rulerSize.width / RULER;
  const room = isMeasured
    ? Math.floor((size.width - gutter - LINE_PADDING) / columnWidth)
    : Number.POSITIVE_INFINITY;
  const columns = isWrapped ? room : Number.POSITIVE_INFINITY;
  const sheet = useMemo(
    () => new Sheet(props, columns),
    [lines, language, headings, heat, columns],
  );
  /** The longest line drawn so far. It never shrinks, which would move the view as it scrolls. */
  const widest = useMemo(() => ({ columns: 0 }), [lines]);
  const textOf = (row: number) => drawnText(props, row);
  const tokensOf = useMemo(() => tokenizer(lines, language, textOf), [lines, language]);
  const view = useWindow(scroller, sheet, size, props.isKept ? "code place" : undefined);
  const sideways = useSideways(scroller, size, room, columnWidth);

  /** Without a stretch, that is the row's selected expression, or else its start. */
  function reveal(row: number, evenIfInView: boolean, stretch?: Pick<Stretch, "from" | "to">) {
    view.reveal(row, evenIfInView);
    if (isWrapped) return;
    const text = textOf(row);
    const { from = 0, to = 0 } =
      stretch ?? stretchesOf(text, row, marks).find((each) => each.class === "expression") ?? {};
    sideways.reveal(columnOf(text, language, from), columnOf(text, language, to));
  }

  const search = useSearch(props);
  const textSelection = useTextSelection(scroller, props, () => view.rows(0));

  const litSet = useMemo(() => new Set(lit), [lit]);
  /** The first row of each lit run. The arrows step through these while there is no search. */
  const stops = useMemo(() => lit.filter((row) => !litSet.has(row - 1)), [lit]);
  const [stepped, setStepped] = useState({ stops, stop: 0 });
  const nearest = stops.findLastIndex((row) => row <= (current ?? props.foremost ?? 0));
  const stop = stepped.stops === stops ? stepped.stop : Math.max(0, nearest);

  // While rendering, so that the rows of the new place are the only ones that get drawn.
  const before = useKeptRef<(CodeViewProps & { sheet: Sheet }) | null>(
    props.isKept ? "code" : undefined,
    null,
  );
  useMemo(() => {
    if (!isMeasured) return;
    const earlier = before.current;
    before.current = { ...props, sheet };
    const isNew = (earlier?.name ?? earlier?.lines) !== (props.name ?? lines);
    if (!isNew && earlier?.identity && earlier.lines !== lines) {
      const [top, bottom] = view.rowsIn(earlier.sheet);
      const wasInView = (row = -1) => top <= row && row <= bottom;
      view.renumber((row) => counterpart(props, earlier.identity?.(row)));
      const row = wasInView(earlier.current) ? current : undefined;
      if (row !== undefined && earlier.form !== props.form) reveal(row, false);
      return;
    }
    const row =
      current ?? props.foremost ?? lit[0] ?? (isNew ? Math.max(props.start ?? 0, 0) : undefined);
    if (row !== undefined && (isNew || props.follow !== false)) reveal(row, isNew);
  }, [lines, lit, current, isMeasured]);

  const match = search.current;
  const isMatchFolded = !!match && !!props.folded?.has(match.row);
  useMemo(() => match && reveal(match.row, false, match), [search.turn, isMatchFolded]);
  useLayoutEffect(() => {
    if (match && isMatchFolded) props.onPick?.(match.row, undefined, false);
  }, [search.turn]);

  const focusSearch = () => scroller.current?.parentElement?.querySelector("input")?.select();
  // As soon as the box is there: the next key may come before the next frame.
  useLayoutEffect(() => void (search.query !== null && focusSearch()), [search.query === null]);

  function step(by: number): void {
    if (search.query !== null) search.step(by);
    else {
      const next = (stop + by + stops.length) % stops.length;
      setStepped({ stops, stop: next });
      reveal(stops[next] ?? 0, true);
    }
  }

  function pickNext(by: 1 | -1): void {
    const from = current ?? (lit[0] ?? view.rows(0)[by > 0 ? 0 : 1]) - by;
    for (let row = from + by; row >= 0 && row < lines.length; row += by) {
      if (props.canPick && !props.canPick(row)) continue;
      props.onPick?.(row, undefined, false);
      reveal(row, false);
      view.redraw();
      return;
    }
  }

  function onKeyDown(event: KeyboardEvent): void {
    const command = (event.ctrlKey || event.metaKey) && event.key.toLowerCase();
    const isInCode = event.target === scroller.current;
    if (command === "f") {
      if (search.query === null) search.find("", 0);
      else focusSearch();
    } else if (event.key === "Escape" && search.query !== null) {
      search.close();
      scroller.current?.focus();
    } else if (command === "a" && isInCode) {
      textSelection.selectAll();
    } else if (isInCode && props.onPick && /^Arrow(Up|Down)$/.test(event.key)) {
      pickNext(event.key === "ArrowDown" ? 1 : -1);
    } else return;
    event.preventDefault();
  }

  function onClick(event: MouseEvent): void {
    const row = rowAround(event.target as Node);
    if (row === undefined || textSelection.selectsText(event)) return;
    const line = (event.target as Element).closest(".code-line");
    textSelection.clear();
    props.onPick?.(row, line ? columnAt(line, event) : undefined, !line);
  }

  const [first, last] = textSelection.including(view.rows());
  const rows = (isMeasured ? lines.slice(first, last + 1) : []).map((_, offset) => {
    const row = first + offset;
    const [look, text] = [props.look(row), textOf(row)];
    const isHeading = headings?.has(row);
    const width = isHeading ? 0 : columnOf(text, language) + (heat?.get(row)?.label.length ?? 0);
    widest.columns = Math.max(widest.columns, width);
    return (
      <CodeRow
        {...look}
        key={row}
        class={`${look.class ?? ""}${isHeading ? " heading" : ""}${litSet.has(row) ? " lit" : ""}`}
        row={row}
        text={text}
        language={language}
        tokens={tokensOf(row)}
        stretches={[
          ...(props.shown?.(row)?.stretches ?? NONE),
          ...stretchesOf(text, row, marks),
          ...search.stretches(row),
        ]}
        columns={isHeading ? Number.POSITIVE_INFINITY : columns}
        height={sheet.top(row + 1) - sheet.top(row)}
        heat={heat?.get(row)}
        margin={props.margin?.draw(row)}
      />
    );
  });

  const spread = (stops.at(-1) ?? 0) - (stops[0] ?? 0);
  const [noun, place, count] =
    search.query === null
      ? ["linked line", stop, stops.length]
      : ["match", search.place, search.count];
  const canStep = search.query !== null || spread > 10;
  const canWrap = !props.unwrapped && (isWrapped || widest.columns > room);
  return (
    // JupyterLab's own menu would copy only the rows that are drawn.
    <div class="code-view" onKeyDown={onKeyDown} onContextMenu={(event) => event.stopPropagation()}>
      <div class="code-ruler" ref={ruler} />
      <div
        ref={scroller}
        class={isWrapped ? "code-scroller" : "code-scroller unwrapped"}
        role="group"
        aria-label={props.label}
        tabIndex={0}
        onScroll={(event) => {
          view.onScroll(event);
          sideways.onScroll(event);
        }}
        onClick={onClick}
        onCopy={textSelection.onCopy}
        onMouseDown={textSelection.onMouseDown}
      >
        <div
          class="code-sheet"
          style={`--gutter:${gutter}px;--margin:${margin}px;height:${sheet.height + BOTTOM_PADDING}px;padding-top:${sheet.top(first)}px;--widest:${widest.columns}ch;--view:${size.width}px`}
        >
          {rows}
        </div>
      </div>
      <div class="code-controls">
        {(canWrap || props.controls) && (
          <div class="floating on-demand">
            {props.controls}
            {canWrap && (
              <Toggle
                label="Wrap"
                title="Wrap long lines"
                isOn={isWrapped}
                onChange={() => {
                  wrapped.value = toggled(wrapped.value, props.label);
                }}
              />
            )}
          </div>
        )}
        {canStep && (
          <div class="floating">
            {search.query !== null && (
              <SearchBox
                label="Find in the code"
                value={search.query}
                onChange={(text) => search.find(text, view.rows(0)[0])}
                onStep={step}
              />
            )}
            <span class="muted">{count ? `${place + 1} of ${count}` : "none"}</span>
            <IconButton icon="up" label={`Previous ${noun}`} onClick={() => step(-1)} />
            <IconButton icon="down" label={`Next ${noun}`} onClick={() => step(1)} />
          </div>
        )}
      </div>
    </div>
  );
}
