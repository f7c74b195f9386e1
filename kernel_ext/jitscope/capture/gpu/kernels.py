"""Makes every Triton kernel ready for lowering, and notes the config that a real GPU chose."""

from typing import Any

import torch
from msgspec.structs import replace

from jitscope.capture.gpu.roster import Roster
from jitscope.capture.hooks import Hooks
from jitscope.capture.inductor.graphs.lineage import Lineage
from jitscope.capture.probe import Probe
from jitscope.capture.progress import announce
from jitscope.gpu import client, configs, lowering
from jitscope.gpu.client import GpuError
from jitscope.gpu.devices import Device
from jitscope.report.kernels import Kernel
from jitscope.report.record import GraphId


class TritonKernelProbe(Probe):
    part = "launch configs of Triton kernels"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor.graph import GraphLowering

        self._roster = self.recorder.shared(Roster)
        self._lineage = self.recorder.shared(Lineage)
        self._modules: dict[GraphId | None, tuple[Device, Any]] = {}
        hooks.after(GraphLowering, "_compile_to_module_lines", self._module_made)

    def _module_made(self, module: Any, compiler: Any, *_: Any, **__: Any) -> None:
        """The module is kept, because its kernels are tuned only when they first run."""
        lowered = self._lineage.thread.lowering
        is_captured = lowered and compiler.module.graph in lowered.graph_ids
        if lowered and is_captured and "cuda" in compiler.device_types:
            device = torch.device("cuda", min(compiler.device_idxs, default=0))
            self._modules[lowered.graph.id] = self._roster.use_present(device), module

    def finish(self) -> None:
        fields = self.recorder.fields
        if "kernels" in fields:
            fields["kernels"] = tuple(map(self._with_launch, fields["kernels"]))
            if self.recorder.settings.asm:
                self._lower_all()
        self._modules.clear()
        self.recorder.add("targets", *self._roster.targets())
        client.stop_surplus_workers()

    def _with_launch(self, kernel: Kernel) -> Kernel:
        if kernel.kind != "triton" or kernel.launch:
            return kernel
        present, module = self._modules.get(kernel.graph, (None, None))
        device = present or self._roster.absent.get(kernel.target)
        if device is None:
            return kernel
        wrappers, tuner = (
            self.recorder.fields.get("wrappers", ()),
            getattr(module, kernel.name, None),
        )
        return replace(kernel, launch=configs.launch_of(kernel, wrappers, device, tuner))

    def _lower_all(self) -> None:
        kernels = {kernel.id: kernel for kernel in self.recorder.fields["kernels"]}
        unfinished = ""
        try:
            if self._roster.interrupted:
                raise KeyboardInterrupt
            total = sum(kernel.launch is not None for kernel in kernels.values())
            for done, kernel in enumerate(lowering.lowered(list(kernels.values())), 1):
                kernels[kernel.id] = kernel
                announce(self.recorder, f"Triton has lowered {done} of {total} kernels")
        except KeyboardInterrupt:
            unfinished = "It was interrupted."
        except GpuError as error:
            unfinished = str(error)
        self.recorder.fields["kernels"] = tuple(kernels.values())
        for kernel in kernels.values():
            if kernel.launch and kernel.launch.lowered is None:
                part = (
                    f"the machine code of {kernel.name}" if kernel.launch.error else "machine code"
                )
                self.recorder.gap(f"{part} for {kernel.target}", kernel.launch.error or unfinished)
