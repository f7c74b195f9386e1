"""Reads Dynamo's C++ tree of guards."""

import functools
import linecache
import re
import weakref
from collections.abc import Iterator
from typing import Any

from jitscope.hooks.naming import describe, qualified_name
from jitscope.probes.sources import Sources
from jitscope.report.source import Location
from jitscope.traces.guard_text import PLACE, Check, split_comment
from jitscope.traces.names import given_name

_OBJECT_ID = re.compile(r"___check_(?:obj|type)_id\(.*?, (\d+)\)")
_LONG_NUMBER = re.compile(r"\b\d{8,20}\b")


def checks_of(leaf: Any) -> list[Check]:
    return [split_comment(type(leaf).__name__, part) for part in leaf.verbose_code_parts()]


def names_a_place(check: Check) -> bool:
    return bool(PLACE.search(check.comment))


def children_of(manager: Any) -> Iterator[Any]:
    if hasattr(manager, "get_key_value_managers"):
        for _, pair in sorted(manager.get_key_value_managers().items()):
            yield from (half for half in pair if half is not None)
    yield from manager.get_child_managers()


def walk(guard_manager: Any) -> Iterator[tuple[str, Check]]:
    """Every check with the source of the value that it guards. Relational ones come repeatedly."""
    pending = [guard_manager.root]
    while pending:
        manager = pending.pop()
        source = "" if manager is guard_manager.root else manager.get_source()
        for leaf in manager.get_leaf_guards():
            yield from ((source, check) for check in checks_of(leaf))
        pending += reversed(list(children_of(manager)))
    for leaf in guard_manager.root.get_epilogue_lambda_guards():
        yield from (("", check) for check in checks_of(leaf))


class Annotator:
    """Resolves what the text of a guard only hints at: its line, and the objects behind ids."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._filenames: dict[str, str | None] = {}

    def location(self, check: Check) -> Location | None:
        for short, line, function in PLACE.findall(check.comment):
            filename = self._filename(short)
            if filename and "_dynamo" not in short:
                return self._sources.location(filename, int(line), given_name(function))
        return None

    def expected_object(self, check: Check) -> str | None:
        found = _OBJECT_ID.match(check.code)
        value = self._object(found[1]) if found else None
        return None if value is None else describe(value)

    def with_ids_named(self, text: str) -> str:
        """`GAIN[1400…]` becomes `GAIN[id(soft)]`."""

        def named(number: re.Match[str]) -> str:
            value = self._object(number[0])
            return number[0] if value is None else f"id({qualified_name(value)})"

        return _LONG_NUMBER.sub(named, text)

    def _object(self, address: str) -> object:
        reference = self._watched.get(int(address))
        return reference() if reference else None

    @functools.cached_property
    def _watched(self) -> dict[int, weakref.ref[Any]]:
        # Dynamo puts a finalizer on each object whose id it guards, which is the one safe way
        # back from the id to the object, also for code that was compiled long ago.
        registry = weakref.finalize._registry  # type: ignore[attr-defined]
        return {id(info.weakref()): info.weakref for info in list(registry.values())}

    def _filename(self, short: str) -> str | None:
        """Torch cuts the start off file names, but has read each of them through `linecache`."""
        from torch.utils._traceback import shorten_filename

        if short not in self._filenames:
            known = (name for name in list(linecache.cache) if name.endswith(short))
            self._filenames[short] = next((n for n in known if shorten_filename(n) == short), None)
        return self._filenames[short]
