import type { Frame } from "../../report/generated";
import { isUnfinished } from "../../report/partial";
import { sameLine } from "../../report/records";
import { clipped, counted, frameName } from "../../report/wording";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { classes } from "../../ui/blocks";
import { useInView } from "../../ui/useInView";
import { isFromLog } from "../log/limits";
import { type Compiles, changedValue, dynamoGraph } from "./frames";

/** What set a compile off, in a few characters. A repeated subject is left out. */
function trigger(frame: Frame, previous: Frame | undefined): string {
  const [reason] = frame.recompile_reasons;
  if (!reason) return "first";
  if (reason.new === null) return reason.subject || reason.aspect;
  const before = previous?.recompile_reasons[0];
  const isRepeat = before && changedValue(before) === changedValue(reason);
  const value = clipped(reason.new.replace(/^torch\./, ""), 22);
  return isRepeat || !reason.subject ? value : `${clipped(changedValue(reason), 22)}: ${value}`;
}

/** One function's compiles in order, between earlier entries and the calls that ran eagerly. */
export function Timeline(props: { compiles: Compiles; chosen: Frame; named: boolean }) {
  const { compiles, chosen } = props;
  const store = useStore();
  const { report } = store.index.value;
  const list = useInView<HTMLOListElement>("[aria-pressed=true]", chosen);
  const [{ earlier_entries: earlier, location, resumed_at }] = compiles;
  const limit = compiles.find(({ outcome }) => outcome === "limit");
  // Eager calls are counted for the function under torch.compile, not for what it calls.
  const entry = report.entry_points.find(
    (each) => !resumed_at && sameLine(each.location, location),
  );

  function usage(frame: Frame): string {
    if (isUnfinished(frame, report)) return "unfinished";
    if (frame.outcome !== "compiled") return frame.outcome;
    if (!dynamoGraph(report, frame)) return "no graph";
    // Runs are counted when a capture ends, and a log has none.
    return (report.partial || isFromLog(report)) && !frame.runs
      ? "compiled"
      : counted(frame.runs, "run");
  }

  return (
    <ol class="timeline" aria-label="Timeline" ref={list}>
      {props.named && <li class="timeline-name mono">{frameName(compiles[0])}</li>}
      {earlier > 0 && (
        <li
          class="moment outside neutral"
          title="Compiled before this capture, as in an earlier cell"
        >
          <div>
            <strong>Earlier</strong>
            <span>{counted(earlier, "entry", "entries")}</span>
          </div>
        </li>
      )}
      {compiles.map((frame, at) => (
        <li
          class={classes(
            "moment",
            frame.outcome !== "compiled"
              ? "error"
              : frame.recompile_reasons.length
                ? "warning"
                : "good",
          )}
        >
          <button
            type="button"
            aria-pressed={frame === chosen}
            title={
              frame.runs > 1 ? `${counted(frame.runs - 1, "later call")} hit the cache` : undefined
            }
            onClick={() => store.select(selectItem(frame))}
          >
            <span>
              <strong>{frame.label}</strong>
              {" · "}
              <span class={frame.runs > 1 ? "hits" : "muted"}>{usage(frame)}</span>
            </span>
            <code>{trigger(frame, compiles[at - 1])}</code>
          </button>
        </li>
      ))}
      {limit && !limit.error && (
        <li class="moment outside error" title="Calls that fit no graph ran as plain Python">
          <div>
            <strong>Eager</strong>
            <span>{entry ? counted(entry.eager_calls, "call") : "from here on"}</span>
          </div>
        </li>
      )}
    </ol>
  );
}
