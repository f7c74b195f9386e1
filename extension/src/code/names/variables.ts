/** What the variables of a wrapper hold, in the user's words. */
import type { Graph, Node, Wrapper } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { parsePython } from "../compact/python";
import { items, type Term } from "../compact/terms";
import { type Content, contentsOf } from "./buffers";
import { operationName } from "./titles";

export interface Meaning {
  /** An `input` or its `gradient` has the user's own name. A `value` is named by what made it. */
  kind: "input" | "gradient" | "value";
  name: string;
  /** The post-grad node that it is the value of. */
  node?: Node;
  /** Set if it only serves that node, and so may have another shape. */
  isAside?: boolean;
}

/** The variable that an argument is, or is a view of. */
export function variableOf([first, second, ...rest]: readonly Term[]): string | undefined {
  if (!second) return first?.text;
  const isView = first?.text === "reinterpret_tensor" && !rest.length;
  return isView ? variableOf(items(second.inner ?? [])[0] ?? []) : undefined;
}

/** Whether each line is in the graph's own code. A subgraph's function has its own variables. */
export function ownLines({ lines }: Wrapper): boolean[] {
  let isOwn = false;
  return lines.map(({ text }) => {
    if (text.startsWith("def ")) isOwn = /^def (call|partition_\d+)\(/.test(text);
    isOwn ||= /^void \w+::run_impl\(/.test(text);
    return isOwn;
  });
}

function madeBy(index: ReportIndex, node: Node): Meaning | undefined {
  // Inductor copies an input to give it another layout, as for a convolution.
  if (node.label) return { kind: "value", name: `${node.label}, copied`, node };
  // A value that the forward saved is an input here, and an operation there.
  const maker =
    node.op === "placeholder"
      ? index.nodes(index.cameFrom([node.id])).find(({ op }) => op === "call_function")
      : node;
  if (!maker) return undefined;
  const operation = operationName(maker);
  const name = maker.module ? `${maker.module}: ${operation}` : operation;
  return { kind: "value", name: maker === node ? name : `${name}, saved`, node };
}

function bufferMeaning(index: ReportIndex, { role, node }: Content, copied?: Meaning) {
  if (role === "result") return madeBy(index, node);
  if (copied && !copied.isAside) {
    const name = `${copied.name.replace(/, copied$/, "")}, copied`;
    return { kind: "value", name, node: copied.node } satisfies Meaning;
  }
  const name = [node.module, `${role} of ${operationName(node)}`].filter(Boolean).join(": ");
  return { kind: "value", name, node, isAside: true } satisfies Meaning;
}

function inputMeaning(index: ReportIndex, node: Node): Meaning | undefined {
  if (/^tangents_\d+$/.test(node.name)) return { kind: "value", name: "incoming gradient", node };
  return node.label ? { kind: "input", name: node.label, node } : madeBy(index, node);
}

/** A backward returns one gradient for each input of the joint graph, in order. */
function gradients(index: ReportIndex, graph: Graph, returned: string): [string, string][] {
  const joints = index.report.graphs.filter(
    ({ frame, target, phase }) =>
      frame === graph.frame && target === graph.target && phase === "joint",
  );
  const inputs = joints[0]?.nodes.filter(({ name }) => /^primals_\d+$/.test(name)) ?? [];
  const results = items(parsePython(returned)[1]?.inner ?? []).map(variableOf);
  if (results.length !== inputs.length) return [];
  // One buffer may hold several, such as those of weights that were concatenated.
  return [...Map.groupBy(inputs, (_, at) => results[at])].flatMap(([variable, [input, other]]) =>
    variable && input?.label && !other ? [[variable, input.label]] : [],
  );
}

export function variablesOf(index: ReportIndex, wrapper: Wrapper): Map<string, Meaning> {
  const meanings = new Map<string, Meaning>();
  const graph = index.get("Graph", wrapper.graph);
  if (!graph) return meanings;
  const add = (variable: string, meaning?: Meaning) => meaning && meanings.set(variable, meaning);

  for (const node of graph.nodes) {
    if (node.op === "placeholder") add(node.name, inputMeaning(index, node));
    // AOTInductor holds parameters as constants, under their paths.
    if (node.op === "get_attr" && node.label) {
      add(node.target.replace(/\W/g, "_"), inputMeaning(index, node));
    }
  }
  const schedule = index.report.schedules.find((each) => each.graph === graph.id);
  for (const [name, content] of schedule ? contentsOf(index, schedule) : []) {
    add(name, bufferMeaning(index, content, meanings.get(content.copyOf ?? "")));
  }

  const isOwn = ownLines(wrapper);
  const lines = wrapper.lines.filter((_, at) => isOwn[at]).map(({ text }) => text);
  for (const line of lines) {
    const [, size, input] = /^\s+(s\d+) = (\w+)$/.exec(line) ?? [];
    if (size && input) add(size, meanings.get(input));
  }
  const returned = lines.findLast((line) => line.startsWith("    return ("));
  if (graph.phase === "backward" && returned) {
    for (const [variable, label] of gradients(index, graph, returned)) {
      if (!/^buf\d+$/.test(variable)) continue;
      add(variable, { ...meanings.get(variable), kind: "gradient", name: `${label}.grad` });
    }
  }
  return meanings;
}
