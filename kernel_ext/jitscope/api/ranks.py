"""Makes one report of those of a job's ranks, and takes a rank's out of it again."""

from collections.abc import Iterable
from typing import get_args

from msgspec.structs import astuple, replace

from jitscope.analysis.collectives import find_collectives, least_world_size, rests_on_damage
from jitscope.analysis.compare.reports import compare, with_comparison
from jitscope.analysis.ranks import findings
from jitscope.analysis.ranks.divergence import divergence, parting
from jitscope.analysis.ranks.facts import lost_records
from jitscope.analysis.ranks.grouping import Group, Grouping
from jitscope.analysis.ranks.tallies import Tallies
from jitscope.analysis.ranks.words import ranks_text
from jitscope.report.data import RankGroup, Ranks, ReportData
from jitscope.report.findings import Severity
from jitscope.report.privacy import shareable
from jitscope.report.ranks import Rank

MAX_COMPARED = 16
"""The largest groups after the first, whose reports get a whole comparison with it."""
_MOST_MISSING = 100_000


def merged(reports: Iterable[tuple[int, ReportData]]) -> ReportData:
    """Of explained reports with their ranks. Only one for each group is held at a time."""
    grouping, tallies = Grouping(), Tallies()
    members: dict[int, Rank] = {}
    is_redacted, world_size = False, 0
    for rank, report in reports:
        if rank in members:
            raise ValueError(f"There are two reports of rank {rank}.")
        report = _alone(report)
        report = replace(report, collectives=find_collectives(report))  # An old file has none.
        grouping.add(rank, report)
        tallies.add(rank, report)
        members[rank] = _member(rank, report)
        is_redacted |= report.redacted
        world_size = max(world_size, rank + 1, least_world_size(report))
        del report  # The next is read before the name is bound again.
    if not members:
        raise ValueError("There is no rank's report to merge.")
    most, *others = groups = grouping.groups()
    places = {rank: place for place, group in enumerate(groups) for rank in group.ranks}
    ranks = Ranks(
        tuple(replace(members[rank], group=places[rank]) for rank in sorted(members)),
        (
            RankGroup(tuple(most.ranks), most.shown),
            *(_against(most, group, at < MAX_COMPARED) for at, group in enumerate(others)),
        ),
        tuple(n for n in range(min(world_size, _MOST_MISSING)) if n not in members),
        tallies.compiles(),
        tallies.caches(),
    )
    found = (
        *findings.findings(
            ranks, are_logs=bool(most.report.logs), caveats=findings.caveats(groups)
        ),
        *most.report.findings,
    )
    ordered = sorted(found, key=lambda each: get_args(Severity).index(each.severity))
    whole = replace(most.report, ranks=ranks, findings=tuple(ordered))
    return shareable(whole, redact=True) if is_redacted else whole


def report_of(report: ReportData, rank: int) -> ReportData:
    if report.ranks is None:
        raise ValueError("This report is of one process. `jitscope.load` of a folder has ranks.")
    for group in report.ranks.groups:
        if rank in group.ranks:
            return _alone(report) if group.report is None else group.report
    held = ranks_text(each.number for each in report.ranks.members)
    raise ValueError(f"There is no rank {rank!r}. The report has {held}.")


def _member(rank: int, report: ReportData) -> Rank:
    label = report.frames[-1].label if report.frames else ""
    issued = report.issued[-1].number if report.issued else 0
    return Rank(rank, 0, report.seconds, report.partial, lost_records(report), label, issued)


def _alone(report: ReportData) -> ReportData:
    own = tuple(each for each in report.findings if each.kind not in findings.KINDS)
    return replace(ReportData(*astuple(report)), ranks=None, findings=own)


def _against(most: Group, group: Group, is_compared: bool) -> RankGroup:
    report = group.report
    if is_compared:
        names = f"rank {most.shown}", f"rank {group.shown}"
        report = replace(
            report, diff=with_comparison(report, compare(most.report, report, names)).diff
        )
    differences = divergence(most, group), parting(most, group)
    is_doubtful = rests_on_damage(report) or rests_on_damage(most.report)
    return RankGroup(tuple(group.ranks), group.shown, report, *differences, is_doubtful)
