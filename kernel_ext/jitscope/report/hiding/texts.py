"""Reads and rewrites every string of a report, whatever record holds it.

A field that is not named here counts as text, so a new field is cleaned without anyone asking.
Records are handled a column at a time, which leaves most of the work to C.
"""

import functools
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import attrgetter, is_
from typing import Any, Literal

from msgspec.structs import replace

from jitscope.report.data import ReportData
from jitscope.report.record import Record
from jitscope.report.source import Location, SourceFile

Role = Literal[
    "name", "text", "message", "value", "generated", "compared", "advice", "setting", "source"
]
"""A `name` is never changed, and the quoted parts of a `value` are strings of the program's.

A `message` may be in torch's words. `generated` is a line of the compiler's code, and `compared`
one of the same in a diff. A `setting` may be a string without its quotes. `source` stands for whole
`Location` and `SourceFile` records, whose columns must stay in place.
"""

Changes = Mapping[Role, Mapping[Any, Any]]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("file", "function", "owner", "module_class", "callee", "recipe"), "name"),
    **dict.fromkeys(("kind", "op", "stage", "aspect", "part", "torch_version"), "name"),
    **dict.fromkeys(("dtype", "shape", "stride", "device", "symbol", "card"), "name"),
    **dict.fromkeys(("Frame.error", "Graph.target", "Target.name", "Measure.name"), "name"),
    **dict.fromkeys(("Kernel.target", "Pass.target", "Vanished.target", "Pass.name"), "name"),
    **dict.fromkeys(("Comparison.target", "Instruction.name"), "name"),
    **dict.fromkeys(("Guard.code", "guard", "old", "new", "arguments", "argument"), "value"),
    **dict.fromkeys(("LinePair.before", "LinePair.after"), "compared"),
    **dict.fromkeys(("stands_for", "home", "inside", "operator", "BackendFailure.error"), "name"),
    **dict.fromkeys(("Raised.error", "kernel_name", "buffer", "isa"), "name"),
    **dict.fromkeys(("advice", "hints", "Fix.text", "Fix.effect"), "advice"),
    **dict.fromkeys(("Fix.edit", "RecompileReason.source"), "value"),
    **dict.fromkeys(("reason", "context"), "message"),
    **dict.fromkeys(("CodeLine.text", "statement"), "generated"),
    **dict.fromkeys(("Issued.inputs", "Parting.expected", "Parting.found"), "value"),
    "Collective.settings": "value",
    # Redaction withholds an artifact whole.
    **dict.fromkeys(("Artifact.plain", "Artifact.gzip", "Artifact.name", "Log.name"), "name"),
    "Argument.value": "value",
    "settings": "setting",
}
_TEXTLESS = (int, float, bool, type(None))


def texts_of(report: ReportData) -> dict[Role, dict[Any, None]]:
    """The distinct strings of each role, in an order that depends only on the report."""
    found: dict[Role, dict[Any, None]] = defaultdict(dict)
    pending: list[tuple[Sequence[Any], Role]] = [([report], "text")]
    while pending:
        values, role = pending.pop()
        for kind, same in _by_type(values):
            if kind is str:
                found[role].update(dict.fromkeys(same))
            elif kind in (Location, SourceFile):
                found["source"].update(dict.fromkeys(same))
            elif kind is tuple:
                pending.append((list(chain.from_iterable(_distinct(same))), role))
            else:
                pending += [(list(map(attrgetter(n), same)), r) for n, r in _fields(kind)]
    return found


def free_text_roles(roles: Iterable[Role]) -> list[Role]:
    """Those whose strings may be replaced by others of any length."""
    return [role for role in roles if role not in ("name", "source")]


def changes_by(change: Callable[[Any], Any], values: Iterable[Any]) -> dict[Any, Any]:
    return {old: new for old in values if (new := change(old)) != old}


def rewritten(report: ReportData, changes: Changes) -> ReportData:
    """A record with no change stays the very same object, by which `graph_store` finds a graph."""
    return _rewritten([report], "text", changes)[0] if any(changes.values()) else report


def _rewritten(values: Sequence[Any], role: Role, changes: Changes) -> Sequence[Any]:
    changed: dict[type, Iterator[Any]] = {}
    for kind, same in _by_type(values):
        if kind in (str, Location, SourceFile):
            table = changes.get(role if kind is str else "source", {})
            new: Sequence[Any] = list(map(table.get, same, same))
        elif kind is tuple:
            new = _rewritten_tuples(same, role, changes)
        else:
            new = list(same)
            for name, field_role in _fields(kind):
                column = list(map(attrgetter(name), same))
                if (after := _rewritten(column, field_role, changes)) is not column:
                    new = [
                        record if one is other else replace(record, **{name: other})
                        for record, one, other in zip(new, column, after, strict=True)
                    ]
        if not all(map(is_, same, new)):
            changed[kind] = iter(new)
    if not changed:
        return values
    return [next(changed[type(each)]) if type(each) in changed else each for each in values]


def _rewritten_tuples(tuples: Sequence[Any], role: Role, changes: Changes) -> Sequence[Any]:
    distinct = _distinct(tuples)
    flat = list(chain.from_iterable(distinct))
    if (inner := _rewritten(flat, role, changes)) is flat:
        return tuples
    items = iter(inner)
    pairs = ((old, tuple(islice(items, len(old)))) for old in distinct)
    changed = {id(old): new for old, new in pairs if not all(map(is_, old, new))}
    return list(map(changed.get, map(id, tuples), tuples))


def _distinct(tuples: Sequence[Any]) -> Iterable[Any]:
    """A tuple that many records share is read once, and they go on sharing it."""
    return dict(zip(map(id, tuples), tuples, strict=True)).values()


def _by_type(values: Sequence[Any]) -> Iterator[tuple[type, Sequence[Any]]]:
    kinds = dict.fromkeys(map(type, values))
    for kind in kinds:
        if kind not in _TEXTLESS:
            yield kind, values if len(kinds) == 1 else [v for v in values if type(v) is kind]


@functools.cache
def _fields(kind: type) -> tuple[tuple[str, Role], ...]:
    if not issubclass(kind, Record):  # To pass over it would be to let it out unread.
        raise TypeError(f"A report holds a {kind.__name__}, whose strings cannot be hidden.")
    return tuple(
        (name, _ROLES.get(f"{kind.__name__}.{name}") or _ROLES.get(name, "text"))
        for name, hint in typing.get_type_hints(kind).items()
        if name in kind.__struct_fields__ and _may_hold_text(hint)
    )


def _may_hold_text(hint: Any) -> bool:
    if typing.get_origin(hint) is Literal:
        return False
    if isinstance(hint, typing.NewType):
        return _may_hold_text(hint.__supertype__)
    if arguments := typing.get_args(hint):
        return any(map(_may_hold_text, arguments))
    return hint not in (*_TEXTLESS, ...)
