"""Turns a transported `Program` back into a graph, with fake tensors that are on the GPU."""

import functools
from collections import Counter
from typing import Any

import torch
from torch._dynamo.source import ConstantSource, FloatTensorSource, LocalSource
from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.fx.node import map_aggregate
from torch.utils._device import _device_constructors
from torch.utils._pytree import tree_leaves, tree_map

from jitscope.codegen.transport.programs import (
    Earlier,
    Float,
    Program,
    Shaped,
    Size,
    Step,
    is_subgraph,
)

GPU = torch.device("cuda", 0)

_FILLS = {torch.tensor: torch.full, torch.as_tensor: torch.full, "new_tensor": "new_full"}
_NAMES_A_DEVICE = ("to", "_enter_autocast", "set_autocast_enabled", "set_autocast_dtype")


class Rebuilt:
    """`module` and `inputs` are what Dynamo would have given its backend on a machine with a GPU.

    With `constant_floats`, Python floats become constants, as after one of Dynamo's restarts.
    """

    def __init__(self, program: Program, constant_floats: bool) -> None:
        self._program = program
        self._shape_env = ShapeEnv(allow_scalar_outputs=True, allow_dynamic_output_shape_ops=True)
        self.fake_mode = torch._subclasses.FakeTensorMode(
            shape_env=self._shape_env, allow_non_fake_inputs=True
        )
        self._symbols: dict[Any, Any] = {}
        self._bases: dict[int, Any] = {}
        given = [step for step in program.steps if step.op == "placeholder"]
        outside = (s.example if s.op == "placeholder" else s.attribute for s in program.steps)
        self._outside = [each for each in outside if isinstance(each, Shaped)]
        self._shared = Counter(each.storage for each in self._outside)
        self._constants = {
            step.name: step.example.value
            for step in given
            if constant_floats and isinstance(step.example, Float)
        }
        self.inputs = [self._input(step) for step in given]
        self.module = self._module(program.steps)
        self._mark_as_dynamos()

    def _mark_as_dynamos(self) -> None:
        """Or else parameters are not static, and the backward saves other values."""
        state = (
            *self.module.named_parameters(remove_duplicate=False),
            *self.module.named_buffers(remove_duplicate=False),
        )
        self.module._param_name_to_source = {name: LocalSource(name) for name, _ in state}
        self.module.meta["dynamo_compile_id"] = torch._guards.CompileId(
            frame_id=0, frame_compile_id=0
        )
        placeholders = self.module.graph.find_nodes(op="placeholder")
        for node, value in zip(placeholders, self.inputs, strict=True):
            node._dynamo_source = LocalSource(node.name)
            node.meta["example_value"] = value

    def _module(self, steps: list[Step]) -> Any:
        graph, attributes = torch.fx.Graph(), {}
        values: dict[str, Any] = {}
        for step in steps:
            if step.target == "item" and step.args[0].name in self._constants:
                values[step.name] = self._constants[step.args[0].name]
                continue
            if step.attribute is not None:
                attributes[step.target] = self._attribute(step.attribute)
            target, args, kwargs = self._on_gpu(step)
            args, kwargs = map_aggregate(
                (args, kwargs), lambda each: values[each.name] if type(each) is Earlier else each
            )
            node = values[step.name] = graph.create_node(step.op, target, args, kwargs)
            node.name = step.name  # The report's nodes are matched by name.
            graph._graph_namespace._used_names.add(step.name)
            node.meta.update(step.meta)
            if (example := self._example(step.example)) is not None:
                node.meta["example_value"] = example
        return torch.fx.GraphModule(attributes, graph)

    def _attribute(self, value: Any) -> Any:
        if is_subgraph(value):
            return self._module(value)
        if isinstance(value, Shaped):
            return self._outside_tensor(value)
        if isinstance(value, torch.Tensor):
            with self.fake_mode:
                return self.fake_mode.from_tensor(value, static_shapes=True).to(GPU)
        return value

    def _on_gpu(self, step: Step) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
        target = step.target
        args, kwargs = map_aggregate((step.args, step.kwargs), self._moved)
        kwargs = dict(kwargs)
        if "kernel_idx" in kwargs:
            kwargs.update(self._triton_launch(kwargs["kernel_idx"], kwargs["constant_args_idx"]))
        if not self._program.on_gpu:
            if getattr(target, "__name__", target) in _NAMES_A_DEVICE:
                # A CPU-only build cannot tell which GPU is meant by a bare "cuda".
                name = GPU if target == "to" else GPU.type
                args = tuple(name if _is_cpu(each) else each for each in args)
            if _is_cpu(kwargs.get("device")) or (_is_factory(step) and not kwargs.get("device")):
                kwargs["device"] = GPU
        return _without_lone_constant(target, args, kwargs)

    def _moved(self, value: Any) -> Any:
        return self._device(value.type) if isinstance(value, torch.device) else value

    def _device(self, kind: str) -> Any:
        stays = kind == "meta" or (kind == "cpu" and self._program.on_gpu)
        return torch.device(kind) if stays else GPU

    def _triton_launch(self, kernel: int, constants: int) -> dict[str, int]:
        program, table = self._program, kernel_side_table
        return {
            "kernel_idx": table.add_kernel(program.triton_kernels[kernel]),
            "constant_args_idx": table.add_constant_args(program.triton_constants[constants]),
        }

    def _input(self, step: Step) -> Any:
        described = step.example
        if isinstance(described, Float):
            number = torch.tensor(described.value, dtype=torch.float64)
            return self.fake_mode.from_tensor(
                number, source=FloatTensorSource(LocalSource(step.name))
            )
        if not isinstance(described, Shaped):
            return self._number(described)
        return self._outside_tensor(described)

    def _outside_tensor(self, described: Shaped) -> Any:
        tensor = self._tensor(described, shared=self._shared[described.storage] > 1)
        with self.fake_mode:
            if described.is_parameter:
                return torch.nn.Parameter(tensor, described.requires_grad)
            tensor.requires_grad_(described.requires_grad)
            if described.is_leaf or not described.requires_grad:
                return tensor
            # The graph may change it in place, which autograd forbids for a leaf.
            with torch.enable_grad():
                return torch._C._functions.DelayedError("This history is a stand-in.", 1)(tensor)

    def _example(self, described: Any) -> Any:
        """What a node gives, for the passes that run before anything is traced."""
        parts = [each for each in tree_leaves(described) if isinstance(each, Shaped | Size)]
        sizes = [n for each in parts for n in _numbers(each) if isinstance(n, Size)]
        if not parts or any(size.expression.free_symbols - self._symbols.keys() for size in sizes):
            return None

        def made(each: Any) -> Any:
            if not isinstance(each, Shaped):
                return self._number(each)
            # By this a subgraph's operator knows whether it needs a backward.
            return self._tensor(each).requires_grad_(each.requires_grad)

        return tree_map(made, described)

    def _tensor(self, described: Shaped, shared: bool = False) -> Any:
        shape = [self._number(each) for each in described.shape]
        stride = [self._number(each) for each in described.stride]
        placed = {"dtype": described.dtype, "device": self._device(described.device)}
        with self.fake_mode:
            if described.offset == 0 and not shared:
                return torch.empty_strided(shape, stride, **placed)
            base = self._bases.get(described.storage) if shared else None
            if base is None:
                base = self._bases[described.storage] = torch.empty(
                    self._extent(described), **placed
                )
            view = base if base.dtype == described.dtype else base.view(described.dtype)
            return view.as_strided(shape, stride, self._number(described.offset)).detach()

    def _extent(self, described: Shaped) -> Any:
        """The length, in this tensor's elements, of a storage that holds it and its relatives."""
        relatives = [each for each in self._outside if each.storage == described.storage]
        ends = []
        for each in relatives or [described]:
            steps = zip(map(self._number, each.shape), map(self._number, each.stride), strict=True)
            end = self._number(each.offset) + 1 + sum((size - 1) * step for size, step in steps)
            ends.append(-(-end * each.dtype.itemsize // described.dtype.itemsize))
        return functools.reduce(torch.sym_max, ends)

    def _number(self, number: Any) -> Any:
        if not isinstance(number, Size):
            return number
        symbols = sorted(number.expression.free_symbols, key=str)
        expression = number.expression.xreplace({each: self._symbol(each) for each in symbols})
        if expression.is_number:
            return int(expression)
        hint = number.expression.xreplace(
            {
                each: known
                for each in symbols
                if (known := self._program.symbols[each].hint) is not None
            }
        )
        hint = int(hint) if getattr(hint, "is_number", True) else None
        return self._shape_env.create_symintnode(expression, hint=hint)

    def _symbol(self, original: Any) -> Any:
        if original not in self._symbols:
            described, shape_env = self._program.symbols[original], self._shape_env
            if described.hint is None:
                with shape_env.ignore_fresh_unbacked_symbols():
                    symbol = shape_env.create_unbacked_symint().node.expr
            else:
                # Torch names a symbol after its source, so it has the same name as on the CPU.
                source = ConstantSource(described.source or str(original))
                is_size = bool(described.lower >= 2)
                create = shape_env.create_symbol if is_size else shape_env.create_unspecified_symbol
                symbol = create(described.hint, source, DimDynamic.DYNAMIC)
            shape_env.constrain_symbol_range(symbol, described.lower, described.upper)
            self._symbols[original] = symbol
        return self._symbols[original]


def _numbers(described: Shaped | Size) -> tuple[Any, ...]:
    if isinstance(described, Size):
        return (described,)
    return (*described.shape, *described.stride, described.offset)


def _is_cpu(value: object) -> bool:
    return isinstance(value, str) and value.partition(":")[0] == "cpu"


def _without_lone_constant(
    target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Fake mode computes with a constant of one element for real, and on its device."""
    is_method = target == "new_tensor"
    if target not in _FILLS or len(args) != 1 + is_method or _has_operands(args[-1]):
        return target, args, kwargs
    constant = torch.tensor(args[-1], dtype=kwargs.get("dtype"))
    if constant.numel() != 1:
        return target, args, kwargs
    return _FILLS[target], (*args[:-1], tuple(constant.shape), constant.item()), kwargs


def _has_operands(arguments: Any) -> bool:
    found: list[Any] = []
    map_aggregate(arguments, found.append)
    return any(type(each) is Earlier for each in found)


def _is_factory(step: Step) -> bool:
    """Whether it makes a tensor on the default device."""
    if step.target is torch.normal:
        return not _has_operands((step.args, step.kwargs))
    return step.op == "call_function" and step.target in _device_constructors()
