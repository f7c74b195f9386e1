"""What tells the ranks of one job apart. `data.py` has the records that hold whole reports."""

from typing import Literal

from jitscope.report.caches import CacheName
from jitscope.report.graphs import Phase
from jitscope.report.record import Record
from jitscope.report.source import Location

Aspect = Literal["frame", "break", "graph", "code", "collectives"]


class Rank(Record):
    """`group` is a place in `Ranks.groups`. `partial` says why its report stops early.

    `lost` counts the records of its log that were damaged. `last_compile` is the label of its
    latest, and `issued` counts the collectives that it started, where that is known.
    """

    number: int
    group: int
    seconds: float
    partial: str = ""
    lost: int = 0
    last_compile: str = ""
    issued: int = 0


class Divergence(Record):
    """The first compile in which a group differs from the largest, and the first thing in it.

    `expected` is what the largest group has there and `found` what this one has. One is empty where
    that side has nothing more. `item` is the id of `found`, in this group's report. `place`
    counts the compiles before it.
    """

    place: int
    label: str
    function: str
    aspect: Aspect
    expected: str
    found: str
    location: Location | None = None
    item: int | None = None


class Parting(Record):
    """The first collective in which a group differs from the largest.

    `number` is an `Issued.number` if it `was_issued`, and otherwise a `Collective.number`.
    `expected` and `found` are as in a `Divergence`.
    """

    number: int
    was_issued: bool
    expected: str
    found: str
    location: Location | None = None


class CompileTimes(Record):
    """The `seconds` that one compile took on each of the `ranks` that finished it."""

    label: str
    function: str
    location: Location | None
    ranks: tuple[int, ...]
    seconds: tuple[float, ...]


class CacheOutcomes(Record):
    """The ranks by what one cache did for one compile. Of several looks, a miss counts first."""

    label: str
    function: str
    location: Location | None
    phase: Phase
    cache: CacheName
    hit: tuple[int, ...] = ()
    miss: tuple[int, ...] = ()
    bypass: tuple[int, ...] = ()
