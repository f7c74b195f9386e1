/** A finding's fixes, each with what a trial showed of it. */
import { signal } from "@preact/signals";
import type { Finding, Fix } from "../report/generated";
import { errorOf, perStore, useStore } from "../state/store";
import { Chip, CodeBlock, Prose, type Tone } from "../ui/blocks";

const OUTCOMES: Record<Fix["outcome"], [string, Tone]> = {
  works: ["works", "good"],
  untried: ["not tried", "neutral"],
  fails: ["fails", "error"],
};
const WHAT_A_TRIAL_DOES =
  "Applies each fix and runs the call again, in a process of its own and with no build. Your " +
  "variables stay as they are. It stops short of writing a file or using the network, unless " +
  "native code does that. Interrupt the kernel to end it.";

const useTrial = perStore(() => ({ busy: signal(false), error: signal("") }));

/** The part of the advice that is not one of the fixes, which are listed after it. */
export function noteOf({ advice, fixes }: Pick<Finding, "advice" | "fixes">): string {
  const starts = fixes.map(({ text }) => advice.indexOf(text)).filter((at) => at >= 0);
  return advice.slice(0, Math.min(advice.length, ...starts));
}

/** Nothing unless a kernel is there to try one of these. */
export function TryIt({ fixes }: { fixes: readonly Fix[] }) {
  const store = useStore();
  const { busy, error } = useTrial();
  const request = store.request.value;
  if (!request || !fixes.some((fix) => fix.triable && fix.outcome === "untried")) return null;
  const run = async () => {
    busy.value = true;
    error.value = await errorOf(request("try_fixes", {}));
    busy.value = false;
  };
  return (
    <span class="try-it">
      {error.value && (
        <span role="alert">
          <Prose text={error.value} />
        </span>
      )}
      <button
        type="button"
        title={WHAT_A_TRIAL_DOES}
        disabled={busy.value || !!store.status.value}
        onClick={run}
      >
        {busy.value ? "Trying…" : "Try it"}
      </button>
    </span>
  );
}

export function Fixes({ fixes }: { fixes: readonly Fix[] }) {
  const order = Object.keys(OUTCOMES);
  const best = fixes.toSorted((a, b) => order.indexOf(a.outcome) - order.indexOf(b.outcome));
  if (!fixes.length) return null;
  return (
    <ul class="fixes prose" aria-label="Fixes">
      {best.map((fix) => (
        <li class={`fix-${fix.outcome}`}>
          <Chip tone={OUTCOMES[fix.outcome][1]}>{OUTCOMES[fix.outcome][0]}</Chip>
          <div>
            <Prose text={fix.text} />{" "}
            {fix.effect && (
              <span class="fix-effect">
                <Prose text={`${fix.effect.charAt(0).toUpperCase()}${fix.effect.slice(1)}.`} />
              </span>
            )}
            <Change fix={fix} />
          </div>
        </li>
      ))}
    </ul>
  );
}

function Change({ fix: { text, code, replaces, edit, setup } }: { fix: Fix }) {
  if (setup && !text.includes(setup)) {
    return <CodeBlock>{`# After your own definitions and settings:\n${setup}`}</CodeBlock>;
  }
  if (!replaces && (!code || text.includes(code))) return null;
  if (!replaces) return <CodeBlock>{`# As code to run before the cell:\n${code}`}</CodeBlock>;
  const indent = replaces.text.length - replaces.text.trimStart().length;
  return (
    <pre class="code-block edit">
      <del>{replaces.text.slice(indent)}</del>
      {edit.split("\n").map((line) => (
        <ins>{line.slice(indent)}</ins>
      ))}
    </pre>
  );
}
