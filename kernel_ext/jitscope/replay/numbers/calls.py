"""Takes a sample of each call of a compiled function, as far as the budget allows."""

import collections
import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from jitscope.hooks.patching import Hooks
from jitscope.probes import running
from jitscope.probes.dynamo.drafts import FrameLog
from jitscope.probes.dynamo.stance import Entered
from jitscope.probes.recorder import Recorder
from jitscope.replay.builds import Builds
from jitscope.replay.call_watch import CallWatch, KnownCodes, copy_of_call
from jitscope.replay.copies.call import why_not_eagerly, why_not_here
from jitscope.replay.copies.guard import NotFirst
from jitscope.replay.copies.tensors import CannotCopy
from jitscope.replay.numbers.graph_checks import GraphChecks
from jitscope.replay.numbers.tally import Sample, Tally
from jitscope.replay.subjects import MOST_GRAPH_COPIES, FunctionCopy, GraphCopy, Replay, build_of
from jitscope.replay.trails import Site, site_among
from jitscope.report.numbers import CallCheck
from jitscope.report.record import FrameId
from jitscope.sequences import unique

EVERY_CALL_SECONDS = 20.0
"""Until checking has taken this long, every call is checked."""
NEW_SHAPES_SECONDS = 60.0
"""Until then, so is each call with shapes or graphs that no checked call had."""
LATEST_CALLS = 2
"""Of each function, these are checked at the end in any case."""

_MOST_WAITING = 8
_REFUSALS = 3
_NO_GRAPH = "its graph was compiled before this run"

_Entry = tuple[Tally, Sample]


@dataclass(eq=False)
class _Function:
    name: str
    code: CodeType
    calls: int = 0
    refusals: list[str] = field(default_factory=list)
    codes: KnownCodes = field(default_factory=dict)
    signatures: set[object] = field(default_factory=set)
    latest: collections.deque[list[_Entry]] = field(
        default_factory=lambda: collections.deque(maxlen=LATEST_CALLS)
    )
    runs: collections.Counter[FrameId | None] = field(default_factory=collections.Counter)
    tallies: dict[FrameId | None, Tally] = field(default_factory=dict)
    """By the graph's frame, and under None for the function itself."""


@dataclass(eq=False)
class _Call:
    function: _Function
    site: Site | None
    frames_before: int
    is_in_budget: bool
    sample: Sample | None = None
    why_graph: str = ""
    codes: list[CodeType] = field(default_factory=list)
    graphs: list[GraphCopy] = field(default_factory=list)


class CallSampler:
    def __init__(self, recorder: Recorder, hooks: Hooks) -> None:
        self._recorder, self._hooks = recorder, hooks
        self._functions: dict[tuple[int, str], _Function] = {}
        self._waiting: list[_Entry] = []
        self._seconds = 0.0
        self.graph_checks = GraphChecks(recorder)
        recorder.shared(CallWatch).add(self, hooks)
        hooks.on_close(self._stop_listening)

    def tallies(self) -> list[Tally]:
        for function in list(self._functions.values()):
            for frame, tally in list(function.tallies.items()):
                tally.update(calls=function.runs[frame])
        return [tally for each in list(self._functions.values()) for tally in each.tallies.values()]

    def wind_up(self) -> None:
        latest = (
            entry for each in self._functions.values() for call in each.latest for entry in call
        )
        self._waiting += latest
        for function in self._functions.values():
            function.latest.clear()
        if self._waiting:
            self._recorder.announce("Checking the latest calls")
        while self._waiting:
            self._settle(*self._waiting.pop(0))
        with self._hooks.contained():
            for tally in self.tallies():
                with Replay(self._recorder):
                    tally.settle_unused()
            self.graph_checks.wind_up(self.tallies())

    def begin(self, wrapper: FrameType, entered: Entered, callback: Any) -> _Call:
        with self._counted():
            return self._begin(wrapper, entered, callback)

    def _begin(self, wrapper: FrameType, entered: Entered, callback: Any) -> _Call:
        name, code = entered
        function = self._functions.setdefault((id(code), name), _Function(name, code))
        self._settle_waiting()
        if None in function.tallies and not why_not_here():
            with Replay(self._recorder):
                function.tallies[None].settle_unused()
        frames = len(self._recorder.shared(FrameLog).drafts)
        site = site_among(running.frames(), self._recorder.sources, after=wrapper)
        call = _Call(function, site, frames, self._seconds < EVERY_CALL_SECONDS)
        is_hopeless = len(function.refusals) == _REFUSALS
        call.why_graph = function.refusals[-1] if is_hopeless else why_not_eagerly()
        if call.why_graph:
            return call
        try:
            copy = copy_of_call(wrapper, function.codes)
            subject = FunctionCopy(self._recorder, copy, callback)
            sample = Sample(subject, function.calls + 1, call.site)
            # Only a run shows which globals a function reads, so the first cannot be put off.
            if call.is_in_budget or not function.signatures:
                try:
                    sample.eager = subject.eager()
                except NotFirst as obstacle:  # It is tried again once the real call has ended.
                    call.why_graph = str(obstacle)
                function.codes |= copy.state.codes
            copy.seal()
            call.sample = sample
        except CannotCopy as obstacle:
            call.why_graph = str(obstacle)
            function.refusals.append(call.why_graph)
        return call

    def graph_runs(self, call: _Call, rewritten: CodeType, arguments: tuple[Any, ...]) -> None:
        call.codes.append(rewritten)
        build = build_of(self._recorder, rewritten)
        if build and not call.why_graph:
            self.graph_checks.take(build, arguments)
        elif build and len(call.graphs) < MOST_GRAPH_COPIES:
            call.graphs += filter(None, [GraphCopy.if_possible(self._recorder, build, arguments)])

    def end(self, call: _Call, result: Any, error: BaseException | None) -> None:
        if call.codes:
            with self._counted():
                self._end(call, result, error)

    def _end(self, call: _Call, result: Any, error: BaseException | None) -> None:
        function, log = call.function, self._recorder.shared(FrameLog)
        drafts = [log.that_made(each) for each in call.codes]
        frames = unique(each.id for each in drafts if each)
        function.calls += 1
        function.runs.update((None, *(each.id for each in drafts if each)))
        if call.sample and call.why_graph:
            try:
                call.sample.eager = call.sample.subject.eager()
            except CannotCopy as obstacle:
                call.sample, call.why_graph = None, str(obstacle)
        if sample := call.sample:
            assert isinstance(sample.subject, FunctionCopy)
            sample.frames, sample.subject.codes = frames, call.codes
            entries = [(self._tally(function, None, ""), sample)]
            entries[0][0].take_real(sample, sample.subject.copy.real(result, error))
            tensors = [each.original for each in sample.subject.copy.state.tensors.kept.values()]
        else:
            entries = list(self._of_graphs(call, None in drafts))
            tensors = [each for graph in call.graphs for each in graph.call.kept_inputs]
        signature = frames, tuple(getattr(each, "shape", None) for each in tensors)
        is_new = signature not in function.signatures and self._seconds < NEW_SHAPES_SECONDS
        is_due = call.is_in_budget or is_new or not function.signatures
        for tally, sample in entries:
            sample.compiled_anew = len(log.drafts) > call.frames_before
            if is_due and self._can_settle(sample):
                self._settle(tally, sample)
            else:
                sample.detach()
                self._waiting += [(tally, sample)] * is_due
        if is_due:
            function.signatures.add(signature)
        else:
            function.latest.append(entries)

    def _stop_listening(self) -> None:
        for tally in self.tallies():
            tally.stop_listening()

    def _of_graphs(self, call: _Call, has_older_graph: bool) -> Iterator[_Entry]:
        function, builds = call.function, (build_of(self._recorder, each) for each in call.codes)
        for build in filter(None, builds):
            if build.graph.obstacle:
                why = f"{call.why_graph}, and in its graph {build.graph.obstacle}"
                self._tally(function, build.frame, why)
        if has_older_graph:
            self._tally(function, None, f"{call.why_graph}, and {_NO_GRAPH}")
        for graph in call.graphs:
            frame = graph.build.frame
            sample = Sample(graph, function.calls, call.site, (frame,))
            yield self._tally(function, frame, call.why_graph), sample

    def _tally(self, function: _Function, frame: FrameId | None, why: str) -> Tally:
        if frame not in function.tallies:
            against: Any = "graph" if frame else "function"
            record = CallCheck(function.name, against, "unchecked", (frame,) if frame else (), why)
            function.tallies[frame] = Tally(self._recorder, record)
        return function.tallies[frame]

    def _can_settle(self, sample: Sample) -> bool:
        """The user's own `backward()` is to be the one that compiles it, with their settings."""
        builds = self._recorder.shared(Builds).by_frame
        awaits = any(builds[frame].awaits_backward for frame in sample.frames if frame in builds)
        return not (awaits or why_not_here())

    def _settle_waiting(self) -> None:
        self.graph_checks.settle(lambda build: not (build.awaits_backward or why_not_here()))
        for entry in [each for each in self._waiting if self._can_settle(each[1])]:
            self._waiting.remove(entry)
            self._settle(*entry)
        while len(self._waiting) >= _MOST_WAITING:
            tally, sample = self._waiting.pop(_MOST_WAITING // 2)
            if sample.real and not why_not_here():
                self._settle(tally, sample, gradients=False)

    def _settle(self, tally: Tally, sample: Sample, *, gradients: bool = True) -> None:
        with Replay(self._recorder), self._hooks.contained():
            try:
                tally.settle(sample, gradients=gradients)
            except CannotCopy as obstacle:
                if not tally.record.checked:
                    tally.update(why_graph=str(obstacle))

    @contextlib.contextmanager
    def _counted(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._seconds += time.perf_counter() - started
