"""A report as a notebook output.

One output carries four forms, and each host takes the richest that it knows: our own data (the
JupyterLab renderer), the widget (other widget hosts), static HTML, and plain text.
"""

from dataclasses import dataclass, field

from IPython.core.getipython import get_ipython

from jitscope.api.display import Bundle
from jitscope.api.report import Report
from jitscope.export.payload import MIME_TYPE, payload
from jitscope.notebook import marimo
from jitscope.notebook.widget import Explorer, summaries


@dataclass
class _Shown:
    """An explorer, and the run of each cell whose output holds it."""

    explorer: Explorer
    runs: dict[str | None, str | None] = field(default_factory=dict)
    handed_out: bool = False


_shown: list[_Shown] = []


def mime_bundle(report: Report, static: dict[str, str] | None = None) -> Bundle:
    """`static` replaces the report's summaries."""
    if marimo.is_running():
        return Explorer(report)._repr_mimebundle_()
    kernel = getattr(get_ipython(), "kernel", None)
    if kernel is None:
        return summaries(report) | {MIME_TYPE: payload(report)} | (static or {})
    request = kernel.get_parent()
    shown = _find_or_create(report)
    cell = request.get("metadata", {}).get("cellId")
    run = request.get("header", {}).get("msg_id")
    shown.runs[cell] = run
    if cell is not None:
        _close_replaced(cell, run)
        shown.explorer._cell = cell
    forms, metadata = shown.explorer._repr_mimebundle_()
    forms |= static or {}
    # In Colab, the metadata names the manager that loads the widget.
    return (forms, metadata) if metadata else forms


def shared_explorer(report: Report) -> Explorer:
    """As `explorer_of`, but it is freed when its cell runs again."""
    return _find_or_create(report).explorer


def explorer_of(report: Report) -> Explorer:
    """The explorer that every display of this report is linked to."""
    if marimo.is_running():
        return Explorer(report)
    shown = _find_or_create(report)
    shown.handed_out = True
    return shown.explorer


def _find_or_create(report: Report) -> _Shown:
    _shown[:] = [shown for shown in _shown if shown.explorer.comm is not None]
    found = next((shown for shown in _shown if shown.explorer.shows(report)), None)
    if found is None:
        _shown.append(found := _Shown(Explorer(report)))
    return found


def _close_replaced(cell: str, run: str | None) -> None:
    """Free the explorers of a cell's earlier runs: ipywidgets keeps a widget until it is closed."""
    for shown in _shown:
        if shown.runs.get(cell, run) != run:
            del shown.runs[cell]
            if not shown.runs and not shown.handed_out:
                shown.explorer.layout.close()
                shown.explorer.close()
