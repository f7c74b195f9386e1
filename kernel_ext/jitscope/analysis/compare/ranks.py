"""Finds where several reports of one program, such as one for each rank, part ways."""

from collections.abc import Hashable, Iterator, Mapping

from jitscope.analysis.compare.dynamo import condition
from jitscope.analysis.compare.reports import compare
from jitscope.analysis.compare.text import change_lines
from jitscope.analysis.ranks.behaviour import behaviour_of
from jitscope.analysis.wording import listed, sentence, short_place
from jitscope.report.comparison import Comparison
from jitscope.report.data import ReportData


def camps(reports: Mapping[str, ReportData]) -> list[list[str]]:
    """The names of reports that agree with each other. The largest camp comes first."""
    found: list[list[str]] = []
    known: dict[Hashable, list[str]] = {}
    # A partial report agrees with any that it does not contradict, so it should not lead a camp.
    for name, report in sorted(reports.items(), key=lambda each: bool(each[1].partial)):
        key = _fingerprint(report) or name
        if key not in known:
            agreeing = (camp for camp in found if _agree(reports[camp[0]], report))
            known[key] = next(agreeing, [])
            found += [] if known[key] else [known[key]]
        known[key].append(name)
    return sorted(found, key=len, reverse=True)


def _fingerprint(report: ReportData) -> Hashable:
    """Reports with equal ones need no comparing. None for one that leaves a part unknown."""
    compiles = behaviour_of(report, 0).compiles
    if not compiles or any("code" not in each for each in compiles):
        return None
    guards = tuple(condition(guard) for frame in report.frames for guard in frame.guards)
    sizes = tuple(len(graph.nodes) for graph in report.graphs), len(report.kernels)
    return tuple(tuple(each.values()) for each in compiles), hash(guards), sizes


def _agree(one: ReportData, other: ReportData) -> bool:
    found = compare(one, other, ("", ""))
    return not (found.groups if one.partial or other.partial else found)


def divergence(comparison: Comparison, names: list[str], others: list[str]) -> Iterator[str]:
    """Points at a likely cause: what Dynamo met comes before what follows from it."""
    verb = "diverges" if len(names) == 1 else "diverge"
    start = f"{listed(names)} {verb} from {listed(others)}"
    kinds = comparison.breaks, comparison.nodes, comparison.frames, comparison.guards
    changes = [change for kind in (*kinds, comparison.kernels) for change in kind]
    for change in changes:
        entry = change.after or change.before
        if entry and (at := entry.location):
            yield f"{start} at {short_place(at)}: {at.text.strip()}"
            yield from change_lines(change)
            return
    yield f"{start}. {sentence(comparison.gist)}."
