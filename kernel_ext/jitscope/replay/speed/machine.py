"""Measures a device's bandwidth and peak arithmetic, once in a process."""

import contextlib
import functools
import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch
from msgspec.structs import replace

from jitscope.replay.copies.tensors import unobserved
from jitscope.replay.kept_calls import autocast_as
from jitscope.replay.speed.contention import Contention
from jitscope.report.speed import Bandwidth, Machine
from jitscope.report.timing import KernelTime

SIZES = tuple(2**power for power in range(18, 29))
"""Bytes moved, from within a core's own cache to beyond the largest."""

_MATRIX = {"cpu": 768, "cuda": 4096}
_SECONDS = 0.02
_FEWEST_RUNS = 3

_known: dict[tuple[Any, int], Machine] = {}


def machine_of(device: Any) -> Machine | None:
    """None while it is too busy to be measured."""
    key = device, torch.get_num_threads()
    if key not in _known:
        contention = Contention()
        with unobserved(), autocast_as({}):
            found = _measured(*key)
        if not contention.waiting():
            _known[key] = found
    return _known.get(key)


def against(machine: Machine, timed: KernelTime, launches: int) -> KernelTime:
    """Small tensors stay in a cache, so each is held against a copy of the nearest size."""
    of_bandwidth = None
    if timed.bytes and machine.bandwidths:
        size = timed.bytes / launches
        nearest = min(machine.bandwidths, key=lambda each: abs(math.log(each.bytes / size)))
        of_bandwidth = timed.bytes / timed.seconds / nearest.per_second
    of_arithmetic = timed.flops / timed.seconds / machine.flops if timed.flops else None
    return replace(timed, of_bandwidth=of_bandwidth, of_arithmetic=of_arithmetic)


def _measured(device: Any, threads: int) -> Machine:
    ones = functools.partial(torch.ones, dtype=torch.float32, device=device)
    bandwidths = []
    with contextlib.suppress(RuntimeError):  # There may be no room for the largest.
        for size in SIZES:
            source, target = ones(size // 8), ones(size // 8)
            seconds = _best(functools.partial(torch.neg, source, out=target), device)
            bandwidths.append(Bandwidth(size, size / seconds))
    side = _MATRIX[device.type]
    left, right, product = (ones(side, side) for _ in range(3))
    seconds = _best(functools.partial(torch.mm, left, right, out=product), device, 10 * _SECONDS)
    return Machine(str(device), threads, 2 * side**3 / seconds, tuple(bandwidths))


def _best(work: Callable[[], object], device: Any, seconds: float = _SECONDS) -> float:
    times: list[float] = []
    deadline = perf_counter() + seconds
    while len(times) < _FEWEST_RUNS or perf_counter() < deadline:
        started = perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(perf_counter() - started)
    return min(times)
