"""The explorer as an ipywidget."""

import contextlib
import functools
import itertools
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import anywidget.experimental
import traitlets

from jitscope.api import repros, trial_store
from jitscope.api.report import Report
from jitscope.codegen.client import GpuError
from jitscope.export.html_summary import html_summary
from jitscope.export.payload import MIME_TYPE, payload, static_text, viewer_payload
from jitscope.export.summary import text_summary
from jitscope.notebook import controls, marimo
from jitscope.notebook.selection import Selection, SelectionCodec


class _Assets(anywidget.AnyWidget):
    """Carries the viewer's bundle to the browser, once for all the explorers of a kernel."""

    _esm = "export default {};\n"
    _shared: "_Assets | None" = None

    gzip = traitlets.Unicode().tag(sync=True)
    template = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(**viewer_payload(), template=static_text("page.html"))

    @classmethod
    def shared(cls) -> "_Assets":
        if cls._shared is None or cls._shared.comm is None:
            cls._shared = cls()
        return cls._shared


class Explorer(anywidget.AnyWidget):
    """The linked view of a report. It goes wherever an ipywidget goes, such as into an `HBox`.

    `selection` can be read, set and observed. It is None, an item of the report (a `Node`,
    `Kernel`, `Call`, `Break`, ...), a `Location`, a tuple of nodes or of calls, or a
    `SelectedLine`, and can also be set from a kernel's line. Assigning a newer `report` keeps the
    selection.
    """

    report = traitlets.Instance(Report)
    selection = traitlets.Any(None, allow_none=True).tag(
        sync=True,
        to_json=lambda selection, explorer: explorer._codec.to_wire(selection),
        from_json=lambda wire, explorer: explorer._codec.from_wire(wire),
    )
    _payload = traitlets.Dict().tag(sync=True)
    _status = traitlets.Unicode().tag(sync=True)
    _cell = traitlets.Unicode().tag(sync=True)
    """The id of the cell that shows it, under which the browser keeps the layout across runs."""
    _assets = anywidget.WidgetTrait().tag(sync=True)

    def __init__(self, report: Report, **traits: Any) -> None:
        if not isinstance(report, Report):
            raise TypeError(f"Explorer takes a Report, not {type(report).__name__}")
        self._esm = static_text("widget.js")
        self._codec = SelectionCodec(report)
        # By this key a host's renderer finds the widget that belongs to its output.
        self._key = uuid.uuid4().hex
        traits.setdefault("layout", {"width": "100%", "min_width": "0"})
        if marimo.is_running():
            super().__init__(report=report, _assets=_Assets(), **traits)
            marimo.free_with_cell(self, self._assets)
        else:
            super().__init__(report=report, _assets=_Assets.shared(), **traits)

    @traitlets.validate("selection")
    def _check_selection(self, proposal: Any) -> Selection:
        return self._codec.checked(proposal.value)

    @traitlets.observe("report")
    def _show_report(self, _change: Any) -> None:
        self._original: Report | None = None
        self._settings: dict[str, Any] = controls.AT_REST
        selected = self._codec.to_wire(self.selection)
        self._codec = SelectionCodec(self.report)
        with self.hold_sync():
            self._payload = {"key": self._key, **payload(self.report, quickly=bool(self._status))}
            self.selection = self._codec.from_wire(selected)

    def shows(self, report: Report) -> bool:
        """Lowering or recompiling makes a new report, but it is still that of the same cell."""
        return report is self.report or report is self._original

    @anywidget.experimental.command
    def lower(self, message: dict[str, Any], _buffers: list[bytes]) -> tuple[str, list[bytes]]:
        """The viewer's request for one kernel's machine code. The answer is an error, or empty."""

        def lowered() -> Report:
            (kernel,) = (each for each in self.report.kernels if each.id == message["kernel"])
            return self.report.lower(kernel, config=message["config"])

        return self._show_derived(lowered, self._settings), []

    @anywidget.experimental.command
    def recompile_choices(self, _message: Any, _buffers: list[bytes]) -> tuple[Any, list[bytes]]:
        """With the settings of the report on show, which a reloaded page has forgotten."""
        return controls.choices(self._original or self.report) | {"settings": self._settings}, []

    @anywidget.experimental.command
    def recompile(self, message: dict[str, Any], _buffers: list[bytes]) -> tuple[str, list[bytes]]:
        """Always starts from the cell's own report. The answer is an error, or empty."""
        original = self._original or self.report
        return self._show_derived(
            lambda: controls.recompiled(original, message).with_trials(), message
        ), []

    @anywidget.experimental.command
    def try_fixes(self, _message: Any, _buffers: list[bytes]) -> tuple[str, list[bytes]]:
        """The answer is an error, or empty. What was tried before an interrupt is shown."""

        def tried() -> Report:
            with contextlib.suppress(KeyboardInterrupt):
                progress = functools.partial(setattr, self, "_status")
                try:
                    trial_store.run(self.report, trial_store.BUDGET_SECONDS, progress)
                finally:
                    self._status = ""
            return self.report.with_trials()

        return self._show_derived(tried, self._settings), []

    @anywidget.experimental.command
    def save_repro(self, _message: Any, _buffers: list[bytes]) -> tuple[str, list[bytes]]:
        """Under a new name in the kernel's folder. The answer says what came of it."""
        names = (Path(f"repro{f'-{n}' * (n > 1)}.py") for n in itertools.count(1))
        path = next(each for each in names if not each.exists())
        try:
            progress = functools.partial(setattr, self, "_status")
            return repros.finding_of(self._original or self.report, path, progress).text, []
        except KeyboardInterrupt:
            return "It was interrupted.", []
        finally:
            self._status = ""

    def _show_derived(self, derive: Callable[[], Report], settings: dict[str, Any]) -> str:
        original = self._original or self.report
        try:
            self.report = derive()
        except (GpuError, trial_store.TrialError, TypeError, ValueError) as error:
            return str(error)
        except KeyboardInterrupt:
            return "It was interrupted."
        self._original, self._settings = original, settings
        return ""

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        widget_view, metadata = super()._repr_mimebundle_() or ({}, {})
        data = self._payload | ({"cell": self._cell} if self._cell else {})
        return widget_view | summaries(self.report) | {MIME_TYPE: data}, metadata


def summaries(report: Report) -> dict[str, Any]:
    """The report for hosts that run no script."""
    return {"text/plain": text_summary(report), "text/html": html_summary(report)}
