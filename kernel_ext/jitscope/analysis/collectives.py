"""Finds the collectives in a report's graphs, in the order in which each graph launches them."""

import itertools
import re
from collections import defaultdict, deque
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from jitscope.analysis.links import stack_home, users_innermost
from jitscope.report.collectives import Collective
from jitscope.report.data import ReportData
from jitscope.report.graphs import Graph, Node
from jitscope.report.kernels import Kernel
from jitscope.report.record import FrameId, StackId
from jitscope.report.source import Location

_OPERATOR = re.compile(
    r"(?:\b_?c10d_functional(?:_autograd)?\.+|\bc10d\.|_c10d_functional_"
    r"|\bsymm_mem\.(?=\w*(?:all_|reduce_scatter))|\b_dtensor\.(?=shard_dim_alltoall))"
    r"(?!_wrap_tensor|mesh_)(\w+)"
)
_CONSTANT = re.compile(r"'[^']*'|\[[\d, ]*\]|(?<![\w.])\d+\b")
_SIZED = ("all_gather_into_tensor", "reduce_scatter_tensor")
_GROUP_SIZE = re.compile(r"\b(\d{1,6}), '[^']*'$")
_STAGES = ("post_grad", "aot", "dynamo")
_SCHEDULE = "inductor_collective_schedule"


def operator_of(target: str) -> str:
    """`all_reduce` for `torch.ops._c10d_functional.all_reduce_.default`. Empty for any other."""
    found = _OPERATOR.search(target)
    return found[1].strip("_").removesuffix("_out") if found else ""


def is_wait(collective: Collective) -> bool:
    return collective.operator.startswith("wait_")


def least_world_size(report: ReportData) -> int:
    """A gather or a scatter in a graph names the size of its process group."""
    sized = (each for each in report.collectives if each.operator.startswith(_SIZED))
    sizes = (int(size) for each in sized for size in _GROUP_SIZE.findall(each.settings))
    return max(report.world_size, *sizes, 0)


def users_line(report: ReportData, stack: StackId | None) -> Location | None:
    if stack is None:
        return None
    return users_innermost(report.stack(stack), report) or stack_home(report, stack)


def find_collectives(report: ReportData) -> tuple[Collective, ...]:
    calls: dict[int | None, list[Kernel]] = defaultdict(list)
    for kernel in report.kernels:
        if kernel.kind == "extern" and operator_of(kernel.name):
            calls[kernel.graph].append(kernel)
    by_frame: dict[FrameId | None, list[Graph]] = defaultdict(list)
    for graph in report.graphs:
        by_frame[graph.frame].append(graph)
    schedules = _logged_schedules(report)
    codes: dict[FrameId | None, object] = {
        each.id: (each.function, each.resumed_at or each.location) for each in report.frames
    }
    found: list[Collective] = []
    orders, numbers = set(), itertools.count(1)
    for frame, graphs in by_frame.items():
        own = [each for graph in _lowest(graphs) for each in _of_graph(report, graph, calls)]
        own = _as_logged(own, schedules.get(frame), frame)
        order = (
            codes.get(frame, frame),
            *((each.operator, each.settings, each.phase) for each in own),
        )
        is_new = order not in orders
        orders.add(order)
        found += (
            replace(each, number=next(numbers)) if is_new and not is_wait(each) else each
            for each in own
        )
    return tuple(found)


def rests_on_damage(report: ReportData) -> bool:
    """Whether the order of its collectives is another without the records that are damaged."""
    whole = tuple(each for each in report.artifacts if not each.is_damaged)
    return len(whole) < len(report.artifacts) and report.collectives != find_collectives(
        replace(report, artifacts=whole)
    )


def _lowest(graphs: list[Graph]) -> list[Graph]:
    """Those nearest to what ran, for the target that it ran on. Not every backend lowers."""
    for stage in _STAGES:
        if same := [each for each in graphs if each.stage == stage and each.phase != "joint"]:
            return [each for each in same if each.target == same[0].target]
    return []


def _of_graph(
    report: ReportData, graph: Graph, calls: dict[int | None, list[Kernel]]
) -> Iterator[Collective]:
    def described(operator: str, node: Node | None, kernel: Kernel | None) -> Collective:
        place = _place(report, graph, node)
        settings = ", ".join(_CONSTANT.findall(node.arguments)) if node else ""
        links = node.id if node else None, kernel.id if kernel else None
        return Collective(operator, graph.frame, graph.phase, settings, *links, *place)

    # Inductor may launch them in another order than the graph has them.
    for kernel in calls.get(graph.id, ()):
        operator, nodes = operator_of(kernel.name), list(map(report.node, kernel.nodes))
        own = (node for node in nodes if operator_of(node.target) == operator)
        yield described(operator, next(own, None) or next(iter(nodes), None), kernel)
    for node in () if calls.get(graph.id) else graph.nodes:
        if node.is_operation and (operator := operator_of(node.target)):
            yield described(operator, node, None)
    for inner in graph.subgraphs:
        if calls.get(inner.id) or not calls.get(graph.id):
            yield from _of_graph(report, inner, calls)


def _place(report: ReportData, graph: Graph, node: Node | None) -> tuple[Location | None, bool]:
    """A log has only a node's innermost line, and compiled autograd traces code of its own."""
    stack = node.stacks[0] if node and node.stacks else None
    at = users_line(report, stack)
    if at and users_innermost([at], report):
        return at, False
    frame = next((each for each in report.frames if each.id == graph.frame), None)
    around = (frame.caller, frame.resumed_at or frame.location) if frame else ()
    outer = users_innermost([each for each in around if each], report)
    return (outer, True) if outer else (at, False)


def _logged_schedules(report: ReportData) -> dict[FrameId | None, list[str]]:
    found: dict[FrameId | None, list[str]] = defaultdict(list)
    for artifact in report.artifacts:
        if artifact.name == _SCHEDULE:
            try:
                names = msgspec.json.decode(artifact.text, type=list[str | None])
            except msgspec.DecodeError:
                continue
            found[artifact.frame] += (operator_of(name) or name for name in names if name)
    return found


def _as_logged(
    own: list[Collective], logged: list[str] | None, frame: FrameId | None
) -> list[Collective]:
    """Where a log has Inductor's own word on the order, that counts. See `rests_on_damage`."""
    if not logged or logged == [each.operator for each in own]:
        return own
    waiting: dict[str, deque[Collective]] = defaultdict(deque)
    for each in own:
        waiting[each.operator].append(each)
    phases = {each.phase for each in own}
    if len(phases) > 1:  # A graph that came from a cache logs none, so it may cover only a part.
        return own
    unlinked = Collective("", frame, phases.pop() if phases else "forward")
    # With more or fewer calls of an operator than the code has, there is no telling which is which.
    known = {name for name, calls in waiting.items() if len(calls) == logged.count(name)}
    return [
        waiting[name].popleft() if name in known else replace(unlinked, operator=name)
        for name in logged
    ]
