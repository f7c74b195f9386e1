"""Finds a notebook's cell, given the file name that IPython made up for it."""

import linecache
import sys
from typing import Any

_MAGIC_CALL = "get_ipython()."
_numbers: dict[str, int] = {}


def name_cell(filename: str, number: int) -> str:
    """For code that the magic compiles, which is not what IPython's history holds."""
    _numbers[filename] = number
    return f"In [{number}]"


def find_cell(filename: str, lines: list[str]) -> tuple[str, list[str]] | None:
    """Its name and its lines as they were typed. `lines` are those that Python ran."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None or (number := _number(shell, filename)) is None:
        return None
    place = _place_in_history(shell, lines)
    typed = shell.history_manager.input_hist_raw[place].lstrip("\n").split("\n") if place else []
    pairs = list(zip(lines, typed, strict=False))
    if all(ran == written or _MAGIC_CALL in ran for ran, written in pairs):
        lines = [written for _, written in pairs] + lines[len(pairs) :]
    return f"In [{number}]", lines


def _number(shell: Any, filename: str) -> int | None:
    if filename in _numbers:
        return _numbers[filename]
    if hasattr(shell.compile, "format_code_name"):
        named = shell.compile.format_code_name(filename)
        return int(named[1].strip("In[]")) if named else None
    # IPython 7 keeps each cell's text under its file name, but not its number.
    if filename not in getattr(linecache, "_ipython_cache", ()):
        return None
    return _place_in_history(shell, linecache.getlines(filename))


def _place_in_history(shell: Any, lines: list[str]) -> int | None:
    """By the text, since `%reset` empties the history but leaves the count."""
    text = "\n".join(line.removesuffix("\n") for line in lines).rstrip()
    history = enumerate(shell.history_manager.input_hist_parsed)
    return max((place for place, each in history if each.rstrip() == text), default=None)
