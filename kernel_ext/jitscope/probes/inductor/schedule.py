"""Captures the scheduler's operations, its fusion decisions, and the buffers that result."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.inductor import buffers, loop_ir
from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.probes.inductor.output_code import CurrentOutput, OutputCode
from jitscope.probes.probe import Probe
from jitscope.report.fusion import Group, Operation, OperationKind, Refusal, Schedule
from jitscope.sequences import unique

Reason = tuple[str, tuple[Any, ...]]
"""A format string and its arguments. Few are kept, so they are formatted last."""


def _has_dependent_loops(seen: Evidence) -> bool:
    for schedule in seen.report.schedules:
        loops = [each for each in schedule.operations if each.kind in ("pointwise", "reduction")]
        written = {name: loop for loop in loops for name in loop.writes}
        if any(written.get(name, loop) is not loop for loop in loops for name in loop.reads):
            return True
    return False


def _has_reuse(seen: Evidence) -> bool:
    return any("# reuse" in line.text for each in seen.report.wrappers for line in each.lines)


_FUSION_CONSIDERED = Milestone("Inductor scheduled a loop that reads another", _has_dependent_loops)
_FUSION_REFUSED = Milestone("Inductor refused a fusion for a reason")
_BUFFER_REUSED = Milestone("Inductor reused a buffer", _has_reuse)


@dataclass
class _Draft:
    operations: tuple[Operation, ...] = ()
    refusals: dict[tuple[str, str], Reason] = field(default_factory=dict)
    """By the first operation of each of the two nodes, with the latest last."""
    reuses: dict[str, str] = field(default_factory=dict)
    last_refused: tuple[str, str] | None = None
    considered: dict[int, tuple[str, str]] = field(default_factory=dict)
    """The pair that each `WhyNoFuse` is about, by its address."""
    last_why: Any = None

    def refuse(self, pair: tuple[str, str], reason: Reason) -> None:
        self.refusals.pop(pair, None)
        self.refusals[pair] = reason
        self.last_refused = pair


class _Scheduling(threading.local):
    draft: _Draft | None = None


class ScheduleProbe(Probe):
    part = "fusion"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor.codegen.wrapper import PythonWrapperCodegen
        from torch._inductor.graph import GraphLowering
        from torch._inductor.scheduler import Scheduler, WhyNoFuse

        self._lineage = self.recorder.shared(Lineage)
        self._ir_origins = self.recorder.shared(IrOrigins)
        self._output = self.recorder.shared(CurrentOutput)
        self._thread = _Scheduling()
        self._on_fault = hooks.on_fault
        with hooks.due_when(milestones.CODE_GENERATED):
            hooks.around(GraphLowering, "codegen", self._codegen)
            hooks.before(Scheduler, "fuse_nodes", self._before_fusion)
        with hooks.due_when(_FUSION_CONSIDERED):
            hooks.wrap(Scheduler, "can_fuse", self._can_fuse)
            hooks.after(WhyNoFuse, "__init__", self._pair_considered)
        with hooks.due_when(_FUSION_REFUSED):
            hooks.before(WhyNoFuse, "__call__", self._reason_given)
        with hooks.due_when(_BUFFER_REUSED):
            hooks.before(PythonWrapperCodegen, "make_buffer_reuse", self._reused)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        scheduled = {schedule.graph for schedule in seen.report.schedules if schedule.operations}
        if any(each.graph not in scheduled for each in milestones.finished_kernels(seen.report)):
            yield "A graph has kernels, but no operation of its schedule was recorded."

    def _codegen(self, lowering: Any) -> Observation:
        expected, thread = self._lineage.thread.lowering, self._thread
        graph_id = expected.graph_ids.get(lowering.module.graph) if expected else None
        draft = _Draft() if graph_id else None
        outer, thread.draft = thread.draft, draft
        try:
            yield
        finally:
            thread.draft = outer
        if graph_id and draft:
            scheduled = lowering.scheduler.nodes
            groups = tuple(_group(each, self._output.current) for each in scheduled)
            live = buffers.lifetimes(self._ir_origins, lowering, draft.reuses)
            schedule = Schedule(
                graph_id,
                draft.operations,
                groups,
                _final_refusals(draft, groups),
                live,
                buffers.live_bytes(live, len(groups)),
            )
            self._lineage.publish(schedule)

    def _before_fusion(self, scheduler: Any, nodes: Sequence[Any]) -> None:
        if draft := self._thread.draft:
            parts = (part for node in nodes for part in node.get_nodes())
            draft.operations = tuple(self._operation(scheduler, part) for part in parts)

    def _operation(self, scheduler: Any, scheduled: Any) -> Operation:
        body, kind = getattr(scheduled, "_body", None), _kind(scheduled)
        made_by = (scheduler.name_to_buf.get(need.name) for need in scheduled.unmet_dependencies)
        node = getattr(scheduled.node, "fx_node", None) or scheduled.node.get_origin_node()
        flops = None
        if body:
            flops = loop_ir.loop_flops(body)
        elif node is not None and kind in ("extern", "template"):
            flops = loop_ir.library_flops(node)
        result = self._ir_origins.of_operation(scheduled.node)
        return Operation(
            name=scheduled.get_name(),
            kind=kind,
            title=_title(scheduled.node),
            nodes=self._ir_origins.of_scheduled(scheduled),
            loops=loop_ir.loop_sizes(body) if body else "",
            reads=unique(read.name for read in scheduled.read_writes.reads),
            writes=tuple(output.get_name() for output in scheduled.get_outputs()),
            after=unique(buffer.defining_op_name() for buffer in made_by if buffer),
            bytes=_bytes_moved(scheduled),
            flops=flops,
            loop_ir=loop_ir.loop_ir(self._ir_origins, body, result) if body else (),
        )

    def _can_fuse(
        self, can_fuse: Callable[..., bool], scheduler: Any, *pair: Any, **options: Any
    ) -> bool:
        draft = self._thread.draft
        if draft:
            draft.last_refused = None
        allowed = can_fuse(scheduler, *pair, **options)
        if draft and not allowed and draft.last_refused is None:
            try:
                if hasattr(draft.last_why, "reason"):
                    self.recorder.witness(_FUSION_REFUSED)
                draft.refuse((pair[0].get_first_name(), pair[1].get_first_name()), ("", ()))
            except Exception as fault:
                self._on_fault(fault)
        return allowed

    def _pair_considered(self, _: None, why: Any, node1: Any, node2: Any) -> None:
        if draft := self._thread.draft:
            draft.last_why = why
            draft.considered[id(why)] = node1.get_first_name(), node2.get_first_name()

    def _reason_given(self, why: Any, reason: str, *arguments: Any) -> None:
        if draft := self._thread.draft:
            draft.refuse(draft.considered[id(why)], (reason, arguments))

    def _reused(self, wrapper: Any, old: Any, new: Any, *_: Any, **__: Any) -> None:
        if draft := self._thread.draft:
            draft.reuses[new.get_name()] = old.get_name()


def _kind(scheduled: Any) -> OperationKind:
    from torch._inductor.ir import Subgraph

    operation = scheduled.node
    if scheduled.is_template():
        return "template"
    if not scheduled.is_extern():
        if getattr(scheduled, "_body", None) is None:
            return "none"
        return "reduction" if scheduled.is_reduction() else "pointwise"
    if getattr(operation, "python_kernel_name", None) or hasattr(operation, "kernel_idx"):
        return "extern"
    parts = (part for value in vars(operation).values() for part in _as_sequence(value))
    return "control" if any(isinstance(part, Subgraph) for part in parts) else "none"


def _as_sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else (value,)


def _title(operation: Any) -> str:
    loops = getattr(operation, "data", None)
    name = getattr(loops, "reduction_type", None) or getattr(operation, "python_kernel_name", None)
    return str(name or type(operation if loops is None else loops).__name__)


def _bytes_moved(scheduled: Any) -> int | None:
    """Torch's estimate, past the cache on the node, where a value from now would go stale."""
    from torch._inductor.virtualized import V

    touched = (
        V.graph.try_get_buffer(each.name) for each in scheduled.read_writes.reads_and_writes()
    )
    has_symbols = V.graph.sizevars.shape_env.var_to_range
    if has_symbols and buffers.total(map(buffers.buffer_bytes, touched)) is None:
        return None
    return int(scheduled.get_read_write_buffers_sizes_impl(include_reads=True, include_writes=True))


def _group(scheduled: Any, output: OutputCode | None) -> Group:
    names = tuple(part.get_name() for part in scheduled.get_nodes())
    kernel = output.launches.get(names[0]) if output and names else None
    return Group(names, kernel, _bytes_moved(scheduled))


def _final_refusals(draft: _Draft, groups: Sequence[Group]) -> tuple[Refusal, ...]:
    places = {name: place for place, group in enumerate(groups) for name in group.operations}
    latest: dict[frozenset[int], tuple[int, int, Reason]] = {}
    for (first, second), reason in draft.refusals.items():
        if first in places and second in places and places[first] != places[second]:
            pair = places[first], places[second]
            # The scheduler also tries pairs in the wrong order, which explains nothing.
            if not (frozenset(pair) in latest and "must go before" in reason[0]):
                latest[frozenset(pair)] = (*pair, reason)
    return tuple(
        Refusal(first, second, text % arguments if arguments else text)
        for first, second, (text, arguments) in latest.values()
    )
