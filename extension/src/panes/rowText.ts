/** What is drawn for a row of the kernel pane. It is worked out only once the row is needed. */
import { summary } from "../asm/loops";
import { compactCpp } from "../code/compact/cpp";
import { compactPython } from "../code/compact/python";
import { namesIn, type Parameter } from "../code/names/parameters";
import { fromLayers, tail } from "../code/names/paths";
import { titleOf } from "../code/names/titles";
import { type Piece, remark, type Shown, shownAs } from "../code/shown";
import { maximum, unique } from "../collections";
import type { Kernel } from "../report/generated";
import type { ReportIndex } from "../report/lookup";
import { valuesText } from "../report/wording";
import { dialectOf, type Row } from "./kernelRows";

/** The most characters of a name that stands in a line of code. */
const LONGEST_ALIAS = 24;

/** A longer title or parameter would lose its end in half of a laptop's output. */
const LONGEST_NAME = 40;

const COMPACT = { cpp: compactCpp, python: compactPython };

function heading(index: ReportIndex, kernel: Kernel): Shown {
  const { modules, operations } = titleOf(index, kernel);
  const launches = namesIn(index, kernel.graph)?.launchCount(kernel) ?? 0;
  const { name } = kernel;
  const kind = kernel.kind === "extern" ? "library call" : "";
  const note = launches > 1 ? `launched from ${launches} places` : kind;
  return shownAs(
    [
      remark(fromLayers(modules, LONGEST_NAME) || operations || name, 0, {
        class: "title",
        shrinks: !!modules,
      }),
      remark(modules && operations, 0, { gap: " ", class: "operations" }),
      remark(note && `${note} ·`, 0, { gap: " ", class: "subtitle" }),
      { text: name, gap: " ", from: 0, to: name.length, class: "subtitle" },
    ].filter(({ text }) => text),
  );
}

function legend(parameter: Parameter, all: readonly Parameter[]): Shown {
  const { variable, name, isUsers, varies, nodes, isTheirValue } = parameter;
  const padding = maximum(all, (each) => each.variable.length) - variable.length;
  const values = unique(nodes.map(valuesText));
  // A node of several results does not tell which of them this is.
  const value =
    isTheirValue && values.length === 1 && nodes[0]?.values.length === 1 ? values[0] : "";
  const notes = [variable.startsWith("in_out_ptr") && "in place", varies && "by launch", value];
  return shownAs(
    [
      remark(variable, 0, {}),
      remark(fromLayers(name, LONGEST_NAME), 0, {
        title: name,
        shrinks: true,
        gap: " ".repeat(padding + 1),
        class: isUsers ? "users" : "made",
      }),
      remark(notes.filter(Boolean).join(", "), 0, { gap: "  " }),
    ].filter(({ text }) => text),
  );
}

function alias(name: string, at: number, length = LONGEST_ALIAS): Piece {
  return remark(tail(name, length), at, { gap: " ", class: "alias", title: name });
}

/** In a kernel, a name follows the statement, which it would otherwise push out of view. */
function withParameters(pieces: readonly Piece[], { parameters = [], text }: Row): Piece[] {
  const words = new Set(pieces.map((piece) => piece.text));
  // What is overwritten in place is one thing when it is loaded, and another when it is stored.
  const named = parameters.filter(
    ({ variable, isUsers }) => isUsers && words.has(variable) && !variable.startsWith("in_out_"),
  );
  return [...pieces, ...named.map(({ name }) => alias(name, text.length))];
}

function withVariables(index: ReportIndex, pieces: readonly Piece[], row: Row): Piece[] {
  const names = namesIn(index, row.owner);
  if (!names?.isOwn[row.index]) return [...pieces];
  const release = pieces.findIndex(({ text }) => text === "del");
  const isRelease = (at: number) => release >= 0 && release < at;
  const named = pieces.flatMap((piece, at) => {
    const meaning = names.variables.get(piece.text);
    const isUsers = meaning && meaning.kind !== "value" && !/^s\d+$/.test(piece.text);
    return isUsers && !isRelease(at) ? [piece, alias(meaning.name, piece.to)] : piece;
  });
  const made = pieces[1]?.text === "=" ? names.variables.get(pieces[0]?.text ?? "") : undefined;
  if (made?.kind !== "value") return named;
  return [...named, remark(made.name, row.text.length, { gap: " ", class: "alias made" })];
}

/** Only beside a kernel whose assembly was asked for. */
function loopNote({ kernel, index, text }: Row): Piece[] {
  const loop = kernel?.listings.length
    ? kernel.loops.find(({ line }) => line === index)
    : undefined;
  const words = kernel && loop && summary(kernel, loop);
  const look = { gap: "  ", class: loop?.is_hot ? "loop-note hot" : "loop-note" };
  return words ? [remark(words, text.length, look)] : [];
}

/** Undefined for a row that is drawn as its exact text. */
export function shownRow(index: ReportIndex, row: Row): Shown | undefined {
  const { role, text, kernel, dialect, parameters = [] } = row;
  if (role === "heading" && kernel) return heading(index, kernel);
  if (role === "name") return legend(parameters[row.index] as Parameter, parameters);
  if (!dialect) return undefined;
  const pieces = [...COMPACT[dialect](text), ...loopNote(row)];
  return shownAs(
    kernel ? withParameters(pieces, row) : withVariables(index, pieces, row),
    " ".repeat(row.indent ?? 0),
  );
}

/** A line of a kernel as the pane draws it by default, for other views to quote. */
export function compactLine(kernel: Kernel, text: string): string {
  const dialect = dialectOf(kernel);
  return dialect ? shownAs(COMPACT[dialect](text)).text.trim() : text.trim();
}

/** What the parameters in a line are, in full. */
export function namesInLine({ text, parameters = [] }: Row): string {
  const words = new Set(parameters.length ? text.match(/\w+/g) : []);
  return parameters
    .filter(({ variable }) => words.has(variable))
    .map(({ variable, name, varies }) => `${variable}: ${name}${varies ? ", by launch" : ""}`)
    .join("\n");
}
