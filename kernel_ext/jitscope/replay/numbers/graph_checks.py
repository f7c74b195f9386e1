"""Gives `report.checks`: each graph's own values, against the same graph run eagerly."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from jitscope.probes.recorder import Recorder
from jitscope.replay.builds import Build
from jitscope.replay.numbers.judge import Judge
from jitscope.replay.numbers.tally import MOST_DIFFERENCES, Tally
from jitscope.replay.subjects import GraphCopy, Replay
from jitscope.report.record import FrameId
from jitscope.report.timing import Check, Difference

_RANKS = ("random", "close", "differs")


class GraphChecks:
    """A graph is compared at its first call, and at the first call of a function that differs."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._taken: set[FrameId] = set()
        self._waiting: list[GraphCopy] = []
        self._found: dict[FrameId, tuple[Difference, ...]] = {}

    def take(self, build: Build, arguments: tuple[Any, ...]) -> None:
        if build.frame not in self._taken:
            self._taken.add(build.frame)
            self._waiting += filter(None, [GraphCopy.if_possible(self._recorder, build, arguments)])

    def settle(self, is_ready: Callable[[Build], bool]) -> None:
        for graph in [each for each in self._waiting if is_ready(each.build)]:
            self._waiting.remove(graph)
            self._compare(graph)

    def wind_up(self, tallies: Iterable[Tally]) -> None:
        for tally in tallies:
            if tally.suspect and tally.record.against == "function":
                self._waiting += tally.suspect.graphs
        self.settle(lambda _: True)

    def checks(self, tallies: Iterable[Tally]) -> list[Check]:
        """One for each graph, which two functions may share."""
        worst: dict[FrameId, Check] = {}
        for check in (each for tally in tallies for each in self._of_calls(tally)):
            known = worst.get(check.frame, check)
            worst[check.frame] = max(known, check, key=lambda each: _RANKS.index(each.verdict))
        return list(worst.values())

    def _compare(self, graph: GraphCopy) -> None:
        if self._differs(graph.build.frame):
            return
        with Replay(self._recorder):
            judge, compiled = Judge(graph.eager), graph.compiled()
            if not (judge.eager.draws and judge.glance(compiled).differs):
                found = judge.verdict(compiled).differences.values()
                shown = sorted(found, key=lambda each: each.close)[:MOST_DIFFERENCES]
                self._found[graph.build.frame] = tuple(shown)

    def _differs(self, frame: FrameId) -> bool:
        return not all(each.close for each in self._found.get(frame, ()))

    def _of_calls(self, tally: Tally) -> Iterator[Check]:
        """A call can differ though no graph does on its own, as with a wrong trace."""
        record = tally.record
        blamed = {record.fault.frame} if record.fault and record.fault.frame else tally.wrong_frames
        is_explained = any(map(self._differs, blamed))
        for frame in record.frames if record.verdict != "unchecked" else ():
            own = self._found.get(frame, ())
            if record.verdict == "random":
                yield Check(frame, "random")
            elif self._differs(frame):
                yield Check(frame, "differs", own)
            elif frame in blamed and not is_explained:
                yield Check(frame, "differs", record.differences)
            elif own or len(record.frames) > 1:
                yield Check(frame, "close", own)
            else:
                yield Check(frame, "close", record.differences)
