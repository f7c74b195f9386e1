/** The stages of the compile, each with the error that the call has when it is run at that stage. */
import type { Fault, Rung } from "../../report/generated";
import { type Checked, errorText, severity } from "../../report/numbers";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { Bar, classes, Link, Prose, Section } from "../../ui/blocks";

const NAMES: Record<Rung["stage"], string> = {
  dynamo: "Dynamo's graph",
  pre_grad: "Pre-grad passes",
  aot: "AOTAutograd",
  post_grad: "Post-grad passes",
  compiled: "Compiled code",
};

/** Where earlier code was used again: what a new compile is called, and what that code is. */
const REUSED: Partial<Record<Fault["stage"], [string, string]>> = {
  guards: ["Compiled afresh", "The reused graph"],
  cache: ["With the cache off", "From the cache"],
};

export function Ladder({ check }: { check: Checked }) {
  const store = useStore();
  const { rungs = [], fault } = check;
  if (!rungs.length) return null;
  const first = rungs.find(({ verdict }) => verdict === "differs");
  const phase = fault?.places[0]?.is_backward ? "backward" : "forward";
  const graphs = store.index.value.report.graphs.filter((g) => g.frame === fault?.frame);
  const graphOf = ({ stage }: Rung) => {
    const own = graphs.filter((graph) => graph.stage === stage);
    return own.find((graph) => graph.phase === phase) ?? own[0];
  };
  const [fresh, stale] = (fault && REUSED[fault.stage]) ?? [];
  const worst = check.differences.find(({ close }) => !close);
  return (
    <Section title="Largest error at each stage">
      <ol class="ladder" aria-label="Stages">
        {rungs.map((rung) => {
          const graph = graphOf(rung);
          const name = fresh && rung.stage === "compiled" ? fresh : NAMES[rung.stage];
          return (
            <li class={classes(rung.verdict, rung === first && "first")}>
              {graph ? (
                <Link onClick={() => store.select(selectItem(graph))}>{name}</Link>
              ) : (
                <span>{name}</span>
              )}
              <Figure rung={rung} isFirst={rung === first} />
            </li>
          );
        })}
        {stale && worst && (
          <li class="differs first">
            <span>{stale}</span>
            <Figure rung={{ ...worst, verdict: "differs", reason: "" }} isFirst />
          </li>
        )}
      </ol>
    </Section>
  );
}

function Figure({ rung, isFirst }: { rung: Omit<Rung, "stage">; isFirst: boolean }) {
  if (rung.reason) {
    return (
      <span class="rung-reason">
        <Prose text={rung.reason} />
      </span>
    );
  }
  return (
    <>
      <Bar share={rung.absolute === 0 ? 0 : severity(rung.relative)} />
      <span class="rung-error">
        {rung.absolute === null ? "not finite" : errorText(rung.absolute)}
      </span>
      <span class="rung-word">{isFirst ? "first to differ" : rung.verdict}</span>
    </>
  );
}
