"""A report while it is being filled, by probes or from any other source. It needs no torch."""

import copy
import itertools
import typing
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

import msgspec

from jitscope.report.autograd import Partition
from jitscope.report.caches import CacheEvent
from jitscope.report.collectives import Collective, Issued
from jitscope.report.data import FORMAT_VERSION, ReportData
from jitscope.report.exports import Export
from jitscope.report.failures import BackendFailure, Bypass
from jitscope.report.findings import Finding, Gap
from jitscope.report.frames import Break, EntryPoint, Frame, ReusedFrame
from jitscope.report.fusion import Schedule
from jitscope.report.gpu import Target
from jitscope.report.graphs import Graph, NodeSource
from jitscope.report.kernels import Kernel, Wrapper
from jitscope.report.logs import Artifact, Log
from jitscope.report.numbers import CallCheck
from jitscope.report.passes import Pass, Vanished
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Region, SourceFile, Stack
from jitscope.report.speed import CallTime, Machine, Untimed
from jitscope.report.timing import Check, HotFunction, Interval, Overhead, Timing

Generated = Stack | Graph | NodeSource | Kernel | Wrapper | Pass | Partition | Schedule
"""What comes of compiling a Dynamo graph for one target."""

Item = (
    Generated
    | Finding | Gap | SourceFile | Region | Frame | ReusedFrame | EntryPoint | Break | Vanished
    | Target | Interval | Overhead | HotFunction | Timing | Check | SizeSymbol | BackendFailure
    | Bypass | CallCheck | CallTime | Untimed | Machine | CacheEvent | Export | Log | Artifact
    | Collective | Issued
)  # fmt: skip
"""The records that a report lists. Each has one list, so its type says where it goes."""

Kind = TypeVar("Kind", bound=Item)

_FIELDS: dict[type, str] = {
    typing.get_args(field.type)[0]: field.name
    for field in msgspec.structs.fields(ReportData)
    if typing.get_origin(field.type) is tuple
}


class ReportBuilder:
    """One thread may `copy` or `build` it while another adds to it."""

    def __init__(self, torch_version: str, first_id: int = 1) -> None:
        self.torch_version = torch_version
        self.built = True
        self.seconds = 0.0
        self.partial = ""
        self.world_size = 0
        self.new_id: Callable[[], int] = itertools.count(first_id).__next__
        self._lists: dict[type, list[Any]] = {kind: [] for kind in _FIELDS}

    def add(self, *items: Item) -> None:
        for item in items:
            self._lists[type(item)].append(item)

    def items(self, kind: type[Kind]) -> tuple[Kind, ...]:
        return tuple(self._lists[kind])

    def set(self, kind: type[Kind], items: Iterable[Kind]) -> None:
        self._lists[kind] = list(items)

    def remove(self, *items: Item) -> None:
        """Those very objects, and not others that equal them."""
        unwanted = {id(item) for item in items}
        for kind in {type(item) for item in items}:
            self._lists[kind] = [each for each in self._lists[kind] if id(each) not in unwanted]

    def copy(self) -> Self:
        """The copy draws from the same ids."""
        other = copy.copy(self)
        other._lists = {kind: items.copy() for kind, items in self._lists.items()}
        return other

    def build(self) -> ReportData:
        lists: dict[str, Any] = {_FIELDS[kind]: tuple(each) for kind, each in self._lists.items()}
        return ReportData(
            FORMAT_VERSION,
            self.torch_version,
            self.built,
            self.seconds,
            partial=self.partial,
            world_size=self.world_size,
            **lists,
        )


def generated_items(report: ReportData) -> Iterable[Generated]:
    """What a worker's report adds to the one whose graph it compiled."""
    return (item for kind in typing.get_args(Generated) for item in getattr(report, _FIELDS[kind]))


def extended(report: ReportData, items: Iterable[Item]) -> ReportData:
    added: dict[str, list[Item]] = {}
    for item in items:
        added.setdefault(_FIELDS[type(item)], []).append(item)
    lists = {name: (*getattr(report, name), *each) for name, each in added.items()}
    return msgspec.structs.replace(report, **lists)
