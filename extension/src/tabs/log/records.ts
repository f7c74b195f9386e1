/** A log's records, ready to list and to read. */
import { useEffect, useState } from "preact/hooks";
import type { Language } from "../../code/tokens";
import type { Artifact } from "../../report/generated";
import { inflate } from "../../report/inflate";

const MOST_BYTES = 200 * 2 ** 20;
const MOST_INDENTS = 20;
const JSON_START = /^(\{\s*"|\[\s*["{[\d])/;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\[\]|\{\}|[{}[\],:]|\s+/g;

/** Undefined until a long one is inflated. */
export function useText({ plain, gzip }: Artifact): string | undefined {
  const [inflated, setInflated] = useState<readonly [gzip: string, text: string]>();
  useEffect(() => {
    if (!gzip) return;
    let isWanted = true;
    inflate(gzip, MOST_BYTES)
      .catch(() => "This record is damaged, or too large to show.")
      .then((text) => isWanted && setInflated([gzip, text]));
    return () => {
      isWanted = false;
    };
  }, [gzip]);
  if (!gzip) return plain;
  return inflated?.[0] === gzip ? inflated[1] : undefined;
}

export function languageOf({ name }: Artifact): Language {
  return /^inductor_aot_/.test(name) ? "cpp" : "python";
}

/** Torch writes JSON on one line, or with no indentation. Other text stays as it is. */
export function readable(text: string): string[] {
  if (!JSON_START.test(text)) return text.split("\n");
  // By its tokens, since parsing would round a long number and refuse several values in a row.
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), MOST_INDENTS))}`;
  const indented = text.replace(JSON_TOKEN, (token) => {
    if (token.length > 1 && token.trim()) return token;
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") {
      depth--;
      return line() + token + "\n".repeat(Number(depth === 0));
    }
    return token.trim() ? token + (token === ":" ? " " : line()) : "";
  });
  return indented.trimEnd().split("\n");
}
