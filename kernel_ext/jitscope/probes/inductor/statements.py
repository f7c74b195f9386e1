"""Tags each statement of a kernel with the nodes that it computes, as it is written."""

import functools
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.probes.inductor.output_code import is_value_statement
from jitscope.probes.inductor.tags import Tag, Tagger
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder
from jitscope.report.kernels import Kernel
from jitscope.report.record import NodeId


def shared_tagger(recorder: Recorder) -> Tagger:
    """For `Recorder.shared`."""
    return Tagger()


def _cpp_has(feature: str, pattern: str) -> Milestone:
    def is_shown_by(seen: Evidence) -> bool:
        kernels = (each for each in milestones.finished_kernels(seen.report) if each.kind == "cpp")
        return any(re.search(pattern, line.text) for each in kernels for line in each.lines)

    return Milestone(f"Inductor wrote C++ with {feature}", is_shown_by)


_REDUCTION = _cpp_has("a reduction", r"\btmp_acc\d+ = ")
_SCALAR_TAIL = _cpp_has("a scalar tail", r"for \(\w+ x\d+_tail = ")
_REDUCTION_TAIL = _cpp_has("a reduction's scalar tail", r"tmp_acc\w*_arr\[\w+_tail")
_ACCUMULATOR_SPLIT = _cpp_has("a split accumulator", r"tmp_acc\w*(_local =|_arr\[\w+_tail)")


def _has_link(kernel: Kernel) -> bool:
    return any(line.nodes and is_value_statement(line.text) for line in kernel.lines)


def _is_mostly_unlinked(kernel: Kernel) -> bool:
    lines = kernel.lines
    return sum(bool(line.unlinked) for line in lines) > sum(bool(line.nodes) for line in lines)


class _Generating(threading.local):
    last_tag: Tag | None = None


class StatementProbe(Probe):
    part = "source links of kernel statements"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor.codegen import common, cpp
        from torch._inductor.loop_body import InterpreterShim
        from torch._inductor.utils import IndentedBuffer
        from torch._inductor.virtualized import V

        self._handlers = V
        self._hooks = hooks
        self._ir_origins = self.recorder.shared(IrOrigins)
        self._tagger = self.recorder.shared(shared_tagger)
        self._thread = _Generating()
        with hooks.due_when(milestones.LOOPS_GENERATED):
            hooks.after(IndentedBuffer, "writeline", self._tagger.line_written)
            hooks.around(InterpreterShim, "run", self._loop_body)
            hooks.wrap(common.CSE, "generate", self._generate_value)
        with hooks.due_when(_ACCUMULATOR_SPLIT):
            hooks.around(cpp, "replace_acc_name", self._rewritten_in_place)
        with hooks.due_when(_REDUCTION_TAIL):
            hooks.around(cpp, "replace_cascade_sum_with_add", self._rewritten_in_place)
        with hooks.due_when(_SCALAR_TAIL):
            hooks.after(cpp, "move_code_under_inner_loop", self._moved_into_loop)
        with hooks.due_when(_REDUCTION):
            hooks.wrap(cpp.CppKernel, "_gen_reduction_prefix", self._declare_accumulator)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        kernels = milestones.finished_kernels(seen.report)
        if seen.reached(milestones.LOOPS_GENERATED) and not any(map(_has_link, kernels)):
            yield "No statement of any kernel is linked to a node."
        elif thin := next((k for k in kernels if k.kind == "cpp" and _is_mostly_unlinked(k)), None):
            yield f"Most statements of `{thin.name}` are linked to no node."

    def _loop_body(self, *_: Any, **__: Any) -> Observation:
        with self._tagger.tagging(self._new_tag):
            yield

    def _current_node(self) -> NodeId | None:
        step = getattr(self._handlers.interpreter, "current_node", None)
        if step is None:
            return None
        scheduled = getattr(self._handlers.kernel, "current_node", None)
        return self._ir_origins.of_step(step) or self._ir_origins.of_operation(
            getattr(scheduled, "node", None)
        )

    def _new_tag(self) -> Tag | None:
        node = self._current_node()
        tag = self._thread.last_tag = Tag([node]) if node else None
        return tag

    def _generate_value(
        self, generate: Callable[..., Any], cse: Any, buffer: Any, expr: Any, **options: Any
    ) -> Any:
        """An expression that was generated before is not written again: its line serves both."""
        thread, mark = self._thread, self._ir_origins.mark
        thread.last_tag = None
        variable = generate(cse, buffer, expr, **options)
        try:
            if thread.last_tag:
                setattr(variable, mark, thread.last_tag)
            elif variable is not getattr(expr, "value", expr):
                tag, node = getattr(variable, mark, None), self._current_node()
                if tag and node and node not in tag.nodes:
                    tag.nodes.append(node)
        except Exception as fault:
            self._hooks.on_fault(fault)
        return variable

    def _rewritten_in_place(self, buffer: Any, *_: Any, **__: Any) -> Observation:
        tags = [self._tagger.tag_of(line) for line in buffer._lines]
        yield
        self._tagger.restore(tags, buffer._lines)

    def _moved_into_loop(self, loop: Any, code: Any, *_: Any, **__: Any) -> None:
        tags = [self._tagger.tag_of(line) for line in code._lines]
        self._tagger.restore(tags, loop._lines, start=len(loop._lines) - len(tags) - 1)

    def _declare_accumulator(self, original: Callable[..., Any], /, *args: Any) -> Any:
        """C++ writes the declaration later, when the loop body has finished."""
        return functools.partial(self._declare_later, original(*args), self._new_tag())

    def _declare_later(self, declare: Callable[..., Any], tag: Tag | None, *args: Any) -> Any:
        from torch._inductor.utils import IndentedBuffer

        code = declare(*args)
        if isinstance(code, str):
            text, code = code, IndentedBuffer()
            code.splice(text)
        self._tagger.restore([tag] * len(code._lines), code._lines)
        return code
