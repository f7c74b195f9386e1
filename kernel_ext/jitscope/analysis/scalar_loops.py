"""Findings about loops that Inductor did not vectorise, for those who asked for assembly."""

from collections.abc import Iterator

from jitscope.analysis.links import home, users_innermost
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.kernels import Kernel
from jitscope.report.loops import Loop
from jitscope.report.source import Location

MOST_TOLD = 3
LEAST_SHARE = 0.01
"""Of the trips of its kernel's busiest loop. Below that, a loop is not worth a finding."""


def scalar_loops(report: ReportData) -> Iterator[Finding]:
    """One for each place, starting with the loops that run most often."""
    others = {target.name for target in report.targets if not target.present}
    lowered = (each for each in report.kernels if each.listings and each.target not in others)
    found = [
        (kernel, loop)
        for kernel in lowered
        for loop in kernel.loops
        if loop.kind == "elements" and loop.why_scalar and not _is_slight(loop, kernel)
    ]
    places: dict[Location | None, tuple[Kernel, Loop]] = {}
    for kernel, loop in sorted(found, key=lambda each: -(each[1].runs or 0)):
        places.setdefault(_place(report, loop), (kernel, loop))
    for at, (kernel, loop) in list(places.items())[:MOST_TOLD]:
        text = f"A loop is not vectorised. {loop.why_scalar}"
        item = loop.nodes[0] if loop.nodes else kernel.id
        yield Finding("scalar_loop", "info", text, loop.advice, at, item)


def _is_slight(loop: Loop, kernel: Kernel) -> bool:
    most = max(each.runs or 0 for each in kernel.loops)
    return loop.runs is not None and loop.runs < most * LEAST_SHARE


def _place(report: ReportData, loop: Loop) -> Location | None:
    nodes = map(report.node, loop.nodes)
    places = (users_innermost(report.sources(node), report) or home(report, node) for node in nodes)
    return next(filter(None, places), None)
