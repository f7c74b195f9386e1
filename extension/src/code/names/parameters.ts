/** What a kernel's parameters are, from the wrapper lines that launch it. */
import { append, unique } from "../../collections";
import type { Kernel, Node, Wrapper } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { parsePython } from "../compact/python";
import { flatten, items } from "../compact/terms";
import { merged } from "./paths";
import { type Meaning, ownLines, variableOf, variablesOf } from "./variables";

export interface Parameter {
  /** As the kernel's code has it, such as `in_ptr0`. */
  variable: string;
  name: string;
  /** Whether that is the user's own name, at every launch. */
  isUsers: boolean;
  /** Whether the launches pass different things. `name` then covers them all. */
  varies: boolean;
  nodes: Node[];
  /** Whether it holds the values of `nodes`, and not an input or a part of their work. */
  isTheirValue: boolean;
}

/** Up to the first constant of a Triton kernel: from there on, a launch may leave some out. */
function signature({ kind, lines }: Kernel): string[] {
  const opening = kind === "cpp" ? /\bvoid\s+\w+\(/ : /^def \w+\(/;
  // A generated kernel comes after its helpers, and a hand-written one under its decorator.
  const from = lines.findIndex(({ text }) => /^(extern "C"|@triton_heuristics)/.test(text));
  const start = lines.findIndex(({ text }, at) => at >= from && opening.test(text));
  const end = lines.findIndex(({ text }, at) => at >= start && text.includes(")"));
  if (from < 0 || start < 0) return [];
  const text = lines.slice(start, end + 1).map((line) => line.text);
  const declared = /\(([^)]*)\)/.exec(text.join(" "))?.[1]?.split(",") ?? [];
  const constant = declared.findIndex((each) => each.includes("constexpr"));
  return declared
    .slice(0, constant < 0 ? undefined : constant)
    .map((each) => (kind === "cpp" ? /\w+(?=\s*$)/ : /\w+/).exec(each)?.[0] ?? "");
}

function passed(launch: string): (string | undefined)[] {
  const call = parsePython(launch).find(({ text }) => text === "(");
  if (launch.endsWith(";")) {
    // As in `(const float*)(buf0.data_ptr())`.
    const words = items(call?.inner ?? []).map((item) => flatten(item).map(({ text }) => text));
    return words.map((each) => /^\(.*\*\)\((\w+)\.data_ptr\(\)\)$/.exec(each.join(""))?.[1]);
  }
  return items(call?.inner ?? []).map(variableOf);
}

function parameter(variable: string, meanings: readonly (Meaning | undefined)[]): Parameter[] {
  const known = meanings.filter((meaning) => meaning !== undefined);
  if (!known.length) return [];
  const isComplete = known.length === meanings.length;
  const names = merged(known.map(({ name }) => name));
  return [
    {
      variable,
      name: isComplete ? names : `${names}, or another`,
      isUsers: isComplete && known.every(({ kind }) => kind !== "value"),
      varies: new Set(meanings).size > 1,
      nodes: unique(known.flatMap(({ node }) => node ?? [])),
      isTheirValue: !known.some(({ isAside }) => isAside),
    },
  ];
}

/** The names in one wrapper, and in the kernels that it launches. */
export class Names {
  readonly variables: ReadonlyMap<string, Meaning>;
  readonly isOwn: readonly boolean[];
  /** The text of each launch. It is empty in a subgraph, where nothing is known. */
  readonly #launches = new Map<number, string[]>();

  constructor(index: ReportIndex, wrapper: Wrapper) {
    this.variables = variablesOf(index, wrapper);
    this.isOwn = ownLines(wrapper);
    wrapper.lines.forEach(({ kernel, text }, at) => {
      if (kernel !== null) append(this.#launches, kernel, this.isOwn[at] ? text : "");
    });
  }

  launchCount(kernel: Kernel): number {
    return this.#launches.get(kernel.id)?.length ?? 0;
  }

  /** Those of which something is known. A library call's are the variables in its line. */
  parameters(kernel: Kernel): Parameter[] {
    const launches = this.#launches.get(kernel.id) ?? [];
    if (kernel.kind === "extern") {
      const words = launches.flatMap((text) => flatten(parsePython(text)));
      const used = words.filter((_, at) => at === 0 || words[at + 1]?.text !== "=");
      return unique(used.map(({ text }) => text)).flatMap((variable) =>
        parameter(variable, [this.variables.get(variable)]),
      );
    }
    const calls = launches.map(passed);
    return signature(kernel).flatMap((variable, at) =>
      parameter(
        variable,
        calls.map((call) => this.variables.get(call[at] ?? "")),
      ),
    );
  }
}

const known = new WeakMap<Wrapper, Names>();

/** The names for the code of a post-grad graph, if the report has its wrapper. */
export function namesIn(index: ReportIndex, graph: number | null): Names | undefined {
  const wrapper = index.report.wrappers.find((each) => each.graph === graph);
  if (wrapper && !known.has(wrapper)) known.set(wrapper, new Names(index, wrapper));
  return wrapper && known.get(wrapper);
}
