"""Names a notebook's cell by its number, given the file name that IPython made up for it."""

import linecache
import sys
from typing import Any

_numbers: dict[str, int] = {}


def name_cell(filename: str, number: int) -> str:
    """For code that the magic compiles, which is not what IPython's history holds."""
    _numbers[filename] = number
    return f"In [{number}]"


def cell_name(filename: str) -> str | None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return None
    if hasattr(shell.compile, "format_code_name"):
        named = shell.compile.format_code_name(filename)
        return named[1].replace("In[", "In [") if named else None
    number = _numbers.get(filename) or _number_in_history(shell, filename)
    return f"In [{number}]" if number else None


def _number_in_history(shell: Any, filename: str) -> int | None:
    """IPython 7 keeps each cell's text under its file name, but not its number."""
    if filename not in getattr(linecache, "_ipython_cache", ()):
        return None
    text = "".join(linecache.getlines(filename)).rstrip()
    history = shell.history_manager.input_hist_parsed
    return max((number for number, each in enumerate(history) if each.rstrip() == text), default=0)
