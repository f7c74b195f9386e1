"""What the caches are called, and which frame a look into one was for."""

import re
from collections import defaultdict
from typing import NamedTuple

from jitscope.analysis.wording import function_name
from jitscope.report.caches import CacheEvent, CacheName
from jitscope.report.data import ReportData
from jitscope.report.graphs import Graph, Node
from jitscope.report.record import FrameId
from jitscope.report.source import Location

NAMES: dict[CacheName, str] = {
    "autograd": "AOTAutograd cache",
    "fx_graph": "FX graph cache",
    "kernel": "kernel cache",
}

_PLACEHOLDER = re.compile(r"L\['t(\d+)'\]")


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


def inputs_of(event: CacheEvent, report: ReportData) -> list[Node]:
    """From a graph of the frame that has as many inputs as the key."""
    count = sum(part.name.startswith("example_inputs[") for part in event.parts)
    stage = "dynamo" if event.cache == "autograd" else "aot"
    for graph in report.graphs:
        if (graph.frame, graph.stage, graph.phase) == (event.frame, stage, event.phase):
            inputs = [node for node in graph.nodes if node.op == "placeholder"]
            if len(inputs) == count:
                return inputs
    return []


def guard_of(event: CacheEvent, report: ReportData) -> str:
    """Torch numbers the inputs that are symbolic integers. Those get the user's names."""
    sizes = [n for n in inputs_of(event, report) if [v.dtype for v in n.values] == ["int"]]
    # Whether torch counts a constant or an unbacked size cannot be told from the graph.
    is_certain = all(re.fullmatch(r"s\d+", each.values[0].text) for each in sizes)
    names = {str(place): each.label for place, each in enumerate(sizes) if is_certain}
    return _PLACEHOLDER.sub(lambda m: names.get(m[1]) or f"dynamic_sizes[{m[1]}]", event.guard)


def subject_of(event: CacheEvent, report: ReportData) -> str:
    """Such as "the backward of `step` (0/1)". The label is given only where it tells two apart."""
    frame = next((each for each in report.frames if each.id == event.frame), None)
    if frame is None:
        return "a backward" if event.phase == "backward" else "a graph"
    name = function_name(frame)
    if any(each is not frame and function_name(each) == name for each in report.frames):
        name += f" ({frame.label})"
    return f"the backward of {name}" if event.phase == "backward" else name
