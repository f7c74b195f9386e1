"""Keeps `torch.autocast("cuda")` for the target's code on a machine with no GPU."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch

from jitscope.codegen.probes.target_log import TargetLog
from jitscope.hooks import gpu_autocast
from jitscope.hooks.machine import has_gpu
from jitscope.hooks.patching import Hooks
from jitscope.overrides.absent_gpu import earlier_autocasts
from jitscope.probes import milestones
from jitscope.probes.probe import Probe
from jitscope.probes.stacks import traced_stack
from jitscope.report.findings import Finding

_APPLIED = Finding(
    "gpu_autocast",
    "info",
    'The GPU\'s code follows `torch.autocast("cuda")`. The CPU ran without it, as in plain torch.',
    "A tensor that was computed outside any compiled graph keeps the CPU's dtype.",
)
_ASSUMED = Finding(
    "gpu_autocast",
    "warning",
    'A `torch.autocast("cuda")` was made before the capture, and torch has dropped its `enabled` '
    "argument for want of a GPU. The GPU's code takes it to be on.",
    "To be certain, make it inside the cell or the capture.",
)
_ASKED = (
    "The code asks whether autocast is on, and got the CPU's answer. So the GPU's code holds the "
    "branch for no autocast."
)
_ASKED_ADVICE = 'To trace the other branch, run it under `torch.autocast("cpu", dtype)` instead.'

_meant: weakref.WeakKeyDictionary[Any, bool | None] = weakref.WeakKeyDictionary()
"""The `enabled` argument of each context for CUDA. A context may outlive its capture."""


class _Entered(threading.local):
    def __init__(self) -> None:
        self.outer: list[tuple[Any, tuple[bool, Any]]] = []


class GpuAutocastOverride(Probe):
    part = "autocast for absent GPUs"

    def install(self, hooks: Hooks) -> None:
        if not self.recorder.shared(TargetLog).wants_gpu or has_gpu():
            return
        from torch._dynamo.output_graph import OutputGraph
        from torch._dynamo.variables.builder import VariableBuilder
        from torch._dynamo.variables.torch import TorchInGraphFunctionVariable

        self._thread = _Entered()
        before = gpu_autocast.state()
        hooks.on_close(lambda: gpu_autocast.put(*before))
        if block := earlier_autocasts.innermost_entered():
            is_written = isinstance(block, earlier_autocasts.Written)
            is_on = self._or_assumed(block.enabled) if is_written else self._is_meant(block)
            gpu_autocast.put(is_on, torch.get_autocast_dtype("cuda"))
        hooks.replace(torch.autocast, "__init__", _made)
        hooks.after(torch.autocast, "__enter__", self._entered)
        hooks.before(torch.autocast, "__exit__", self._leaving)
        hooks.replace(TorchInGraphFunctionVariable, "call_function", self._call_traced)
        with hooks.due_when(milestones.GRAPH_COMPILED):
            hooks.after(VariableBuilder, "_wrap", self._value_met)
            hooks.before(OutputGraph, "_call_user_compiler", self._graph_traced)

    def _is_meant(self, context: Any) -> bool:
        if context not in _meant:
            _meant[context] = earlier_autocasts.as_decorator(context)
        return self._or_assumed(_meant[context])

    def _or_assumed(self, enabled: bool | None) -> bool:
        if enabled is None:
            self._tell(_ASSUMED)
        return enabled is not False

    def _tell(self, finding: Finding) -> None:
        if finding not in self.recorder.report.items(Finding):
            self.recorder.report.add(finding)

    def _entered(self, _: Any, context: Any) -> None:
        if context.device == "cuda":
            self._thread.outer.append((context, gpu_autocast.state()))
            gpu_autocast.put(self._is_meant(context), context.fast_dtype)

    def _leaving(self, context: Any, *_: Any) -> None:
        outer = self._thread.outer
        if outer and outer[-1][0] is context:
            gpu_autocast.put(*outer.pop()[1])

    def _value_met(self, variable: Any, builder: Any, value: Any) -> None:
        """Dynamo copies a context that was made outside the traced code, such as a decorator."""
        if type(variable).__name__ == "AutocastModeVariable" and value.device == "cuda":
            device, dtype, _, cache = variable.target_values
            variable.target_values = [device, dtype, self._is_meant(value), cache]

    def _graph_traced(self, *_: Any, **__: Any) -> None:
        if gpu_autocast.wanted():
            self._tell(_APPLIED)

    def _call_traced(self, call: Callable[..., Any], callee: Any, tx: Any, *rest: Any) -> Any:
        answer = call(callee, tx, *rest)
        if callee.value is not torch.is_autocast_enabled or not gpu_autocast.wanted():
            return answer
        if answer.as_python_constant():
            return answer
        if tx.f_code.co_name == "maybe_autocast":
            # Transformers asks only in order to turn it off, which changes nothing on the CPU.
            return type(answer).create(True)
        sources = self.recorder.sources
        stack = traced_stack(sources, tx)
        place = next(filter(sources.is_users, reversed(stack)), stack[-1])
        self._tell(Finding("gpu_autocast", "warning", _ASKED, _ASKED_ADVICE, place))
        return answer


def _made(
    init: Callable[..., None],
    context: Any,
    device_type: Any,
    dtype: Any = None,
    enabled: Any = True,
    cache_enabled: Any = None,
) -> None:
    """Off from the start, so that torch does not warn that it has no effect."""
    is_for_gpu = device_type == "cuda"
    init(context, device_type, dtype, False if is_for_gpu else enabled, cache_enabled)
    if is_for_gpu:
        _meant[context] = bool(enabled)
