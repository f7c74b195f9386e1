"""Keeps what it takes to build each C++ kernel again, exactly as Inductor would."""

from typing import Any

from msgspec.structs import replace

from jitscope.codegen.cpp import building, sources
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones
from jitscope.probes.inductor.output_code import CurrentOutput
from jitscope.probes.probe import Probe
from jitscope.report.builder import ReportBuilder
from jitscope.report.kernels import Build, Kernel
from jitscope.report.record import KernelId

_IN_THE_WRAPPER = (
    "With `cpp_wrapper`, Inductor builds the kernels as part of their wrapper, where the C++ "
    "compiler may merge them. Compile without that option to see each kernel's assembly."
)
_IN_THE_LIBRARY = (
    "AOTInductor builds all kernels into the model's library. To see each kernel's assembly, "
    "compile the model with `torch.compile`."
)


class CppSourceProbe(Probe):
    part = "C++ kernels kept for assembly"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor.codegen.wrapper import PythonWrapperCodegen

        self._output = self.recorder.shared(CurrentOutput)
        self._builds: dict[KernelId, Build] = {}
        with hooks.due_when(milestones.CPP_GENERATED):
            hooks.after(PythonWrapperCodegen, "define_kernel", self._defined)

    def _defined(
        self, _: None, wrapper: Any, kernel_name: str, kernel_body: str, *__: Any, **___: Any
    ) -> None:
        from torch._inductor.virtualized import V

        output = self._output.current
        callee = output.callees.get(kernel_name) if output else None
        if callee is None or callee.kind != "cpp":
            return
        isa = building.chosen_isa()
        if V.graph.cpp_wrapper:
            self._builds[callee.id] = Build(
                "", isa, error=_IN_THE_LIBRARY if V.aot_compilation is True else _IN_THE_WRAPPER
            )
        else:
            target = self.recorder.settings.target
            source = sources.CppSource(kernel_body, building.current_settings(), isa, target)
            self._builds[callee.id] = Build(sources.put(source), isa)

    def finish(self) -> None:
        self.add_so_far(self.recorder.report)

    def add_so_far(self, preview: ReportBuilder) -> None:
        kernels, builds = preview.items(Kernel), self._builds
        preview.set(
            Kernel, (replace(k, build=builds[k.id]) if k.id in builds else k for k in kernels)
        )
