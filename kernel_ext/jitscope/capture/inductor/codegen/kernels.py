"""Captures generated kernels, extern calls and the wrapper that launches them."""

import threading
from typing import Any

from jitscope.capture.hooks import Hooks, Observation
from jitscope.capture.inductor.codegen.lowered import Lowered
from jitscope.capture.inductor.codegen.program import Program, Programs
from jitscope.capture.inductor.codegen.statements import shared_tagger
from jitscope.capture.inductor.codegen.tags import Tag
from jitscope.capture.inductor.graphs.lineage import Lineage
from jitscope.capture.probe import Probe
from jitscope.sequences import unique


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
        self._lowered = self.recorder.shared(Lowered)
        self._tagger = self.recorder.shared(shared_tagger)
        self._programs = self.recorder.shared(Programs)
        self._thread = _Emitting()
        hooks.around(GraphLowering, "codegen", self._codegen)
        hooks.after(IndentedBuffer, "getvalue", self._joined)
        for scheduling in (CppScheduling, TritonScheduling):
            hooks.after(scheduling, "define_kernel", self._kernel_used)
        hooks.around(Scheduler, "codegen_extern_call", self._extern_call)
        hooks.before(wrapper.PythonWrapperCodegen, "define_kernel", self._kernel_defined)
        hooks.after(wrapper.PythonWrapperCodegen, "writeline", self._line_planned)
        hooks.after(wrapper.PythonWrapperCodegen, "generate", self._launcher_generated)
        for kind in vars(wrapper).values():
            is_line = isinstance(kind, type) and issubclass(kind, wrapper.WrapperLine)
            if is_line and "codegen" in vars(kind):
                hooks.around(kind, "codegen", self._line_generated)

    def _codegen(self, lowering: Any) -> Observation:
        expected, programs = self._lineage.thread.lowering, self._programs
        outer = programs.current
        known = expected is not None and lowering.module.graph in expected.graph_ids
        if known and outer:
            return  # A subgraph, which is part of the same program.
        # Autotuning generates code for graphs of its own, which is not part of any.
        program = Program(expected.graph, self.recorder.new_id) if expected and known else None
        programs.current = program
        try:
            yield
        finally:
            programs.current = outer
            self._thread.joined.clear()
            if program:
                kernels, wrapper = program.finish()
                self._lineage.publish("kernels", *kernels)
                self._lineage.publish("wrappers", *([wrapper] if wrapper.lines else []))

    def _joined(self, text: str, buffer: Any) -> None:
        if self._programs.current:
            self._thread.joined[text] = buffer

    def _kernel_defined(
        self, wrapper: Any, kernel_name: str, kernel_body: str, *_: Any, **__: Any
    ) -> None:
        if program := self._programs.current:
            program.define(kernel_name, kernel_body)

    def _kernel_used(
        self, name: str, scheduling: Any, source: str, schedule: Any, *_: Any, **__: Any
    ) -> None:
        program, thread = self._programs.current, self._thread
        if program is None or name not in program.callees:
            return
        # A template is put together from pieces of text, and the rest from one buffer.
        pieces = [thread.joined[source]] if source in thread.joined else self._pieces_of(source)
        for buffer in pieces:
            program.link(name, self._tagger.listing(buffer))
        thread.joined.clear()
        fused = [node for node in schedule if hasattr(node, "node")]
        scheduled = [part for node in fused for part in node.get_nodes()]
        nodes = unique(node for part in scheduled for node in self._lowered.of_scheduled(part))
        program.callees[name].nodes += nodes
        for part in scheduled:
            if part.is_template():
                program.link_template(name, self._lowered.of_scheduled(part))
        program.launches.update({part.get_name(): program.callees[name].id for part in scheduled})
        thread.calls[name] = Tag(list(nodes), name)

    def _pieces_of(self, source: str) -> list[Any]:
        squeezed = "".join(source.split())
        pieces = self._thread.joined.items()
        return [buffer for text, buffer in pieces if "".join(text.split()) in squeezed]

    def _extern_call(self, scheduler: Any, scheduled: Any) -> Observation:
        program, thread = self._programs.current, self._thread
        if program is None:
            return
        nodes = self._lowered.of_scheduled(scheduled)
        if name := getattr(scheduled.node, "python_kernel_name", None):
            program.add_extern(scheduled.get_name(), name, _symbol(scheduled.node), nodes)
        outer, thread.extern = thread.extern, Tag(list(nodes), scheduled.get_name())
        try:
            yield
        finally:
            thread.extern = outer

    def _line_planned(self, _: None, wrapper: Any, line: Any) -> None:
        """The wrapper is a list of planned lines first, and becomes text only at the end."""
        from torch._inductor.codegen.wrapper import KernelCallLine, WrapperLine

        program, thread = self._programs.current, self._thread
        if program is None:
            return
        tag = thread.extern
        if isinstance(line, KernelCallLine):
            tag = thread.calls.pop(line.kernel_name, None) or self._hand_written(program, line)
        if isinstance(line, WrapperLine):
            setattr(line, self._lowered.mark, tag)
        elif isinstance(line, str):
            wrapper.lines[-1] = self._tagger.with_tag(wrapper.lines[-1], tag)

    def _hand_written(self, program: Program, line: Any) -> Tag | None:
        """A user's Triton kernel is launched by an extern operation."""
        extern, callee = self._thread.extern, program.callees.get(line.kernel_name)
        if extern is None or callee is None:
            return extern
        callee.nodes += extern.nodes
        program.launches[extern.call] = callee.id
        return Tag(extern.nodes, line.kernel_name)

    def _line_generated(self, line: Any, *_: Any, **__: Any) -> Observation:
        from torch._inductor.codegen.wrapper import MemoryPlanningLine

        tag = getattr(line, self._lowered.mark, None)
        if isinstance(line, MemoryPlanningLine):
            buffer = getattr(line, "reused_as", None) or getattr(line, "node", None)
            node = self._lowered.of_operation(buffer)
            tag = Tag([node]) if node else None
        with self._tagger.tagging(lambda: tag):
            yield

    def _launcher_generated(self, code: Any, wrapper: Any, *_: Any, **__: Any) -> None:
        module = getattr(code[0], "value", None)
        if (program := self._programs.current) and isinstance(module, str):
            listing = self._tagger.listing(wrapper.wrapper_call)
            program.add_launcher(module, wrapper.launcher_fn_name, listing)


def _symbol(operation: Any) -> str:
    """A C++ wrapper calls shims, whose names hold the operator's: `aoti_torch_cpu_mm_out`."""
    from torch._inductor.virtualized import V

    if not V.graph.cpp_wrapper:
        return ""
    return f"_{str(operation.cpp_kernel_name).replace('::call', '').rpartition(':')[2]}"
