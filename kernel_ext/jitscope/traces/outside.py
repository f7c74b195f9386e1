"""An export, or AOTInductor, has no compile id. Its stack tells one call from the next."""

import re
from typing import Any, NamedTuple

import msgspec

from jitscope.traces.records import StackEntry

LABEL = "-/-"

_ENTRY_POINT = re.compile(r"torch[/\\](export|_export|_inductor)[/\\]")
_DECORATORS = ("wrapper", "wrapped", "inner", "_fn")


class Call(NamedTuple):
    """The line that called one of torch's entry points, and that function's name."""

    site: StackEntry
    function: str
    is_export: bool


def outside_call(envelope: dict[str, Any], body: Any, table: dict[int, str]) -> Call | None:
    logged = envelope.get("stack") or (body.get("stack") if isinstance(body, dict) else None)
    stack = msgspec.convert(logged or [], list[StackEntry])
    for place, entry in enumerate(stack[1:], 1):
        if found := _ENTRY_POINT.search(entry.path(table)):
            names = (each.name for each in stack[place:] if each.name not in _DECORATORS)
            return Call(stack[place - 1], next(names, entry.name), found[1] != "_inductor")
    return None
