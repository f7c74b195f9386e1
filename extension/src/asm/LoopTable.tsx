// biome-ignore-all lint/a11y/useKeyWithClickEvents: each row has a button for the keyboard
import type { Kernel, Listing, Loop } from "../report/generated";
import { withoutBackticks } from "../report/wording";
import { useStore } from "../state/store";
import { Chip, classes, Link, LocationLink, Prose } from "../ui/blocks";
import * as words from "./loops";

interface Props {
  kernel: Kernel;
  listing: Listing;
  /** The C++ line that is selected. */
  source: number | null;
}

/** The loops that Inductor planned, and the statements in them that it does a lane at a time. */
export function LoopTable({ kernel, listing, source }: Props) {
  const store = useStore();
  const reasons = new Set<string>();
  const loops = kernel.loops.filter(({ kind, why_scalar, nodes }) => {
    // A tail repeats the statements of its loop.
    const key = `${why_scalar} ${nodes}`;
    return kind === "elements" || (kind === "lanes" && !reasons.has(key) && reasons.add(key));
  });
  const isTemplate = kernel.loops.some(({ kind }) => kind === "template");
  const current = loops.findLast(
    ({ line, last }) => line <= (source ?? -1) && (source ?? -1) <= last,
  );

  function show(loop: Loop): void {
    const row = words.rowOf(listing, loop);
    const place =
      row === undefined ? { stage: "", index: loop.line } : { stage: "asm", index: row };
    store.select({ kind: "code", owner: kernel.id, ...place }, "stages");
  }

  if (!loops.length && !isTemplate) return null;
  return (
    <div class="asm-loops">
      {loops.length > 0 && (
        <table aria-label="Loops">
          <thead>
            <tr>
              <th>Loop</th>
              <th>Vectors</th>
              <th>Tail</th>
              <th>Threads</th>
              <th title="In one launch, over all threads">Trips</th>
            </tr>
          </thead>
          {loops.map((loop) => (
            <tbody class={classes(loop === current && "chosen")} onClick={() => show(loop)}>
              <tr title={withoutBackticks(words.description(kernel, loop))}>
                <td style={`padding-left:${8 + 10 * words.depthOf(kernel, loop)}px`}>
                  <Link onClick={() => show(loop)}>
                    <code>{words.variableOf(kernel, loop)}</code>
                  </Link>
                  <span class="muted" title="Its line in the C++">
                    :{loop.line + 1}
                  </span>
                  {loop.is_hot && <Chip tone="error">hot</Chip>}
                  {listing.loops.some((each) => each.is_unrolled && each.source === loop.line) && (
                    <span
                      class="muted"
                      title="The C++ compiler wrote out every trip, so no jump repeats it."
                    >
                      {" "}
                      unrolled
                    </span>
                  )}
                </td>
                <td class={classes(loop.why_scalar && "costly")}>
                  {words.widthText(kernel, loop)}
                </td>
                <td>{words.tailCell(loop)}</td>
                <td>{loop.kind === "elements" && (loop.threads ?? "unknown")}</td>
                <td>{words.runsText(loop)}</td>
              </tr>
              {loop.why_scalar && <WhyScalar kernel={kernel} loop={loop} />}
            </tbody>
          ))}
        </table>
      )}
      {isTemplate && (
        <p class="muted">
          A template's loops are fixed text, so their vectors and trips are not known, nor which is
          hot.
        </p>
      )}
    </div>
  );
}

function WhyScalar({ kernel, loop }: { kernel: Kernel; loop: Loop }) {
  const store = useStore();
  const [stack = []] = store.index.value.stacksOf(loop.nodes);
  const at = stack.findLast(({ file }) => !store.index.value.isTorch(file)) ?? stack.at(-1);
  return (
    <tr class="asm-why">
      <td colSpan={5} style={`padding-left:${8 + 10 * words.depthOf(kernel, loop)}px`}>
        {at && <LocationLink location={at} />}
        {at && ": "}
        <Prose text={`${loop.why_scalar} ${loop.advice}`} />
      </td>
    </tr>
  );
}
