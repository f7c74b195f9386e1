import { useMemo } from "preact/hooks";
import { sum } from "../../collections";
import { countsOf } from "../../report/counts";
import type { Frame, RecompileReason, Report } from "../../report/generated";
import { isUnfinished } from "../../report/partial";
import { isRecompile } from "../../report/records";
import { counted, duration, firstLine, frameName, functionName } from "../../report/wording";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { Absent } from "../../ui/Absent";
import { Chip, Link, LocationLink, Prose, Several, Spacer, type Tone } from "../../ui/blocks";
import { ListDetail } from "../../ui/ListDetail";
import { useKept, useKeptRef } from "../../ui/useKept";
import type { Tab } from "../tab";
import { Attempts } from "./Attempts";
import { type Compiles, changedValue, compilesByCode } from "./frames";
import { Timeline } from "./Timeline";

export const recompilesTab: Tab = {
  title: "Recompiles",
  intro:
    "A call that fails the guards of every earlier compile makes Dynamo compile again. Past a limit, such calls run eagerly.",
  View: Recompiles,
  needs: ["frames", "recompile reasons", "calls of compiled functions"],
  isEmpty: ({ index }) => hasOnlyFirstCompiles(index.value.report),
  count: (store) => countsOf(store.index.value.report).recompiles,
  explains: ["recompile", "limit", "frame"],
};

/** Dynamic sizes, earlier entries and a limit that was reached before are told only here. */
function hasOnlyFirstCompiles({ frames, entry_points }: Report): boolean {
  const isPlain = ({ recompile_reasons, dynamic, earlier_entries, outcome }: Frame) =>
    !recompile_reasons.length && !dynamic.length && !earlier_entries && outcome !== "limit";
  return (
    frames.every((frame) => frame.exported || isPlain(frame)) &&
    !entry_points.some(({ at_limit }) => at_limit)
  );
}

const seconds = (compiles: Compiles) => sum(compiles, (frame) => frame.seconds);
const repeats = (compiles: Compiles) => compiles.filter((f) => f.recompile_reasons.length).length;

/** The functions that Dynamo compiled or refused to, those that recompiled most first. */
function timelines(report: Report): Compiles[] {
  return compilesByCode(report)
    .filter((compiles) => repeats(compiles) || compiles.some((f) => f.outcome === "compiled"))
    .sort((a, b) => repeats(b) - repeats(a));
}

function toneOf(compiles: Compiles): Tone {
  if (compiles.some(({ outcome }) => outcome === "limit")) return "error";
  return repeats(compiles) ? "warning" : "good";
}

function overview(compiles: Compiles): string {
  const [{ location, resumed_at }] = compiles;
  const count = repeats(compiles)
    ? counted(compiles.filter(isRecompile).length, "recompile")
    : "compiled once";
  const line = location && !resumed_at && `line ${location.line}`;
  return [line, count, duration(seconds(compiles))].filter(Boolean).join(" · ");
}

function Recompiles() {
  const store = useStore();
  const { report } = store.index.value;
  const all = useMemo(() => timelines(report), [report]);
  const shown = store.frame.value;
  // The tab opens on a recompile, unless the frame on show is one or was asked for.
  const [opening] = useKept("opening frame", shown?.id);
  const isAskedFor = shown?.id !== opening || shown?.id === store.selectedId.value;
  const asked = useKeptRef("asked", false);
  asked.current ||= isAskedFor || !!shown?.recompile_reasons.length;
  const picked = asked.current || !all.some(repeats) ? shown : undefined;
  const compiles = all.find((each) => picked && each.includes(picked)) ?? all[0];
  if (!compiles) return <NoCompiles />;
  const telling = (each: Compiles) => each.find((f) => f.recompile_reasons.length) ?? each[0];
  const frame = compiles.find((each) => each === picked) ?? telling(compiles);
  const details = (
    <>
      <Timeline compiles={compiles} chosen={frame} named={all.length === 1} />
      <Compile frame={frame} />
    </>
  );
  if (all.length === 1) return <div class="entry-detail alone">{details}</div>;
  return (
    <ListDetail<Compiles>
      label="Functions"
      entries={all}
      chosen={compiles}
      heading={(each) => ({
        title: <code title={frameName(each[0])}>{frameName(each[0])}</code>,
        note: overview(each),
        badge: toneOf(each) === "error" && <Chip tone="error">limit</Chip>,
        tone: toneOf(each),
      })}
      onChoose={(each) => store.select(selectItem(telling(each)))}
    >
      {details}
    </ListDetail>
  );
}

function NoCompiles() {
  const { reused, entry_points } = useStore().index.value.report;
  const sentences = [
    ...reused.map(
      (frame) => `\`${functionName(frame)}\` ran ${counted(frame.runs, "time")} from the cache.`,
    ),
    ...entry_points
      .filter((entry) => entry.at_limit && entry.eager_calls)
      .map(
        (entry) =>
          `\`${entry.function}\` reached the limit earlier, and ${counted(entry.eager_calls, "call")} ran eagerly.`,
      ),
  ];
  return (
    <Absent scope="run" title="No recompiles">
      <Prose text={sentences.join(" ") || "Nothing was compiled."} />
    </Absent>
  );
}

function Compile({ frame }: { frame: Frame }) {
  const store = useStore();
  const index = store.index.value;
  const reasons = frame.recompile_reasons;
  const compared = index.get("Frame", frame.compared_with);
  const note = index.report.findings.find(
    ({ kind, item }) => kind === "frame" && item === frame.id,
  );
  const verb = {
    compiled: reasons.length ? "Recompiled" : "First compiled",
    limit: "Not compiled",
    failed: "Failed",
    skipped: "Skipped",
  };
  return (
    <section class="compile" aria-label={`Compile ${frame.label}`}>
      <p class="compile-cause one-row">
        <strong>
          {isUnfinished(frame, index.report) ? "Began to compile" : verb[frame.outcome]}
        </strong>
        {frame.caller && (
          <>
            for the call on <LocationLink location={frame.caller} code />
          </>
        )}
        <Spacer />
        <span class="muted compile-totals">
          {reasons.length > 0 && `${counted(reasons.length, "guard")} of `}
          {compared ? (
            <Link
              title="The nearest earlier compile"
              onClick={() => store.select(selectItem(compared))}
            >
              {compared.label}
            </Link>
          ) : (
            reasons.length > 0 && "an earlier entry"
          )}
          {reasons.length > 0 && " failed · "}
          {duration(frame.seconds)}
        </span>
      </p>
      {frame.reason && (
        <p class={frame.outcome === "limit" ? "limit-reached" : "clip"} title={frame.reason}>
          {firstLine(frame.reason)}
        </p>
      )}
      {note && (
        <p class="prose">
          <Prose text={`${note.text} ${note.advice}`} />
        </p>
      )}
      <ul class="failures" aria-label="Failed guards">
        <Several of={[...reasons.entries()]} first={8} inList>
          {([at, reason]) => (
            <Failure reason={reason} repeatsAdvice={reason.advice === reasons[at - 1]?.advice} />
          )}
        </Several>
      </ul>
      <Dynamic frame={frame} compared={compared} />
      <Attempts frames={[frame]} />
    </section>
  );
}

function Failure({ reason, repeatsAdvice }: { reason: RecompileReason; repeatsAdvice: boolean }) {
  const { subject, aspect, old, new: now, location } = reason;
  const isChange = subject && old !== null && now !== null && old !== now && aspect !== "condition";
  return (
    <li>
      <p class="failure-change prose">
        {isChange ? (
          <>
            <strong class="mono">{changedValue(reason)}</strong>
            <del>{old}</del>
            <span class="muted">→</span>
            <ins>{now}</ins>
          </>
        ) : (
          <span class="verdict">
            <Prose text={reason.summary} />
          </span>
        )}
        {location && (
          <span class="muted">
            guarded at <LocationLink location={location} />
          </span>
        )}
      </p>
      {!repeatsAdvice && (
        <p class="prose">
          <Prose text={reason.advice} />
        </p>
      )}
      <p class="torch-said muted">
        Torch: <code>{reason.guard}</code>
      </p>
    </li>
  );
}

function Dynamic({ frame, compared }: { frame: Frame; compared: Frame | undefined }) {
  const { report } = useStore().index.value;
  if (frame.outcome !== "compiled") return null;
  if (!frame.dynamic.length && isUnfinished(frame, report)) return null;
  if (!frame.dynamic.length)
    return <p class="muted">Every size and number is static in this compile.</p>;
  const isNew = (subject: string) =>
    !!compared && !compared.dynamic.some((value) => value.subject === subject);
  const newFirst = frame.dynamic.toSorted(
    (a, b) => Number(isNew(b.subject)) - Number(isNew(a.subject)),
  );
  return (
    <p class="run dynamic-values">
      <span class="muted">Dynamic:</span>
      <Several of={newFirst} first={6}>
        {({ subject, symbol }) => (
          <Chip tone={isNew(subject) ? "good" : "neutral"}>
            <code>{subject}</code> {isNew(subject) ? "became" : "is"} <code>{symbol}</code>
          </Chip>
        )}
      </Several>
    </p>
  );
}
