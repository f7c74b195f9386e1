import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { KernelCode } from "../panes/KernelCode";
import { compactLine } from "../panes/rowText";
import type { Kernel } from "../report/generated";
import { codeLines } from "../state/selection";
import { type Origin, useStore } from "../state/store";
import { Prose } from "../ui/blocks";
import { noteOn } from "./instructionNotes";
import { ConfigChoice, Figures } from "./Launch";
import { Lowered } from "./Lowered";
import type { TritonKernel } from "./stages";

interface Props {
  kernel: TritonKernel;
  stage: string;
  origin: Origin;
}

/** One kernel at one stage below Triton, with its config above and its needs below. */
export function StageView({ kernel, stage, origin }: Props) {
  const owners = useMemo(() => [kernel], [kernel]);
  return (
    <Lowered kernel={kernel}>
      <KernelCode owners={owners} stage={stage} language="assembly" origin={origin} />
      <SelectedInstruction kernel={kernel} stage={stage} />
      <div class="pane-foot gpu-foot">
        <ConfigChoice kernel={kernel} />
        <Figures kernel={kernel} />
      </div>
    </Lowered>
  );
}

/** The hover note again, for the keyboard, and the kernel's line that the instruction is for. */
export function SelectedInstruction(props: {
  kernel: Kernel;
  stage: string;
  children?: ComponentChildren;
}) {
  const { kernel, stage } = props;
  const store = useStore();
  const selection = store.selection.value;
  const isHere =
    selection?.kind === "code" && selection.owner === kernel.id && selection.stage === stage;
  const line = isHere && codeLines(store.index.value, kernel.id, stage)[selection.index];
  if (!line) return null;
  const source = line.source === null ? undefined : kernel.lines[line.source];
  return (
    <div class="gpu-instruction" aria-live="polite">
      {source ? (
        <code class={`clip ${store.colours.value.ofCode(source)}`} title={source.text.trim()}>
          {kernel.launch ? source.text.trim() : compactLine(kernel, source.text)}
        </code>
      ) : (
        <span class="muted">
          The compiler recorded no {kernel.launch ? "Triton" : "C++"} line for this.
        </span>
      )}
      <p>
        <Prose text={noteOn(stage, line.text)} /> {props.children}
      </p>
    </div>
  );
}
