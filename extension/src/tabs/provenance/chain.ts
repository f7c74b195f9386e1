/** A node's ancestry, flattened into rows for the Provenance tab. */
import type { Link, Node, NodeSource } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";

const MOST_STEPS = 200;

export interface Step<T> {
  value: T;
  /** Rises only where the chain forks, so a simple chain stays a flat list. */
  depth: number;
}

/** Depth first, with each entry once however many paths lead to it. */
function flatten<T>(starts: T[], next: (value: T) => T[], key: (value: T) => unknown): Step<T>[] {
  const steps: Step<T>[] = [];
  const seen = new Set<unknown>();
  function visit(values: T[], depth: number): void {
    for (const value of values) {
      if (seen.has(key(value)) || steps.length >= MOST_STEPS) continue;
      seen.add(key(value));
      steps.push({ value, depth });
      visit(next(value), values.length > 1 ? depth + 1 : depth);
    }
  }
  visit(starts, 0);
  return steps;
}

export interface Origin {
  /** How the row above leads here. The first row has none. */
  link?: Link;
  /** A node, then the unchanged copies of it in earlier stages. Empty if the link names none. */
  nodes: Node[];
}

export function ancestry(index: ReportIndex, start: Node): Step<Origin>[] {
  function withCopies(node: Node): Node[] {
    const nodes = new Set([node]);
    for (const { links } of nodes) {
      const [only, other] = links;
      if (only?.kind !== "copy" || other || only.nodes.length !== 1) break;
      for (const copy of index.nodes(only.nodes)) nodes.add(copy);
    }
    return [...nodes];
  }
  const back = ({ nodes }: Origin): Origin[] =>
    (nodes.at(-1)?.links ?? []).flatMap((link) =>
      link.nodes.length
        ? index.nodes(link.nodes).map((node) => ({ link, nodes: withCopies(node) }))
        : { link, nodes: [] },
    );
  return flatten<Origin>(
    [{ nodes: withCopies(start) }],
    back,
    ({ link, nodes }) => nodes[0] ?? link,
  );
}

/** Torch's own `from_node` chain. */
export function nodeSources(index: ReportIndex, node: Node): Step<NodeSource>[] {
  const entries = (ids: readonly number[]) =>
    ids.flatMap((id) => index.get("NodeSource", id) ?? []);
  return flatten(
    entries(node.from_node),
    ({ parents }) => entries(parents),
    ({ id }) => id,
  );
}
