/** A report's collectives as rows: those that ran, or those that its graphs hold. */
import type { Collective, Issued, Location } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";

export interface Call {
  /** Null for a wait, and in a recompile that repeats an earlier order. */
  number: number | null;
  text: string;
  cause: string;
  location: Location | null;
  /** The kernel or node that stands for it. */
  item: number | null;
  node: number | null;
  /** Set if the location is only that of the function around the call. */
  isWithin: boolean;
}

const ISSUERS: Record<Issued["issuer"], string> = {
  code: "a direct call",
  graph: "a compiled graph",
  ddp: "DDP",
  fsdp: "FSDP",
  dtensor: "DTensor",
  autograd: "C++ in the backward, as DDP's reducer",
};

export function issuedCalls(index: ReportIndex): Call[] {
  const { files, issued } = index.report;
  const own = new Set(files.flatMap((f) => (["cell", "user"].includes(f.kind) ? f.name : [])));
  return issued.map((each) => {
    const stack = each.stack === null ? [] : index.stack(each.stack);
    const module = each.module || (each.module_class && `the root, ${each.module_class}`);
    return {
      number: each.number,
      text: `${each.operator}(${each.inputs})`,
      cause: ISSUERS[each.issuer] + (module && `, for ${module}`),
      location: stack.findLast((at) => own.has(at.file)) ?? stack.at(-1) ?? null,
      item: index.item(each.item) ? each.item : null,
      node: index.get("Kernel", each.item)?.nodes[0] ?? each.item,
      isWithin: each.issuer === "graph" && each.item === null,
    };
  });
}

export function graphCalls(index: ReportIndex): Call[] {
  const graphOf = ({ frame, phase }: Collective) =>
    `${index.get("Frame", frame)?.label ?? ""} ${phase}`.trim();
  return index.report.collectives.map((each) => ({
    number: each.number,
    text: each.settings ? `${each.operator}(${each.settings})` : each.operator,
    cause: graphOf(each),
    location: each.location,
    item: each.kernel ?? each.node,
    node: each.node,
    isWithin: each.is_within,
  }));
}
