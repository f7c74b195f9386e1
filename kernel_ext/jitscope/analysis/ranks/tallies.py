"""What is kept of every rank, whatever its group: its times, and what the caches did."""

from collections import defaultdict

from msgspec.structs import replace

from jitscope.analysis.partial import is_unfinished
from jitscope.analysis.ranks.facts import frame_key, frame_place
from jitscope.analysis.wording import plain_name
from jitscope.report.data import ReportData
from jitscope.report.ranks import CacheOutcomes, CompileTimes

_WORST_FIRST = ("miss", "bypass", "hit")


class Tallies:
    def __init__(self) -> None:
        self._times: dict[object, tuple[CompileTimes, dict[int, float]]] = {}
        self._looks: dict[object, tuple[CacheOutcomes, dict[int, str]]] = {}

    def add(self, rank: int, report: ReportData) -> None:
        frames = {frame.id: frame for frame in report.frames}
        for frame in report.frames:
            if frame.seconds and not is_unfinished(frame, report):
                blank = CompileTimes(frame.label, plain_name(frame), frame_place(frame), (), ())
                _, seconds = self._times.setdefault(frame_key(frame), (blank, {}))
                seconds[rank] = round(seconds.get(rank, 0) + frame.seconds, 4)
        for event in report.caches:
            owner = None if event.frame is None else frames[event.frame]
            names = (
                (owner.label, plain_name(owner), frame_place(owner)) if owner else ("", "", None)
            )
            key = owner and frame_key(owner), event.phase, event.cache
            empty = CacheOutcomes(*names, event.phase, event.cache)
            _, outcomes = self._looks.setdefault(key, (empty, {}))
            so_far = outcomes.get(rank, event.outcome)
            outcomes[rank] = min(so_far, event.outcome, key=_WORST_FIRST.index)

    def compiles(self) -> tuple[CompileTimes, ...]:
        return tuple(
            replace(blank, ranks=tuple(seconds), seconds=tuple(seconds.values()))
            for blank, seconds in self._times.values()
        )

    def caches(self) -> tuple[CacheOutcomes, ...]:
        found = []
        for blank, outcomes in self._looks.values():
            ranks = defaultdict(list)
            for rank, outcome in outcomes.items():
                ranks[outcome].append(rank)
            found.append(replace(blank, **{name: tuple(each) for name, each in ranks.items()}))
        return tuple(found)
