import { Fragment } from "preact";
import type { Break, Frame } from "../../report/generated";
import { isUnfinished } from "../../report/partial";
import { counted, frameName, functionName, place } from "../../report/wording";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { classes } from "../../ui/blocks";
import { isFromLog } from "../log/limits";
import { dynamoGraph, operations, type Piece, selectGraphOf } from "./frames";

/** Functions as they now run: graph, eager stretch, resume function. `current` stands out. */
export function Pieces({ firsts, current }: { firsts: readonly Piece[]; current?: Break }) {
  return (
    <ul class="pieces" aria-label="Pieces">
      {firsts.map((first) => (
        <li>
          <code class="clip" title={frameName(first.compiles[0])}>
            {functionName(first.compiles[0])}
          </code>
          <Run first={first} current={current} />
        </li>
      ))}
    </ul>
  );
}

/** The pieces up to the end of the function, or up to a branch and then each side of it. */
function Run({ first, current }: { first: Piece; current?: Break }) {
  const straight = [first];
  for (const { next } of straight) if (next.length === 1) straight.push(...next);
  const sides = straight.at(-1)?.next ?? [];
  return (
    <div class="piece-run">
      {straight.map((piece) => (
        <Fragment key={piece.compiles[0].id}>
          <Compiled piece={piece} />
          {piece.breaks.map((found) => (
            <Eager piece={piece} found={found} isCurrent={found === current} />
          ))}
        </Fragment>
      ))}
      {sides.length > 0 && (
        <div class="piece-sides" title="Each side of the branch has its own resume function">
          {sides.map((side) => (
            <Run first={side} current={current} />
          ))}
        </div>
      )}
    </div>
  );
}

function Compiled({ piece: { compiles, breaks } }: { piece: Piece }) {
  const store = useStore();
  const shown = compiles.find(({ id }) => id === store.frameId.value);
  const frame = shown ?? compiles[0];
  const { report } = store.index.value;
  const count = operations(dynamoGraph(report, frame)).length;
  if (frame.skip_cause === "break" && breaks.length) return null;
  const kind = frame.resumed_at ? "resume" : count ? "graph" : "start";
  const lacking = isUnfinished(frame, report) ? "unfinished" : withoutGraph(frame);
  const size = count ? counted(count, "op") : lacking;
  const more = compiles.length > 1 ? `, ${counted(compiles.length, "compile")}` : "";
  return (
    <button
      type="button"
      class={classes("piece", frame.outcome === "failed" ? "error" : count ? "good" : "neutral")}
      aria-pressed={!!shown}
      title={`${frame.label} ${frameName(frame)}${more}. ${frame.reason}`}
      onClick={() => selectGraphOf(store, frame)}
    >
      {kind}{" "}
      <span class="muted">
        {frame.resumed_at ? `line ${frame.resumed_at.line} · ${size}` : size}
      </span>
    </button>
  );
}

function withoutGraph({ outcome, skip_cause }: Frame): string {
  return outcome === "compiled" || skip_cause === "no_operations" ? "no ops" : outcome;
}

function Eager({ piece, found, isCurrent }: { piece: Piece; found: Break; isCurrent: boolean }) {
  const store = useStore();
  const frame = piece.compiles.find(({ id }) => found.frames.includes(id)) ?? piece.compiles[0];
  if (frame.outcome === "failed") return null;
  // In a caller, the eager stretch is its own call, not the line on which the callee broke.
  const steps = frame.bytecode?.outline ?? [];
  // A log has no bytecode, but the break's stack and its eager parts tell the same.
  const isLogged = isFromLog(store.index.value.report);
  const isOwn = (part: { function: string }) => part.function === frame.function;
  const own = isLogged
    ? found.stack.find(isOwn)
    : steps.find(({ kind }) => kind === "eager")?.location;
  const at = own ?? found.location;

  /** `Break.effect` is the worst over all its frames, so each frame tells its own. */
  function extent(): string {
    const isSkipped = frame.outcome === "skipped";
    const start = isSkipped ? frame.resumed_at : at;
    if (!start) return isSkipped ? "the whole function" : "";
    const resumes = isLogged
      ? !found.eager.some(isOwn)
      : found.effect === "resumed" || steps.some(({ kind }) => kind === "resume");
    return resumes ? `line ${start.line}` : `line ${start.line} to the end`;
  }

  return (
    <button
      type="button"
      class={classes(
        "piece eager",
        isCurrent && "current",
        found.by_design ? "neutral" : "warning",
      )}
      title={at ? `${place(at)}: ${at.text.trim()}` : undefined}
      onClick={() => {
        store.showFrame(frame.id);
        store.select(selectItem(found));
      }}
    >
      eager <span class="muted">{extent()}</span>
    </button>
  );
}
