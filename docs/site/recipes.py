"""Runs a recipe's code as a notebook would, for the report behind its picture."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import jitscope

PAGES = sorted((Path(__file__).parents[1] / "questions").glob("*.md"))

_CELL_OR_PICTURE = re.compile(r"^```python\n(.*?)^```|^!\[", re.MULTILINE | re.DOTALL)
_STATED_ERROR = re.compile(r"# This raises (\w+)")


@dataclass(frozen=True)
class Cooked:
    pictured: jitscope.Report
    variables: dict[str, Any]
    folder: Path


def cook(page: Path, folder: Path) -> Cooked:
    """A cell must raise if and only if a comment in it says so."""
    shell: Any = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.history_manager.reset(new_session=False)
    shell.execution_count = 1
    for name in set(shell.user_ns) - set(shell.user_ns_hidden):
        if not name.startswith("_"):
            del shell.user_ns[name]
    latest = pictured = None
    with contextlib.chdir(folder):
        for found in _CELL_OR_PICTURE.finditer(page.read_text(encoding="utf-8")):
            if (cell := found[1]) is None:
                pictured = latest
                continue
            with capture_output():
                result = shell.run_cell(cell, store_history=True)
            error = result.error_before_exec or result.error_in_exec
            if _STATED_ERROR.findall(cell) != ([type(error).__name__] if error else []):
                raise RuntimeError(f"This cell of {page.name} went wrong:\n{cell}") from error
            latest = result.result if type(result.result) is jitscope.Report else jitscope.last()
    if pictured is None:
        raise RuntimeError(f"{page.name} has no picture after a report.")
    return Cooked(pictured, dict(shell.user_ns), folder)
