import { useLayoutEffect, useRef } from "preact/hooks";
import { clamp } from "../collections";
import { useStore } from "../state/store";
import { classes } from "../ui/blocks";
import { isInOutputFrame } from "../ui/outputFrame";
import { DockArea } from "../workbench/DockArea";
import { LayoutBar } from "../workbench/LayoutBar";
import { useWorkbench } from "../workbench/workbench";
import { Findings } from "./Findings";
import { Header } from "./Header";
import { HeightHandle } from "./HeightHandle";
import type { Trail } from "./trail";

const [LOWEST, HIGHEST] = [360, 3000];

export type Place = "output" | "panel" | "page";

interface Props {
  place: Place;
  openBeside: (() => void) | undefined;
  /** Names the report in a message. */
  described: string;
  trail: Trail | undefined;
}

export function Explorer({ place, described, trail, openBeside }: Props) {
  const store = useStore();
  const workbench = useWorkbench();
  const frame = useRef<HTMLDivElement>(null);
  // In an output's own frame, a view that is shown alone fills just the explorer.
  const full = store.fullWindow.value && !isInOutputFrame();
  const chosen = workbench.height.value;
  const height = chosen === null ? undefined : clamp(chosen, LOWEST, HIGHEST);

  // The top layer escapes the notebook's clipping and containment without moving the element.
  useLayoutEffect(() => {
    const element = frame.current;
    if (!element || !full) return;
    element.popover = "manual";
    element.showPopover();
    return () => element.removeAttribute("popover");
  }, [full]);

  return (
    <div
      ref={frame}
      class={classes("frame", `in-${place}`, full && "full")}
      style={height ? { "--height": `${height}px` } : undefined}
    >
      <Header trail={trail} openBeside={openBeside} />
      <Findings described={described} />
      <LayoutBar />
      <DockArea hasSource={place === "panel"} />
      {place === "output" && !full && (
        <HeightHandle
          of={frame}
          range={[LOWEST, HIGHEST]}
          onChange={(pixels) => workbench.resize(pixels)}
        />
      )}
    </div>
  );
}
