"""Takes every C++ kernel down to assembly, for `--asm`."""

from jitscope.codegen.cpp import assembly
from jitscope.codegen.probes.target_log import TargetLog
from jitscope.hooks.patching import Hooks
from jitscope.probes.probe import Probe
from jitscope.report.kernels import Kernel


class AssemblyProbe(Probe):
    part = "the assembly of C++ kernels"

    def install(self, hooks: Hooks) -> None:
        self._targets = self.recorder.shared(TargetLog)

    def finish(self) -> None:
        if not self.recorder.settings.asm:
            return
        kernels = {kernel.id: kernel for kernel in self.recorder.report.items(Kernel)}
        wanted = [kernel for kernel in kernels.values() if kernel.build]
        try:
            if wanted and self._targets.interrupted:
                raise KeyboardInterrupt
            if wanted:
                self.recorder.announce("Building and disassembling the C++ kernels")
            for done, kernel in enumerate(assembly.lower_each(wanted), 1):
                kernels[kernel.id] = kernel
                self.recorder.announce(f"Disassembled {done} of {len(wanted)} C++ kernels")
        except KeyboardInterrupt:
            self.recorder.gap(self.part, "It was interrupted.")
        self.recorder.report.set(Kernel, kernels.values())
        for kernel in kernels.values():
            if kernel.build and kernel.build.error:
                self.recorder.gap(self.part, kernel.build.error)
