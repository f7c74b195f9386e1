"""What only a live capture knows is no difference from a log."""

from msgspec.structs import replace

from jitscope.report.data import ReportData
from jitscope.report.frames import Frame
from jitscope.report.graphs import Graph, Node


def equally_known(before: ReportData, after: ReportData) -> tuple[ReportData, ReportData]:
    if bool(before.logs) == bool(after.logs):
        return before, after
    return _as_logged(before), _as_logged(after)


def _as_logged(report: ReportData) -> ReportData:
    """Torch gives no compile id to a frame that it does not try."""
    tried = (each for each in report.frames if each.skip_cause not in ("no_tensors", "generator"))
    graphs = tuple(map(_graph, report.graphs))
    return replace(report, frames=tuple(map(_frame, tried)), graphs=graphs, schedules=())


def _frame(frame: Frame) -> Frame:
    guards = tuple(replace(guard, expected="") for guard in frame.guards)
    return replace(frame, guards=guards, owner="", stands_for="")


def _graph(graph: Graph) -> Graph:
    nodes, subgraphs = tuple(map(_node, graph.nodes)), tuple(map(_graph, graph.subgraphs))
    return replace(graph, nodes=nodes, subgraphs=subgraphs)


def _node(node: Node) -> Node:
    """A node with several results is printed with none."""
    is_tuple = len(node.values) > 1 or node.target.startswith("higher_order.")
    return replace(node, module="", values=() if is_tuple else node.values)
