"""Traces an optimizer's step with the `foreach` operators, which are its default on a GPU."""

import inspect
from typing import Any

from jitscope.codegen.probes.target_log import TargetLog
from jitscope.hooks.patching import Hooks
from jitscope.probes.probe import Probe
from jitscope.report.findings import Finding


class GpuOptimizerOverride(Probe):
    part = "optimizers for absent GPUs"

    def install(self, hooks: Hooks) -> None:
        if self.recorder.shared(TargetLog).wants_gpu:
            from torch._dynamo.variables.optimizer import OptimizerVariable

            hooks.after(OptimizerVariable, "_set_capturable", self._groups_traced)

    def _groups_traced(self, _: None, traced: Any, tx: Any) -> None:
        """As Dynamo sets `capturable` on every device: in its own copy of each group."""
        from torch._dynamo.source import AttrSource
        from torch._dynamo.variables import ConstantVariable, VariableTracker

        optimizer = traced.value
        source = traced.source and AttrSource(traced.source, "param_groups")
        copies = VariableTracker.build(tx, optimizer.param_groups, source).items
        for group, copy in zip(optimizer.param_groups, copies, strict=True):
            if _leaves_it_to_the_device(optimizer, group):
                key = next(each for each in copy.items if each.vt.as_python_constant() == "foreach")
                copy.items[key] = ConstantVariable.create(True)
                self._tell(type(optimizer).__name__)

    def _tell(self, name: str) -> None:
        finding = Finding(
            "gpu_optimizer",
            "info",
            f"`{name}` was traced with `foreach=True`, its default on a GPU, for the CPU too.",
            "Give it `foreach=False` to see the CPU's default, a loop over the parameters.",
        )
        if finding not in self.recorder.report.items(Finding):
            self.recorder.report.add(finding)


def _leaves_it_to_the_device(optimizer: Any, group: dict[str, Any]) -> bool:
    """Torch's own rule. Some optimizers, such as Adafactor, have the option but never ask it."""
    from torch.optim.optimizer import _foreach_supported_types

    steps = (vars(kind)["step"] for kind in type(optimizer).__mro__ if "step" in vars(kind))
    scopes = (getattr(inspect.unwrap(step), "__globals__", {}) for step in steps)
    return (
        group.get("foreach", False) is None
        and group.get("fused") is None
        and not group.get("differentiable")
        and all(type(each) in _foreach_supported_types and each.is_cpu for each in group["params"])
        and any(
            "_default_to_fused_or_foreach" in scope and scope["__name__"] != "torch.optim.optimizer"
            for scope in scopes
        )
    )
