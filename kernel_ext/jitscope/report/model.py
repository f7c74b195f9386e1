"""The report: everything that one capture observed."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from jitscope.report.autograd import Partition
from jitscope.report.comparison import Comparison
from jitscope.report.findings import Finding, Gap
from jitscope.report.frames import Break, EntryPoint, Frame, ReusedFrame
from jitscope.report.fusion import Schedule
from jitscope.report.gpu import Target
from jitscope.report.graphs import Graph, Node, NodeSource
from jitscope.report.kernels import CodeLine, Kernel, Wrapper
from jitscope.report.passes import Edit, Pass, Vanished
from jitscope.report.record import NodeId, Record, StackId
from jitscope.report.source import Location, Region, SourceFile, Stack
from jitscope.report.timing import Check, HotFunction, Interval, Overhead, Timing

if TYPE_CHECKING:
    import graphviz

    from jitscope.analysis.descent import Subject
    from jitscope.analysis.fusion import FusionAnswer
    from jitscope.notebook.widget import Explorer

FORMAT_VERSION = 1


class Report(Record, dict=True, gc=True):
    """What the compiler did, and why. Displays as the explorer in a notebook.

    `files` starts with the file that the user ran. `built` is False when kernels were generated
    but not built. `seconds` is the time spent compiling. `partial` is empty for a run that
    reached its end, and otherwise says in a sentence why the report stops short of it. `redacted`
    says that the user's strings and comments have been replaced.
    """

    version: int
    torch_version: str
    built: bool = True
    seconds: float = 0.0
    findings: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()
    files: tuple[SourceFile, ...] = ()
    regions: tuple[Region, ...] = ()
    stacks: tuple[Stack, ...] = ()
    frames: tuple[Frame, ...] = ()
    reused: tuple[ReusedFrame, ...] = ()
    entry_points: tuple[EntryPoint, ...] = ()
    breaks: tuple[Break, ...] = ()
    graphs: tuple[Graph, ...] = ()
    node_sources: tuple[NodeSource, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    wrappers: tuple[Wrapper, ...] = ()
    passes: tuple[Pass, ...] = ()
    partitions: tuple[Partition, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    vanished: tuple[Vanished, ...] = ()
    targets: tuple[Target, ...] = ()
    timeline: tuple[Interval, ...] = ()
    overhead: tuple[Overhead, ...] = ()
    profile: tuple[HotFunction, ...] = ()
    timings: tuple[Timing, ...] = ()
    checks: tuple[Check, ...] = ()
    diff: Comparison | None = None
    partial: str = ""
    redacted: bool = False

    def sources(self, item: Node | Kernel | CodeLine) -> tuple[Location, ...]:
        """The locations that `item` came from. Callers come before the functions inlined there."""
        if not isinstance(item, Node | Kernel | CodeLine):
            raise TypeError(
                f"sources() takes a node, a kernel or a kernel line, not {type(item).__name__}"
            )
        nodes = [item] if isinstance(item, Node) else [self.node(node) for node in item.nodes]
        stacks = dict.fromkeys(stack for node in nodes for stack in node.stacks)
        if not isinstance(item, Node):
            lines = item.lines if isinstance(item, Kernel) else (item,)
            stacks |= dict.fromkeys(line.stack for line in lines if line.stack is not None)
        return tuple(dict.fromkeys(at for stack in stacks for at in self.stack(stack)))

    def stack(self, innermost: StackId) -> tuple[Location, ...]:
        """The locations of one call stack, outermost first."""
        locations = []
        current: StackId | None = innermost
        while current is not None:
            entry = self._stacks_by_id[current]
            locations.append(entry.location)
            current = entry.caller
        return tuple(reversed(locations))

    def node(self, node_id: NodeId) -> Node:
        return self._nodes_by_id[node_id]

    def all_graphs(self) -> Iterator[Graph]:
        """Every graph, with subgraphs and those of abandoned attempts."""
        pending = [*self.graphs]
        pending += [tried.graph for f in self.frames for tried in f.abandoned if tried.graph]
        for graph in pending:
            pending += graph.subgraphs
            yield graph

    def history(self, node: Node) -> tuple[tuple[Pass, Edit], ...]:
        """What each pass did to `node`, to what it came from, and to what it became."""
        from jitscope.analysis.descent import history

        return history(self, node)

    def why_no_kernel(self, subject: "Subject") -> tuple[Vanished, ...]:
        """The operations of a line, location or node that have no kernel of their own, and why."""
        from jitscope.analysis.vanished import why_no_kernel

        return why_no_kernel(self, subject)

    def why_not_fused(
        self, first: "Subject", second: "Subject", *, phase: str = "", target: str = ""
    ) -> "FusionAnswer":
        """Whether two lines, locations or nodes share a loop, and what keeps them apart if not."""
        from jitscope.analysis.fusion import why_not_fused

        return why_not_fused(self, first, second, phase=phase, target=target)

    def to_dot(self, graph: Graph | None = None) -> "graphviz.Digraph":
        """A drawing of `graph` (by default the first post-grad one), with kernels as clusters."""
        from jitscope.analysis.dot import to_dot

        return to_dot(self, graph)

    def lower(self, *kernels: Kernel, config: int | None = None) -> "Report":
        """A copy in which these Triton kernels, or else all, have their `stages` and resources.

        `config` is an index into `kernel.launch.configs`. By default it is the one that a real GPU
        chose, or else the first.
        """
        from jitscope.gpu.lowering import lower

        return self._derived(lower(self, kernels, config))

    def recompile(
        self,
        *,
        dynamic: bool | None = None,
        mode: str | None = None,
        target: str | None = None,
        options: Mapping[str, object] | None = None,
    ) -> "Report":
        """A copy with code generated anew from the Dynamo graphs, and the difference in `diff`.

        None of the user's code runs again. It works only in the process that made the report.
        """
        from jitscope.gpu.recompiling import recompile

        return self._derived(recompile(self, dynamic, mode, target, options or {}))

    def save(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        """Write the report as an offline page if `path` ends in `.html`, else as JSON.

        The file holds source code, file paths, names, shapes, error messages, and the numbers and
        strings that the code used, which include the elements of small constant tensors. It holds
        no input or weight, and no value of an environment variable. With `redact`, the strings,
        comments and messages of exceptions are replaced. Everything else stays.
        """
        from jitscope.report.privacy import shareable
        from jitscope.report.storage import encode, write_atomically

        report = shareable(self, redact=True) if redact or self.redacted else self
        if os.fspath(path).lower().endswith(".html"):
            from jitscope.export import html_page

            write_atomically(path, html_page(report).encode())
        else:
            write_atomically(path, encode(report))

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the compile's timeline as a JSON trace, which Perfetto opens."""
        from jitscope.analysis.perfetto import trace_events
        from jitscope.report.storage import write_atomically

        write_atomically(path, msgspec.json.encode(trace_events(self)))

    def widget(self) -> "Explorer":
        """This report's explorer, as an ipywidget. Every display of the report is linked to it."""
        from jitscope.notebook.output import explorer_of

        return explorer_of(self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        from jitscope.notebook.output import mime_bundle

        return mime_bundle(self)

    def __repr__(self) -> str:
        from jitscope.analysis.summary import headline

        return f"<Report: {headline(self)}>"

    def _derived(self, report: "Report") -> "Report":
        """New code comes from the real graph, which still has the values that were hidden."""
        from jitscope.report.privacy import shareable

        return report if report is self else shareable(report, redact=self.redacted)

    @cached_property
    def _stacks_by_id(self) -> dict[StackId, Stack]:
        return {stack.id: stack for stack in self.stacks}

    @cached_property
    def _nodes_by_id(self) -> dict[NodeId, Node]:
        return {node.id: node for graph in self.all_graphs() for node in graph.nodes}
