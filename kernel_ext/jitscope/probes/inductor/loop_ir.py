"""Inductor's loop IR as linked text, and estimates of the work that an operation does."""

import math
from collections.abc import Iterator
from typing import Any

import torch

from jitscope.probes.graphs import describe
from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.report.kernels import CodeLine
from jitscope.report.record import NodeId

_BOOKKEEPING = frozenset(
    (
        "load",
        "load_seed",
        "store",
        "store_reduction",
        "constant",
        "index_expr",
        "value_expr",
        "to_dtype",
        "to_dtype_bitcast",
        "identity",
        "check_bounds",
        "output",
    )
)


def loop_ir(ir_origins: IrOrigins, body: Any, result: NodeId | None) -> tuple[CodeLine, ...]:
    """Torch's own `debug_str` compiles a module for each body, and has no links."""
    ranges = ", ".join(
        f"{name} < {describe.expression_text(size)}" for name, size in body.var_ranges.items()
    )
    lines = [CodeLine(f"for {ranges}:" if ranges else "once:")]
    for name, block in (("", body.root_block), *body.subblocks.items()):
        if name:
            lines.append(CodeLine(f"{name}:"))
        for step, text in _steps(body, block.graph):
            node = ir_origins.of_step(step) or result
            lines.append(CodeLine(f"    {text}", (node,) if node else ()))
    return tuple(lines)


def loop_sizes(body: Any) -> str:
    """Such as `8 x 4, reducing 64`."""
    kept, reduced = (" x ".join(map(describe.expression_text, sizes)) for sizes in body.sizes)
    return f"{kept or 1}, reducing {reduced}" if reduced else kept or "1"


def loop_flops(body: Any) -> int | None:
    """One for each arithmetic step of each iteration, however costly the step."""
    blocks = (body.root_block, *body.subblocks.values())
    steps = (step for block in blocks for step in block.graph.find_nodes(op="call_method"))
    iterations = hint(math.prod(body.var_ranges.values()))
    arithmetic = sum(step.target not in _BOOKKEEPING for step in steps)
    return None if iterations is None else iterations * arithmetic


def library_flops(node: Any) -> int | None:
    """By torch's formulas for matrix products, convolutions and attention, applied to shapes."""
    from torch.utils.flop_counter import flop_registry

    formula = flop_registry.get(getattr(node.target, "overloadpacket", None))
    if formula is None:
        return None
    try:
        args, kwargs, result = torch.fx.node.map_arg((node.args, node.kwargs, node), _shape_of)
    except _UnknownSizeError:
        return None
    return int(formula(*args, **kwargs, out_val=result))


def hint(size: Any) -> int | None:
    """A size expression's value for the inputs seen while compiling. It adds no guard."""
    if isinstance(size, int) or size.is_Integer:
        return int(size)
    from torch._inductor.virtualized import V
    from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

    return None if free_unbacked_symbols(size) else int(V.graph.sizevars.optimization_hint(size))


class _UnknownSizeError(Exception):
    pass


def _shape_of(node: Any) -> Any:
    def concrete(example: Any) -> Any:
        if not isinstance(example, torch.Tensor | torch.SymInt):
            return example
        is_tensor = isinstance(example, torch.Tensor)
        known = describe.shape_hint(example) if is_tensor else describe.size_hint(example)
        if known is None:
            raise _UnknownSizeError
        return torch.Size(known) if is_tensor else known

    return torch.fx.node.map_aggregate(describe.example_value(node), concrete)


def _steps(body: Any, graph: Any) -> Iterator[tuple[Any, str]]:
    indices = {}
    for step in graph.nodes:
        if step.target == "get_index":
            indices[step] = describe.expression_text(body.indexing_exprs[step.args[0]])
        elif step.op != "placeholder":
            operands = step.args[1:] if step.op == "call_method" else step.args
            parts = [
                indices[each]
                if isinstance(each, torch.fx.Node) and each in indices
                else describe.argument_text(each)
                for each in operands
            ]
            call = f"{describe.target_text(step.target)}({', '.join(parts)})"
            if step.op != "output":
                is_store = step.target in ("store", "store_reduction")
                yield step, call if is_store else f"{step.name} = {call}"
            elif graph is not body.root_block.graph:
                yield step, f"return {parts[0]}"
