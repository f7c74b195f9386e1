"""Gives a graph that was traced on the CPU the dtypes that autocast leads to on a GPU."""

import dataclasses
import traceback
from typing import Any

import torch
from torch.fx.node import map_aggregate

from jitscope.codegen.transport import dtype_sources
from jitscope.codegen.transport.programs import Program, Shaped, Step
from jitscope.gpu_worker.rebuild import Rebuilt

MAX_GRAPHS = 10_000

_outputs: dict[str, list[Any]] = {}
"""The dtypes of each graph's results, for the graphs that take them."""


def follow_autocast(program: Program) -> None:
    """Runs the graph once on fake tensors, so it needs the program's autocast and grad mode."""
    program.steps = [_with_earlier_result(step) for step in program.steps]
    rebuilt = Rebuilt(program, constant_floats=False)
    run = _Run(rebuilt.module)
    try:
        with rebuilt.fake_mode:
            results = run.run(*rebuilt.inputs)
        _outputs[program.key] = [getattr(each, "dtype", None) for each in results or ()]
    except Exception:
        traceback.print_exc()  # The compile will meet the same error, and report it.
    if len(_outputs) > MAX_GRAPHS:
        del _outputs[next(iter(_outputs))]
    program.steps = [run.applied_to(step) for step in program.steps]


def _with_earlier_result(step: Step) -> Step:
    result = step.example.result_of if isinstance(step.example, Shaped) else None
    if result is None or result[0] not in _outputs:
        return step
    return _giving(step, _outputs[result[0]][result[1]])


def _giving(step: Step, dtype: Any) -> Step:
    if dtype is None or not isinstance(step.example, Shaped):
        return step
    return dataclasses.replace(step, example=dataclasses.replace(step.example, dtype=dtype))


class _Run(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self._dtypes: dict[str, Any] = {}
        self._narrowed: dict[str, tuple[Any, Any]] = {}

    def run_node(self, n: Any) -> Any:
        read = self._dtypes.get(n.meta.get(dtype_sources.READ_FROM))
        operand = next((self._dtypes.get(each.name) for each in n.all_input_nodes), None)
        self._narrowed[n.name] = read, read or operand
        n.args, n.kwargs = self._arguments(n)
        result = super().run_node(n)
        if isinstance(result, torch.Tensor):
            self._dtypes[n.name] = result.dtype
        return result

    def applied_to(self, step: Step) -> Step:
        if step.name not in self._narrowed:
            return step
        args, kwargs = self._arguments(step)
        changed = dataclasses.replace(step, args=args, kwargs=dict(kwargs))
        return _giving(changed, self._dtypes.get(step.name))

    def _arguments(self, step: Any) -> Any:
        """`torch.finfo(x.dtype).min`, the usual value of a mask, would overflow in 16 bits."""
        read, computed_in = self._narrowed[step.name]
        is_short = computed_in in (torch.float16, torch.bfloat16)

        def narrowed(value: Any) -> Any:
            if is_short and type(value) is float and abs(value) == torch.finfo(torch.float32).max:
                return torch.finfo(computed_in).max * (1 if value > 0 else -1)
            return read if read and value is torch.float32 else value

        return map_aggregate((step.args, step.kwargs), narrowed)
