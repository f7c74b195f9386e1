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

/** Reading goes back to the nearest line that matches `restart`, to know what is open there. */
const LANGUAGES = {
  /** As people write it, with docstrings. An excerpt may even start inside one. */
  source: { mode: python, restart: /^(⋯|\s*(async )?def \w+\(|\s*@\w)/ },
  python: { mode: python, restart: /^/ },
  cpp: { mode: cpp, restart: /^/ },
  assembly: { mode: assembly, restart: /^/ },
};

export type Language = keyof typeof LANGUAGES;

function read(mode: StreamParser<unknown>, state: unknown, text: string): Token[] {
  const stream = new StringStream(text.slice(0, LONGEST_COLOURED), TAB_SIZE, TAB_SIZE);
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
    add(stream.pos, KINDS[style?.split(" ")[0] ?? ""] ?? "");
  }
  if (stream.pos < text.length) add(text.length, "");
  return tokens;
}

export function tokenizer(lines: readonly string[], language: Language): (row: number) => Token[] {
  const { mode, restart } = LANGUAGES[language];
  const known = new Map<number, Token[]>();
  let state: unknown;
  let next = 0;
  return (row) => {
    if (!known.has(row)) {
      let start = row;
      while (start > 0 && start !== next && !restart.test(lines[start] ?? "")) start--;
      for (next = start; next <= row; next++) {
        const text = lines[next] ?? "";
        if (next === 0 || restart.test(text)) state = mode.startState?.(TAB_SIZE);
        known.set(next, read(mode, state, text));
      }
    }
    return known.get(row) ?? [];
  };
}
