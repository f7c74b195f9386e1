"""Which post-grad node each piece of Inductor's loop IR was lowered from."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from jitscope.hooks.drift import Evidence
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder
from jitscope.report.record import NodeId
from jitscope.sequences import unique


class _Evaluating(threading.local):
    node: NodeId | None = None
    subgraph_node: NodeId | None = None


class IrOrigins:
    """Marks live on Inductor's own objects, which it copies freely and drops after the compile."""

    def __init__(self, recorder: Recorder) -> None:
        self._lineage = recorder.shared(Lineage)
        self.mark = f"_jitscope_{id(self)}"
        self.evaluating = _Evaluating()

    def of_step(self, step: Any) -> NodeId | None:
        """The node whose formula wrote this step of a loop body. Stores have none."""
        node: NodeId | None = step.meta.get(self.mark)
        if node is None and step.target == "to_dtype":  # C++ adds these around 16-bit floats.
            return self.of_step(step.args[1]) if hasattr(step.args[1], "meta") else None
        return node

    def of_operation(self, operation: Any) -> NodeId | None:
        """The node whose result an IR operation or buffer holds."""
        formula = getattr(getattr(operation, "data", None), "inner_fn", None)
        marked: NodeId | None = getattr(formula, self.mark, None)
        return marked or getattr(operation, self.mark, None)

    def of_scheduled(self, scheduled: Any) -> tuple[NodeId, ...]:
        """Every node that an unfused scheduler node computes, with its result last."""
        body = getattr(scheduled, "_body", None)
        blocks = (*body.subblocks.values(), body.root_block) if body else ()
        inlined = (self.of_step(step) for block in blocks for step in block.graph.nodes)
        result = self.of_operation(scheduled.node)
        return unique(node for node in (*(n for n in inlined if n != result), result) if node)

    @contextlib.contextmanager
    def inside_subgraph(self, node: Any) -> Iterator[None]:
        """For a subgraph such as a `score_mod`, of which Inductor names only the caller."""
        thread = self.evaluating
        outer, thread.subgraph_node = thread.subgraph_node, self._lineage.node_id(node)
        try:
            yield
        finally:
            thread.subgraph_node = outer

    def being_lowered(self, value: Any = None) -> NodeId | None:
        from torch._inductor.virtualized import V

        if self.evaluating.subgraph_node:
            return self.evaluating.subgraph_node
        node = getattr(V.graph, "current_node", None)
        if node is not None and node.op == "output":
            return self._copied_for_output(value)
        return self._lineage.node_id(node)

    def _copied_for_output(self, loops: Any) -> NodeId | None:
        """A copy that gives a result its strides belongs to the node whose result it is."""
        from torch._inductor.virtualized import V

        if not hasattr(loops, "inner_fn"):
            return None
        reads = loops.get_read_names()
        for result in V.graph.current_node.all_input_nodes:
            value = V.graph.env.get(result)
            if hasattr(value, "get_read_names") and value.get_read_names() == reads:
                return self._lineage.node_id(result)
        return None


class IrOriginsProbe(Probe):
    part = "source links of loop IR"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor import ir, loop_body
        from torch._inductor.graph import GraphLowering

        self._ir_origins = self.recorder.shared(IrOrigins)
        with hooks.due_when(milestones.LOOPS_GENERATED):
            hooks.after(ir.Loops, "__post_init__", self._loops_made)
            hooks.after(loop_body.LightTracer, "create_node", self._step_traced)
            hooks.before(GraphLowering, "register_operation", self._registered)
            hooks.before(GraphLowering, "register_buffer", self._registered)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        loops = list(milestones.loops(seen.report))
        if loops and not any(loop.nodes for loop in loops):
            yield "No loop is linked to the node that it was lowered from."

    def _loops_made(self, _: None, loops: Any) -> None:
        ir_origins = self._ir_origins
        if node := ir_origins.being_lowered(loops):
            formula = _on_behalf_of(node, loops.inner_fn, ir_origins.evaluating)
            setattr(formula, ir_origins.mark, node)
            object.__setattr__(loops, "inner_fn", formula)

    def _step_traced(self, step: Any, *_: Any, **__: Any) -> None:
        if node := self._ir_origins.evaluating.node:
            step.meta[self._ir_origins.mark] = node

    def _registered(self, lowering: Any, made: Any, **_: Any) -> None:
        ir_origins = self._ir_origins
        if not hasattr(made, ir_origins.mark) and (node := ir_origins.being_lowered()):
            object.__setattr__(made, ir_origins.mark, node)


def _on_behalf_of(
    node: NodeId, formula: Callable[..., Any], evaluating: _Evaluating
) -> Callable[..., Any]:
    """A formula calls those of its operands, so the innermost one names the node."""

    def inner_fn(*index: Any, **named: Any) -> Any:
        outer, evaluating.node = evaluating.node, node
        try:
            return formula(*index, **named)
        finally:
            evaluating.node = outer

    vars(inner_fn).update(getattr(formula, "__dict__", {}))
    return inner_fn
