"""The flame chart of the compile, from torch's own timed events."""

import dataclasses
import math
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jitscope.hooks.clock import Mark
from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.dynamo.drafts import FrameLog
from jitscope.probes.probe import Probe
from jitscope.report.builder import ReportBuilder
from jitscope.report.frames import Call, walk_calls
from jitscope.report.graphs import Graph
from jitscope.report.kernels import Kernel
from jitscope.report.passes import Pass
from jitscope.report.record import PassId
from jitscope.report.timing import Interval
from jitscope.traces.events import SHORTEST_SHARE, WRAPPERS, named

_COMPILER_RAN = Milestone(
    "Inductor ran the C++ compiler", lambda seen: seen.called("cpp_builder.run_compile_cmd")
)
_TRITON_BUILT = Milestone(
    "Inductor built a Triton kernel",
    lambda seen: (
        seen.report.built  # An early backward is not built.
        and any(k.phase == "forward" for k in milestones.inductors_triton_kernels(seen.report))
    ),
)


class _Open(threading.local):
    def __init__(self) -> None:
        self.marks: list[Mark] = []


class TimelineProbe(Probe):
    part = "compile times"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo.utils import ChromiumEventLogger
        from torch._inductor.async_compile import AsyncCompile
        from torch._inductor.cpp_builder import CppBuilder

        self._clock = self.recorder.clock
        self._open = _Open()
        self._outermost: dict[int, Mark] = {}
        self._built: list[tuple[Mark, str]] = []
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.before(ChromiumEventLogger, "log_event_start", self._started)
            hooks.before(ChromiumEventLogger, "log_event_end", self._ended)
        with hooks.due_when(_COMPILER_RAN):
            hooks.around(CppBuilder, "build", self._cpp_build)
        with hooks.due_when(_TRITON_BUILT):
            hooks.around(AsyncCompile, "triton", self._triton_build)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        """Other probes' milestones rest on these events, so a renamed one must not go unnoticed."""
        report, timed = seen.report, {mark.event for mark in self._clock.marks}
        expected = (
            (milestones.compiled_frames(report), ("dynamo", "build_guards")),
            (milestones.graphs_at(report, "dynamo"), ("backend_compile",)),
            (report.wrappers, ("inductor_compile", "GraphLowering.codegen")),
        )
        for event in (each for items, events in expected if items for each in events):
            if event not in timed:
                yield f"Torch timed no `{event}`."

    def _started(self, _logger: Any, event_name: str, *_: Any, **__: Any) -> None:
        if self.recorder.position.exporting:
            return  # These would pass for the events of a frame.
        outer = self._open.marks[-1] if self._open.marks else None
        name, activity = named(event_name, outer.activity if outer else "other")
        mark = self._clock.begin(name, activity)
        mark.event, mark.outer = event_name, outer
        self._open.marks.append(mark)
        self._outermost.setdefault(mark.thread, mark)
        if event_name == "dynamo" and (draft := self.recorder.shared(FrameLog).current):
            mark.item, mark.name = draft.id, draft.function
        for listener in self._clock.on_event:
            listener(mark, True)

    def _ended(self, _logger: Any, event_name: str, *_: Any, **__: Any) -> None:
        marks = [] if self.recorder.position.exporting else self._open.marks
        # As in torch, an event that was left open ends with the one around it.
        while any(mark.event == event_name for mark in marks):
            mark = marks.pop()
            self._clock.end(mark)
            mark.succeeded = sys.exception() is None
            if not marks:
                self._outermost.pop(mark.thread, None)
            if mark.event == "entire_backward_compile":
                graphs = reversed(self.recorder.report.items(Graph))
                mark.item = next((each.frame for each in graphs if each.phase == "backward"), None)
            for listener in self._clock.on_event:
                listener(mark, False)
            if mark.event == event_name:
                break

    def _cpp_build(self, builder: Any) -> Observation:
        mark = self._clock.begin("C++ compiler: headers and tests", "build")
        try:
            yield
        finally:
            self._clock.end(mark)
        source = Path(builder.get_target_file_path()).with_suffix(".cpp")
        if source.is_file():
            self._built.append((mark, source.read_text(encoding="utf-8")))

    def _triton_build(self, _pool: Any, name: str, source: str, *_: Any, **__: Any) -> Observation:
        mark = self._clock.begin(name, "build")
        try:
            yield
        finally:
            self._clock.end(mark)
        self._built.append((mark, source))

    def add_so_far(self, preview: ReportBuilder) -> None:
        """Only up to the compile that is running, whose outer bars have no end yet."""
        cut = min((mark.start for mark in self._outermost.copy().values()), default=math.inf)
        self._add_to(preview, [mark for mark in self._clock.marks.copy() if mark.end <= cut])

    def finish(self) -> None:
        self._add_to(self.recorder.report, self._clock.marks)

    def _add_to(self, report: ReportBuilder, marks: list[Mark]) -> None:
        if not marks:
            return
        self._name_builds()
        intervals = tuple(self._nested(list(self._worth_showing(marks))))
        roots = [each for each in intervals if each.activity == "frame" and each.depth == 0]
        report.add(*intervals)
        report.seconds = round(sum((root.seconds for root in roots), 0.0), 3)

    def _name_builds(self) -> None:
        """Inductor builds a kernel from its text alone, so the text is what identifies it."""
        unnamed = [(mark, source) for mark, source in self._built if mark.item is None]
        kernels = self.recorder.report.items(Kernel) if unnamed else ()
        texts = [
            (k, _squeezed(line.text for line in k.lines)) for k in kernels if k.kind != "extern"
        ]
        for mark, source in unnamed:
            built = _squeezed([source])
            if kernel := next((k for k, text in texts if text and text in built), None):
                mark.name, mark.item = kernel.name, kernel.id

    def _passes_of(self, marks: list[Mark]) -> dict[int, PassId]:
        """By the `id` of the mark."""
        runs = defaultdict(list)
        for each in self.recorder.report.items(Pass):
            if each.seconds is not None:
                runs[each.name].append(each.id)
        timed = defaultdict(list)
        for mark in marks:
            if mark.event.startswith("pass."):
                timed[mark.name].append(id(mark))
        # The two lists pair up only if each run of the pass is in both.
        paired = (name for name, keys in timed.items() if len(keys) == len(runs[name]))
        return {key: run for n in paired for key, run in zip(timed[n], runs[n], strict=True)}

    def _worth_showing(self, marks: list[Mark]) -> Iterator[Mark]:
        drafts = self.recorder.shared(FrameLog).drafts.copy().values()
        calls: dict[int | None, Call] = {
            call.id: call for draft in drafts for call in walk_calls(draft.calls)
        }
        passes = self._passes_of(marks)
        shortest = SHORTEST_SHARE * sum(m.end - m.start for m in marks if m.activity == "frame")
        for mark in marks:
            if mark.event.startswith("pass."):
                yield dataclasses.replace(mark, item=passes.get(id(mark)))
            elif mark.end - mark.start < shortest or mark.event.startswith(WRAPPERS):
                continue
            elif mark.activity != "call":
                yield mark
            elif (call := calls.get(mark.item)) and not call.plumbing:
                mark.name = f"{call.owner}.{call.function}" if call.owner else call.function
                yield mark

    def _nested(self, marks: list[Mark]) -> Iterator[Interval]:
        lanes: dict[int, int] = {}
        for mark in sorted(marks, key=lambda mark: mark.start):
            lanes.setdefault(mark.thread, len(lanes))
        around: list[Mark] = []
        for mark in sorted(marks, key=lambda mark: (lanes[mark.thread], mark.start, -mark.end)):
            while around and (around[-1].thread != mark.thread or around[-1].end <= mark.start):
                around.pop()
            mark.end = min(mark.end, around[-1].end) if around else mark.end
            seconds = mark.end - mark.start
            # A pooled build only runs beside the probes. A CUDA backward's thread runs them.
            is_beside = mark.activity == "build" and lanes[mark.thread] > 0
            yield Interval(
                mark.name,
                mark.activity,
                round(mark.start - self._clock.origin, 6),
                round(seconds, 6),
                depth=len(around),
                lane=lanes[mark.thread],
                overhead=0.0 if is_beside else round(min(mark.overhead, seconds), 6),
                item=mark.item,
                event="" if mark.event == mark.name else mark.event,
            )
            around.append(mark)


def _squeezed(texts: Iterable[str]) -> str:
    return "".join("".join(text.split()) for text in texts)
