"""Says where a group's compiles and collectives first differ from those of the largest group."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from jitscope.analysis.collectives import users_line
from jitscope.analysis.ranks.behaviour import Own, are_alike, print_of
from jitscope.analysis.ranks.facts import (
    Fact,
    ProcessGroups,
    collective_facts,
    compiles_of,
    frame_place,
)
from jitscope.analysis.ranks.grouping import Group
from jitscope.analysis.wording import plain_name, shortest_place
from jitscope.report.data import ReportData
from jitscope.report.ranks import Aspect, Divergence, Parting

_NOTHING = Fact("", "")


def divergence(most: Group, group: Group) -> Divergence | None:
    if (difference := most.behaviour.first_difference(group.behaviour)) is None:
        return None
    place, aspect = difference
    sides = [next(islice(compiles_of(each.report), place, None), None) for each in (most, group)]
    facts = [side.aspects.get(aspect, []) if side else [] for side in sides]
    frame = next(side.frame for side in reversed(sides) if side)
    expected, found = _first_unlike(aspect, facts, most.behaviour.own, group.behaviour.own)
    if expected is found:  # Only one side has the compile, and it stopped there.
        begun = Fact("", f"{plain_name(frame)} begins to be compiled")
        expected, found = (begun if side else _NOTHING for side in sides)
    location = found.location or expected.location or frame_place(frame)
    return Divergence(
        place,
        frame.label,
        plain_name(frame),
        aspect,
        expected.text,
        found.text,
        location,
        found.item,
    )


def _first_unlike(
    aspect: Aspect, sides: Sequence[list[Fact]], own: Own, others_own: Own
) -> tuple[Fact, Fact]:
    ours, theirs = sides
    if aspect == "graph" and (operations := _other_operations(ours, theirs)):
        ours, theirs = operations
    if aspect == "collectives":  # One that is left out is better named than the wait after it.
        starts = [[fact for fact in side if not fact.text.startswith("wait_")] for side in sides]
        if print_of(starts[0]) != print_of(starts[1]):
            ours, theirs = starts
    if aspect == "break":  # They have no order.
        shared = {fact.key for fact in ours} & {fact.key for fact in theirs}
        ours, theirs = ([fact for fact in side if fact.key not in shared] for side in sides)
    for one, other in zip_longest(ours, theirs, fillvalue=_NOTHING):
        if not are_alike(print_of([one]), own, print_of([other]), others_own):
            return one, other
    return _NOTHING, _NOTHING


def _other_operations(*sides: list[Fact]) -> list[list[Fact]]:
    """A graph's inputs come first. But if they are other ones, that is because its work is."""
    inputs = [[fact.key.split()[1] for fact in side if _is_input(fact)] for side in sides]
    work = [[fact for fact in side if not _is_input(fact)] for side in sides]
    is_telling = inputs[0] != inputs[1] and print_of(work[0]).digest != print_of(work[1]).digest
    return work if is_telling else []


def _is_input(fact: Fact) -> bool:
    return fact.key.startswith("placeholder ")


def parting(most: Group, group: Group) -> Parting | None:
    """By what ran, if both reports know that. Otherwise by what their graphs hold."""
    if most.report.issued and group.report.issued:
        number = most.behaviour.parts_at(group.behaviour)
        if number is None:
            return None
        expected, found = (_issued(each.report, number) for each in (most, group))
        if expected.text == found.text and expected.location and found.location:
            expected, found = (
                each._replace(text=f"{each.text} at {shortest_place(at)}")
                for each, at in ((expected, expected.location), (found, found.location))
            )
        return Parting(number, True, expected.text, found.text, found.location or expected.location)
    if most.report.partial or group.report.partial:  # Any backward may have been yet to come.
        return None
    pairs = zip_longest(_started(most.report), _started(group.report), fillvalue=_NOTHING)
    for number, (expected, found) in enumerate(pairs, 1):
        if expected.key != found.key:
            location = found.location or expected.location
            return Parting(number, False, expected.text, found.text, location)
    return None


def _started(report: ReportData) -> Iterator[Fact]:
    starts = (each for each in report.collectives if each.number)
    return collective_facts(starts, ProcessGroups())


def _issued(report: ReportData, number: int) -> Fact:
    each = next((each for each in report.issued if each.number == number), None)
    if each is None:
        is_forgotten = number < report.issued[0].number
        return Fact("", "a collective that is no longer recorded") if is_forgotten else _NOTHING
    module = f" for {each.module}" if each.module else ""
    return Fact("", f"{each.operator}({each.inputs}){module}", users_line(report, each.stack))
