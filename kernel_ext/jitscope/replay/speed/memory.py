"""Measures the most tensor memory that a call allocates, by the allocators' own reports."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import torch

from jitscope.replay.speed.rehearsal import Rehearsal


def peak_bytes(rehearsal: Rehearsal, *, compiled: bool) -> int:
    """Unlike `torch.cuda.max_memory_allocated`, this resets no statistic of the user's."""
    from torch._C._profiler import ProfilerConfig, ProfilerState, _ExperimentalConfig

    # The newer profiler would start CUPTI, and log to the terminal.
    only_memory = ProfilerConfig(
        ProfilerState.CPU, False, True, False, False, False, _ExperimentalConfig()
    )
    events: list[Any] = []

    def profiled(call: Callable[[], Any]) -> Any:
        torch.autograd._enable_profiler_legacy(only_memory)
        try:
            return call()
        finally:
            events.extend(itertools.chain(*torch.autograd._disable_profiler_legacy()))

    with contextlib.closing(rehearsal.laps(compiled=compiled, watch=profiled)) as laps:
        next(laps)  # It may fill a cache, as autocast does.
        events.clear()
        next(laps)
    allocations = sorted(
        (each for each in events if each.kind() == "memory_alloc"), key=lambda each: each.start_us()
    )
    sizes = (e.cuda_memory_usage() if rehearsal.gpus else e.cpu_memory_usage() for e in allocations)
    return max(itertools.accumulate(sizes, initial=0))
