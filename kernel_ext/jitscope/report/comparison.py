"""How a report differs from an earlier one. Of the earlier report, only what differs is kept."""

from typing import Literal

from jitscope.report.caches import MissCause
from jitscope.report.record import Record
from jitscope.report.source import Location
from jitscope.report.timing import Spread

Subject = Literal["break", "frame", "guard", "node", "kernel"]


class Entry(Record):
    """An item as one of the two reports has it. `item` is its id in that report."""

    text: str
    item: int
    location: Location | None = None


class LinePair(Record):
    """Two lines of a kernel, side by side. `index` is the place of `after` in the later kernel."""

    before: str | None = None
    after: str | None = None
    index: int | None = None
    same: bool = False


class Change(Record):
    """An item that was added, removed, or changed in its `aspect`.

    `location` is in the later report's source, also for an item that is gone.
    """

    before: Entry | None = None
    after: Entry | None = None
    aspect: str = ""
    location: Location | None = None
    lines: tuple[LinePair, ...] = ()
    omitted_lines: int = 0


class ChangeGroup(Record):
    """`total` also counts changes that were left out, and `same` the items that did not change."""

    subject: Subject
    title: str
    changes: tuple[Change, ...]
    total: int
    same: int


class Measure(Record):
    """One figure for both reports. None means unknown."""

    name: str
    unit: Literal["count", "bytes", "seconds"]
    before: float | None
    after: float | None


class SpeedChange(Record):
    """The time of one compiled call in both reports, and in words how they compare."""

    name: str
    before: Spread
    after: Spread
    verdict: str


class Comparison(Record):
    """`before` and `after` name the sides. It is false when they compiled to the same thing.

    Times vary from run to run, so `phases` and `speeds` never count as a change, and neither do
    the `misses` in a cache. `target` is the later side's, if only one was compared. `caveat` says
    what the comparison cannot show.
    """

    before: str
    after: str
    gist: str
    measures: tuple[Measure, ...] = ()
    phases: tuple[Measure, ...] = ()
    groups: tuple[ChangeGroup, ...] = ()
    target: str = ""
    caveat: str = ""
    speeds: tuple[SpeedChange, ...] = ()
    misses: tuple[MissCause, ...] = ()

    def __bool__(self) -> bool:
        counts = [(each.before, each.after) for each in self.measures if each.unit == "count"]
        is_unsettled = any(None in pair for pair in counts)  # A partial report has no totals.
        differs = any(each.before != each.after for each in self.measures)
        return bool(self.groups) or differs or is_unsettled

    @property
    def breaks(self) -> tuple[Change, ...]:
        return self._changes("break")

    @property
    def frames(self) -> tuple[Change, ...]:
        return self._changes("frame")

    @property
    def guards(self) -> tuple[Change, ...]:
        return self._changes("guard")

    @property
    def nodes(self) -> tuple[Change, ...]:
        return self._changes("node")

    @property
    def kernels(self) -> tuple[Change, ...]:
        return self._changes("kernel")

    def _changes(self, subject: Subject) -> tuple[Change, ...]:
        groups = (group for group in self.groups if group.subject == subject)
        return tuple(change for group in groups for change in group.changes)
