"""Checks what types alone cannot: that a report's links lead somewhere, and never in a circle."""

# Twin of report/integrity.ts, held to tests/twins/integrity.json.

import functools
import typing
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NewType

from jitscope.report.data import ReportData
from jitscope.report.graphs import Node, NodeSource
from jitscope.report.record import Record
from jitscope.report.source import Stack

MAX_DEPTH = 200
"""Of records inside records. Calls are the deepest, and a capture nests them to 100 at most."""


class ReportError(ValueError):
    """A file that is not a report which this release can open."""


def check_links(report: ReportData) -> None:
    _check_ranks(report)
    for each in report.all_reports():
        _check_own_links(each)


def _check_ranks(report: ReportData) -> None:
    if report.ranks is None:
        return
    groups = report.ranks.groups
    if not groups or any((each.report is None) != (at == 0) for at, each in enumerate(groups)):
        raise ReportError("each group of ranks but the first should hold a report.")
    if any(each.report and each.report.ranks for each in groups):
        raise ReportError("a group of ranks holds ranks of its own.")
    if not all(0 <= rank.group < len(groups) for rank in report.ranks.members):
        raise ReportError("a rank names a missing group.")
    if not all(0 < len(each.ranks) == len(each.seconds) for each in report.ranks.compiles):
        raise ReportError("a compile should have one time for each of its ranks.")


def _check_own_links(report: ReportData) -> None:
    items: dict[int, Record] = {}
    references: dict[str, list[int]] = defaultdict(list)
    pending: list[Iterator[Record]] = [iter((report,))]
    while pending:
        record = next(pending[-1], None)
        if record is None:
            pending.pop()
            continue
        if len(pending) > MAX_DEPTH + 1:
            raise ReportError(f"it is nested more than {MAX_DEPTH} deep.")
        inner: list[Record] = []
        for name, kind in _linking_fields(type(record)):
            value = getattr(record, name)
            values = value if type(value) is tuple else () if value is None else (value,)
            if kind is None:
                inner += values
            elif name != "id":
                references[kind] += values
            elif items.setdefault(value, record) is not record:
                raise ReportError(f"two of its items have the id {value}.")
        if inner:
            pending.append(iter(inner))
    for kind, ids in references.items():
        for each in ids:
            if each not in items or _kind(type(items[each])) != kind:
                raise ReportError(f"it refers to {kind} {each}, which it does not hold.")
    _check_acyclic(items)
    _check_places(report)


def _check_acyclic(items: Mapping[int, Record]) -> None:
    """Nearly all links lead to a lower id, and a circle needs one that does not."""
    cleared: set[int] = set()
    for start, item in items.items():
        if max(_earlier(item), default=start - 1) < start:
            continue
        path: set[int] = set()
        pending = [(start, False)]
        while pending:
            key, is_leaving = pending.pop()
            if is_leaving:
                path.remove(key)
                cleared.add(key)
            elif key in path:
                raise ReportError(f"the links of {_kind(type(items[key]))} {key} are circular.")
            elif key not in cleared:
                path.add(key)
                pending += [(key, True), *((other, False) for other in _earlier(items[key]))]


@functools.cache
def _kind(record: type[Record]) -> str | None:
    return dict(_linking_fields(record))["id"]


def _earlier(item: Record) -> tuple[int, ...]:
    match item:
        case Stack(caller=int(caller)):
            return (caller,)
        case NodeSource():
            return item.parents
        case Node():
            return (*item.inputs, *(node for link in item.links for node in link.nodes))
    return ()


def _check_places(report: ReportData) -> None:
    """A few records point into a list of their owner's by position."""
    for schedule in report.schedules:
        places = [n for each in schedule.refusals for n in (each.first, each.second)]
        if not all(0 <= place < len(schedule.groups) for place in places):
            raise ReportError(f"the schedule of Graph {schedule.graph} names a missing group.")
    for kernel in report.kernels:
        sources = (line.source for listing in kernel.listings for line in listing.lines)
        if not all(line is None or 0 <= line < len(kernel.lines) for line in sources):
            raise ReportError(f"a listing of Kernel {kernel.id} names a missing line.")
        if not all(0 <= loop.line <= loop.last < len(kernel.lines) for loop in kernel.loops):
            raise ReportError(f"a loop of Kernel {kernel.id} names a missing line.")


@functools.cache
def _linking_fields(kind: type[Record]) -> tuple[tuple[str, str | None], ...]:
    """Each field that holds ids, with what they name, and each that holds records with links."""
    fields: list[tuple[str, str | None]] = []
    for name, hint in typing.get_type_hints(kind).items():
        for leaf in leaves(hint):
            if isinstance(leaf, NewType):
                fields.append((name, leaf.__name__.removesuffix("Id")))
            elif leaf is ReportData:  # That of a group of ranks has ids of its own.
                continue
            elif _is_record(leaf) and (leaf is kind or _linking_fields(leaf)):
                fields.append((name, None))
    return tuple(fields)


def _is_record(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Record)


def leaves(hint: Any) -> Iterator[Any]:
    """The plain types in an annotation such as `tuple[Node, ...] | None`."""
    if arguments := typing.get_args(hint):
        for argument in arguments:
            yield from leaves(argument)
    else:
        yield hint
