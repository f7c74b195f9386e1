/** One look into a cache: its outcome, the reason, and what to do about it. */
import type { ComponentChildren } from "preact";
import { sum } from "../../collections";
import type { CacheEvent, KeyChange } from "../../report/generated";
import { counted, shortTime } from "../../report/wording";
import { Fixes, noteOf, TryIt } from "../../shell/Fixes";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import {
  Chip,
  CodeBlock,
  classes,
  Disclosure,
  ItemLink,
  Link,
  LocationLink,
  Prose,
  Several,
} from "../../ui/blocks";
import { CACHE_NAMES, type Look, TONES, tally } from "./looks";

interface StepProps {
  event: Pick<CacheEvent, "cache" | "outcome">;
  label?: string;
  phase?: string;
  time?: string;
  children: ComponentChildren;
}

function Step({ event: { cache, outcome }, label, phase, time, children }: StepProps) {
  return (
    <li class={classes("cache-step", TONES[outcome], outcome)}>
      <p class="run cache-head">
        <strong>{CACHE_NAMES[cache]}</strong>
        {phase && <span class="muted">{phase}</span>}
        <Chip tone={TONES[outcome]}>{label ?? outcome}</Chip>
        {time && <span class="cache-time muted">{time}</span>}
      </p>
      {children}
    </li>
  );
}

/** `earlier` are the looks above it, whose advice it does not repeat. */
export function LookStep({ look: { event, cause }, earlier }: { look: Look; earlier: Look[] }) {
  const store = useStore();
  const index = store.index.value;
  const { cache, outcome, seconds, location, item } = event;
  const isFirst = !earlier.some((each) => each.event.item === item);
  const kind = outcome === "bypass" ? "cache_bypass" : "cache_unstored";
  const finding = index.report.findings.find((each) => each.kind === kind && each.item === item);
  const graph = event.skipped.length ? index.get("Graph", event.graph) : undefined;
  const isInside = earlier.some(
    (each) => each.event.cache !== cache && each.event.outcome === "hit",
  );
  const verb = outcome !== "hit" ? "compiled in" : isInside ? "of which" : "saves";
  const showCode = () => {
    if (graph) store.select(selectItem(graph));
    store.reveal("Kernels");
  };
  return (
    <Step
      event={event}
      phase={cache === "fx_graph" ? event.phase : ""}
      time={seconds === null ? "" : `${verb} ${shortTime(seconds)}`}
    >
      <p class="prose">
        <Prose text={event.why} /> {graph && <Link onClick={showCode}>Show the stored code</Link>}
      </p>
      {location && isFirst && (
        <p class="stop-line">
          <LocationLink location={location} code />
        </p>
      )}
      {cause?.changes.length ? (
        <KeyChanges changes={cause.changes} />
      ) : (
        cause && (
          <p class="prose">
            <Prose text={`Against ${index.report.diff?.before}: ${cause.text}.`} />
          </p>
        )
      )}
      {finding && isFirst && (
        <>
          <p class="prose muted">
            <Prose text={noteOf(finding)} /> <TryIt fixes={finding.fixes} />
          </p>
          <Fixes fixes={finding.fixes} />
        </>
      )}
      <Evidence event={event} />
    </Step>
  );
}

function KeyChanges({ changes }: { changes: readonly KeyChange[] }) {
  const before = useStore().index.value.report.diff?.before;
  return (
    <div class="key-changes">
      <p class="muted">Against {before}, the key differs in</p>
      <ul aria-label="Parts of the key that differ">
        <Several of={changes} first={6} inList>
          {({ what, before, after }) => (
            <li>
              <span class="prose">
                <Prose text={what} />
              </span>
              {before && (
                <span class="run">
                  <del>{before}</del>→<ins>{after}</ins>
                </span>
              )}
            </li>
          )}
        </Several>
      </ul>
    </div>
  );
}

function Evidence({ event: { key, reason, parts, config_digest } }: { event: CacheEvent }) {
  const { caches } = useStore().index.value.report;
  if (reason) {
    return (
      <Disclosure summary="In torch's words">
        <CodeBlock>{reason}</CodeBlock>
      </Disclosure>
    );
  }
  if (!key) return null;
  const config = caches.find((each) => each.config_digest === config_digest)?.config ?? [];
  const all = [...parts, ...config];
  const lines = all.map(({ name, text, digest }) => `${name}: ${text || `hash ${digest}`}`);
  return (
    <Disclosure summary={all.length ? `The key, of ${counted(all.length, "part")}` : "The key"}>
      <CodeBlock>{[key, ...lines].join("\n")}</CodeBlock>
    </Disclosure>
  );
}

export function KernelStep({ events }: { events: readonly CacheEvent[] }) {
  const index = useStore().index.value;
  const built = events.filter(({ outcome }) => outcome === "miss");
  const seconds = sum(built, (event) => event.seconds ?? 0);
  const hits = events.filter(({ outcome }) => outcome === "hit");
  return (
    <Step
      event={{ cache: "kernel", outcome: built.length ? "miss" : "hit" }}
      label={tally(events)}
      time={seconds ? `built in ${shortTime(seconds)}` : ""}
    >
      <ul class="cached-kernels" aria-label="Kernels">
        <Several of={[...built, ...hits]} first={6} inList>
          {(event) => {
            const kernel = index.get("Kernel", event.kernel);
            const time = event.seconds ? ` in ${shortTime(event.seconds)}` : "";
            return (
              <li>
                {kernel && <ItemLink item={kernel} />}
                <span class="muted">
                  {event.phase === "backward" && "backward, "}
                  {event.outcome === "hit" ? "built already" : `built${time}`}
                </span>
              </li>
            );
          }}
        </Several>
      </ul>
    </Step>
  );
}
