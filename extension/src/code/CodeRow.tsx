/** One line of a CodeView, with its number. */
import type { ComponentChild, ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { classes } from "../ui/blocks";
import type { Heat } from "./sheet";
import type { Language, Token } from "./tokens";
import { breaksOf, HANG, indentOf } from "./wrap";

export interface LineLook {
  class?: string;
  title?: string;
  /** Shown in the gutter: usually the line's number. */
  number?: string | number;
  gutterClass?: string;
  gutterTitle?: string;
}

/** A marked part of one line, by offsets into its text. */
export interface Stretch {
  from: number;
  to: number;
  class: string;
  title?: string;
  shrinks?: boolean;
}

export interface RowProps extends LineLook {
  row: number;
  text: string;
  language: Language;
  tokens: readonly Token[];
  stretches: readonly Stretch[];
  columns: number;
  height: number;
  heat?: Heat;
  margin?: ComponentChildren;
}

function contents({ text, language, tokens, stretches, columns }: RowProps): ComponentChild[] {
  const indent = indentOf(text, language);
  const breaks = breaksOf(text, indent, columns);

  function coloured(from: number, to: number): ComponentChild[] {
    const parts: ComponentChild[] = [];
    let at = from;
    for (const { end, kind } of tokens) {
      while (at < Math.min(end, to)) {
        const stop = Math.min(end, to, breaks.find((place) => place > at) ?? to);
        if (at > from && breaks.includes(at)) parts.push(<span class="wrap" />);
        parts.push(kind ? <span class={kind}>{text.slice(at, stop)}</span> : text.slice(at, stop));
        at = stop;
      }
    }
    return parts;
  }

  /** Stretches may overlap, so each is drawn around the parts of the later ones inside it. */
  function marked(from: number, to: number, rest: readonly Stretch[]): ComponentChild[] {
    const at = rest.findIndex((stretch) => stretch.from < to && stretch.to > from);
    const outer = rest[at];
    if (!outer) return coloured(from, to);
    const [start, end, later] = [
      Math.max(outer.from, from),
      Math.min(outer.to, to),
      rest.slice(at + 1),
    ];
    const wrap = (place: number) => place > from && place < to && breaks.includes(place);
    return [
      marked(from, start, later),
      wrap(start) && <span class="wrap" />,
      outer.shrinks ? (
        <span
          class={`${outer.class} shrinks`}
          title={outer.title}
          style={`--rest:${text.length - end + start}ch`}
        >
          <bdi>{marked(start, end, later)}</bdi>
        </span>
      ) : (
        <span class={outer.class} title={outer.title}>
          {marked(start, end, later)}
        </span>
      ),
      wrap(end) && <span class="wrap" />,
      marked(end, to, later),
    ];
  }

  const spaces = (
    <span class="indent" style={`width:${indent.columns}ch`}>
      {text.slice(0, indent.length)}
    </span>
  );
  return [indent.length > 0 && spaces, marked(indent.length, text.length, stretches)];
}

export function CodeRow(props: RowProps) {
  const { row, text, language, tokens, stretches, columns, height, heat } = props;
  const inner = useMemo(() => contents(props), [text, tokens, columns, JSON.stringify(stretches)]);
  const hang = `--hang:${indentOf(text, language).columns + HANG}ch`;
  return (
    <div class="code-row" data-row={row} style={`height:${height}px`}>
      <div class={classes("code-gutter", props.gutterClass)} title={props.gutterTitle}>
        <div>{props.number}</div>
        {props.margin}
      </div>
      <div
        class={classes("code-line", props.class)}
        title={props.title || undefined}
        data-heat={heat?.label}
        style={heat ? `${hang};--heat:${heat.share}` : hang}
      >
        {inner}
      </div>
    </div>
  );
}

/** The code point under the pointer, or undefined beside the text. */
export function columnAt(line: Element, { clientX, clientY }: MouseEvent): number | undefined {
  const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
  const range = new Range();
  // A character's box is a little lower than its row.
  const isUnder = ({ left, right, top, bottom }: DOMRect) =>
    clientX >= left && clientX < right && clientY >= top - 3 && clientY < bottom + 3;
  let column = 0;
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    const characters = [...(node.nodeValue ?? "")];
    range.selectNodeContents(node);
    if (!node.parentElement?.matches(".indent") && [...range.getClientRects()].some(isUnder)) {
      let offset = 0;
      const found = characters.findIndex(({ length }) => {
        range.setStart(node, offset);
        offset += length;
        range.setEnd(node, offset);
        return isUnder(range.getBoundingClientRect());
      });
      if (found >= 0) return column + found;
    }
    column += characters.length;
  }
  return undefined;
}
