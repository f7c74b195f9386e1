import { batch } from "@preact/signals";
import { type ComponentChild, createPortal } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { numeral, withoutBackticks } from "../report/wording";
import { ErrorBoundary } from "../shell/ErrorBoundary";
import { useStore } from "../state/store";
import { Empty, Link } from "../ui/blocks";
import { IconButton } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { isInOutputFrame } from "../ui/outputFrame";
import { KeptContext } from "../ui/useKept";
import { Dock, type Slot } from "./dock";
import { viewNamed } from "./views";
import { useWorkbench } from "./workbench";

/** The views, docked. `hasSource` is true where the cell's own editor stands beside them. */
export function DockArea({ hasSource }: { hasSource: boolean }) {
  const workbench = useWorkbench();
  const area = useRef<HTMLDivElement>(null);
  const [dock, setDock] = useState<Dock>();
  /** Only a view in front is drawn, so what the others hold waits here. */
  const kept = useMemo(() => new Map<string, Map<string, unknown>>(), []);

  useLayoutEffect(() => {
    const element = area.current as HTMLElement;
    const made = new Dock(element, workbench);
    function fit(): void {
      const { clientWidth: width, clientHeight: height } = element;
      // JupyterLab hides an output that is out of view.
      if (!width || !height) return;
      batch(() => {
        workbench.fit(width, height, hasSource);
        made.resize(width, height);
      });
    }
    const observer = new ResizeObserver(fit);
    observer.observe(element);
    fit();
    setDock(made);
    return () => {
      observer.disconnect();
      made.dispose();
    };
  }, [workbench]);

  function contentOf(slot: Slot) {
    if (slot.kind === "actions") return <Actions title={() => slot.group.activePanel?.id} />;
    if (slot.kind === "tab") return <TabLabel title={slot.title} />;
    if (!kept.has(slot.title)) kept.set(slot.title, new Map());
    return (
      <KeptContext.Provider value={kept.get(slot.title)}>
        <ErrorBoundary>{viewNamed(slot.title)?.draw()}</ErrorBoundary>
      </KeptContext.Provider>
    );
  }

  const settle = () => workbench.settle();
  return (
    <div class="dock-area" onPointerDownCapture={settle} onKeyDownCapture={settle}>
      <div ref={area} class="dock" />
      {dock?.slots.value.map((slot) => (
        <Filled key={slot.key} slot={slot} content={contentOf} />
      ))}
      <NothingOpen />
    </div>
  );
}

/** Drawn once: each view redraws by itself when what it reads changes. */
function Filled({ slot, content }: { slot: Slot; content(slot: Slot): ComponentChild }) {
  return useMemo(() => createPortal(content(slot), slot.element), [slot]);
}

function TabLabel({ title }: { title: string }) {
  const workbench = useWorkbench();
  const view = viewNamed(title);
  const count = view?.count?.(useStore()) ?? 0;
  return (
    <>
      <span title={withoutBackticks(view?.meaning ?? "")}>{title}</span>
      {count > 0 && <span class="count">{numeral(count)}</span>}
      {/* A tab may hold no button. The keyboard closes it with Delete. */}
      <span
        class="close"
        title={`Close ${title}`}
        aria-hidden="true"
        onPointerDown={(event) => event.stopPropagation()}
        onClick={() => workbench.close(title)}
      >
        <Icon name="close" />
      </span>
    </>
  );
}

function Actions({ title }: { title(): string | undefined }) {
  const workbench = useWorkbench();
  return workbench.isAlone.value ? (
    <IconButton icon="shrink" label="Show the other views" onClick={() => workbench.leaveAlone()} />
  ) : (
    <IconButton
      icon="fit"
      label={`Fill the ${isInOutputFrame() ? "explorer" : "window"} with this view`}
      onClick={() => workbench.showAlone(title() ?? "")}
    />
  );
}

function NothingOpen() {
  const workbench = useWorkbench();
  if (workbench.inFront.value.length) return null;
  return (
    <Empty title="No view is open">
      Choose one under Views, or <Link onClick={() => workbench.reset()}>reset the layout</Link>.
    </Empty>
  );
}
