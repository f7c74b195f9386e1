"""Describes a Dynamo graph for a worker. The shapes of tensors travel, and their data stays."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_map

from jitscope.codegen.client import GpuError
from jitscope.codegen.transport import dtype_sources, pickling
from jitscope.hooks import gpu_autocast

_CARRIED_META = ("tensor_dict", "custom", dtype_sources.READ_FROM)
# These say where files go and how many processes write them, which is the worker's own business.
LOCAL_OPTIONS = ("compile_threads", "worker_", "trace.", "cpp_wrapper", "aot_inductor.")


@dataclass(frozen=True)
class Earlier:
    """A node, as an argument of a later one."""

    name: str


@dataclass(frozen=True)
class Size:
    """A symbolic number, as a SymPy expression."""

    expression: Any


@dataclass(frozen=True)
class Symbol:
    """`hint` is its value in this call. A size that depends on data has none."""

    source: str
    hint: int | None
    lower: Any
    upper: Any


@dataclass(frozen=True)
class Shaped:
    """A tensor without its data. Tensors with the same `storage` are views of each other."""

    dtype: Any
    shape: tuple[int | Size, ...]
    stride: tuple[int | Size, ...]
    offset: int | Size
    storage: int
    device: str
    requires_grad: bool
    is_leaf: bool
    is_parameter: bool
    result_of: dtype_sources.Result | None = None
    """Under autocast, the earlier graph that made it."""


@dataclass(frozen=True)
class Float:
    """A Python float that Dynamo passes as a tensor, so that a new value needs no recompile."""

    value: float


@dataclass(frozen=True)
class Step:
    """A node. `attribute` is what it fetches or calls from its module, such as a subgraph."""

    op: str
    name: str
    target: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    meta: dict[str, Any]
    example: Any
    attribute: Any


def is_subgraph(attribute: object) -> bool:
    """A subgraph travels as the list of its steps."""
    return isinstance(attribute, list) and bool(attribute) and isinstance(attribute[0], Step)


@dataclass
class Program:
    """A graph, with all else that decides what Inductor makes of it."""

    steps: list[Step] = field(default_factory=list)
    symbols: dict[Any, Symbol] = field(default_factory=dict)
    triton_kernels: dict[int, Any] = field(default_factory=dict)
    triton_constants: dict[int, Any] = field(default_factory=dict)
    on_gpu: bool = False
    """Its tensors are on a GPU already, so any that are on the CPU belong there."""
    grad_enabled: bool = True
    autocast: Any = None
    gpu_autocast: Any = None
    """What the user asked for on a GPU, while the tensors are on the CPU."""
    key: str = ""
    """Set if autocast may give its nodes other dtypes on a GPU."""
    matmul_precision: str = "highest"
    attention_backends: dict[str, bool] = field(default_factory=dict)
    deterministic: bool = False
    default_dtype: Any = None
    threads: int = 1
    """Decides how C++ loops are split."""
    inductor_options: dict[str, Any] = field(default_factory=dict)
    autograd_options: dict[str, Any] = field(default_factory=dict)


def describe(module: Any, inputs: Sequence[Any]) -> Program:
    """Call this before the backend runs, because the backend rewrites the graph."""
    import torch._functorch.config
    import torch._inductor.config

    given = (*inputs, *module.parameters(), *module.buffers())
    program = Program(on_gpu=any(getattr(value, "is_cuda", False) for value in given))
    describer = _Describer(program, getattr(module, "_param_name_to_source", None) or ())
    placeholders = module.graph.find_nodes(op="placeholder")
    program.steps = describer.steps(module, dict(zip(placeholders, inputs, strict=True)))
    device = "cuda" if program.on_gpu else "cpu"
    program.grad_enabled = torch.is_grad_enabled()
    if torch.is_autocast_enabled(device):
        program.autocast = torch.get_autocast_dtype(device)
    if not program.on_gpu:
        program.gpu_autocast = gpu_autocast.wanted()
        program.key = module.meta.get(dtype_sources.GRAPH_KEY, "")
    program.matmul_precision = torch.backends.cuda.matmul.fp32_precision
    program.attention_backends = {
        name: getattr(torch.backends.cuda, f"{name}_sdp_enabled")()
        for name in ("cudnn", "flash", "mem_efficient")
    }
    program.deterministic = torch.are_deterministic_algorithms_enabled()
    program.default_dtype = torch.get_default_dtype()
    program.threads = torch.get_num_threads()
    program.inductor_options = torch._inductor.config._get_dict(skip_default=True)
    program.autograd_options = torch._functorch.config._get_dict(skip_default=True)
    return program


def pack(
    program: Program,
    backend_options: Mapping[str, Any],
    reduce_tensor: Callable[[Any], pickling.Reduction] | None = None,
) -> bytes:
    """`backend_options` are those that `torch.compile` was given, its mode's included."""
    options = {**program.inductor_options, **backend_options}
    program.inductor_options = {
        name: value for name, value in options.items() if not name.startswith(LOCAL_OPTIONS)
    }
    return pickling.dumps(program, reduce_tensor)


class _Describer:
    def __init__(self, program: Program, state: Collection[str]) -> None:
        self._program = program
        self._state = state
        self._storages: dict[StorageWeakRef, int] = {}

    def steps(self, module: Any, inputs: Mapping[Any, Any]) -> list[Step]:
        return [self._step(module, node, inputs) for node in module.graph.nodes]

    def _step(self, module: Any, node: Any, inputs: Mapping[Any, Any]) -> Step:
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda each: Earlier(each.name))
        attribute = None
        if node.op in ("get_attr", "call_module"):
            attribute = operator.attrgetter(node.target)(module)
        if isinstance(attribute, torch.fx.GraphModule):
            attribute = self.steps(attribute, {})
        elif isinstance(attribute, torch.Tensor) and node.target in self._state:
            attribute = self._state_tensor(node, attribute)
        if "kernel_idx" in kwargs:
            self._add_triton_kernel(kwargs)
        if node in inputs:
            example = self._input(node, inputs[node])
        else:
            example = tree_map(self._value, node.meta.get("example_value"))
        meta = {key: node.meta[key] for key in _CARRIED_META if key in node.meta}
        return Step(node.op, node.name, node.target, args, dict(kwargs), meta, example, attribute)

    def _state_tensor(self, node: Any, real: Any) -> Shaped:
        """Dynamo makes an optimizer's tensors and frozen weights attributes, and not inputs."""
        if not _is_plain(node.meta.get("example_value")):
            raise _cannot_travel(node, real)
        return self._shaped(real)

    def _add_triton_kernel(self, launch: Mapping[str, Any]) -> None:
        from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table as table

        kernel, constants = launch["kernel_idx"], launch["constant_args_idx"]
        self._program.triton_kernels[kernel] = table.get_kernel(kernel)
        self._program.triton_constants[constants] = table.get_constant_args(constants)

    def _input(self, node: Any, real: Any) -> Any:
        traced = node.meta.get("example_value")
        if getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False):
            return Float(float(real)) if real.is_floating_point() else self._shaped(real)
        if isinstance(traced, torch.Tensor) and _is_plain(traced):
            # An operation such as `t_()` has changed the traced tensor since it came in.
            unchanged = _fits(traced.shape, real.shape) and _fits(traced.stride(), real.stride())
            return self._shaped(traced if unchanged else real, real)
        if isinstance(traced, torch.SymInt):
            return self._value(traced)
        raise _cannot_travel(node, real)

    def _value(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._shaped(value) if _is_plain(value) else None
        if not isinstance(value, torch.SymInt):
            return None
        shape_env, expression = value.node.shape_env, value.node.expr
        for symbol in expression.free_symbols - self._program.symbols.keys():
            sources, bounds = shape_env.var_to_sources.get(symbol), shape_env.var_to_range[symbol]
            hint = shape_env.backed_var_to_val.get(symbol)
            self._program.symbols[symbol] = Symbol(
                sources[0].name if sources else "",
                None if hint is None else int(hint),
                bounds.lower,
                bounds.upper,
            )
        return Size(expression)

    def _shaped(self, tensor: Any, real: Any = None) -> Shaped:
        def size(number: Any) -> Any:
            return self._value(number) or number

        # Autograd's view of an input is that before the graph ran.
        real = tensor if real is None else real
        storage = StorageWeakRef(real.untyped_storage())
        return Shaped(
            tensor.dtype,
            tuple(map(size, tensor.shape)),
            tuple(map(size, tensor.stride())),
            size(tensor.storage_offset()),
            self._storages.setdefault(storage, len(self._storages)),
            tensor.device.type,
            real.requires_grad,
            real.is_leaf,
            isinstance(real, torch.nn.Parameter),
            dtype_sources.result_behind(real),
        )


def _cannot_travel(node: Any, real: Any) -> GpuError:
    kind = type(real).__name__
    if isinstance(real, torch.Tensor) and real.layout is not torch.strided:
        kind = f"{real.layout} tensor"
    return GpuError(f"Its input `{node.name}` is a `{kind}`. Only dense tensors can travel.")


def _is_plain(tensor: Any) -> bool:
    return (
        isinstance(tensor, torch._subclasses.FakeTensor)
        and tensor.layout is torch.strided
        and not tensor.is_nested
    )


def _fits(traced: Sequence[Any], actual: Sequence[Any]) -> bool:
    """Compares hints, because comparing a symbolic size would add a guard."""
    if len(traced) != len(actual):
        return False
    hints = [[getattr(getattr(n, "node", None), "hint", n) for n in ns] for ns in (traced, actual)]
    return all(one is None or one == other for one, other in zip(*hints, strict=True))
