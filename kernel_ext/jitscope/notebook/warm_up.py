"""Imports some of what the first `%%jit` needs, while the kernel has nothing else to do."""

import asyncio
import contextlib
import importlib
from collections.abc import Iterator

from jitscope.overrides.importing import quick_imports

MODULES = (
    *("mpmath", "sympy", "sympy.combinatorics", "sympy.tensor.tensor", "networkx", "jinja2"),
    *("ipywidgets", "jitscope.notebook.output"),
)
"""None is torch's or Triton's: those read settings that the user may yet put in the environment."""

_PAUSE = 0.05


def warm_up() -> None:
    """On the kernel's own event loop, so that no import runs beside one of the user's."""
    with contextlib.suppress(RuntimeError):  # A terminal has no loop.
        asyncio.get_running_loop().call_later(_PAUSE, _import_next, iter(MODULES))


def _import_next(modules: Iterator[str]) -> None:
    if name := next(modules, ""):
        with contextlib.suppress(Exception), quick_imports():  # Its real use will tell why.
            importlib.import_module(name)
        asyncio.get_running_loop().call_later(_PAUSE, _import_next, modules)
