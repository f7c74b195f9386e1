"""Times both sides of a call by turns, and says whether they differ by more than the noise."""

import contextlib
import functools
import math
import statistics
from collections.abc import Callable, Sequence
from time import perf_counter

from jitscope.replay.speed.contention import Contention
from jitscope.replay.speed.rehearsal import Lap, Rehearsal
from jitscope.replay.stopwatch import spread_of
from jitscope.report.speed import Race, SpeedVerdict

FEWEST_ROUNDS = 6
"""With fewer, not even agreement in all of them would give 95% confidence."""
TURN_SECONDS = 0.03
"""A turn has several calls where it can, so that each side finds the caches as it left them."""
SMALLEST_GAIN = 1.03

_MOST_IN_A_TURN = 500
_LONG_CALL = 1.0
"""Seconds. Of a shorter call, each turn's first only warms the caches and the allocator."""
_WARM_UP = 0.2

Turns = Sequence[Sequence[Lap]]


def race(rehearsal: Rehearsal, seconds: float) -> tuple[Race, Race | None]:
    """The whole call, and its backward."""
    turns: dict[bool, list[list[Lap]]] = {False: [], True: []}
    for compiled in turns:
        _turn(rehearsal, seconds * _WARM_UP / 2, compiled=compiled)
    deadline, contention = perf_counter() + seconds, Contention()
    while (rounds := len(turns[True])) < FEWEST_ROUNDS or perf_counter() < deadline:
        for compiled in sorted(turns, reverse=rounds % 2 == 1):
            turns[compiled].append(_turn(rehearsal, TURN_SECONDS, compiled=compiled))
    result = functools.partial(result_of, turns[False], turns[True], contention.waiting())
    return result(sum), result(lambda lap: lap.backward) if rehearsal.trains else None


def result_of(
    eager: Turns, compiled: Turns, waiting: float | None, time_of: Callable[[Lap], float]
) -> Race:
    sides = [[[*map(time_of, turn)] for turn in side] for side in (eager, compiled)]
    gains = (statistics.median(a) / statistics.median(b) for a, b in zip(*sides, strict=True))
    least, most = _range_of_median(sorted(gains))
    slow, fast = (spread_of([each for turn in side for each in turn]) for side in sides)
    gain = slow.median / fast.median
    least, most = min(least, gain), max(most, gain)
    verdict: SpeedVerdict = (
        "faster" if least > SMALLEST_GAIN else "slower" if most < 1 / SMALLEST_GAIN else "same"
    )
    return Race(slow, fast, least, most, verdict, waiting)


def _turn(rehearsal: Rehearsal, seconds: float, *, compiled: bool) -> list[Lap]:
    with contextlib.closing(rehearsal.laps(compiled=compiled)) as laps:
        if sum(first := next(laps)) > _LONG_CALL:
            return [first]
        found, deadline = [next(laps)], perf_counter() + seconds
        while perf_counter() + sum(found[-1]) < deadline and len(found) < _MOST_IN_A_TURN:
            found.append(next(laps))
    return found


def _range_of_median(ordered: Sequence[float]) -> tuple[float, float]:
    """By the sign test, which assumes nothing of how the noise is distributed."""
    count, outside, below = len(ordered), 0, 1
    while (below := below + math.comb(count, outside + 1)) * 40 <= 2**count:
        outside += 1
    return ordered[outside], ordered[-1 - outside]
