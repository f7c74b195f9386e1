import { reach, unique } from "../../collections";
import { compactLine } from "../../panes/rowText";
import type { Kernel, Node } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { codeLines, type Selection } from "../../state/selection";
import { useStore } from "../../state/store";
import { ItemLink, Link, LocationLink, Prose, Several } from "../../ui/blocks";
import { LINKS } from "./linkWording";
import { Operation, StageLinks } from "./NodeParts";
import { mainStatement, type PathStep, pathThrough } from "./path";
import { whyNoKernel } from "./whyNoKernel";

/** `all` holds the selection's other nodes too, whose kernels are named at the end. */
export function PathView({ subject, all }: { subject: Node; all: readonly Node[] }) {
  const store = useStore();
  const index = store.index.value;
  const steps = pathThrough(index, subject, (graph) => store.isOnShow(graph));
  const last = steps.at(-1)?.nodes.at(-1) ?? subject;
  const [kernel] = kernelsOf(index, [last.id]);
  const others = kernelsOf(index, index.became(all.map(({ id }) => id))).filter(
    (each) => each !== kernel && each.target === store.target.value,
  );
  return (
    <ol class="path" aria-label="Path">
      <SourceStep node={subject} />
      {steps.map((step, at) => (
        <NodeStep step={step} before={steps[at - 1]?.nodes.at(-1)} subject={subject} />
      ))}
      <li class="became">
        <span class="muted">{kernel ? "Kernel" : "No kernel"}</span>
        <span class="run">
          {kernel ? (
            <ItemLink item={kernel} />
          ) : (
            <span class="prose">
              <Prose text={whyNoKernel(store, subject, last)} />
            </span>
          )}
          {kernel?.derived && <span class="muted">{kernel.derived}</span>}
          {others.length > 0 && <span class="muted">The selection also reaches</span>}
          <Several of={others} first={1}>
            {(other) => <ItemLink item={other} />}
          </Several>
        </span>
      </li>
      {kernel && <StatementStep kernel={kernel} node={last} />}
    </ol>
  );
}

/** The code of a loop, a branch or a nested region is that of its subgraphs. */
function kernelsOf(index: ReportIndex, ids: Iterable<number>): Kernel[] {
  const inside = (id: number) =>
    (index.get("Node", id)?.subgraphs ?? []).flatMap(
      (graph) => index.get("Graph", graph)?.nodes.map((node) => node.id) ?? [],
    );
  return unique([...reach(ids, inside)].flatMap((id) => index.kernelsOfNode.get(id) ?? []));
}

function SourceStep({ node }: { node: Node }) {
  const home = useStore().index.value.firstHome(node.stacks);
  return (
    <li>
      <span class="muted">Source</span>
      <span class="run path-source">
        {home ? (
          <LocationLink location={home} code />
        ) : (
          <span class="muted">None. {node.unlinked || "Torch recorded no source for it."}</span>
        )}
        {node.module && (
          <span class="muted clip" title={node.module_class}>
            in <code>{node.module}</code>
          </span>
        )}
      </span>
    </li>
  );
}

function NodeStep(props: { step: PathStep; before: Node | undefined; subject: Node }) {
  const { link, nodes } = props.step;
  const isSubject = nodes.includes(props.subject);
  const node = isSubject ? props.subject : nodes[0];
  const [relation, how] = link ? LINKS[link.kind] : [];
  const more = (link?.nodes.length ?? 0) - 1;
  return (
    <li aria-current={isSubject || undefined}>
      <StageLinks nodes={nodes} />
      <span class="run">
        <ItemLink item={node} />
        <Operation node={node} />
        {link && (
          <span class="clip" title={[how, link.via].filter(Boolean).join(": ")}>
            {props.before ? (
              <>
                {relation} <code>{props.before.name}</code>
                {more > 0 && ` and ${more} more`}
                {/* A decomposition is named after an operator that is already shown. */}
                {link.via && link.kind !== "decomposed" && `, via ${link.via}`}
              </>
            ) : (
              how
            )}
          </span>
        )}
      </span>
    </li>
  );
}

function StatementStep({ kernel, node }: { kernel: Kernel; node: Node }) {
  const store = useStore();
  const selection = store.selection.value;
  const statement: Selection =
    selection?.kind === "code" && selection.owner === kernel.id
      ? selection
      : { kind: "code", owner: kernel.id, stage: "", index: mainStatement(kernel, node) };
  const line = codeLines(store.index.value, kernel.id, statement.stage)[statement.index];
  if (!line) return null;
  return (
    <li>
      <span class="muted">Statement</span>
      <span class="run">
        <Link class="location" title={line.text.trim()} onClick={() => store.select(statement)}>
          <code class={store.colours.value.ofNodes([node.id])}>
            {statement.stage ? line.text.trim() : compactLine(kernel, line.text)}
          </code>
        </Link>
      </span>
    </li>
  );
}
