"""Lets FlexAttention be traced with gradients, which torch refuses on a CPU."""

from collections.abc import Callable
from typing import Any

import torch

from jitscope.codegen.probes.target_log import TargetLog
from jitscope.hooks.patching import Hooks
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.probe import Probe
from jitscope.report.findings import Finding

_RAN_EAGERLY = Finding(
    "flex_backward",
    "warning",
    "FlexAttention has no backward on a CPU, so without `--target` this call raises. Its graph was "
    "compiled for the GPU only, and the values come from running it eagerly.",
)


class FlexBackwardOverride(Probe):
    part = "FlexAttention's backward for absent GPUs"
    _was_refused = False

    def install(self, hooks: Hooks) -> None:
        if self.recorder.shared(TargetLog).wants_gpu:
            from torch._dynamo.variables import UserFunctionVariable

            hooks.replace(UserFunctionVariable, "call_function", self._call_traced)
            hooks.replace(torch._TorchCompileInductorWrapper, "__call__", self._inductor_called)

    def _call_traced(
        self, call: Callable[..., Any], callee: Any, tx: Any, args: Any, kwargs: Any
    ) -> Any:
        from torch._dynamo.variables import ConstantVariable

        if tx.f_code.co_name == "flex_attention" and callee.get_name() == "_validate_device":
            tensors = [each.as_proxy().node.meta["example_value"] for each in args]
            if tensors[0].is_cpu and any(each.requires_grad for each in tensors):
                self._was_refused = True
                return ConstantVariable.create(None)
        return call(callee, tx, args, kwargs)

    def _inductor_called(
        self, inductor: Callable[..., Any], backend: Any, module: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if self._was_refused and _differentiates_attention(module):
            if compilation := self.recorder.shared(Lineage).thread.compilation:
                compilation.is_diverted = True
            return module.forward
        return inductor(backend, module, *args, **kwargs)

    def finish(self) -> None:
        if self._was_refused:
            self.recorder.report.add(_RAN_EAGERLY)


def _differentiates_attention(module: Any) -> bool:
    graphs = (part.graph for part in module.modules() if isinstance(part, torch.fx.GraphModule))
    attention = torch.ops.higher_order.flex_attention
    nodes = (node for graph in graphs for node in graph.nodes if node.target is attention)
    operands = (each.meta["example_value"] for node in nodes for each in node.args[:3])
    return any(each.is_cpu and each.requires_grad for each in operands)
