"""The code generated for one post-grad graph, gathered until it can become part of the report."""

import ast
import re
import textwrap
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from jitscope.probes.inductor.loop_outline import loops_of
from jitscope.probes.inductor.tags import Listing, Tag, align
from jitscope.probes.recorder import Recorder
from jitscope.report.graphs import Graph
from jitscope.report.kernels import CodeLine, Kernel, Wrapper
from jitscope.report.loops import Loop
from jitscope.report.record import KernelId, NodeId
from jitscope.sequences import unique
from jitscope.traces.output_code import VALUE_STATEMENT

_SHARED_INDEX = re.compile(r"\s*(?:[xyz]|r\d*_)\d+ = ")
"""Triton writes a loop index at its first use, but it serves the whole kernel."""
_QUOTED_SOURCE = re.compile(r"\s*async_compile\.\w+\(.*?(r?'''.*''')", re.DOTALL)
_AHEAD_OF_TIME_LAUNCHER = re.compile(
    r"^void \w+::run_impl\(.*?^\} // \w+::run_impl", re.DOTALL | re.MULTILINE
)
_BY_PROXY = "aoti_torch_proxy_executor_call_function("
_UNTRACED = "Inductor wrote this outside the loop body of any one operation."


def is_value_statement(text: str) -> bool:
    """Whether a kernel's line loads, computes or stores a value, unlike loops and indices."""
    return bool(VALUE_STATEMENT.match(text))


@dataclass
class Callee:
    """A generated kernel, or one call into a library."""

    id: KernelId
    name: str
    kind: Literal["cpp", "triton", "extern"]
    lines: list[str] = field(default_factory=list)
    line_nodes: list[list[NodeId]] = field(default_factory=list)
    nodes: list[NodeId] = field(default_factory=list)
    symbol: str = ""
    """What the wrapper calls it, if that is not its name."""
    templates: set[NodeId] = field(default_factory=set)
    plans: dict[int, list[Loop]] = field(default_factory=dict)
    """By line, the loop as it was planned for each place that uses the kernel."""


class OutputCode:
    def __init__(self, graph: Graph, new_id: Callable[[], int]) -> None:
        self._graph = graph
        self._new_id = new_id
        self.callees: dict[str, Callee] = {}
        """Generated kernels by name, and extern calls by the name of their operation."""
        self.launches: dict[str, KernelId] = {}
        """The kernel that runs each operation."""
        self._launchers: list[tuple[str, Tag | None]] = []

    def define(self, name: str, definition: str) -> None:
        quoted = _QUOTED_SOURCE.match(definition)
        source = ast.literal_eval(quoted[1]) if quoted else definition
        is_triton = "@triton." in source
        if is_triton or 'extern "C"' in source:
            lines = source.strip("\n").split("\n")
            callee = Callee(KernelId(self._new_id()), name, "triton" if is_triton else "cpp", lines)
            callee.line_nodes = [[] for _ in lines]
            self.callees[name] = callee

    def link(self, name: str, listing: Listing) -> None:
        """Add the tags of one place that uses the kernel."""
        callee = self.callees[name]
        for place, tag in enumerate(align(callee.lines, listing)):
            if tag and not _SHARED_INDEX.match(callee.lines[place]):
                callee.line_nodes[place] += tag.nodes
            if tag and tag.loop:
                callee.plans.setdefault(place, []).append(tag.loop)

    def link_template(self, name: str, nodes: tuple[NodeId, ...]) -> None:
        """The fixed text of a template computes the template's own node."""
        callee = self.callees[name]
        for place, text in enumerate(callee.lines):
            if is_value_statement(text) and set(callee.line_nodes[place]) <= callee.templates:
                callee.line_nodes[place] += nodes
        callee.templates.update(nodes)
        # The nodes of a subgraph, such as a `score_mod`, are in no schedule.
        callee.nodes += (node for linked in callee.line_nodes for node in linked)

    def add_extern(self, operation: str, name: str, symbol: str, nodes: Iterable[NodeId]) -> None:
        callee = Callee(KernelId(self._new_id()), name, "extern", nodes=list(nodes), symbol=symbol)
        self.callees[operation] = callee
        self.launches[operation] = callee.id

    def add_launcher(self, module: str, function: str, listing: Listing) -> None:
        lines = _function_lines(module, function)
        if self._launchers:
            self._launchers.append(("", None))
        self._launchers += zip(lines, align(lines, listing), strict=True)

    def finish(self) -> tuple[list[Kernel], Wrapper]:
        """Kernels come in the order of their first launch."""
        wrapper, launched = [], {}
        for text, tag in self._launchers:
            callee = self._launched_by(text, tag)
            nodes = unique(tag.nodes) if tag else ()
            wrapper.append(CodeLine(text, nodes, callee.id if callee else None))
            if callee:
                launched[callee.id] = callee
                if callee.kind == "extern":
                    callee.lines.append(text.strip())
                    callee.line_nodes.append(callee.nodes)
        launched |= {each.id: each for each in self.callees.values()}
        kernels = [self._kernel(callee) for callee in launched.values()]
        return kernels, Wrapper(self._graph.id, tuple(wrapper))

    def _launched_by(self, text: str, tag: Tag | None) -> Callee | None:
        """Checks and comments are written along with a call, and may name its kernel too."""
        callee = self.callees.get(tag.call) if tag else None
        if callee is None or text.lstrip().startswith(("#", "//", "assert_")):
            return None
        # AOTInductor calls an operator that has no shim by its number.
        is_named = (callee.symbol or callee.name) in text or _BY_PROXY in text
        return callee if is_named else None

    def _kernel(self, callee: Callee) -> Kernel:
        lines = tuple(
            CodeLine(text, unique(nodes))
            if nodes or not is_value_statement(text)
            else CodeLine(text, unlinked=_UNTRACED)
            for text, nodes in zip(callee.lines, callee.line_nodes, strict=True)
        )
        graph, nodes = self._graph, tuple(sorted(set(callee.nodes)))
        loops: tuple[Loop, ...] = ()
        if callee.kind == "cpp":
            loops = loops_of(lines, callee.plans, is_template=bool(callee.templates))
        where = graph.phase, graph.target, graph.id
        return Kernel(callee.id, callee.name, callee.kind, *where, lines, nodes, loops=loops)


class CurrentOutput(threading.local):
    """The output code that this thread is generating."""

    def __init__(self, recorder: Recorder) -> None:
        self.current: OutputCode | None = None


def _function_lines(module: str, function: str) -> list[str]:
    """One function of a Python module. A C++ wrapper has none, and is shown whole.

    AOTInductor's is mostly a runtime that every model shares, around the model's `run_impl`.
    """
    if model := _AHEAD_OF_TIME_LAUNCHER.search(module):
        return model[0].split("\n")
    found = re.search(rf"^( *)def {re.escape(function)}\(.*\n(?:\1 .*\n|\n)*", module, re.MULTILINE)
    return textwrap.dedent(found[0] if found else module).strip("\n").split("\n")
