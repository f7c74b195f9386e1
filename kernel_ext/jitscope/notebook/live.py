"""The output of a running `%%jit`: it appears with the first compile and fills in."""

import contextvars
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from jitscope.api import Capture
from jitscope.capture.progress import report_progress
from jitscope.notebook.output import shared_explorer
from jitscope.notebook.widget import Explorer
from jitscope.report.model import Report


class LiveOutput:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._explorer: Explorer | None = None
        self._handle: Any = None
        self._cell = contextvars.copy_context()
        if getattr(get_ipython(), "kernel", None):  # A terminal cannot redraw an output.
            report_progress(capture.recorder, self._progress)

    def finish(self, report: Report) -> None:
        if self._explorer is None or self._handle is None:
            display(report)  # type: ignore[no-untyped-call]
            return
        with self._explorer.hold_sync():
            self._explorer._status = ""
            self._explorer.report = report
        self._handle.update(report)  # This is what a saved notebook holds.

    def _progress(self, status: str, *, has_news: bool) -> None:
        # ipykernel 7 knows the cell from the context, which a CUDA backward's thread does not have.
        self._cell.copy().run(self._show, status, has_news)

    def _show(self, status: str, has_news: bool) -> None:
        if self._explorer is None:
            self._explorer = shared_explorer(self._capture.preview())
            self._handle = display(self._explorer.report, display_id=True)  # type: ignore[no-untyped-call]
        elif has_news:
            self._explorer.report = self._capture.preview()
        self._explorer._status = status
