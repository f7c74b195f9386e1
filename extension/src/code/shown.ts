/** A line that is drawn differently from its exact text, and the way back to that text. */
import type { Stretch } from "./CodeRow";

/** Text to draw after the spaces in `gap`. It stands for the exact text between two offsets. */
export interface Piece {
  text: string;
  gap: string;
  from: number;
  to: number;
  class?: string;
  title?: string;
  /** It loses its start if the line would not fit the view. */
  shrinks?: boolean;
}

export interface Shown {
  text: string;
  stretches: readonly Stretch[];
  /** Each with its offset in `text`. */
  pieces: readonly (Piece & { start: number })[];
}

/** Words of ours, which stand for none of the exact text. */
export function remark(text: string, at: number, look: Partial<Piece>): Piece {
  return { text, gap: "", from: at, to: at, ...look };
}

export function shownAs(pieces: readonly Piece[], indent = ""): Shown {
  let text = indent;
  const stretches: Stretch[] = [];
  const placed = pieces.map((piece, at) => {
    const start = text.length + (at ? piece.gap.length : 0);
    text += at ? piece.gap + piece.text : piece.text;
    if (piece.class) {
      const { title, shrinks } = piece;
      stretches.push({ from: start, to: text.length, class: piece.class, title, shrinks });
    }
    return { ...piece, start };
  });
  return { text, stretches, pieces: placed };
}

/** The part of `exact` that a range of the shown text stands for. */
export function exactRange(exact: string, shown: Shown, start: number, end: number) {
  const pieces = shown.pieces.filter(({ from, to }) => from < to);
  const endOf = (piece: Shown["pieces"][number]) => piece.start + piece.text.length;
  const isVerbatim = ({ text, from, to }: Piece) => exact.slice(from, to) === text;
  const first = pieces.find((piece) => endOf(piece) > start);
  const last = pieces.findLast((piece) => piece.start < end);
  if (!first || !last) return "";
  let from = first.from + (isVerbatim(first) ? Math.max(0, start - first.start) : 0);
  let to = last.to - (isVerbatim(last) ? Math.max(0, endOf(last) - end) : 0);
  // What was left out at either end of the line belongs to a range that reaches that end.
  const isWhole = first === pieces[0] && last === pieces.at(-1);
  if (first === pieces[0] && (start < first.start || (isWhole && start === first.start))) from = 0;
  if (last === pieces.at(-1) && end >= endOf(last)) to = exact.length;
  return exact.slice(from, to);
}
