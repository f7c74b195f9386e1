"""The report: everything that one capture observed."""

from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec.structs import replace

from jitscope.report.autograd import Partition
from jitscope.report.caches import CacheEvent
from jitscope.report.collectives import Collective, Issued
from jitscope.report.comparison import Comparison
from jitscope.report.exports import Export
from jitscope.report.failures import BackendFailure, Bypass
from jitscope.report.findings import Finding, Gap
from jitscope.report.frames import Break, EntryPoint, Frame, ReusedFrame
from jitscope.report.fusion import Schedule
from jitscope.report.gpu import Target
from jitscope.report.graphs import Graph, Node, NodeSource
from jitscope.report.kernels import CodeLine, Kernel, Wrapper
from jitscope.report.logs import Artifact, Log
from jitscope.report.numbers import CallCheck
from jitscope.report.passes import Pass, Vanished
from jitscope.report.ranks import CacheOutcomes, CompileTimes, Divergence, Parting, Rank
from jitscope.report.record import NodeId, Record, StackId
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Location, Region, SourceFile, Stack
from jitscope.report.speed import CallTime, Machine, Untimed
from jitscope.report.timing import Check, HotFunction, Interval, Overhead, Timing

FORMAT_VERSION = 1


class RankGroup(Record):
    """Ranks that behave alike. `report` is that of the rank `shown`, and has ids of its own.

    The largest group has none, because the report around it is that group's. `is_doubtful`
    says that its order of collectives, or the largest group's, rests on a damaged record.
    """

    ranks: tuple[int, ...]
    shown: int
    report: "ReportData | None" = None
    divergence: Divergence | None = None
    parting: Parting | None = None
    is_doubtful: bool = False


class Ranks(Record):
    """The ranks of one job. The largest group comes first. `missing` ranks left no report."""

    members: tuple[Rank, ...]
    groups: tuple[RankGroup, ...]
    missing: tuple[int, ...] = ()
    compiles: tuple[CompileTimes, ...] = ()
    caches: tuple[CacheOutcomes, ...] = ()


class ReportData(Record, dict=True, gc=True):
    """What the compiler did, and why. `jitscope.Report` adds saving, display and analyses.

    `files` starts with the file that the user ran. `built` is False when kernels were generated
    but not built. `seconds` is the time spent compiling. `partial` is empty for a run that
    reached its end, and otherwise says in a sentence why the report stops short of it. `redacted`
    says that the user's strings and comments have been replaced. A report of several `ranks` is
    otherwise that of one rank in their largest group. The job has at least `world_size` ranks.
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
    symbols: tuple[SizeSymbol, ...] = ()
    failures: tuple[BackendFailure, ...] = ()
    bypasses: tuple[Bypass, ...] = ()
    numbers: tuple[CallCheck, ...] = ()
    call_times: tuple[CallTime, ...] = ()
    untimed: tuple[Untimed, ...] = ()
    machines: tuple[Machine, ...] = ()
    caches: tuple[CacheEvent, ...] = ()
    exports: tuple[Export, ...] = ()
    logs: tuple[Log, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    collectives: tuple[Collective, ...] = ()
    issued: tuple[Issued, ...] = ()
    ranks: Ranks | None = None
    world_size: int = 0

    def sources(self, item: Node | Kernel | CodeLine) -> tuple[Location, ...]:
        """The locations that `item` came from. Callers come before the functions inlined there."""
        if not isinstance(item, Node | Kernel | CodeLine):
            raise TypeError(
                f"sources() takes a node, a kernel or a kernel line, not {type(item).__name__}"
            )
        nodes = [item] if isinstance(item, Node) else [self.node(node) for node in item.nodes]
        stacks = dict.fromkeys(stack for node in nodes for stack in node.stacks)
        if isinstance(item, Kernel):
            stacks |= dict.fromkeys(item.stacks)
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

    def all_reports(self) -> Iterator["ReportData"]:
        """This one, and that of each smaller group of ranks."""
        yield self
        for group in self.ranks.groups if self.ranks else ():
            if group.report is not None:
                yield group.report

    @cached_property
    def _stacks_by_id(self) -> dict[StackId, Stack]:
        return {stack.id: stack for stack in self.stacks}

    @cached_property
    def _nodes_by_id(self) -> dict[NodeId, Node]:
        return {node.id: node for graph in self.all_graphs() for node in graph.nodes}


def each_changed(report: ReportData, change: Callable[[ReportData], ReportData]) -> ReportData:
    """With `change` applied to each of `report.all_reports()`."""
    if report.ranks:
        groups = tuple(
            group if group.report is None else replace(group, report=change(group.report))
            for group in report.ranks.groups
        )
        report = replace(report, ranks=replace(report.ranks, groups=groups))
    return change(report)
