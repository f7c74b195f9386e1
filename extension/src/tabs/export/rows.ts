/** An export's dimensions, signature and constraints, as the groups of one table. */
import type { Argument, Export, Node, Signature } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { valuesText } from "../../report/wording";
import type { Tone } from "../../ui/blocks";
import { askedAs, isFixed, rangeText } from "./dimensions";

export interface Entry {
  name: string;
  value: string;
  /** `Backticks` mark code. */
  note: string;
  tone?: Tone | undefined;
  /** The node or symbol that a click selects. */
  item: number | null;
  /** The node whose line is shown. */
  source?: Node | undefined;
}

export interface Group {
  title: string;
  entries: Entry[];
}

const TITLES: Record<string, string> = {
  user_input: "Inputs",
  user_output: "Outputs",
  parameter: "Parameters",
  buffer: "Buffers",
  constant_tensor: "Constants",
  custom_obj: "Custom objects",
  token: "Effect tokens",
};
const ORDER = ["Dynamic shapes", "Inputs", "Outputs", "Mutations", "Range constraints"];

function titleOf({ kind }: Argument): string {
  const words = kind.replaceAll("_", " ");
  if (kind.endsWith("_mutation")) return "Mutations";
  return (
    (Object.hasOwn(TITLES, kind) && TITLES[kind]) || words.replace(/^./, (c) => c.toUpperCase())
  );
}

function ofArgument(index: ReportIndex, argument: Argument): Entry {
  const node = index.get("Node", argument.node);
  const name = argument.target || node?.label || argument.name || "constant";
  const value = argument.value || (node ? valuesText(node) : "");
  const isMutation = argument.kind.endsWith("_mutation");
  let note = name === argument.name || !argument.name ? "" : `\`${argument.name}\` in the graph`;
  if (argument.value) note = "fixed at this value";
  if (isMutation) note = `gets the value of \`${argument.name}\``;
  const source = node?.stacks.length ? node : undefined;
  return { name, value, note, item: argument.node, source };
}

/** Until it is decomposed, a graph writes in place, and torch's signature lists no mutation. */
function writesIn(index: ReportIndex, { inputs }: Signature): Entry[] {
  return inputs.flatMap((input) => {
    const source = index.get("Node", input.written_by);
    if (!source) return [];
    const note = `changed in place by \`${source.name}\``;
    return [{ ...ofArgument(index, input), note, item: source.id, source }];
  });
}

function dimensionsIn(found: Export): Entry[] {
  return found.dimensions.map((dimension) => {
    const { subject, size, symbol } = dimension;
    const outcome = isFixed(dimension) ? `became the constant ${size}` : `is \`${size}\``;
    return {
      name: subject,
      value: askedAs(dimension),
      note: size ? outcome : "was not traced",
      tone: isFixed(dimension) ? "warning" : undefined,
      item: symbol,
    };
  });
}

function rangesIn(index: ReportIndex, { frame }: Export, { ranges }: Signature): Entry[] {
  const own = index.report.symbols.filter((symbol) => symbol.frame === frame);
  return ranges.map((range) => {
    const symbols = own.filter(({ name, becomes }) => (becomes || name) === range.size);
    const subjects = symbols.flatMap((symbol) => symbol.subjects).map((each) => `\`${each}\``);
    return {
      name: range.size,
      value: rangeText(range),
      note: subjects.join(", ") || (range.size.startsWith("u") ? "depends on data" : ""),
      item: symbols[0]?.id ?? null,
    };
  });
}

export function groupsOf(index: ReportIndex, found: Export, signature?: Signature): Group[] {
  const titled: [string, Entry][] = [];
  const add = (title: string, entries: Entry[]) => {
    for (const entry of entries) titled.push([title, entry]);
  };
  add("Dynamic shapes", dimensionsIn(found));
  if (signature) {
    for (const each of [...signature.inputs, ...signature.outputs]) {
      add(titleOf(each), [ofArgument(index, each)]);
    }
    add("Mutations", writesIn(index, signature));
    add("Range constraints", rangesIn(index, found, signature));
  }
  const rank = (title: string) => (ORDER.includes(title) ? ORDER.indexOf(title) : ORDER.length);
  return [...Map.groupBy(titled, ([title]) => title)]
    .map(([title, pairs]) => ({ title, entries: pairs.map(([, entry]) => entry) }))
    .sort((a, b) => rank(a.title) - rank(b.title));
}
