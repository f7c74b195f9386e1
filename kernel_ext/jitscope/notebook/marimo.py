"""marimo ties a widget to the cell that made it, so no widget can be shared between cells."""

import sys
from typing import Any

_made: set[Any] = set()


def is_running() -> bool:
    marimo = sys.modules.get("marimo")
    return marimo is not None and bool(marimo.running_in_notebook())


def free_with_cell(*widgets: Any) -> None:
    """When a cell runs again, marimo closes only its comms. ipywidgets would keep the widgets."""
    for widget in tuple(_made):
        if getattr(widget.comm, "_closed", widget.comm is None):
            _made.discard(widget)
            widget.close()
    _made.update(widgets)
