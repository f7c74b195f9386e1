"""The probe behind `--time`: once the user's code is done, it times each call and each graph."""

import math
from dataclasses import dataclass
from typing import Any

from jitscope.hooks.patching import Hooks, Observation
from jitscope.overrides import cudagraphs
from jitscope.probes import milestones
from jitscope.probes.probe import Probe
from jitscope.replay import stopwatch
from jitscope.replay.call_watch import CallWatch
from jitscope.replay.recorded_call import RecordedCall, TracedGraph, forget_timing_weights
from jitscope.replay.speed import costs
from jitscope.replay.speed.calls import CallTimer
from jitscope.replay.speed.sampling import CallKeeper
from jitscope.report.findings import Finding
from jitscope.report.record import FrameId
from jitscope.report.timing import Timing

_NOT_BUILT = "`--time` has nothing to measure, because no kernel was built."
_NO_CUDA_GRAPHS = (
    "The graph was run again without its CUDA graph, whose replay would overwrite your results. "
    "So a time here includes the launches that the CUDA graph saves."
)


@dataclass
class _Replay:
    frame: FrameId
    call: RecordedCall


class TimingProbe(Probe):
    part = "timing"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo.output_graph import OutputGraph

        self._replays: list[_Replay] = []
        self._keeper = CallKeeper(self.recorder, hooks)
        self._dynamic: set[FrameId] = set()
        self._whole: set[FrameId] = set()
        if self.recorder.settings.time:
            if self.recorder.settings.build:
                self.recorder.shared(CallWatch).add(self._keeper, hooks)
            with hooks.due_when(milestones.GRAPH_COMPILED):
                hooks.around(OutputGraph, "call_user_compiler", self._backend)

    def _backend(self, output: Any, module: Any, examples: Any, *_: Any, **__: Any) -> Observation:
        from torch._subclasses.fake_tensor import unset_fake_temporarily

        frame = self.recorder.position.frame
        if frame is None:
            return
        graph = TracedGraph(module, examples)
        obstacle = graph.obstacle
        if graph.is_dynamic:
            self._dynamic.add(frame)
        if not output.compile_subgraph_reason.graph_break:
            self._whole.add(frame)
        try:
            with unset_fake_temporarily():
                call = None if obstacle else RecordedCall(graph, examples)
        except (RuntimeError, TypeError, NotImplementedError) as error:
            call, obstacle = None, f"its tensors cannot be copied ({str(error)[:200]})"
        if call is None:
            yield
            self._warn(frame, f"A graph was not timed, because {obstacle}.")
            return
        graph.compiled = yield
        self._replays.append(_Replay(frame, call))

    def wind_up(self) -> None:
        report = self.recorder.report
        replays, self._replays = self._replays, []
        if self.recorder.settings.time and not report.built:
            report.add(Finding("time", "warning", _NOT_BUILT))
            return
        # What is timed is what the user ran, and checking may compile a backward that they did not.
        trained = costs.trained_frames(report)
        CallTimer(self.recorder, self._dynamic, self._whole).time(self._keeper.take())
        for replay in replays:
            try:
                with replay.call.sandbox(), cudagraphs.bypassed(replay.call.devices) as met:
                    self._time(replay, replay.frame in trained)
                if met:
                    report.add(Finding("time", "info", _NO_CUDA_GRAPHS))
            except Exception as error:
                # The graph itself may refuse, as on an index that is out of range.
                text = f"A graph could not be run again on its own: {type(error).__name__}: {error}"
                self._warn(replay.frame, text[:400])
        forget_timing_weights()

    def finish(self) -> None:
        self._replays = []
        self._keeper.take()

    def _warn(self, frame: FrameId, text: str) -> None:
        self.recorder.report.add(Finding("time", "warning", text, item=frame))

    def _time(self, replay: _Replay, backward: bool) -> None:
        eager, compiled = stopwatch.race(replay.call, backward=backward)
        cost = costs.compile_seconds(self.recorder, replay.frame)
        report, once = self.recorder.report, {replay.frame: 1}
        launches = set().union(*costs.launches(report, once))
        ran = stopwatch.launch_times(replay.call, launches, backward=backward)
        faster = compiled.high < eager.low
        timing = Timing(
            replay.frame,
            eager,
            compiled,
            backward,
            round(cost, 3),
            calls_to_repay=math.ceil(cost / (eager.median - compiled.median)) if faster else None,
            kernels=costs.kernel_times(report, once, ran),
        )
        report.add(timing)
