/** Where a difference starts, and where a NaN does. */
import { unique } from "../../collections";
import type { Extent, Fault, FirstNan, Place, Raised } from "../../report/generated";
import type { Checked } from "../../report/numbers";
import { lineKey } from "../../report/records";
import { useStore } from "../../state/store";
import { Chip, ItemLink, LocationLink, Prose, Section, Several } from "../../ui/blocks";
import { CACHE_NAMES } from "../caches/looks";

const STAGES: Record<Fault["stage"], string> = {
  guards: "The guards: an earlier graph is reused, though it no longer fits",
  trace: "Dynamo's trace",
  pre_grad: "Inductor's pre-grad passes",
  aot: "AOTAutograd",
  post_grad: "Inductor's post-grad passes",
  generated: "The generated code",
  backend: "The backend",
  cache: "A compile cache: the stored code does not fit this call",
};

const CAUSES: Record<Fault["cause"], [label: string, remark: string] | null> = {
  "": null,
  hook: ["Hook", "is not in the graph"],
  pass: ["Pass", ""],
  decomposition: ["Operator", "is decomposed wrongly"],
  undeclared_write: ["Operator", "changes its input, and does not declare it"],
  lowering: ["Operator", "is wrong even on its own"],
  together: null,
  dropped_cast: ["Cast", "to 16 bits and back is dropped"],
  wrong_fake: ["Operator", ""],
  unused_result: ["Result", "that the backward leaves out still takes part in it"],
};

export function Cause({ check }: { check: Checked }) {
  const index = useStore().index.value;
  const kernel = index.get("Kernel", check.fault?.kernel);
  const { fault, eager_raised, compiled_raised, unfinished } = check;
  if (!fault && !eager_raised && !compiled_raised && !unfinished) return null;
  const cause = fault && CAUSES[fault.cause];
  const [, cache] =
    Object.entries(CACHE_NAMES).find(([name]) => fault?.stage === "cache" && name === fault.name) ??
    [];
  const lineOf = ({ stack }: Place) => {
    const at = stack === null ? undefined : index.home(index.stack(stack));
    return at ? lineKey(at) : "";
  };
  const [first, ...rest] = unique((fault?.places ?? []).filter(lineOf), lineOf);
  return (
    <Section title="Where it starts">
      <dl class="symbol-facts prose">
        {eager_raised && <Raise side="Eager" raised={eager_raised} />}
        {compiled_raised && <Raise side="Compiled" raised={compiled_raised} />}
        {first && <dt>{fault?.is_exact || !rest.length ? "Line" : "One of"}</dt>}
        {first && (
          <dd>
            <Several of={fault?.is_exact ? [first] : [first, ...rest]} first={6}>
              {(place) => <At place={place} />}
            </Several>
          </dd>
        )}
        {fault?.is_exact && !!rest.length && <dt>With</dt>}
        {fault?.is_exact && !!rest.length && (
          <dd>
            <Several of={rest} first={3}>
              {(place) => <At place={place} />}
            </Several>
          </dd>
        )}
        {fault && <dt>Stage</dt>}
        {fault && <dd>{STAGES[fault.stage]}</dd>}
        {cache && <dt>Cache</dt>}
        {cache && <dd>{cache}</dd>}
        {cause && <dt>{cause[0]}</dt>}
        {cause && (
          <dd>
            {fault.name && <code>{fault.name}</code>} {fault.detail && <code>{fault.detail}</code>}{" "}
            {cause[1]}
          </dd>
        )}
        {kernel && <dt>Kernel</dt>}
        {kernel && (
          <dd class="run">
            <ItemLink item={kernel} />
            <span>
              first wrong in <code>{fault?.buffer}</code>
            </span>
          </dd>
        )}
        {unfinished && <dt>Stopped</dt>}
        {unfinished && (
          <dd>
            <Prose text={`Early, because ${unfinished}.`} />
          </dd>
        )}
      </dl>
    </Section>
  );
}

function Raise({ side, raised }: { side: string; raised: Raised }) {
  return (
    <>
      <dt>{side}</dt>
      <dd>
        raises <code>{raised.error}</code> {raised.reason}
        {raised.place?.stack != null && <At place={raised.place} />}
      </dd>
    </>
  );
}

const SIDES: Record<FirstNan["side"], string> = {
  both: "on both sides",
  eager: "in eager mode",
  compiled: "when compiled",
};

function rangeOf({ low, high, has_negative_infinity, has_positive_infinity }: Extent): string {
  const short = (value: number) => Number(value.toPrecision(3));
  const finite = unique([low, high].flatMap((each) => (each === null ? [] : short(each)))).join(
    " to ",
  );
  const parts = [has_negative_infinity && "−∞", finite, has_positive_infinity && "∞"];
  return parts.filter(Boolean).join(", ") || "empty";
}

export function NanSource({ nan }: { nan: FirstNan }) {
  return (
    <Section title={`The first NaN, ${SIDES[nan.side]}`}>
      <dl class="symbol-facts prose">
        <dt>Line</dt>
        <dd>
          <At place={nan.place} />
        </dd>
        {!!nan.inputs.length && <dt>Inputs</dt>}
        {!!nan.inputs.length && (
          <dd class="run">
            {nan.inputs.map((each) => (
              <Chip>{rangeOf(each)}</Chip>
            ))}
          </dd>
        )}
        {nan.overflow && <dt>∞ from</dt>}
        {nan.overflow && (
          <dd>
            <At place={nan.overflow} />
          </dd>
        )}
      </dl>
    </Section>
  );
}

function At({ place }: { place: Place }) {
  const index = useStore().index.value;
  const at = place.stack === null ? undefined : index.home(index.stack(place.stack));
  const node = index.get("Node", place.node);
  return (
    <div class="fault-place">
      {at && (
        <p class="stop-line">
          <LocationLink location={at} code />
        </p>
      )}
      <p class="run">
        {node && <ItemLink item={node} />}
        {place.operator && <code>{place.operator}</code>}
        {place.module && (
          <span>
            in <code>{place.module}</code>
          </span>
        )}
        {place.is_backward && <Chip>backward</Chip>}
      </p>
    </div>
  );
}
