"""Finds the kernel or node behind a line of generated code that was on Python's stack."""

import linecache
import re
from collections.abc import Iterator
from typing import NamedTuple

from jitscope.analysis.collectives import operator_of
from jitscope.probes.sources import Sources
from jitscope.report.builder import ReportBuilder
from jitscope.report.graphs import Graph, Node
from jitscope.report.kernels import Kernel, Wrapper
from jitscope.report.record import StackId

_FX_FILE = "<eval_with_key>"
_INDUCTORS_FILE = re.compile(r"[/\\]c[a-z2-7]{51}\.py$")
_ASSIGNED = re.compile(r"(\w+)(?: ?: .*?)? = ")


class Origin(NamedTuple):
    item: int | None = None
    stack: StackId | None = None


def is_generated(file: str) -> bool:
    return file.startswith(_FX_FILE) or bool(_INDUCTORS_FILE.search(file))


def origin_of(file: str, line: int, report: ReportBuilder, sources: Sources) -> Origin:
    """Several graphs may have the very same code. Then only what they agree on is known."""
    lines = [text.strip() for text in linecache.getlines(file)]
    if not 0 < line <= len(lines):
        return Origin()
    find = _nodes_at if file.startswith(_FX_FILE) else _kernels_at
    found = dict(find(lines, line - 1, report))
    stacks = [node.stacks[0] if node.stacks else None for node in found.values()]
    ends = {sources.locations(stack) for stack in stacks}
    return Origin(
        next(iter(found)) if len(found) == 1 else None, stacks[0] if len(ends) == 1 else None
    )


def _kernels_at(lines: list[str], at: int, report: ReportBuilder) -> Iterator[tuple[int, Node]]:
    """Of each wrapper whose whole text stands around that line."""
    calls = {each.id: each for each in report.items(Kernel) if operator_of(each.name)}
    graphs = {graph.id: graph for graph in report.items(Graph)}
    for wrapper in report.items(Wrapper):
        for place, line in enumerate(wrapper.lines[: at + 1]):
            if line.kernel in calls and line.text.strip() == lines[at] and wrapper.graph in graphs:
                own = [each.text.strip() for each in wrapper.lines]
                if lines[at - place :][: len(own)] == own:
                    kernel, nodes = calls[line.kernel], graphs[wrapper.graph].nodes
                    yield from ((kernel.id, node) for node in nodes if node.id in kernel.nodes)


def _nodes_at(lines: list[str], at: int, report: ReportBuilder) -> Iterator[tuple[int, Node]]:
    """Of each frame that has a graph with just the statements of this code, its latest such."""
    names = [found[1] if (found := _ASSIGNED.match(text)) else "" for text in lines]
    assigned, latest = set(names) - {"args_iter"}, {}  # That unpacks the inputs of an AOT graph.
    for graph in report.items(Graph):
        operations = {node.name: node for node in graph.nodes if node.is_operation}
        node = operations.get(names[at])
        is_same = operations.keys() <= assigned <= {"", *(each.name for each in graph.nodes)}
        if node and is_same and operator_of(node.target):
            latest[graph.frame, graph.phase] = node
    return ((node.id, node) for node in latest.values())
