import { targetOption } from "../gpu/targetOption";
import { countsOf } from "../report/counts";
import type { Frame, Report } from "../report/generated";
import { isUnfinished } from "../report/partial";
import { counted, duration, frameName, withoutBackticks } from "../report/wording";
import { SaveMenu } from "../share/SaveMenu";
import { useStore } from "../state/store";
import { Chip } from "../ui/blocks";
import { Dropdown, IconButton, Segmented } from "../ui/controls";
import { isInOutputFrame } from "../ui/outputFrame";
import { GroupSwitch } from "./GroupSwitch";
import { SlowestKernel } from "./SlowestKernel";
import type { Trail } from "./trail";

const PHASES = [
  { value: "forward", label: "Forward" },
  { value: "backward", label: "Backward" },
] as const;

const OUTCOMES: Record<Frame["outcome"], string> = {
  compiled: "",
  skipped: " (skipped)",
  limit: " (recompile limit)",
  failed: " (failed)",
};

function Counts({ report }: { report: Report }) {
  const { graphs, breaks, recompiles } = countsOf(report);
  // Each target has its own kernels for the same work.
  const shown = useStore().target.value;
  const kernels = report.kernels.filter(({ target }) => !report.targets.length || target === shown);
  const counts: [number, string, boolean][] = [
    [graphs, "graph", false],
    [breaks, "break", true],
    [recompiles, "recompile", true],
    [kernels.length, "kernel", false],
  ];
  return (
    <p class="counts">
      {report.partial && (
        <span>
          <Chip tone="warning" title={withoutBackticks(report.partial)}>
            partial
          </Chip>{" "}
          so far:
        </span>
      )}
      {counts.map(([count, noun, isCostly]) => {
        const [number, word] = counted(count, noun).split(" ");
        return (
          <span class={isCostly && count ? "warning" : undefined}>
            <strong>{number}</strong> {word}
          </span>
        );
      })}
      <SlowestKernel />
      {(report.seconds > 0 || !(report.partial || report.logs.length)) && (
        <span
          title={`Time spent compiling, with torch ${report.torch_version || "of an unknown version"}`}
        >
          <strong>{duration(report.seconds)}</strong> compiling
        </span>
      )}
    </p>
  );
}

function BackAndForward({ trail }: { trail: Trail }) {
  const [back, forward] = [trail.canGoBack.value, trail.canGoForward.value];
  return (
    <span class="back-and-forward">
      <IconButton
        icon="left"
        label="Previous selection (Alt+Left)"
        isIdle={!back}
        onClick={() => trail.go(-1)}
      />
      <IconButton
        icon="right"
        label="Next selection (Alt+Right)"
        isIdle={!forward}
        onClick={() => trail.go(1)}
      />
    </span>
  );
}

interface HeaderProps {
  trail: Trail | undefined;
  openBeside: (() => void) | undefined;
}

export function Header({ trail, openBeside }: HeaderProps) {
  const store = useStore();
  const { report } = store.index.value;
  const withGraphs = new Set(report.graphs.map(({ frame }) => frame));
  const state = (frame: Frame) =>
    isUnfinished(frame, report)
      ? " (unfinished)"
      : OUTCOMES[frame.outcome] || (withGraphs.has(frame.id) ? "" : " (no graph)");
  const frames: { value: number | null; label: string }[] = report.frames.map((frame) => ({
    value: frame.id,
    label: `Frame ${frame.label} ${frameName(frame)}${state(frame)}`,
  }));
  if (withGraphs.has(null)) {
    frames.push({ value: null, label: "backward of an earlier compile" });
  }
  const hasBackward = store.frameGraphs.value.some(({ phase }) => phase === "backward");
  const targets = store.targets.value.map((name) => targetOption(name, report.targets));
  const full = store.fullWindow.value;
  return (
    <div class="header">
      {store.status.value ? (
        <p class="progress clip" role="status">
          {store.status.value}
        </p>
      ) : (
        <Counts report={report} />
      )}
      {!report.built && report.kernels.length > 0 && (
        <Chip title="The kernels were generated but not built. Values came from running the graph eagerly.">
          not built
        </Chip>
      )}
      <div class="switches">
        <GroupSwitch />
        {frames.length > 1 && (
          <Dropdown
            label="Frame"
            options={frames}
            value={store.frameId.value}
            onChange={(id) => store.showFrame(id)}
          />
        )}
        {hasBackward && (
          <Segmented
            label="Phase"
            options={PHASES}
            value={store.phase.value}
            onChange={(phase) => store.showPhase(phase)}
          />
        )}
        {targets.length > 1 && (
          <Segmented
            label="Target"
            options={targets}
            value={store.target.value}
            onChange={(target) => store.showTarget(target)}
          />
        )}
        {trail && <BackAndForward trail={trail} />}
        <SaveMenu />
        {openBeside && (
          <IconButton icon="beside" label="Open beside the notebook" onClick={openBeside} />
        )}
        {!isInOutputFrame() && (
          <IconButton
            icon={full ? "shrink" : "grow"}
            label={full ? "Leave the full window" : "Fill the window"}
            onClick={() => {
              store.fullWindow.value = !full;
            }}
          />
        )}
      </div>
    </div>
  );
}
