"""Sorts ranks into groups as they come, and keeps one report for each group."""

from collections import defaultdict
from dataclasses import dataclass, field

from jitscope.analysis.ranks.behaviour import Behaviour, behaviour_of
from jitscope.report.data import ReportData


@dataclass(eq=False)
class Group:
    """`report` and `behaviour` are those of the rank `shown`, which is the one that shows most."""

    shown: int
    report: ReportData
    behaviour: Behaviour
    ranks: list[int]
    witnesses: list[Behaviour] = field(default_factory=list)
    """Of two whole ranks. One alone leaves open whether a number is its own, or a constant."""

    uses_own_number: bool = False

    def admits(self, behaviour: Behaviour) -> bool:
        return all(map(behaviour.agrees_with, (self.behaviour, *self.witnesses)))


class Grouping:
    def __init__(self) -> None:
        self._by_outline: dict[object, list[Group]] = defaultdict(list)
        self._unsettled: list[Group] = []
        """Those that have only partial ranks, and so no outline."""
        self._partial: dict[int, Behaviour] = {}

    def add(self, rank: int, report: ReportData) -> None:
        behaviour = behaviour_of(report, rank)
        outline = behaviour.outline
        if outline is None:
            self._partial[rank] = behaviour
            candidates = self._groups()
        else:
            candidates = [*self._by_outline[outline], *self._unsettled]
        group = next((each for each in candidates if each.admits(behaviour)), None)
        if group is not None:
            group.uses_own_number |= behaviour.uses_own_number(group.behaviour)
        if group is None:
            group = Group(rank, report, behaviour, [])
            self._unsettled.append(group)
        elif behaviour.extent > group.behaviour.extent:
            group.shown, group.report, group.behaviour = rank, report, behaviour
        group.ranks.append(rank)
        if outline is not None:
            if not group.witnesses:
                self._unsettled.remove(group)
                self._by_outline[outline].append(group)
            group.witnesses = [*group.witnesses, behaviour][:2]

    def groups(self) -> list[Group]:
        """The largest first. A partial rank goes with the largest that it does not contradict."""
        groups = self._groups()
        homes = {rank: group for group in groups for rank in group.ranks}
        for group in groups:
            group.ranks = [n for n in group.ranks if n not in self._partial or n == group.shown]
        groups.sort(key=_precedence)
        for rank, behaviour in self._partial.items():
            if rank != homes[rank].shown:
                agreeing = (group for group in groups if group.admits(behaviour))
                next(agreeing, homes[rank]).ranks.append(rank)
        for group in groups:
            group.ranks.sort()
        return sorted(groups, key=_precedence)

    def _groups(self) -> list[Group]:
        return [*(group for same in self._by_outline.values() for group in same), *self._unsettled]


def _precedence(group: Group) -> tuple[int, bool, int]:
    return -len(group.ranks), group.behaviour.is_partial, min(group.ranks)
