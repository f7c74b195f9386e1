import type { ComponentChildren } from "preact";
import type { Timing } from "../../report/generated";
import { callOf, spentIn } from "../../report/speed";
import { useStore } from "../../state/store";
import { Absent } from "../../ui/Absent";
import { Empty, Prose, Toolbar } from "../../ui/blocks";
import { Costs } from "./Costs";
import { Measured, WholeCall } from "./WholeCall";

function GraphAlone({ timing }: { timing: Timing }) {
  const { untimed } = useStore().index.value.report;
  const reason = untimed.find(({ frames }) => frames.includes(timing.frame))?.reason;
  return (
    <div class="time-call">
      <p class="time-notes">
        <span>
          Compiled <Measured spread={timing.compiled} />
        </span>
        <span>
          Operator by operator <Measured spread={timing.eager} />
        </span>
      </p>
      <p class="muted">
        This is the graph alone{timing.backward && ", forward and backward"}, without guards or
        Python. {reason && <Prose text={`The whole call was not timed, because ${reason}.`} />}
      </p>
    </div>
  );
}

export function RunTimes({ children }: { children?: ComponentChildren }) {
  const store = useStore();
  const [index, frame] = [store.index.value, store.frameId.value];
  const call = callOf(index, frame);
  const timing = index.report.timings.find((each) => each.frame === frame);
  const [kernels, python] = [(call ?? timing)?.kernels ?? [], call?.python ?? []];
  return (
    <>
      <Toolbar>{children}</Toolbar>
      {call ? <WholeCall call={call} /> : timing && <GraphAlone timing={timing} />}
      {kernels.length || python.length ? (
        <Costs {...{ kernels, python }} total={spentIn(index, frame, "forward").total} />
      ) : call || timing ? (
        <Empty title="No kernel times">
          Kernels are timed through the Python wrapper of a graph that Inductor compiled in this
          run.
        </Empty>
      ) : (
        <Absent scope="run" title="Not timed">
          This frame has no graph to time. Choose another frame above.
        </Absent>
      )}
    </>
  );
}
