"""Goes through a frame's graphs and output code in the order in which they were logged."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from jitscope.report.builder import ReportBuilder
from jitscope.report.exports import ExportStep
from jitscope.report.graphs import TRACED_STAGES, Graph, Node, Phase, Stage
from jitscope.report.record import FrameId, GraphId
from jitscope.traces.graph_text import PrintedGraph, parse_graph
from jitscope.traces.graphs import FrameGraphs, Origin
from jitscope.traces.launches import Provenance
from jitscope.traces.output_code import read_output_code
from jitscope.traces.places import Places
from jitscope.traces.records import MALFORMED, LogRecord

_GRAPHS: dict[str, tuple[Stage, Phase]] = {
    "dynamo_output_graph": ("dynamo", "forward"),
    "compiled_autograd_graph": ("dynamo", "forward"),
    "exported_program": ("export", "forward"),
    "inductor_pre_grad_graph": ("pre_grad", "forward"),
    "after_pre_grad_graph": ("pre_grad", "forward"),
    "aot_joint_graph": ("aot", "joint"),
    "aot_inference_graph": ("aot", "forward"),
    "aot_forward_graph": ("aot", "forward"),
    "aot_backward_graph": ("aot", "backward"),
    "inductor_post_grad_graph": ("post_grad", "forward"),
    "after_post_grad_graph": ("post_grad", "forward"),
}
_OUTPUTS = ("inductor_output_code", "inductor_aot_wrapper_code", "inductor_aot_code")
_AOT_KERNELS = "inductor_aot_kernel_code"
_MAPPINGS = "inductor_provenance_tracking_node_mappings"
_STACK_TRACES = "inductor_provenance_tracking_kernel_stack_traces"
_AOT_INPUT = "before_pre_grad_graph"
KINDS = {*_GRAPHS, _AOT_INPUT, *_OUTPUTS, _AOT_KERNELS, _MAPPINGS, _STACK_TRACES}

_BACKWARD_MODULE = re.compile(r"# AOT ID: \['\w+_backward")
_MOST_COMPARED = 200


class _Mappings(msgspec.Struct, rename="camel"):
    post_to_pre: dict[str, list[str]] = {}
    cpp_code_to_post: dict[str, list[str]] = {}


@dataclass
class _Lowering:
    """One graph's way through the stages. DDP sends several parts of one frame that way."""

    is_cached: bool
    graphs: list[LogRecord] = field(default_factory=list)
    output: str = ""
    mappings: _Mappings = field(default_factory=_Mappings)
    stack_traces: dict[str, list[str]] = field(default_factory=dict)


class FrameStages:
    def __init__(
        self,
        frame: FrameId,
        places: Places,
        report: ReportBuilder,
        on_fault: Callable[[LogRecord], None],
    ) -> None:
        self._frame, self._report, self._on_fault = frame, report, on_fault
        self.maker = FrameGraphs(frame, places, report.new_id)
        self.graphs: list[Graph] = []
        self.is_ahead_of_time = False
        self.export_steps: tuple[ExportStep, ...] = ()

    @property
    def traced(self) -> Graph | None:
        return next((each for each in self.graphs if each.stage in TRACED_STAGES), None)

    def read(self, records: Sequence[LogRecord], is_backward: bool) -> None:
        """`records` are those of one compile or one late backward, with its cache events."""
        kinds = {record.kind for record in records}
        if not self.graphs and "exported_program" in kinds:
            self.export_steps += ("export",)
        if not (self.graphs or "aot_inductor" in self.export_steps) and (
            self.is_ahead_of_time or not kinds.isdisjoint(_OUTPUTS[1:])
        ):
            self.export_steps += ("aot_inductor",)
        if self.export_steps == ("aot_inductor",):  # What it was given is the exported program.
            exported = (
                replace(e, kind="exported_program") if e.kind == _AOT_INPUT else e for e in records
            )
            records = list(exported)
        for lowering in self._lowerings(records):
            post_grad = None
            for record in lowering.graphs:
                try:
                    graph = self._graph(record, lowering, is_backward)
                except MALFORMED:
                    self._on_fault(record)
                    continue
                post_grad = graph if graph.stage == "post_grad" else None
                self.graphs.append(graph)
                self._report.add(graph)
            if lowering.output:
                self._output(lowering, post_grad, is_backward)

    def _lowerings(self, records: Sequence[LogRecord]) -> Iterator[_Lowering]:
        is_cached = any(record.kind.endswith("_cache_hit") for record in records)
        current = _Lowering(is_cached)
        for record in records:
            kind = record.kind
            if (kind in _GRAPHS or kind in _OUTPUTS) and current.output:
                yield current
                current = _Lowering(is_cached)
            if kind in _GRAPHS:
                current.graphs.append(record)
            elif kind in _OUTPUTS:
                current.output = record.payload
            elif kind == _AOT_KERNELS and current.output:
                current.output += f"\n{record.payload}"
            elif kind in (_MAPPINGS, _STACK_TRACES) and record.payload:  # A hit may have none.
                self._read_provenance(record, current)
        yield current

    def _read_provenance(self, record: LogRecord, lowering: _Lowering) -> None:
        try:
            if record.kind == _MAPPINGS:
                lowering.mappings = msgspec.json.decode(record.payload, type=_Mappings)
            else:
                lowering.stack_traces = msgspec.json.decode(
                    record.payload, type=dict[str, list[str]]
                )
        except MALFORMED:
            self._on_fault(record)

    def _graph(self, record: LogRecord, lowering: _Lowering, is_backward: bool) -> Graph:
        stage, phase = _GRAPHS[record.kind]
        printed = parse_graph(record.payload)
        if stage in TRACED_STAGES:
            return self.maker.graph(printed, stage, phase, Origin())
        if stage == "pre_grad":
            return self.maker.graph(printed, stage, phase, Origin(self.traced, same_names=True))
        last = self.graphs[-1] if self.graphs else None
        before = self._latest("pre_grad", "forward") or self.traced
        if stage == "post_grad":
            has_tangents = any(name.startswith("tangents_") for name in printed.statements)
            is_backward |= has_tangents or bool(_BACKWARD_MODULE.match(lowering.output))
            phase = "backward" if is_backward else "forward"
            aot = self._backward_like(printed) if is_backward else self._latest("aot", "forward")
            origin = Origin(aot or (None if is_backward else before), aot is not None)
        elif phase == "backward" or (phase == "forward" and last and last.phase == "joint"):
            origin = Origin(self._latest("aot", "joint"), same_names=True)
        else:
            origin = Origin(before)
        origin.is_cached = lowering.is_cached
        if phase != "backward" and before:
            origin.recorded = _recorded(lowering.mappings, before)
        return self.maker.graph(printed, stage, phase, origin)

    def _latest(self, stage: Stage, phase: Phase) -> Graph | None:
        recent = reversed(self.graphs[-_MOST_COMPARED:])
        return next((each for each in recent if (each.stage, each.phase) == (stage, phase)), None)

    def _backward_like(self, printed: PrintedGraph) -> Graph | None:
        """Each is compiled when it first runs, and so in the reverse order of the forwards."""
        inputs = [name for name, each in printed.statements.items() if each.op == "placeholder"]
        recent = self.graphs[-_MOST_COMPARED:]
        lowered = (graph for graph in recent if graph.stage == "post_grad")
        taken = {link.nodes for graph in lowered for link in graph.nodes[0].links}
        for graph in reversed(recent):
            if (graph.stage, graph.phase) == ("aot", "backward"):
                names = [node.name for node in graph.nodes if node.op == "placeholder"]
                if names == inputs and (graph.nodes[0].id,) not in taken:
                    return graph
        return None

    def _output(self, lowering: _Lowering, graph: Graph | None, is_backward: bool) -> None:
        new_id = self._report.new_id
        if graph is None:  # An older cache kept only the code.
            is_backward |= bool(_BACKWARD_MODULE.match(lowering.output))
            phase: Phase = "backward" if is_backward else "forward"
            target = self.maker.target or "cpu"
            graph = Graph(GraphId(new_id()), "post_grad", phase, target, (), self._frame)
            self._report.add(graph)
        traces = lowering.stack_traces.items()
        stacks = {handle: self.maker.stacks_in(texts) for handle, texts in traces}
        provenance = Provenance(lowering.mappings.cpp_code_to_post, stacks)
        kernels, wrapper = read_output_code(
            lowering.output, graph, new_id, provenance, self.graphs[-8:]
        )
        self._report.add(*kernels, wrapper)


def _recorded(mappings: _Mappings, before: Graph) -> dict[str, list[Node]]:
    named = {node.name: node for node in before.nodes} if mappings.post_to_pre else {}
    pairs = mappings.post_to_pre.items()
    return {name: [named[each] for each in earlier if each in named] for name, earlier in pairs}
