"""Keeps the links of the code that Inductor writes only for a GPU, outside its loop bodies."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.probes.inductor.output_code import is_value_statement
from jitscope.probes.inductor.statements import shared_tagger
from jitscope.probes.inductor.tags import Tag
from jitscope.probes.probe import Probe
from jitscope.report.record import NodeId
from jitscope.sequences import unique

_WORKSPACE_PART = re.compile(r"\bworkspace\w*\[(\d+) \* ")
_ACCUMULATOR = re.compile(r"\baccum(\d+)\b")


def _triton_has(feature: str, pattern: str) -> Milestone:
    def is_shown_by(seen: Evidence) -> bool:
        kernels = milestones.inductors_triton_kernels(seen.report)
        return any(re.search(pattern, line.text) for each in kernels for line in each.lines)

    return Milestone(f"Inductor wrote {feature}", is_shown_by)


def _has_replaced_template(seen: Evidence) -> bool:
    libraries = {each.id for each in seen.report.kernels if each.kind == "extern"}
    for schedule in seen.report.schedules:
        undecided = {op.name for op in schedule.operations if op.title == "MultiTemplateBuffer"}
        if any(g.kernel in libraries and undecided & {*g.operations} for g in schedule.groups):
            return True
    return False


_COMBINED = _triton_has("a combo kernel with blocks of its own", r"^\s+R0_BLOCK_\d+: tl\.constexpr")
_BODY_SHARED = _triton_has("a combo kernel with one body", r"^\s+foreach_arg0 = ")
_BODIES_CALLED = _triton_has("a combo kernel that calls its bodies", r"^def \w+_body_0\(")
_MIXED_ORDER = _triton_has("a mixed-order reduction", r"^\s+accum0 = ")
_MODIFIED = _triton_has("a FlexAttention template", r"^\s+post_mod_scores = ")
_LIBRARY_WON = Milestone("A library call won an autotune", _has_replaced_template)


def _nodes_of(tags: Iterable[Tag | None]) -> list[NodeId]:
    return [*unique(node for tag in tags if tag for node in tag.nodes)]


class _Accumulating(threading.local):
    partial_sums: Sequence[Any] = ()
    """Those of the latest kernel. Autotuning may have written others before it."""


class GpuStatementProbe(Probe):
    part = "source links of templates, combo kernels and mixed-order reductions"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor.codegen.simd import SIMDScheduling
        from torch._inductor.codegen.triton import TritonKernel
        from torch._inductor.codegen.triton_combo_kernel import ComboKernel
        from torch._inductor.scheduler import Scheduler
        from torch._inductor.select_algorithm import TritonTemplateKernel
        from torch._inductor.subgraph_lowering import PointwiseSubgraphLowering

        self._ir_origins = self.recorder.shared(IrOrigins)
        self._tagger = self.recorder.shared(shared_tagger)
        self._thread = _Accumulating()
        with hooks.due_when(_LIBRARY_WON):
            hooks.before(Scheduler, "_replace_node", self._library_won)
        with hooks.due_when(_COMBINED):
            hooks.after(ComboKernel, "uniquify_block_sizes", self._blocks_renamed)
        for name, milestone, observer in (
            ("_try_get_shared_body", _BODY_SHARED, self._body_shared),
            ("_codegen_noinline_sub_kernels", _BODIES_CALLED, self._bodies_called),
        ):
            if hasattr(ComboKernel, name):  # Torch 2.11 writes each member out.
                with hooks.due_when(milestone):
                    hooks.after(ComboKernel, name, observer)
        with hooks.due_when(milestones.TRITON_GENERATED):
            hooks.after(TritonKernel, "codegen_body", self._body_written)
        with hooks.due_when(_MIXED_ORDER):
            hooks.after(TritonKernel, "partial_accumulate", self._accumulator_added)
            hooks.around(SIMDScheduling, "_codegen_mix_order_reduction", self._mixed_order)
        with hooks.due_when(_MODIFIED):
            hooks.around(PointwiseSubgraphLowering, "run_node", self._subgraph_step)
            hooks.around(TritonTemplateKernel, "modification", self._modification)

    def _library_won(self, scheduler: Any, call: Any, undecided: Any, *_: Any, **__: Any) -> None:
        """The call is made only now, long after its node was lowered."""
        origins = self._ir_origins
        object.__setattr__(call, origins.mark, origins.of_operation(undecided))

    def _blocks_renamed(self, renamed: Any, kernel: Any, code: Any, *_: Any, **__: Any) -> None:
        if renamed is not code:
            self._tagger.restore([*map(self._tagger.tag_of, code._lines)], renamed._lines)

    def _body_shared(self, shared: Any, kernel: Any, members: Any, *_: Any, **__: Any) -> None:
        """One body, with its names rewritten, stands for every member's."""
        if shared is not None:
            lines = shared.body._lines
            places = [place for place, line in enumerate(lines) if line.strip()]
            for place, tags in zip(places, self._tags_by_line(members), strict=True):
                lines[place] = self._tagger.with_tag(lines[place], Tag(_nodes_of(tags)))

    def _bodies_called(self, calls: list[str], *arguments: Any) -> None:
        """Members with the same text call one function, which was written for the first."""
        callers = defaultdict(list)
        for call, member in zip(calls, arguments[-1], strict=True):
            callers[call.partition("(")[0]].append(member)
        for members in callers.values():
            for first, *others in self._tags_by_line(members):
                if first:
                    first.nodes[:] = _nodes_of((first, *others))

    def _tags_by_line(self, members: Any) -> Iterator[tuple[Tag | None, ...]]:
        listings = (self._tagger.listing(member.body) for member in members)
        return zip(*([tag for _, tag in listing] for listing in listings), strict=True)

    def _accumulator_added(self, _: None, kernel: Any, *__: Any, **___: Any) -> None:
        added, origins = kernel.saved_partial_accumulate[-1], self._ir_origins
        node = origins.of_operation(kernel.current_node.node)
        setattr(added, origins.mark, Tag([node]) if node else None)
        self._thread.partial_sums = kernel.saved_partial_accumulate

    def _body_written(self, _: None, kernel: Any) -> None:
        """Each update of an accumulator follows the lines that compute it."""
        partial_sums = getattr(kernel, "saved_partial_accumulate", ())
        lines, tag = kernel.body._lines, None
        for place in reversed(range(len(lines))) if partial_sums else ():
            line = lines[place]
            if not isinstance(line, str) or self._tagger.tag_of(line):
                tag = None
            elif named := _ACCUMULATOR.search(line):
                tag = getattr(partial_sums[int(named[1])], self._ir_origins.mark, None)
            elif not is_value_statement(line):
                tag = None
            lines[place] = self._tagger.with_tag(line, tag)

    def _mixed_order(self, *_: Any, **__: Any) -> Observation:
        """The wrapper finishes each sum, in a line of plain text."""
        from torch._inductor.virtualized import V

        lines, thread = V.graph.wrapper_code.lines, self._thread
        first = len(lines)
        try:
            yield
            tags = [getattr(each, self._ir_origins.mark) for each in thread.partial_sums]
        finally:
            thread.partial_sums = ()
        for place, line in enumerate(lines[first:], first):
            if isinstance(line, str) and (part := _WORKSPACE_PART.search(line)):
                lines[place] = self._tagger.with_tag(line, tags[int(part[1])])

    def _subgraph_step(self, lowering: Any, n: Any) -> Observation:
        with self._ir_origins.inside_subgraph(n):
            yield

    def _modification(self, *_: Any, **__: Any) -> Observation:
        """A template evaluates the formulas of `score_mod` itself, and then names their result."""
        evaluating = self._ir_origins.evaluating
        latest: NodeId | None = None

        def new_tag() -> Tag | None:
            nonlocal latest
            latest = evaluating.node or latest
            return Tag([latest]) if latest else None

        with self._tagger.tagging(new_tag):
            yield
