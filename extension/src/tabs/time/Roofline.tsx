// biome-ignore-all lint/a11y/noStaticElementInteractions: the Running table has the same for keys
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { titleText } from "../../code/names/titles";
import type { KernelTime, Machine } from "../../report/generated";
import { callOf } from "../../report/speed";
import { counted, shortTime } from "../../report/wording";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { Absent } from "../../ui/Absent";
import { classes, Toolbar } from "../../ui/blocks";
import { useSize } from "../../ui/useSize";
import { bandwidth, PARTS, percent } from "./words";

const MARGIN = { left: 46, right: 14, top: 18, bottom: 34 };
const giga = (rate: number) => Number((rate / 1e9).toPrecision(2));

/** From and to whole powers of ten, with room around the values. */
function logScale(values: number[], from: number, to: number) {
  const powers = values.map(Math.log10);
  const [low, high] = [Math.floor(Math.min(...powers) - 0.1), Math.max(...powers) + 0.3];
  const ticks = Array.from({ length: Math.floor(high) - low + 1 }, (_, at) => 10 ** (low + at));
  const place = (value: number) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  return { place, ticks, least: 10 ** low, most: 10 ** high };
}

interface PlotProps {
  machine: Machine;
  kernels: readonly KernelTime[];
  total: number;
}

function Plot({ machine, kernels, total }: PlotProps) {
  const store = useStore();
  const index = store.index.value;
  const element = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(element);
  const rates = machine.bandwidths.map(({ per_second }) => per_second);
  const [memory, cache] = [rates.at(-1) ?? machine.flops, Math.max(...rates)];
  const intensity = ({ flops, bytes }: KernelTime) => (flops ?? 0) / (bytes ?? 1);
  const speed = ({ flops, seconds }: KernelTime) => (flops ?? 0) / seconds;
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const ridges = [machine.flops / cache / 10, (machine.flops / memory) * 3];
  const x = logScale([...kernels.map(intensity), ...ridges], MARGIN.left, right);
  const y = logScale([...kernels.map(speed), machine.flops, x.least * memory], bottom, MARGIN.top);
  const point = (across: number, up: number) => `${x.place(across)},${y.place(up)}`;

  function roof(rate: number, name: string, look: string) {
    const corners = [x.least, machine.flops / rate, x.most];
    const [start, rise] = [x.place(x.least), y.place(x.least * rate)];
    const slope = Math.atan2(y.place(x.least * rate * 10) - rise, x.place(x.least * 10) - start);
    return (
      <>
        <polyline
          class={look}
          points={corners.map((at) => point(at, Math.min(at * rate, machine.flops))).join(" ")}
        />
        <text
          transform={`translate(${start} ${rise}) rotate(${(slope * 180) / Math.PI})`}
          x={10}
          y={look === "roof" ? 13 : -5}
        >
          {name} {giga(rate)} GB/s
        </text>
      </>
    );
  }

  function dot(timed: KernelTime) {
    const kernel = index.get("Kernel", timed.kernel);
    if (!kernel) return null;
    const { colour } = PARTS[kernel.kind === "extern" ? "library" : "kernels"];
    const isLit = store.highlight.value.kernels.has(kernel.id);
    return (
      <circle
        class={classes("tint", colour, isLit && "lit")}
        cx={x.place(intensity(timed))}
        cy={y.place(speed(timed))}
        r={3.5 + 12 * Math.sqrt(timed.seconds / total)}
        onClick={() => store.select(selectItem(kernel))}
      >
        <title>
          {[
            titleText(index, kernel),
            `${shortTime(timed.seconds)}, ${percent(timed.seconds / total)} of the call`,
            `${bandwidth(timed)}, ${percent(timed.of_bandwidth ?? 0)} of a copy of its size`,
            `${giga(speed(timed))} GFLOP/s, ${percent(timed.of_arithmetic ?? 0)} of the peak`,
          ].join("\n")}
        </title>
      </circle>
    );
  }

  return (
    <div class="time-roofline" ref={element}>
      <svg width={width} height={height} role="img" aria-label="Each kernel against the roofline">
        {x.ticks.map((tick) => (
          <g transform={`translate(${x.place(tick)} 0)`}>
            <line y1={MARGIN.top} y2={bottom} />
            <text y={bottom + 13} text-anchor="middle">
              {Number(tick.toPrecision(1))}
            </text>
          </g>
        ))}
        {y.ticks.map((tick) => (
          <g transform={`translate(0 ${y.place(tick)})`}>
            <line x1={MARGIN.left} x2={right} />
            <text x={MARGIN.left - 5} y={3.5} text-anchor="end">
              {giga(tick)}
            </text>
          </g>
        ))}
        <text x={8} y={11}>
          GFLOP/s
        </text>
        <text x={(MARGIN.left + right) / 2} y={height - 6} text-anchor="middle">
          FLOPs for each byte moved
        </text>
        {cache > 1.2 * memory && roof(cache, "cache", "roof cached")}
        {roof(memory, "memory", "roof")}
        <text x={right} y={y.place(machine.flops) - 6} text-anchor="end">
          float32 peak {giga(machine.flops)} GFLOP/s
        </text>
        {kernels.toSorted((a, b) => b.seconds - a.seconds).map(dot)}
      </svg>
    </div>
  );
}

export function Roofline({ children }: { children?: ComponentChildren }) {
  const store = useStore();
  const index = store.index.value;
  const call = callOf(index, store.frameId.value);
  const machine = index.report.machines.find(({ device }) => device === call?.device);
  const kernels = call?.kernels.filter((each) => each.of_bandwidth && each.of_arithmetic) ?? [];
  const others = (call?.kernels.length ?? 0) - kernels.length;
  return (
    <>
      <Toolbar>{children}</Toolbar>
      {call && machine && kernels.length ? (
        <>
          <Plot {...{ machine, kernels }} total={call.whole.compiled.median} />
          <p class="time-call time-notes muted">
            {(["kernels", "library"] as const).map((part) => (
              <span class={`time-key tint ${PARTS[part].colour}`}>{PARTS[part].label}</span>
            ))}
            <span>A larger dot took longer.</span>
            {others > 0 && <span>No FLOPs are counted for {counted(others, "more kernel")}.</span>}
          </p>
        </>
      ) : (
        <Absent scope="run" title="Nothing to plot">
          It takes a timed call of this frame, on an idle machine, with kernels whose bytes and
          FLOPs are known.
        </Absent>
      )}
    </>
  );
}
