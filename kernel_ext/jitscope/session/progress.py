"""Tells a listener how far a compile is, and when there is more of the report to show."""

import functools
import time
from collections.abc import Callable
from typing import Protocol, get_args

from jitscope.hooks.clock import Mark
from jitscope.probes.recorder import Recorder
from jitscope.report.exports import ExportStep
from jitscope.report.kernels import Kernel

PREVIEW_SHARE = 0.02
"""After the first, previews may take this share of the time that has passed."""

_STAGES = {
    "dynamo": "Dynamo is tracing",
    "export": "Exporting",
    "run_decompositions": "Decomposing the program",
    "AotCodeCompiler.compile": "AOTInductor is building its library",
    "backend_compile": "AOTAutograd is tracing",
    "inductor_compile": "Inductor is running its passes",
    "GraphLowering.run": "Inductor is lowering the graph",
    "Scheduler.__init__": "Inductor is fusing",
    "Scheduler.codegen": "Inductor is generating kernels",
    "PyCodeCache.load_by_key_path": "Building kernels",
    "build_guards": "Dynamo is building guards",
}
_NEWS = ("backend_compile", "AotCodeCompiler.compile", "PyCodeCache.load_by_key_path")
"""By these events there is a new Dynamo graph, and there are new kernels."""


class Listener(Protocol):
    def __call__(self, status: str, *, has_news: bool) -> None: ...


def report_progress(recorder: Recorder, listener: Listener) -> None:
    recorder.on_status.append(functools.partial(listener, has_news=False))
    recorder.clock.on_event.append(_Reporter(recorder, listener).event)


class _Reporter:
    def __init__(self, recorder: Recorder, listener: Listener) -> None:
        self._recorder = recorder
        self._listener: Callable[..., None] = listener
        self._spent = 0.0
        self._seen: set[str] = set()

    def event(self, mark: Mark, starting: bool) -> None:
        recorder = self._recorder
        if not starting:
            if mark.event in ("dynamo", "entire_backward_compile", *get_args(ExportStep)):
                self._listener("Running", has_news=False)
            return
        status = _STAGES.get(mark.event)
        is_build = mark.event == "PyCodeCache.load_by_key_path"
        if status is None or (is_build and not recorder.settings.build):
            return
        if mark.event in ("dynamo", "export"):
            status += f" {mark.name}"
        if kernels := len(recorder.report.items(Kernel)):
            status += f" · {kernels} kernel{'s' * (kernels != 1)} so far"
        started = time.perf_counter()
        affordable = self._spent <= PREVIEW_SHARE * (started - recorder.clock.origin)
        has_news = mark.event in _NEWS and (affordable or mark.event not in self._seen)
        self._seen.add(mark.event)
        self._listener(status, has_news=has_news)
        self._spent += time.perf_counter() - started
