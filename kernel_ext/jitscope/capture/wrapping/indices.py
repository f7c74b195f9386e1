"""Checks indices ahead of a CPU kernel, as eager mode's operators do.

Inductor's kernels check them too, but a check that fails on an OpenMP thread ends the process, and
a negative label is taken to count from the end.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

_ALONG_A_DIMENSION = {
    "gather",
    "index_select",
    "index_add",
    "index_copy",
    "scatter",
    "scatter_add",
    "scatter_reduce",
}
_CHEAP = {"convert_element_type", "full", "scalar_tensor", "clone", "cat", "constant_pad_nd"}


def index_check(module: Any) -> Callable[[Sequence[Any]], None] | None:
    """A function of an ATen graph's inputs that raises IndexError, or None if it has no index.

    An index that comes out of heavy arithmetic, such as an `argmax` of logits, is left out.
    """
    cheap: set[Any] = set()
    for node in module.graph.nodes:
        if _is_cheap(node) and cheap.issuperset(node.all_input_nodes):
            cheap.add(node)
    graph, copies = torch.fx.Graph(), {}
    for node in module.graph.find_nodes(op="placeholder"):
        copies[node] = graph.placeholder(node.name)

    def copied(wanted: Any) -> Any:
        pending = [wanted]
        while pending:
            if missing := [each for each in pending[-1].all_input_nodes if each not in copies]:
                pending += missing
            elif (node := pending.pop()) not in copies:
                copies[node] = graph.node_copy(node, copies.__getitem__)
                copies[node].meta = {}
        return copies[wanted]

    symbols = _symbols(module)
    uses = (use for node in module.graph.nodes for use in _uses(node) if use[0] in cheap)
    checks = 0
    for index, size, wraps in uses:
        if isinstance(size, torch.SymInt):
            size = symbols.get(size.node.expr)
        if size is not None:
            bound = copied(size) if isinstance(size, torch.fx.Node) else size
            graph.call_function(_require_within, (copied(index), bound, wraps))
            checks += 1
    if not checks:
        return None
    graph.output(None)
    check = torch.fx.GraphModule(torch.nn.Module(), graph).forward
    return lambda inputs: check(*inputs)


def _require_within(index: Any, size: int, wraps: bool) -> None:
    if index.numel():
        low, high = torch.aminmax(index)
        if int(high) >= size or int(low) < (-size if wraps else 0):
            raise IndexError(f"an index is out of bounds for a dimension of size {size}")


def _uses(node: Any) -> Iterator[tuple[Any, Any, bool]]:
    """Each index that the node takes, the size that it indexes, and whether it may be negative."""
    name = _operator_name(node)
    if name == "embedding":
        found = [(node.args[1], 0, False)]
    elif name in _ALONG_A_DIMENSION:
        found = [(node.args[2], node.args[1], False)]
    elif name in ("index", "index_put"):
        found = [(index, axis, True) for axis, index in enumerate(node.args[1]) if index]
    else:
        return
    indexed = node.args[0].meta["val"]
    is_plain = all(each.meta["val"].dtype in (torch.int64, torch.int32) for each, *_ in found)
    if indexed.is_cpu and indexed.dim() and is_plain:
        yield from ((index, indexed.shape[axis], wraps) for index, axis, wraps in found)


def _symbols(module: Any) -> dict[Any, Any]:
    examples = ((node, node.meta.get("val")) for node in module.graph.find_nodes(op="placeholder"))
    return {each.node.expr: node for node, each in examples if isinstance(each, torch.SymInt)}


def _operator_name(node: Any) -> str:
    is_operator = isinstance(node.target, torch._ops.OpOverload)
    is_torchs = is_operator and node.target.namespace in ("aten", "prims")
    return str(node.target.overloadpacket.__name__) if is_torchs else ""


def _is_cheap(node: Any) -> bool:
    example = node.meta.get("val")
    if node.op == "placeholder" or isinstance(example, torch.SymInt):
        return True
    name = _operator_name(node)
    if not name or node.target._schema.is_mutable or "random" in name or "seed" in name:
        return False
    if torch.Tag.nondeterministic_seeded in node.target.tags:
        return False
    examples = (each.meta.get("val") for each in node.all_input_nodes)
    reads_floats = any(isinstance(v, torch.Tensor) and v.is_floating_point() for v in examples)
    is_light = torch.Tag.pointwise in node.target.tags or node.target.is_view or name in _CHEAP
    return bool(is_light or not reads_floats)
