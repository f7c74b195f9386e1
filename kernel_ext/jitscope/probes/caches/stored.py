"""Shows the graph and the code that a hit loaded."""

from msgspec.structs import replace

from jitscope.probes.caches.looks import Look
from jitscope.report.builder import ReportBuilder
from jitscope.report.graphs import Graph
from jitscope.report.record import FrameId, GraphId
from jitscope.traces.graph_text import parse_graph
from jitscope.traces.graphs import FrameGraphs, Origin
from jitscope.traces.output_code import read_output_code
from jitscope.traces.places import Places


def add_stored_code(look: Look, report: ReportBuilder) -> GraphId:
    """Their text quotes lines of whichever program stored them, so no node gets a line."""
    event, new_id = look.event, report.new_id
    maker = FrameGraphs(event.frame or FrameId(0), Places(new_id), new_id)
    maker.target = look.compilation.target if look.compilation else ""
    printed = parse_graph(look.stored_graph)
    graph = maker.graph(printed, "post_grad", event.phase, Origin(is_cached=True))
    if event.frame is None:  # A backward whose forward was compiled before the capture.
        graph = _without_frame(graph)
    kernels, wrapper = read_output_code(look.stored, graph, new_id)
    report.add(graph, *kernels, wrapper)
    return graph.id


def _without_frame(graph: Graph) -> Graph:
    return replace(graph, frame=None, subgraphs=tuple(map(_without_frame, graph.subgraphs)))
