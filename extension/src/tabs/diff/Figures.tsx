import type { Comparison, Measure, SpeedChange } from "../../report/generated";
import { bytes, duration, numeral, shortTime } from "../../report/wording";
import { classes, Prose, Scroll } from "../../ui/blocks";

// Twin of `figure` in analysis/compare/text.py, held to tests/twins/wording.json.
export function figure({ unit }: Pick<Measure, "unit">, value: number | null): string {
  if (value === null) return "unknown";
  if (unit === "count") return numeral(value);
  return unit === "bytes" ? bytes(value) : duration(value);
}

/** Less is better for every figure. Times are too noisy to be judged. */
function Step({ measure }: { measure: Measure }) {
  const { before, after } = measure;
  if (before === null || after === null || before === after) return null;
  return (
    <span class={classes("diff-step", after < before ? "good" : "warning")}>
      {after < before ? "−" : "+"}
      {figure(measure, Math.abs(after - before))}
    </span>
  );
}

function Bars({ measure, longest }: { measure: Measure; longest: number }) {
  return (
    <span class="diff-bars">
      {[measure.before, measure.after].map((seconds) => (
        <span style={{ width: `${((seconds ?? 0) / longest) * 100}%` }} />
      ))}
    </span>
  );
}

function FigureTable({ title, rows }: { title: string; rows: readonly Measure[] }) {
  const longest = Math.max(1e-9, ...rows.flatMap(({ before, after }) => [before ?? 0, after ?? 0]));
  return (
    <table class="diff-figures">
      <thead>
        <tr>
          <th scope="col">{title}</th>
          <th scope="col">Before</th>
          <th scope="col">After</th>
          <td />
        </tr>
      </thead>
      <tbody>
        {rows.map((measure) => (
          <tr class={classes(measure.before === measure.after && "muted")}>
            <th scope="row">{measure.name}</th>
            <td>{figure(measure, measure.before)}</td>
            <td>{figure(measure, measure.after)}</td>
            <td>
              {measure.unit === "seconds" ? (
                <Bars measure={measure} longest={longest} />
              ) : (
                <Step measure={measure} />
              )}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Speeds({ rows }: { rows: readonly SpeedChange[] }) {
  return (
    <table class="diff-figures">
      <thead>
        <tr>
          <th scope="col">Compiled call</th>
          <th scope="col">Before</th>
          <th scope="col">After</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ name, before, after, verdict }) => (
          <>
            <tr>
              <th scope="row">
                <Prose text={name} />
              </th>
              {[before, after].map(({ median, low, high }) => (
                <td>
                  {shortTime(median)}
                  <div class="muted">
                    {shortTime(low)} to {shortTime(high)}
                  </div>
                </td>
              ))}
            </tr>
            <tr>
              <td colSpan={3}>{verdict}</td>
            </tr>
          </>
        ))}
      </tbody>
    </table>
  );
}

export function Figures({ comparison }: { comparison: Comparison }) {
  const { before, after, measures, phases, speeds, caveat } = comparison;
  return (
    <Scroll>
      <div class="diff-summary">
        {speeds.length > 0 && <Speeds rows={speeds} />}
        <FigureTable title="Totals" rows={measures} />
        {phases.length > 0 && <FigureTable title="Compile time" rows={phases} />}
        <div class="muted prose">
          <p>
            Before: <strong>{before}</strong>
            <br />
            After: <strong>{after}</strong>
          </p>
          {phases.length > 0 && <p>The first compile in a process also pays for warming up.</p>}
          {measures.some(({ unit }) => unit === "bytes") && (
            <p>Bytes moved is the scheduler's estimate for one call of each graph.</p>
          )}
          <p>
            <Prose text={caveat} />
          </p>
        </div>
      </div>
    </Scroll>
  );
}
