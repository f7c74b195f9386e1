"""marimo ties a widget to the cell that made it, so no widget can be shared between cells."""

from typing import Any

from jitscope.hooks.marimo_cells import is_running

__all__ = ["free_with_cell", "is_running"]

_made: set[Any] = set()


def free_with_cell(*widgets: Any) -> None:
    """When a cell runs again, marimo closes only its comms. ipywidgets would keep the widgets."""
    for widget in tuple(_made):
        if getattr(widget.comm, "_closed", widget.comm is None):
            _made.discard(widget)
            widget.close()
    _made.update(widgets)
