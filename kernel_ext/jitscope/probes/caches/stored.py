"""Shows the code that a hit loaded."""

from jitscope.probes.caches.looks import Look
from jitscope.report.builder import ReportBuilder
from jitscope.report.graphs import Graph
from jitscope.report.record import GraphId


def add_stored_code(look: Look, report: ReportBuilder) -> GraphId:
    event, target = look.event, look.compilation.target if look.compilation else "cpu"
    graph = Graph(GraphId(report.new_id()), "post_grad", event.phase, target, (), event.frame)
    report.add(graph)
    return graph.id
