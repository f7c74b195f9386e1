"""A rank's fingerprint: small enough to keep, and enough to say whether two ranks behave alike."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from operator import eq, ne, or_
from pathlib import PurePath
from sys import intern
from typing import NamedTuple

from jitscope.analysis.collectives import users_line
from jitscope.analysis.ranks.facts import Compile, Fact, ProcessGroups, compiles_of
from jitscope.report.collectives import Issued
from jitscope.report.data import ReportData
from jitscope.report.ranks import Aspect

_NUMBER = re.compile(r"(?<![\w.])(\d+)(?:\.0)?(?![\w.])")
_OUTLINED: tuple[Aspect, ...] = ("frame", "break", "graph")

Own = frozenset[str]
"""The numbers that are a rank's own: its rank, and the index of its device."""


class Print(NamedTuple):
    """Some facts. The whole numbers in their arguments are kept beside the digest of the rest."""

    digest: bytes
    numbers: tuple[str, ...]
    lines: tuple[int, ...]


def print_of(facts: Iterable[Fact]) -> Print:
    digest = hashlib.blake2b(digest_size=16)
    numbers: list[str] = []
    lines: list[int] = []
    for fact in facts:
        parts = _NUMBER.split(fact.arguments)
        numbers += map(intern, parts[1::2])
        lines += [fact.location.line if fact.location else 0] * (len(parts) // 2)
        digest.update(f"{fact.key}\0{'#'.join(parts[::2])}\n".encode(errors="replace"))
    return Print(digest.digest(), tuple(numbers), tuple(lines))


def are_alike(one: Print, own: Own, other: Print, others_own: Own) -> bool:
    if one.digest != other.digest:
        return False
    # On two lines they are two constants, and a branch chose between them.
    pairs = zip(one.numbers, other.numbers, map(eq, one.lines, other.lines), strict=False)
    unequal = compress(pairs, map(ne, one.numbers, other.numbers))
    return all(
        first in own and second in others_own and one_line for first, second, one_line in unequal
    )


@dataclass(frozen=True)
class Behaviour:
    """`issued` has a hash for each collective that ran, from the one numbered `first_issued`."""

    compiles: tuple[dict[Aspect, Print], ...]
    own: Own
    is_partial: bool
    issued: tuple[int, ...]
    first_issued: int
    lines: tuple[int, ...]
    """A hash of the user's line for each of `issued`."""

    @property
    def outline(self) -> tuple[bytes, ...] | None:
        """Two ranks that have one agree only if it is the same. None if a part is unknown."""
        if self.is_partial or not all(each.keys() >= set(_OUTLINED) for each in self.compiles):
            return None
        return tuple(each[aspect].digest for each in self.compiles for aspect in _OUTLINED)

    @property
    def extent(self) -> tuple[bool, int, int]:
        """Higher for a report that shows more."""
        return not self.is_partial, sum(map(len, self.compiles)), self.last_issued

    @property
    def last_issued(self) -> int:
        return self.first_issued + len(self.issued) - 1

    def agrees_with(self, other: "Behaviour") -> bool:
        return self.first_difference(other) is None and self.parts_at(other) is None

    def first_difference(self, other: "Behaviour") -> tuple[int, Aspect] | None:
        """The place of a compile, and what differs in it."""
        for place, (ours, theirs) in enumerate(zip(self.compiles, other.compiles, strict=False)):
            shared = [aspect for aspect in ours if aspect in theirs]
            # Inductor folds and merges constants, so a rank's own number leaves other code.
            if "graph" in shared and "code" in shared and _differ(ours["graph"], theirs["graph"]):
                shared.remove("code")
            for aspect in shared:
                if not are_alike(ours[aspect], self.own, theirs[aspect], other.own):
                    return place, aspect
        shorter, longer = sorted((self, other), key=lambda each: len(each.compiles))
        if len(shorter.compiles) < len(longer.compiles) and not shorter.is_partial:
            return len(shorter.compiles), "frame"
        return None

    def uses_own_number(self, other: "Behaviour") -> bool:
        """For two that agree: whether they do so only but for the rank's own number."""
        pairs = zip(self.compiles, other.compiles, strict=False)
        return any(
            "graph" in a and "graph" in b and _differ(a["graph"], b["graph"]) for a, b in pairs
        )

    def parts_at(self, other: "Behaviour") -> int | None:
        """The number of the first collective that ran differently, or on one side only."""
        if not (self.issued and other.issued):  # A log has none.
            return None
        first = max(self.first_issued, other.first_issued)
        ours, theirs = (each.issued[first - each.first_issued :] for each in (self, other))
        lines = [each.lines[first - each.first_issued :] for each in (self, other)]
        # The two sides of a branch on the rank may pair up. Lines that both ranks pass should not.
        common = set(lines[0]) & set(lines[1])
        is_swapped = (a != b and {a, b} <= common for a, b in zip(*lines, strict=False))
        unequal = compress(
            range(first, first + len(ours)), map(or_, map(ne, ours, theirs), is_swapped)
        )
        if (number := next(unequal, None)) is not None:
            return number
        shorter, longer = sorted((self, other), key=lambda each: each.last_issued)
        is_short = shorter.last_issued < longer.last_issued and not shorter.is_partial
        return shorter.last_issued + 1 if is_short else None


def _differ(one: Print, other: Print) -> bool:
    return (one.digest, one.numbers) != (other.digest, other.numbers)


def behaviour_of(report: ReportData, rank: int) -> Behaviour:
    return Behaviour(
        tuple(map(_prints, compiles_of(report))),
        _own_numbers(report, rank),
        bool(report.partial),
        tuple(map(hash, _issued_keys(report.issued))),
        report.issued[0].number if report.issued else 1,
        _issued_lines(report),
    )


def _prints(compiled: Compile) -> dict[Aspect, Print]:
    return {aspect: print_of(facts) for aspect, facts in compiled.aspects.items()}


def _own_numbers(report: ReportData, rank: int) -> Own:
    traced = (graph for graph in report.graphs if graph.stage == "dynamo")
    devices = {value.device for graph in traced for node in graph.nodes for value in node.values}
    indices = {device.partition(":")[2] for device in devices} - {""}
    return frozenset({str(rank), *(indices if len(indices) == 1 else ())})


def _issued_keys(issued: Iterable[Issued]) -> Iterator[tuple[object, ...]]:
    groups = ProcessGroups()
    for each in issued:
        # In these, the ranks' tensors need not be of one size.
        is_uneven = "all_to_all" in each.operator or each.operator in ("scatter", "gather")
        yield each.operator, is_uneven or each.inputs, groups.place(each.process_group), each.module


def _issued_lines(report: ReportData) -> tuple[int, ...]:
    places = {stack: users_line(report, stack) for stack in {each.stack for each in report.issued}}
    lines = {stack: hash((PurePath(at.file).name, at.line)) for stack, at in places.items() if at}
    return tuple(lines.get(each.stack, 0) for each in report.issued)
