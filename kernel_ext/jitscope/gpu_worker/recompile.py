"""Generates code for a transported graph again, with other sizes or options."""

import dataclasses
import pickle
from typing import Any

import sympy
import torch
from torch.fx.node import map_aggregate
from torch.utils._pytree import tree_map
from torch.utils._sympy.numbers import int_oo

from jitscope.codegen.client import GpuError
from jitscope.codegen.devices import Device
from jitscope.codegen.graph_store import PackedGraph
from jitscope.codegen.recompile import Variation
from jitscope.codegen.transport.programs import (
    LOCAL_OPTIONS,
    Earlier,
    Program,
    Shaped,
    Size,
    Step,
    Symbol,
    is_subgraph,
)
from jitscope.gpu_worker import generation
from jitscope.gpu_worker.choices import UNTIMED
from jitscope.report.graphs import Graph


def vary(
    device: Device,
    graph: PackedGraph,
    change: Variation,
    dynamo: Graph,
    first_id: int,
) -> generation.Answer:
    program: Program = pickle.loads(graph.packed)
    for name in change.options:
        if name.startswith(LOCAL_OPTIONS) or (not device.is_cpu and name in UNTIMED):
            raise GpuError(f"The option `{name}` takes effect only when the cell runs.")
    if change.mode is not None:
        modes = torch._inductor.list_mode_options()
        for name in {name for options in modes.values() for name in options}:
            program.inductor_options.pop(name, None)
        program.inductor_options |= modes[change.mode]
    program.inductor_options |= change.options
    if change.dynamic is not None:
        _make_static(program)
    if change.dynamic:
        _make_dynamic(program)
    # As in a capture, where an absent GPU always gets its backward.
    is_absent = device.name != dynamo.target
    backward = graph.backward or is_absent
    if graph.retained and not is_absent:
        program.autograd_options["donated_buffer"] = False
    return generation.compile_program(device, program, dynamo, first_id, backward)


def _make_static(program: Program) -> None:
    """Every size becomes the one that was seen. Sizes that depend on data stay symbols."""
    hints = {name: each.hint for name, each in program.symbols.items() if each.hint is not None}

    def fixed(value: Any) -> Any:
        if isinstance(value, Shaped):
            shape, stride = (tuple(map(fixed, each)) for each in (value.shape, value.stride))
            return dataclasses.replace(
                value, shape=shape, stride=stride, offset=fixed(value.offset)
            )
        if not isinstance(value, Size):
            return value
        expression = sympy.sympify(value.expression.xreplace(hints))
        return int(expression) if expression.is_number else Size(expression)

    def fixed_steps(steps: list[Step], is_root: bool) -> list[Step]:
        numbers: dict[Earlier, int] = {}
        found = []
        for step in steps:
            example, attribute = tree_map(fixed, step.example), step.attribute
            if is_root and step.op == "placeholder" and isinstance(example, int):
                numbers[Earlier(step.name)] = example  # As an input, it would be a symbol again.
                continue
            if is_subgraph(attribute):
                attribute = fixed_steps(attribute, is_root=False)
            args, kwargs = map_aggregate(
                (step.args, step.kwargs),
                lambda each: numbers.get(each, each) if type(each) is Earlier else each,
            )
            changed = {"args": args, "kwargs": kwargs, "example": example, "attribute": attribute}
            found.append(dataclasses.replace(step, **changed))
        return found

    program.steps = fixed_steps(program.steps, is_root=True)


def _make_dynamic(program: Program) -> None:
    """As `dynamic=True` does: equal sizes share a symbol, and 0, 1 and weights stay constant."""
    sizes_given: dict[Any, Step] = {}

    def symbolic(size: Any) -> Any:
        if size < 2:
            return sympy.Integer(size)
        symbol = sympy.Symbol(f"size{size}", integer=True, positive=True)
        program.symbols[symbol] = Symbol(str(symbol), size, sympy.Integer(2), int_oo)
        name = str(symbol)
        sizes_given[symbol] = Step("placeholder", name, name, (), {}, {}, Size(symbol), None)
        return symbol

    def sized(expression: Any) -> int | Size:
        return int(expression) if expression.is_number else Size(expression)

    for place, step in enumerate(program.steps):
        tensor = step.example
        is_weight = "_dynamo_static_input_type" in step.meta.get("tensor_dict", ())
        if step.op != "placeholder" or not isinstance(tensor, Shaped):
            continue
        if is_weight or tensor.is_parameter:
            continue
        sizes: Any = tensor.shape
        steps: Any = tensor.stride
        shape = [symbolic(size) for size in sizes]
        stride: dict[int, Any] = {}
        spans: dict[int, Any] = {}
        # A stride that steps over a whole inner dimension grows with that dimension.
        for axis in sorted(range(len(shape)), key=lambda axis: (steps[axis], -axis)):
            stride[axis] = spans.get(steps[axis]) or symbolic(steps[axis])
            spans[steps[axis] * sizes[axis]] = stride[axis] * shape[axis]
        example = dataclasses.replace(
            tensor,
            shape=tuple(map(sized, shape)),
            stride=tuple(sized(stride[axis]) for axis in range(len(shape))),
        )
        program.steps[place] = dataclasses.replace(step, example=example)
    # Dynamo passes each symbol as an input too, and the backward finds it there.
    program.steps[:0] = sizes_given.values()
