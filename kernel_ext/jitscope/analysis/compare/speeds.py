"""Compares the timed calls of two reports."""

from collections.abc import Iterator

from jitscope.analysis.speed.words import call_name, gain_text, with_spread
from jitscope.report.comparison import SpeedChange
from jitscope.report.data import ReportData
from jitscope.report.speed import CallTime

DRIFT = 1.1
"""The two were not timed by turns, and a machine's speed drifts by about this much."""


def speed_changes(before: ReportData, after: ReportData) -> Iterator[SpeedChange]:
    for old, new in _pairs(before, after):
        name, first, second = call_name(new, after), old.whole.compiled, new.whole.compiled
        is_apart = first.low > second.high or second.low > first.high
        is_large = max(first.median / second.median, second.median / first.median) > DRIFT
        verdict = gain_text(first, second) if is_apart and is_large else "no measurable difference"
        if old.whole.waiting or new.whole.waiting:
            verdict = "the machine was too busy to tell"
        elif bool(old.backward) != bool(new.backward):
            verdict = "only one includes a backward"
        yield SpeedChange(name, first, second, verdict)


def speed_text(change: SpeedChange) -> str:
    return (
        f"{change.name} {with_spread(change.before)} → {with_spread(change.after)}: "
        f"{change.verdict}"
    )


def _pairs(before: ReportData, after: ReportData) -> Iterator[tuple[CallTime, CallTime]]:
    """By name and order. A lone call on each side is the same one, though it was renamed."""
    earlier = list(before.call_times)
    is_lone = len(earlier) == len(after.call_times) == 1
    for new in after.call_times if before is not after else ():
        if old := next((e for e in earlier if is_lone or e.function == new.function), None):
            earlier.remove(old)
            yield old, new
