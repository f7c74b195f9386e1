"""What the caches are called, and which frame a look into one was for."""

from collections import defaultdict
from typing import NamedTuple

from jitscope.analysis.wording import function_name
from jitscope.report.caches import CacheEvent, CacheName
from jitscope.report.data import ReportData
from jitscope.report.graphs import Graph
from jitscope.report.record import FrameId
from jitscope.report.source import Location

NAMES: dict[CacheName, str] = {
    "autograd": "AOTAutograd cache",
    "fx_graph": "FX graph cache",
    "kernel": "kernel cache",
}


class FrameFacts(NamedTuple):
    """All that a report has about the frame of some looks."""

    looks: list[CacheEvent]
    graphs: list[Graph]
    definition: Location | None = None


def facts_by_frame(report: ReportData) -> dict[FrameId | None, FrameFacts]:
    found: dict[FrameId | None, FrameFacts] = defaultdict(lambda: FrameFacts([], []))
    found.update({each.id: FrameFacts([], [], each.location) for each in report.frames})
    for event in report.caches:
        found[event.frame].looks.append(event)
    for graph in report.graphs:
        found[graph.frame].graphs.append(graph)
    return found


def subject_of(event: CacheEvent, report: ReportData) -> str:
    """Such as "the backward of `step` (0/1)". The label is given only where it tells two apart."""
    frame = next((each for each in report.frames if each.id == event.frame), None)
    if frame is None:
        return "a backward" if event.phase == "backward" else "a graph"
    name = function_name(frame)
    if any(each is not frame and function_name(each) == name for each in report.frames):
        name += f" ({frame.label})"
    return f"the backward of {name}" if event.phase == "backward" else name
