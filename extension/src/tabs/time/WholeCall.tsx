import type { CallTime, Spread } from "../../report/generated";
import { bytes, duration, numeral, shortTime } from "../../report/wording";
import { Chip } from "../../ui/blocks";
import { PARTS, percent, verdictOf } from "./words";

export function Measured({ spread }: { spread: Spread }) {
  const { median, low, high, runs } = spread;
  const range = `${shortTime(low)} to ${shortTime(high)}`;
  return (
    <span class="time-figure" title={`The median of ${numeral(runs)} calls. Half took ${range}.`}>
      <strong>{shortTime(median)}</strong> <span class="muted">({range})</span>
    </span>
  );
}

/** Both sides on one scale, the compiled one in its parts. */
export function WholeCall({ call }: { call: CallTime }) {
  const { whole, backward, calls_to_repay: calls, compiled_peak, eager_peak } = call;
  const longest = Math.max(whole.compiled.median, whole.eager.median);
  const width = (seconds: number) => ({ width: `${(seconds / longest) * 100}%` });
  const parts = call.parts.filter(({ seconds }) => seconds > 0);
  const { text, tone } = verdictOf(whole);
  const range = `${whole.least.toFixed(2)}x to ${whole.most.toFixed(2)}x`;
  return (
    <div class="time-call">
      <div class="time-race">
        <span>Compiled</span>
        <span class="time-lane">
          {parts.map(({ part, seconds }) => (
            <span
              class={`tint ${PARTS[part].colour}`}
              style={width(seconds)}
              title={`${PARTS[part].label}: ${shortTime(seconds)}`}
            />
          ))}
        </span>
        <Measured spread={whole.compiled} />
        <span>Eager</span>
        <span class="time-lane">
          <span style={width(whole.eager.median)} />
        </span>
        <Measured spread={whole.eager} />
      </div>
      <p class="time-notes">
        {parts.map(({ part, seconds }) => (
          <span
            class={`time-key tint ${PARTS[part].colour}`}
            title={`${PARTS[part].meaning}: ${shortTime(seconds)}`}
          >
            {PARTS[part].label} <strong>{percent(seconds / whole.compiled.median)}</strong>
          </span>
        ))}
      </p>
      <p class="time-notes muted">
        <Chip tone={tone} title={`With 95% confidence, compiled is ${range} as fast.`}>
          {text}
        </Chip>
        {whole.waiting && (
          <Chip
            tone="warning"
            title={`Threads waited for a core ${percent(whole.waiting)} of the time.`}
          >
            busy machine
          </Chip>
        )}
        {backward && <span>with its backward (alone: {verdictOf(backward).text})</span>}
        {calls && (
          <span>
            {numeral(calls)} calls repay {duration(call.compile_seconds)}
          </span>
        )}
        {compiled_peak !== null && eager_peak !== null && (
          <span title="Measured: the most that the call had allocated. The estimate is Inductor's, for the buffers of its largest graph.">
            Peak memory {bytes(compiled_peak)}
            {call.estimated_peak !== null && ` (estimate ${bytes(call.estimated_peak)})`}, eager{" "}
            {bytes(eager_peak)}
          </span>
        )}
      </p>
    </div>
  );
}
