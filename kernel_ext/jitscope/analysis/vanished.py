"""Why an operation that Dynamo traced has no kernel of its own."""

import collections
from collections.abc import Iterator

from jitscope.analysis.links import Descent, Subject, home, nodes_of
from jitscope.analysis.wording import short_place
from jitscope.report.data import ReportData
from jitscope.report.graphs import TRACED_STAGES, Graph, Node
from jitscope.report.passes import Edit, Pass, VanishCause, Vanished
from jitscope.report.record import GraphId, NodeId
from jitscope.sequences import reach

_TEXTS: dict[VanishCause, str] = {
    "view": "It is a view, which changes only how memory is indexed.",
    "no_op": "It leaves its operand as it is, so nothing was traced for it.",
    "unused": "Its result is never used, so it was removed as dead code.",
    "folded": "It was worked out while compiling, as part of a constant.",
    "size": "It computes a size, a number or a check, which the wrapper handles in Python.",
    "unknown": "No generated code computes it, and the compiler did not record why.",
}
_PICKS_RESULT = "It only picks one result of the operation before it."
_NEEDS_NO_DATA = "It reads no tensor, so it became a constant or an index in the code that uses it."
_SETS_MODE = "It computes no tensor. Tracing took its effect into account."


def find_vanished(report: ReportData) -> tuple[Vanished, ...]:
    finished = {wrapper.graph for wrapper in report.wrappers}
    finished -= {each.graph for each in report.caches if each.skipped}  # Its links are unknown.
    lowered = [g for g in report.graphs if g.id in finished and g.phase == "forward"]
    finder = _Finder(report)
    return tuple(
        vanished
        for post_grad in lowered
        for graph in report.graphs
        if graph.stage in TRACED_STAGES and graph.frame == post_grad.frame
        for vanished in finder.in_graph(graph, post_grad.target)
    )


def why_no_kernel(report: ReportData, subject: Subject) -> tuple[Vanished, ...]:
    # Twin of tabs/passes/vanished.ts, held to tests/twins/links.json.
    nodes = nodes_of(report, subject)
    if isinstance(subject, Node):
        nodes = set(Descent(report, without=("gradient",)).came_from(subject.id))
    return tuple(vanished for vanished in report.vanished if vanished.node in nodes)


class _Finder:
    def __init__(self, report: ReportData) -> None:
        self._report = report
        self._descent = Descent(report, without=("gradient", "merged", "saved"))
        self._graphs = {node.id: graph for graph in report.all_graphs() for node in graph.nodes}
        self._computed = {node for kernel in report.kernels for node in kernel.nodes}
        self._dead = {node for graph in report.graphs for node in graph.dead}
        self._survivors = {
            merged: node
            for graph in report.all_graphs()
            for node in graph.nodes
            for link in node.links
            if link.kind == "merged"
            for merged in link.nodes
        }
        self._removals: dict[NodeId, list[tuple[Pass, Edit]]] = collections.defaultdict(list)
        for run in report.passes:
            for edit in run.edits:
                for node in edit.nodes if edit.action == "removed" else ():
                    self._removals[node].append((run, edit))
        edits = (edit for run in report.passes for edit in run.edits)
        folded = (node for edit in edits if edit.cause == "folded" for node in edit.nodes)
        self._fed_a_constant = set(reach(folded, lambda node: report.node(node).inputs))

    def in_graph(self, graph: Graph, target: str) -> Iterator[Vanished]:
        later = {
            node: [n for n in self._descent.became(node)[1:] if self._graphs[n].target == target]
            for node in (each.id for each in graph.nodes)
        }
        opaque: set[GraphId] = set()
        for node in graph.nodes:
            if not self._computed.isdisjoint(later[node.id]):
                # Such as flex attention's, which is part of a kernel.
                opaque.update(node.subgraphs)
            elif node.is_operation and not node.subgraphs:
                yield Vanished(node.id, target, *self._why(node, later[node.id]))
        for subgraph in graph.subgraphs:
            if subgraph.id not in opaque:
                yield from self.in_graph(subgraph, target)

    def _why(self, node: Node, later: list[NodeId]) -> tuple[VanishCause, str]:
        report = self._report
        final = [report.node(n) for n in later if self._graphs[n].stage == "post_grad"]
        final = [each for each in final if each.op != "placeholder"]
        if node.values and not _is_tensor(node):
            return _plain("size")
        if final:
            return _why_not_computed(report, final)
        if not node.values:
            return "no_op", _SETS_MODE
        for each in later:
            if each in self._survivors:
                place = home(report, self._survivors[each])
                twin = f"what {short_place(place)} computes" if place else "another operation"
                return "merged", f"It repeats {twin}, so the two were merged and share one kernel."
        if self._fed_a_constant.intersection(later):
            return _plain("folded")
        if removals := [removal for each in later for removal in self._removals[each]]:
            return _why_removed(*removals[-1])
        if any(n in self._dead or self._graphs[n].stage == "aot" for n in (node.id, *later)):
            return _plain("unused")
        return ("view", _PICKS_RESULT) if node.target == "operator.getitem" else _plain("no_op")


def _why_not_computed(report: ReportData, final: list[Node]) -> tuple[VanishCause, str]:
    tensors = [node for node in final if _is_tensor(node)]
    work = [node for node in tensors if not node.is_view and node.target != "operator.getitem"]
    if not tensors:
        return _plain("size")
    if not work:
        return _plain("view") if any(node.is_view for node in tensors) else ("view", _PICKS_RESULT)
    if any(node.op == "get_attr" for node in work):
        return _plain("folded")
    if all(node.target.startswith("aten.empty") for node in work):
        return "no_op", "It only allocates memory, which the wrapper does."
    if all(node.target == "aten.cat.default" for node in work):
        return "no_op", "Its operands are written straight into their places in the result."

    def tensor_operands(node: Node) -> Iterator[Node]:
        return filter(_is_tensor, map(report.node, node.inputs))

    if not any(node.op == "placeholder" for node in reach(work, tensor_operands)):
        return "folded", _NEEDS_NO_DATA
    return _plain("unknown")


def _is_tensor(node: Node) -> bool:
    return any(value.shape is not None for value in node.values)


def _why_removed(run: Pass, edit: Edit) -> tuple[VanishCause, str]:
    if edit.cause == "unused":
        return _plain("unused")
    by = f"the pattern `{edit.pattern}`" if edit.pattern else f"`{run.name}`"
    if edit.cause == "bypassed":
        return "no_op", f"It changes nothing, so {by} removed it."
    return "rewritten", f"It was removed by {by}, which left no code for it."


def _plain(cause: VanishCause) -> tuple[VanishCause, str]:
    return cause, _TEXTS[cause]
