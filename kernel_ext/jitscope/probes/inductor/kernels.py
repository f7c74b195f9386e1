"""Captures generated kernels, extern calls and the wrapper that launches them."""

import threading
from collections.abc import Iterator
from typing import Any

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.probes.inductor.output_code import CurrentOutput, OutputCode
from jitscope.probes.inductor.statements import shared_tagger
from jitscope.probes.inductor.tags import Tag
from jitscope.probes.probe import Probe
from jitscope.sequences import unique

_EXTERN_SCHEDULED = Milestone(
    "Inductor scheduled a library call",
    lambda seen: any(op.kind == "extern" for s in seen.report.schedules for op in s.operations),
)
_CALL_WRITTEN = Milestone(
    "Inductor wrote a call into its wrapper",
    lambda seen: seen.reached(milestones.LOOPS_GENERATED) or seen.reached(_EXTERN_SCHEDULED),
)


def _wrapper_had(kind: type) -> Milestone:
    return Milestone(f"Inductor wrote a wrapper with a {kind.__name__}")


class _Emitting(threading.local):
    def __init__(self) -> None:
        self.joined: dict[str, Any] = {}
        """The buffers that were turned into text since the last kernel, by that text."""
        self.extern: Tag | None = None
        self.calls: dict[str, Tag] = {}
        """The latest use of each kernel."""


class KernelProbe(Probe):
    part = "generated kernels"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor.codegen import wrapper
        from torch._inductor.codegen.cpp import CppScheduling
        from torch._inductor.codegen.triton import TritonScheduling
        from torch._inductor.graph import GraphLowering
        from torch._inductor.scheduler import Scheduler
        from torch._inductor.utils import IndentedBuffer

        self._lineage = self.recorder.shared(Lineage)
        self._ir_origins = self.recorder.shared(IrOrigins)
        self._tagger = self.recorder.shared(shared_tagger)
        self._output = self.recorder.shared(CurrentOutput)
        self._thread = _Emitting()
        with hooks.due_when(milestones.CODE_GENERATED):
            hooks.around(GraphLowering, "codegen", self._codegen)
            hooks.after(wrapper.PythonWrapperCodegen, "generate", self._launcher_generated)
        with hooks.due_when(milestones.LOOPS_GENERATED):
            hooks.after(IndentedBuffer, "getvalue", self._joined)
            hooks.before(wrapper.PythonWrapperCodegen, "define_kernel", self._kernel_defined)
        with hooks.due_when(milestones.CPP_GENERATED):
            hooks.after(CppScheduling, "define_kernel", self._kernel_used)
        with hooks.due_when(milestones.TRITON_GENERATED):
            hooks.after(TritonScheduling, "define_kernel", self._kernel_used)
        with hooks.due_when(_EXTERN_SCHEDULED):
            hooks.around(Scheduler, "codegen_extern_call", self._extern_call)
        with hooks.due_when(_CALL_WRITTEN):
            hooks.after(wrapper.PythonWrapperCodegen, "writeline", self._line_planned)
        for kind in vars(wrapper).values():
            is_line = isinstance(kind, type) and issubclass(kind, wrapper.WrapperLine)
            if is_line and "codegen" in vars(kind):
                with hooks.due_when(_wrapper_had(kind)):
                    hooks.around(kind, "codegen", self._line_generated)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        report, kernels = seen.report, milestones.finished_kernels(seen.report)
        if seen.reached(milestones.CODE_GENERATED) and not report.wrappers:
            yield "Inductor generated code, but no wrapper was recorded."
        elif seen.reached(milestones.LOOPS_GENERATED) and not any(each.nodes for each in kernels):
            yield "Inductor generated a loop, but no kernel that computes a node was recorded."
        elif kernels and not any(line.kernel for each in report.wrappers for line in each.lines):
            yield "No line of any wrapper was seen to launch a kernel."

    def _codegen(self, lowering: Any) -> Observation:
        expected = self._lineage.thread.lowering
        outer = self._output.current
        known = expected is not None and lowering.module.graph in expected.graph_ids
        if known and outer:
            return  # A subgraph, which is part of the same output code.
        # Autotuning generates code for graphs of its own, which is not part of any.
        output = OutputCode(expected.graph, self.recorder.new_id) if expected and known else None
        self._output.current = output
        try:
            yield
        finally:
            self._output.current = outer
            self._thread.joined.clear()
            if output:
                kernels, wrapper = output.finish()
                self._lineage.publish(*kernels)
                self._lineage.publish(*([wrapper] if wrapper.lines else []))

    def _joined(self, text: str, buffer: Any) -> None:
        if self._output.current:
            self._thread.joined[text] = buffer

    def _kernel_defined(
        self, wrapper: Any, kernel_name: str, kernel_body: str, *_: Any, **__: Any
    ) -> None:
        if output := self._output.current:
            output.define(kernel_name, kernel_body)

    def _kernel_used(
        self,
        name: str,
        scheduling: Any,
        source: str,
        schedule: Any,
        kernel: Any = None,
        *_: Any,
        **__: Any,
    ) -> None:
        output, thread = self._output.current, self._thread
        if output is None or name not in output.callees:
            return
        # A template is put together from pieces of text, and the rest from one buffer.
        pieces = [thread.joined[source]] if source in thread.joined else self._pieces_of(source)
        for buffer in pieces:
            output.link(name, self._tagger.listing(buffer))
        # One combo node may become several kernels, which are all written before any is defined.
        if members := getattr(kernel, "sub_kernels", None):
            schedule = [node for each in members for node in each.features.node_schedule]
        else:
            thread.joined.clear()
        fused = [node for node in schedule if hasattr(node, "node")]
        scheduled = [part for node in fused for part in node.get_nodes()]
        nodes = unique(node for part in scheduled for node in self._ir_origins.of_scheduled(part))
        output.callees[name].nodes += nodes
        for part in scheduled:
            if part.is_template():
                output.link_template(name, self._ir_origins.of_scheduled(part))
        output.launches.update({part.get_name(): output.callees[name].id for part in scheduled})
        thread.calls[name] = Tag(list(nodes), name)

    def _pieces_of(self, source: str) -> list[Any]:
        squeezed = "".join(source.split())
        pieces = self._thread.joined.items()
        return [buffer for text, buffer in pieces if "".join(text.split()) in squeezed]

    def _extern_call(self, scheduler: Any, scheduled: Any) -> Observation:
        output, thread = self._output.current, self._thread
        if output is None:
            return
        nodes = self._ir_origins.of_scheduled(scheduled)
        if name := getattr(scheduled.node, "python_kernel_name", None):
            output.add_extern(scheduled.get_name(), name, _symbol(scheduled.node), nodes)
        outer, thread.extern = thread.extern, Tag(list(nodes), scheduled.get_name())
        try:
            yield
        finally:
            thread.extern = outer

    def _line_planned(self, _: None, wrapper: Any, line: Any) -> None:
        """The wrapper is a list of planned lines first, and becomes text only at the end."""
        from torch._inductor.codegen.wrapper import KernelCallLine, WrapperLine

        output, thread = self._output.current, self._thread
        if output is None:
            return
        tag = thread.extern
        if isinstance(line, KernelCallLine):
            tag = thread.calls.pop(line.kernel_name, None) or self._hand_written(output, line)
        if isinstance(line, WrapperLine):
            setattr(line, self._ir_origins.mark, tag)
        elif isinstance(line, str):
            wrapper.lines[-1] = self._tagger.with_tag(wrapper.lines[-1], tag)

    def _hand_written(self, output: OutputCode, line: Any) -> Tag | None:
        """A user's Triton kernel is launched by an extern operation."""
        extern, callee = self._thread.extern, output.callees.get(line.kernel_name)
        if extern is None or callee is None:
            return extern
        callee.nodes += extern.nodes
        output.launches[extern.call] = callee.id
        return Tag(extern.nodes, line.kernel_name)

    def _line_generated(self, line: Any, *_: Any, **__: Any) -> Observation:
        from torch._inductor.codegen.wrapper import MemoryPlanningLine

        tag = getattr(line, self._ir_origins.mark, None)
        if isinstance(line, MemoryPlanningLine):
            buffer = getattr(line, "reused_as", None) or getattr(line, "node", None)
            node = self._ir_origins.of_operation(buffer)
            tag = Tag([node]) if node else None
        with self._tagger.tagging(lambda: tag):
            yield

    def _launcher_generated(self, code: Any, wrapper: Any, *_: Any, **__: Any) -> None:
        module = getattr(code[0], "value", None)
        if (output := self._output.current) and isinstance(module, str):
            for kind in set(map(type, wrapper.lines)):
                if writer := next((each for each in kind.mro() if "codegen" in vars(each)), None):
                    self.recorder.witness(_wrapper_had(writer))
            listing = self._tagger.listing(wrapper.wrapper_call)
            output.add_launcher(module, wrapper.launcher_fn_name, listing)


def _symbol(operation: Any) -> str:
    """A C++ wrapper calls shims, whose names hold the operator's: `aoti_torch_cpu_mm_out`."""
    from torch._inductor.virtualized import V

    if not V.graph.cpp_wrapper:
        return ""
    name = str(operation.cpp_kernel_name).replace("::call", "").rpartition(":")[2]
    return name if name.startswith("aoti_torch_") else f"_{name}"
