"""Reads an `ExportedProgram`'s signature and constraints."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree

from jitscope.probes.dynamo.symbol_trace import bound_text
from jitscope.probes.graphs import describe
from jitscope.probes.graphs.snapshot import subgraph_modules
from jitscope.report.exports import Argument, Signature, SizeRange
from jitscope.report.graphs import Graph
from jitscope.report.record import FrameId, NodeId, SymbolId
from jitscope.report.shapes import SizeSymbol

_BLOCKS = ("higher_order.wrap_with_set_grad_enabled", "higher_order.wrap_with_autocast")


def signature_of(program: Any, graph: Graph) -> Signature:
    ids = {node.name: node.id for node in graph.nodes}
    writers = {written.name: ids[node.name] for node, written in _writes(program.graph_module)}
    specs = program.graph_signature
    return Signature(
        graph.id,
        tuple(_argument(spec, ids, writers) for spec in specs.input_specs),
        tuple(_argument(spec, ids, {}) for spec in specs.output_specs),
        tuple(
            SizeRange(str(size), bound_text(bounds.lower), bound_text(bounds.upper))
            for size, bounds in program.range_constraints.items()
        ),
    )


def _argument(spec: Any, ids: dict[str, NodeId], writers: dict[str, NodeId]) -> Argument:
    name = spec.arg.name
    is_constant = isinstance(spec.arg, torch.export.graph_signature.ConstantArgument)
    value = describe.argument_text(spec.arg.value) if is_constant else ""
    kind = spec.kind.name.lower()
    return Argument(kind, name, spec.target or "", ids.get(name), value, writers.get(name))


def _writes(module: Any) -> Iterator[tuple[Any, Any]]:
    """Each node that writes to a tensor or a view of it, with the node that made that tensor."""
    parts = subgraph_modules(module)
    for node in module.graph.nodes:
        for written in _written_by(node, parts):
            if isinstance(written, torch.fx.Node):
                yield node, _base(written)


def _written_by(node: Any, parts: dict[str, Any]) -> Iterator[Any]:
    if describe.target_text(node.target) in _BLOCKS:
        (part,) = (
            parts[each.target]
            for each in node.all_input_nodes
            if each.op == "get_attr" and each.target in parts
        )
        inner = part.graph.find_nodes(op="placeholder")
        operands = dict(zip(reversed(inner), reversed(node.args), strict=False))
        yield from (operands.get(written) for _, written in _writes(part))
    elif isinstance(node.target, torch._ops.OpOverload):
        parameters = node.target._schema.arguments
        given = dict(
            zip((each.name for each in parameters), node.args, strict=False), **node.kwargs
        )
        for each in parameters:
            if each.alias_info and each.alias_info.is_write:
                yield from pytree.tree_leaves(given.get(each.name))
        # The schemas of the normalising operators leave these out.
        is_training = given.get("training") or given.get("use_input_stats")
        if is_training and "_functional" not in str(node.target):
            yield from (given.get("running_mean"), given.get("running_var"))


def _base(node: Any) -> Any:
    while node.args and isinstance(node.args[0], torch.fx.Node) and _is_alias(node):
        node = node.args[0]
    return node


def _is_alias(node: Any) -> bool:
    """Some, such as `reshape` and `to`, copy at times. The example shows what they did."""
    if node.target is operator.getitem:
        return describe.is_view(node)
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    if not any(each.alias_info for each in node.target._schema.returns):
        return False
    own, operand = (describe.example_value(each) for each in (node, node.args[0]))
    if not (isinstance(own, torch.Tensor) and isinstance(operand, torch.Tensor)):
        return True
    may_copy = re.match(r"aten\.(to|reshape|flatten|contiguous)", str(node.target))
    return not may_copy or torch._C._is_alias_of(own, operand)


def symbols_in(
    signature: Signature, graph: Graph, frame: FrameId, new_id: Callable[[], int]
) -> Iterator[SizeSymbol]:
    """What a program that was exported earlier still tells of its symbols."""
    subjects = defaultdict(list)
    for node in graph.nodes:
        for value in node.values if node.op == "placeholder" else ():
            subjects[value.text].append(node.label)
            for axis, size in enumerate(value.shape or ()):
                subjects[size].append(f"{node.label}.size({axis})")
    for each in signature.ranges:
        own = tuple(subjects[each.size])
        if own or each.size.startswith("u"):
            made = (n for n in graph.nodes if not own and _has_size(n.values, each.size))
            made_at = next((node.stacks[0] for node in made if node.stacks), None)
            yield SizeSymbol(
                SymbolId(new_id()), each.size, frame, own, "", each.lower, each.upper, made_at
            )


def _has_size(values: Any, size: str) -> bool:
    return any(size in (*(value.shape or ()), value.text) for value in values)
