/** Links that do not pass through nodes: between a kernel's stages, and to hand-written lines. */
import type { CodeLine, Kernel } from "../report/generated";
import type { ReportIndex } from "../report/lookup";
import { type Line, sameLine } from "../report/records";
import type { Selection } from "../state/selection";

/** The index of the Triton or C++ line that a selected line of any stage stands for. */
export function selectedSourceLine(kernel: Kernel, selection: Selection | null): number | null {
  if (selection?.kind !== "code" || selection.owner !== kernel.id) return null;
  if (!selection.stage) return selection.index;
  const listing = kernel.listings.find(({ stage }) => stage === selection.stage);
  return listing?.lines[selection.index]?.source ?? null;
}

function passesThrough(index: ReportIndex, line: CodeLine, at: Line) {
  const stack = line.stack === null ? [] : index.stack(line.stack);
  return stack.some((each) => sameLine(each, at));
}

export function isWritten(kernel: Kernel): boolean {
  return !!kernel.launch && kernel.lines.some(({ stack }) => stack !== null);
}

/** The hand-written kernels that hold this line of source, or were launched from it. */
export function kernelsWrittenAt(index: ReportIndex, at: Line) {
  return index.report.kernels.filter(
    ({ launch, lines }) => launch && lines.some((line) => passesThrough(index, line, at)),
  );
}

/**
 * Whether a line of a kernel with stages lights up, at one stage. Undefined leaves it to the line's
 * nodes. Within the selected kernel, only what belongs to the same source line does.
 */
export function litInStages(
  index: ReportIndex,
  stage: string,
  selection: Selection | null,
): (kernel: Kernel, line: CodeLine, at: number) => boolean | undefined {
  if (selection?.kind === "source") {
    return (_, line) => passesThrough(index, line, selection) || undefined;
  }
  if (selection?.kind !== "code") return () => undefined;
  const own = index.get("Kernel", selection.owner);
  const anchor = own ? selectedSourceLine(own, selection) : null;
  const written = index.get("Stack", own?.lines[anchor ?? -1]?.stack)?.location;
  return (kernel, line, at) => {
    if (kernel.id === own?.id && (stage || selection.stage)) {
      return anchor !== null && (stage ? line.source : at) === anchor;
    }
    return written && passesThrough(index, line, written);
  };
}
