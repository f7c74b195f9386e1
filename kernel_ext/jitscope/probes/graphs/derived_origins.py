"""Origins for nodes whose making no probe saw. Each link made here says that it is derived."""

import re
from collections.abc import Iterable, MutableMapping
from typing import Any

import torch

from jitscope.probes.graphs.describe import is_view
from jitscope.probes.graphs.origins import Origin, derive
from jitscope.probes.sources import Sources
from jitscope.report.graphs import Link

Origins = MutableMapping[Any, Origin]

_TRACE_ENTRY = re.compile(r'^\s*File "(.+)", line (\d+), in (.+)$', re.MULTILINE)
_WRITE_BACKS = (torch.ops.aten.copy_.default, torch.ops.aten.set_.source_Tensor)


def from_stack_trace(sources: Sources, node: Any) -> Origin | None:
    """For a graph that Dynamo traced before the capture began. The text has no columns."""
    entries = _TRACE_ENTRY.findall(node.meta.get("stack_trace") or "")
    stack = sources.stack(sources.location(file, int(line), name) for file, line, name in entries)
    return None if stack is None else Origin((stack,), (Link("stack_trace", ()),))


def from_written_value(origins: Origins, value: Any) -> Origin | None:
    """For the nodes that apply an in-place change, which torch emits long after the change."""
    while is_view(value):
        value = value.args[0]
    origin = origins.get(value)
    return derive("neighbour", [origin], "the value that it writes") if origin else None


def for_unseen_node(sources: Sources | None, origins: Origins, node: Any) -> Origin | None:
    """The best of the ways to guess. AOTAutograd adds such nodes around the traced operations."""
    if node.target in _WRITE_BACKS and (written := from_written_value(origins, node.args[1])):
        return written
    if sources and (traced := from_stack_trace(sources, node)):
        return traced
    # The inputs of an exported graph have names, but no source.
    known = (origins.get(operand) for operand in node.all_input_nodes)
    operands = [each for each in known if each and (each.stacks or not each.label)]
    return derive("neighbour", operands[-1:], "its operand") if operands else None


def fill_from_users(origins: Origins, nodes: Iterable[Any]) -> None:
    """Give each helper node the origin of what it feeds. `nodes` come in reverse graph order."""
    for node in nodes:
        if node not in origins and node.op not in ("placeholder", "output"):
            users = [known for user in node.users if (known := origins.get(user))]
            if users:
                origins[node] = derive("neighbour", users, "the nodes that use it")
