/** Syntax colours, by CodeMirror's language modes. A line is read only once it is drawn. */
import { type StreamParser, StringStream } from "@codemirror/language";
import { cpp } from "@codemirror/legacy-modes/mode/clike";
import { python } from "@codemirror/legacy-modes/mode/python";

/** It starts where the one before it ends. `kind` is a CSS class, or empty. */
export interface Token {
  end: number;
  kind: string;
}

const KINDS: Record<string, string> = {
  keyword: "tok-keyword",
  string: "tok-string",
  number: "tok-number",
  atom: "tok-number",
  type: "tok-type",
  meta: "tok-type",
  def: "tok-name",
  property: "tok-name",
  comment: "tok-comment",
};
const LONGEST_COLOURED = 2000;
const TAB_SIZE = 4;

const ASSEMBLY_TOKENS: [RegExp, string | null][] = [
  [/^\s+/, null],
  [/^(\/\/.*|; .*|\/\*.*?\*\/)/, "comment"],
  [/^"[^"]*"/, "string"],
  [/^(%[\w.]+|U?[RP](\d+|Z|T)\b|[sva](\d+\b|\[[\d:]+\]))/, "type"],
  [/^-?(0[xfd][\da-f]+|\d[\d.]*(e[+-]?\d+)?)/i, "number"],
  [/^([A-Z][A-Z\d_]+\b[\w.]*|\.?[a-z]\w*(\.\w+)+|(?:[sv]|ds|global|buffer)_\w+|\.\w+)/, "keyword"],
  [/^\w+/, null],
];

/** Enough for MLIR, LLVM IR, PTX, SASS, AMDGCN and bytecode: operations, registers, numbers. */
const assembly: StreamParser<unknown> = {
  token: (stream) => ASSEMBLY_TOKENS.find(([pattern]) => stream.match(pattern))?.[1] ?? null,
};

const X86_TOKENS: [RegExp, string | null][] = [
  [/^\w+ (ptr|bcst)\b/, "comment"],
  [/^([xyz]mm\d+|k\d|r\d+[dwb]?|[re]?([a-d]x|[sd]il?|[sbi]pl?)|[a-d][lh])\b/, "type"],
  [/^(0x[\da-f]+|\d+)\b/, "number"],
  [/^[\w.:]+/, "def"],
];

/** Intel's syntax. A label is one word that ends in a colon, and a mnemonic starts its line. */
const x86: StreamParser<unknown> = {
  token(stream) {
    if (stream.sol() && stream.match(/^\S+:(?= |$)/)) return null;
    if (stream.sol() && stream.match(/^\w+/)) return "keyword";
    return X86_TOKENS.find(([pattern]) => stream.match(pattern))?.[1] ?? null;
  },
};

const MODES = { source: python, python, cpp, assembly, x86 };

/** `source` is Python as people write it, with strings of several lines. */
export type Language = keyof typeof MODES;

const DEFINITION = /^\s*((async )?def \w+\(|@\w)/;

/** The rows at which nothing is open. An excerpt may start inside a string, up to its function. */
function freshRows(lines: readonly string[]): Set<number> {
  const rows = new Set([0]);
  let quote: string | undefined;
  let isKnown = true;
  lines.forEach((text, row) => {
    const isGap = text === "⋯";
    if (isGap || ((!quote || !isKnown) && DEFINITION.test(text))) {
      rows.add(row);
      [quote, isKnown] = [undefined, !isGap];
    }
    for (const [found] of text.matchAll(/"""|'''/g)) {
      quote = quote === found ? undefined : (quote ?? found);
    }
  });
  return rows;
}

function read(mode: StreamParser<unknown>, state: unknown, text: string): Token[] {
  // The Python mode takes an indent that is narrower than it expects for an error.
  const indent = text.length - text.trimStart().length;
  const stream = new StringStream(text.slice(indent, LONGEST_COLOURED), TAB_SIZE, TAB_SIZE);
  const tokens: Token[] = [];
  function add(end: number, kind: string): void {
    if (tokens.at(-1)?.kind === kind) tokens.pop();
    tokens.push({ end, kind });
  }
  while (!stream.eol()) {
    stream.start = stream.pos;
    // A mode may first only change its state.
    let style = mode.token(stream, state);
    if (stream.pos === stream.start) style = mode.token(stream, state);
    if (stream.pos === stream.start) stream.next();
    add(indent + stream.pos, KINDS[style?.split(" ")[0] ?? ""] ?? "");
  }
  if ((tokens.at(-1)?.end ?? 0) < text.length) add(text.length, "");
  return tokens;
}

export function tokenizer(
  lines: readonly string[],
  language: Language,
  textOf = (row: number) => lines[row] ?? "",
): (row: number) => Token[] {
  const mode = MODES[language];
  const fresh = language === "source" ? freshRows(lines) : undefined;
  const isFresh = (row: number) => fresh?.has(row) ?? true;
  const known = new Map<number, Token[]>();
  let state: unknown;
  let next = 0;
  return (row) => {
    if (!known.has(row)) {
      let start = row;
      while (start !== next && !isFresh(start)) start--;
      for (next = start; next <= row; next++) {
        if (isFresh(next)) state = mode.startState?.(TAB_SIZE);
        known.set(next, read(mode, state, textOf(next)));
      }
    }
    return known.get(row) ?? [];
  };
}
