import { useMemo } from "preact/hooks";
import { remark, shownAs } from "../code/shown";
import { Lowered } from "../gpu/Lowered";
import { selectedSourceLine } from "../gpu/links";
import { SelectedInstruction } from "../gpu/StageView";
import { type Decoration, KernelCode } from "../panes/KernelCode";
import type { Kernel, Listing } from "../report/generated";
import { counted, withoutBackticks } from "../report/wording";
import { type Origin, useStore } from "../state/store";
import { classes, Link } from "../ui/blocks";
import { InstructionSets } from "./InstructionSets";
import { type Bundle, bundles, isLabel, targetOf } from "./jumps";
import { LoopTable } from "./LoopTable";
import { assemblyOf, cyclesOf, description, summary, variableOf } from "./loops";
import { MARGIN_WIDTH, Margin } from "./Margin";

interface Props {
  kernel: Kernel;
  origin: Origin;
}

/** A C++ kernel's instructions, with its jumps beside them and its loops below. */
export function AssemblyView({ kernel, origin }: Props) {
  const listing = assemblyOf(kernel);
  return (
    <Lowered kernel={kernel}>
      {listing && <Assembly kernel={kernel} listing={listing} origin={origin} />}
    </Lowered>
  );
}

function useDecoration(kernel: Kernel, listing: Listing, selected: number): Decoration {
  const { texts, hot, starts, jumps, isLoop } = useMemo(() => {
    const texts = listing.lines.map(({ text }) => text);
    const cycles = cyclesOf(kernel, listing);
    const isLoop = ({ to, from }: Bundle) =>
      cycles.starts.has(to) && from.some((row) => row > to && cycles.looped[row]);
    return { texts, ...cycles, isLoop, jumps: bundles(texts, isLoop) };
  }, [listing]);
  const classOf = (bundle: Bundle) =>
    classes(
      isLoop(bundle) && (hot[bundle.to] ? "hot" : "loop"),
      bundle.from.includes(selected) && "chosen",
    );
  return {
    isMain: (row) => !!hot[row],
    margin: {
      width: MARGIN_WIDTH,
      draw: (row) => <Margin row={row} bundles={jumps} classOf={classOf} />,
    },
    look(row) {
      const start = starts.get(row);
      return {
        class: classes(isLabel(texts[row] ?? "") && "asm-label"),
        gutterClass: classes(!!hot[row] && "asm-hot"),
        gutterTitle: hot[row] ? "In a hot loop: no inner loop makes more trips" : undefined,
        title: start && withoutBackticks(description(kernel, start.loop)),
      };
    },
    shown(row) {
      const [start, text = ""] = [starts.get(row), texts[row]];
      if (!start || !isLabel(text)) return undefined;
      const { loop, isTail } = start;
      const words = [variableOf(kernel, loop), isTail ? "in a tail" : summary(kernel, loop)];
      return shownAs([
        { text, gap: "", from: 0, to: text.length },
        remark(words.filter(Boolean).join(" · "), text.length, {
          gap: " ",
          class: classes("loop-note", !!hot[row] && "hot"),
        }),
      ]);
    },
  };
}

function Assembly({ kernel, listing, origin }: Props & { listing: Listing }) {
  const store = useStore();
  const owners = useMemo(() => [kernel], [kernel]);
  const selection = store.selection.value;
  const isHere = selection?.kind === "code" && selection.owner === kernel.id && !!selection.stage;
  const selected = isHere ? selection.index : -1;
  const decoration = useDecoration(kernel, listing, selected);
  const target = targetOf(listing.lines[selected]?.text ?? "");
  const landing = target ? listing.lines.findIndex(({ text }) => text === `${target}:`) + 1 : 0;
  const count = useMemo(() => listing.lines.filter(({ text }) => !isLabel(text)).length, [listing]);
  const follow = () =>
    store.select({ kind: "code", owner: kernel.id, stage: "asm", index: landing }, "stages");
  return (
    <>
      <KernelCode
        owners={owners}
        stage="asm"
        language="x86"
        origin={origin}
        decoration={decoration}
      />
      <SelectedInstruction kernel={kernel} stage="asm">
        {landing > 0 && <Link onClick={follow}>Go to {target}</Link>}
      </SelectedInstruction>
      <LoopTable kernel={kernel} listing={listing} source={selectedSourceLine(kernel, selection)} />
      <div class="pane-foot asm-foot">
        <span>
          <strong>{kernel.build?.isa || "No vectors"}</strong> · {counted(count, "instruction")} ·{" "}
          {kernel.build?.compiler}
        </span>
        <InstructionSets kernel={kernel} />
      </div>
    </>
  );
}
