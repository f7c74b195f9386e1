"""Times a graph against eager, and each kernel launch within it."""

import linecache
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Container
from types import FrameType
from typing import Any

import torch

from jitscope.overrides.wrapping.graph_call import GraphFunction
from jitscope.replay.recorded_call import RecordedCall
from jitscope.report.timing import Spread

WARM_UP_RUNS = 3
FEWEST_RUNS = 7
MOST_RUNS = 300
SECONDS_PER_GRAPH = 0.5
KERNEL_RUNS = 9

_LAUNCH_CYCLES = 1_000_000
"""About half a millisecond, which is longer than Python takes to launch a kernel."""


def race(call: RecordedCall, *, backward: bool) -> tuple[Spread, Spread]:
    """Eager's and the compiled graph's times. They take turns, so that drift hits both alike."""
    graphs = (call.graph.eager, call.graph.compiled)
    for graph in graphs * WARM_UP_RUNS:
        _timed(call, graph, backward)
    samples: tuple[list[float], list[float]] = ([], [])
    deadline = time.perf_counter() + SECONDS_PER_GRAPH
    while len(samples[0]) < FEWEST_RUNS or (
        len(samples[0]) < MOST_RUNS and time.perf_counter() < deadline
    ):
        for graph, times in zip(graphs, samples, strict=True):
            times.append(_timed(call, graph, backward))
    return spread_of(samples[0]), spread_of(samples[1])


def launch_times(
    call: RecordedCall, launches: Container[str], *, backward: bool
) -> list[dict[str, float]]:
    """For each generated wrapper in the order in which they ran: seconds by the text of a launch.

    Tracing the wrapper's lines times the very code that was built, extern calls included.
    """
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(KERNEL_RUNS):
        inputs, tracer = call.fresh_inputs(), _LaunchTimer(call, launches)
        previous = sys.gettrace()
        sys.settrace(tracer.entered)
        try:
            call.run(call.graph.compiled, inputs, backward=backward)
        finally:
            sys.settrace(previous)
        for (file, text), seconds in tracer.totals().items():
            samples[file][text].append(seconds)
    return [
        {text: statistics.median(times) for text, times in lines.items()}
        for lines in samples.values()
    ]


class _HostLap:
    def __init__(self, call: RecordedCall) -> None:
        self._synchronize = call.synchronize
        self._synchronize()
        self._start = self._end = time.perf_counter()

    def stop(self) -> None:
        self._synchronize()
        self._end = time.perf_counter()

    def seconds(self) -> float:
        return self._end - self._start


class _GpuLap:
    """Timed by the GPU. It is kept waiting first, or else it would time Python's launch too."""

    def __init__(self) -> None:
        self._start, self._end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(_LAUNCH_CYCLES)
        self._start.record()

    def stop(self) -> None:
        self._end.record()

    def seconds(self) -> float:
        self._end.synchronize()
        return float(self._start.elapsed_time(self._end)) / 1000


class _LaunchTimer:
    def __init__(self, call: RecordedCall, launches: Container[str]) -> None:
        self._call = call
        self._launches = launches
        self._laps: list[tuple[str, str, _HostLap | _GpuLap]] = []
        self._open_lap: _HostLap | _GpuLap | None = None

    def totals(self) -> dict[tuple[str, str], float]:
        totals: dict[tuple[str, str], float] = defaultdict(float)
        for file, text, lap in self._laps:
            totals[file, text] += lap.seconds()
        return totals

    def entered(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        generated = "compile_tasks" in str(frame.f_globals.get("__name__"))
        return self._stepped if generated else None

    def _stepped(self, frame: FrameType, event: str, _argument: Any) -> Any:
        if self._open_lap:
            self._open_lap.stop()
            self._open_lap = None
        file = frame.f_code.co_filename
        text = linecache.getline(file, frame.f_lineno).strip()
        if event == "line" and text in self._launches:
            on_gpu = self._call.is_on_gpu and not text.startswith("cpp_")
            self._open_lap = _GpuLap() if on_gpu else _HostLap(self._call)
            self._laps.append((file, text, self._open_lap))
        return self._stepped


def _timed(call: RecordedCall, graph: GraphFunction, backward: bool) -> float:
    inputs = call.fresh_inputs()
    call.synchronize()
    started = time.perf_counter()
    call.run(graph, inputs, backward=backward)
    call.synchronize()
    return time.perf_counter() - started


def spread_of(times: list[float]) -> Spread:
    low, median, high = statistics.quantiles(times, n=4)
    return Spread(median, low, high, len(times))
