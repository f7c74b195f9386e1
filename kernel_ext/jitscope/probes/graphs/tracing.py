"""Gives each node its origin at the moment that Dynamo or AOTAutograd traces it."""

import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import FrameType
from typing import Any

import torch
from torch._ops import HigherOrderOperator

from jitscope.hooks.drift import Evidence
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones
from jitscope.probes.graphs import derived_origins
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.graphs.origins import Origin, derive, joined
from jitscope.probes.probe import Probe
from jitscope.probes.stacks import traced_stack
from jitscope.report.data import ReportData
from jitscope.report.graphs import Link, Node, Stage

_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_ACCUMULATION_MARK = "Gradient addition node"
_VIEW_UPDATES = frozenset(
    getattr(torch.ops.aten, f"{view}_scatter").default
    for view in ("select", "slice", "diagonal", "as_strided")
)


class _Running(threading.local):
    """The node that an FX interpreter is running, and what autograd recorded for earlier ones."""

    def __init__(self) -> None:
        self.node: Any = None
        self.origin: Origin | None = None
        self.by_sequence: dict[int, Origin] = {}
        self.last_gradient: int | None = None


class TracingProbe(Probe):
    part = "source links of graph nodes"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo.output_graph import SubgraphTracer
        from torch.fx.experimental.proxy_tensor import PythonKeyTracer

        self._lineage = self.recorder.shared(Lineage)
        self._origins = self._lineage.origins
        self._running = _Running()
        with hooks.due_when(milestones.GRAPH_COMPILED):
            hooks.after(SubgraphTracer, "create_node", self._traced_by_dynamo)
        with hooks.due_when(milestones.AUTOGRAD_TRACED):
            hooks.after(PythonKeyTracer, "create_node", self._retraced)
            hooks.after(torch.fx.traceback.NodeSource, "__init__", self._named_by_torch)
            hooks.wrap(torch.fx.Interpreter, "run_node", self._run_node)
        with hooks.due_when(milestones.PARTITIONED):
            hooks.after(torch.fx.Graph, "node_copy", self._copied)

    def finish(self) -> None:
        self._origins.clear()
        self._lineage.chains.by_node.clear()
        self._lineage.owners.clear()

    def breaches(self, seen: Evidence) -> Iterator[str]:
        traced, retraced = (_operations(seen.report, stage) for stage in ("dynamo", "aot"))
        if traced and not any(node.stacks for node in traced):
            yield "No node of Dynamo's graphs has a source line."
        if traced and retraced and not any(map(has_recorded_link, retraced)):
            yield "No node of AOTAutograd's graphs was seen coming from one of Dynamo's."
        graphs = milestones.graphs_at(seen.report, "aot")
        links = (link for g in graphs if g.phase == "joint" for n in g.nodes for link in n.links)
        backward = (node for graph in graphs if graph.phase == "backward" for node in graph.nodes)
        has_gradients = any(link.kind == "gradient" for link in links)
        if not has_gradients and any(node.op == "call_function" for node in backward):
            yield "No node of a backward is linked to the operation whose gradient it computes."

    def _traced_by_dynamo(self, node: Any, tracer: Any, *_: Any, **__: Any) -> None:
        if node.op != "output" and not self.recorder.position.exporting:
            sources, translator = self.recorder.sources, tracer.output_graph.current_tx
            self._witness_calls(translator)
            stack = sources.stack(traced_stack(sources, translator))
            stacks = () if stack is None else (stack,)
            # An input is only first used by a call, not made by it.
            call = None if node.op == "placeholder" else self.recorder.position.call
            self._origins[node] = Origin(stacks, call=call)

    def _witness_calls(self, translator: Any) -> None:
        if self.recorder.position.frame is None:
            return
        if translator.current_instruction.opname in _CALLS:
            self.recorder.witness(milestones.CALL_TRACED)
            self.recorder.witness(milestones.call_traced_by(type(translator).__name__))
        if translator.parent is not None:
            self.recorder.witness(milestones.CALL_INLINED)

    def _copied(self, copy: Any, graph: Any, node: Any, *_: Any, **__: Any) -> None:
        if origin := self._origins.get(node):
            self._origins[copy] = origin
            if chain := self._lineage.chains.by_node.get(node):
                self._lineage.chains.by_node[copy] = chain

    def _named_by_torch(self, _: None, source: Any, node: Any, *__: Any, **___: Any) -> None:
        compilation = self._lineage.thread.compilation
        if compilation and (node_id := self._lineage.node_id(node)):
            compilation.node_sources.note(source, node_id)

    def _run_node(self, run: Callable[..., Any], interpreter: Any, n: Any) -> Any:
        origin = self._origins.get(n)
        if origin is None:
            return run(interpreter, n)
        running = self._running
        outer = running.node, running.origin
        running.node, running.origin = n, origin
        first = torch.autograd._get_sequence_nr()
        try:
            return run(interpreter, n)
        finally:
            running.node, running.origin = outer
            # Nested interpreters finish first, so the innermost node keeps each number.
            for sequence in range(first, torch.autograd._get_sequence_nr()):
                running.by_sequence.setdefault(sequence, origin)

    def _retraced(self, node: Any, *_: Any, **__: Any) -> None:
        compilation = self._lineage.thread.compilation
        if (
            node.op in ("placeholder", "output")
            or not compilation
            or self.recorder.position.exporting
        ):
            return
        own, gradient = self._own_origin(node), self._gradient_origin(node)
        if gradient and self._is_in_flex_attention():
            own = None
        if own and not gradient:
            compilation.traced.update(own.earlier)
        if own and gradient:
            # A hand-written backward has lines of its own, besides the call that it belongs to.
            own = replace(joined(own, gradient), is_gradient=True, stacks=own.stacks)
        if origin := own or gradient:
            self._origins[node] = origin

    def _is_in_flex_attention(self) -> bool:
        """It differentiates `score_mod` in its forward, whose line would hide that function's."""
        target = getattr(self._running.node, "target", None)
        return isinstance(target, HigherOrderOperator) and target.name() == "flex_attention"

    def _own_origin(self, node: Any) -> Origin | None:
        running = self._running
        if called := self._origins.get(_node_called_directly() or node):
            if torch.is_grad_enabled():
                running.by_sequence.setdefault(torch.autograd._get_sequence_nr() - 1, called)
            return called.retraced()
        if running.origin is None:
            return None
        # Functionalization brings a changed tensor and its views up to date at their next use.
        if node.target in _VIEW_UPDATES and "scatter" not in running.node.name:
            written = self._origins.get(node.args[1])
            if written and written.earlier != running.origin.earlier:
                return derived_origins.from_written_value(self._origins, node.args[1])
        replayed = torch.fx.traceback.get_current_replay_node()
        view = self._origins.get(replayed) if replayed is not None else None
        return (view or running.origin).retraced()

    def _gradient_origin(self, node: Any) -> Origin | None:
        running, meta = self._running, torch.fx.traceback.get_current_meta()
        via = ""
        if numbers := meta.get("grad_fn_seq_nr"):
            running.last_gradient = numbers[-1]
        elif _ACCUMULATION_MARK in meta.get("stack_trace", ""):
            via = "gradient accumulation"
        elif running.origin and (backward := torch._C._current_autograd_node()):
            # Interpreting a hand-written backward hides the number that torch's hooks had set.
            running.last_gradient = backward._sequence_nr()
        else:
            return None
        sequence = running.last_gradient
        forward = None if sequence is None else running.by_sequence.get(sequence)
        if forward is None:
            return None
        origin = derive("gradient", [forward])
        links = (Link("gradient", origin.earlier, via),)
        return replace(origin, links=links, is_gradient=True, sequence=sequence)


def _operations(report: ReportData, stage: Stage) -> list[Node]:
    nodes = (node for graph in milestones.graphs_at(report, stage) for node in graph.nodes)
    return [node for node in nodes if node.op.startswith("call_")]


def has_recorded_link(node: Node) -> bool:
    return any(link.kind not in ("stack_trace", "neighbour") for link in node.links)


def _node_called_directly() -> Any:
    """The running node of a subgraph that is called as Python, as `cond`'s backward does it."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name not in ("run_node", "aot_stage1_graph_capture"):
        if _is_generated(frame):
            return node_running_in(frame)
        frame = frame.f_back
    return None


def node_running_in(frame: FrameType) -> Any:
    """If `frame` is the generated `forward` of a graph."""
    module = frame.f_locals.get("self") if _is_generated(frame) else None
    if not isinstance(module, torch.fx.GraphModule):
        return None
    place = (module._lineno_map or {}).get(frame.f_lineno - frame.f_code.co_firstlineno)
    return None if place is None else list(module.graph.nodes)[place]


def _is_generated(frame: FrameType) -> bool:
    code = frame.f_code
    return code.co_name == "forward" and code.co_filename.startswith("<eval_with_key>")
