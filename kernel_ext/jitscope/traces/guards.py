"""A frame's guards, from the tree that torch prints or from an older log's list."""

import re
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from jitscope.report.frames import Guard
from jitscope.report.record import GuardId
from jitscope.report.source import Location
from jitscope.traces.guard_text import PLACE, Check, guard_of, split_comment
from jitscope.traces.places import Places
from jitscope.traces.records import StackEntry

MAX_LINE = 4000

_BRANCH = re.compile(r"^((?:\| )*)\+- (\w+)(?:: (.*))?", re.MULTILINE)
_SOURCE = re.compile(r"source=(.*?)(?:, accessed_by=|, type=|$)")
_CLASS = re.compile(r", type=<class '([\w.<>]+)'>")


class _Listed(msgspec.Struct):
    code: str
    user_stack: list[StackEntry] | None = None


class GuardReader:
    def __init__(self, places: Places, new_id: Callable[[], int]) -> None:
        self._places, self._new_id = places, new_id
        self._known: dict[tuple[str, str, str], Guard] = {}
        """Each recompile repeats most of the guards, which then share their strings."""

    def of_tree(self, text: str) -> tuple[Guard, ...]:
        guards: dict[tuple[str, str], Guard] = {}
        for key in _leaves(text):
            if (guard := self._known.get(key)) is None:
                guard = self._known[key] = self._guard(*key)
            if (guard.kind, guard.code) not in guards:
                guards[guard.kind, guard.code] = replace(guard, id=GuardId(self._new_id()))
        return tuple(guards.values())

    def of_list(self, text: str, table: dict[int, str]) -> tuple[Guard, ...]:
        guards = []
        for each in msgspec.json.decode(text, type=list[_Listed]):
            kind = "TENSOR_MATCH" if each.code.startswith("check_tensor(") else "LAMBDA_GUARD"
            guard = guard_of(GuardId(self._new_id()), "", split_comment(kind, each.code[:MAX_LINE]))
            stack = self._places.of_entries(each.user_stack or (), table)
            guards.append(replace(guard, location=stack[-1] if stack else None))
        return tuple(guards)

    def location(self, check: Check) -> Location | None:
        """From a comment such as `# x + 1  # train.py:7 in step`."""
        for found in PLACE.finditer(check.comment):
            path = self._places.long_name(found[1])
            if path and "_dynamo" not in found[1]:
                before = check.comment[: found.start()]
                is_quoted = before.count("# ") == 1 and before.endswith("  ")
                text = before.removeprefix("# ") if is_quoted else ""
                return self._places.location(path, int(found[2]), found[3], text)
        return None

    def _guard(self, source: str, kind: str, text: str) -> Guard:
        check = split_comment(kind, text)
        named = _CLASS.search(check.code) if kind == "TYPE_MATCH" else None
        expected = f"class {named[1].rpartition('.')[2]}" if named else ""
        guard = guard_of(GuardId(0), source, check)
        return replace(guard, expected=expected, location=self.location(check))


def _leaves(text: str) -> Iterator[tuple[str, str, str]]:
    """The source, kind and text of each check."""
    sources: dict[int, str] = {}
    for bars, kind, rest in _BRANCH.findall(text):
        if not kind.isupper():
            found = _SOURCE.search(rest[:MAX_LINE])
            sources[len(bars)] = found[1] if found else ""
        elif rest:
            yield sources.get(len(bars) - 2, ""), kind, rest[:MAX_LINE]
