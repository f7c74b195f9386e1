"""The static size that a symbol had to match, at the operation which made it constant."""

import re
from typing import NamedTuple

from jitscope.report.data import ReportData
from jitscope.report.graphs import TRACED_STAGES, Node
from jitscope.report.shapes import SizeSymbol
from jitscope.sequences import reach

_BROADCASTS = re.compile(r"\b(i?(add|sub|mul|(true)?div)_?|where|maximum|minimum|masked_fill)\b")
_SUBJECT = re.compile(r"(.+)\.size\((\d+)\)")


class Partner(NamedTuple):
    """An input that brings the size. `axis` is None if several of its sizes could be meant."""

    node: Node
    axis: int | None
    is_broadcast: bool


def static_partner(symbol: SizeSymbol, report: ReportData) -> Partner | None:
    """None unless just one other operand has that size, and just one input gives it."""
    graphs = (g for g in report.graphs if g.frame == symbol.frame and g.stage in TRACED_STAGES)
    nodes = (node for graph in graphs for node in graph.nodes)
    own = {found[1]: int(found[2]) for each in symbol.subjects if (found := _SUBJECT.match(each))}
    for meeting in (n for n in nodes if n.is_operation and symbol.replaced_at in n.stacks):
        operands = [report.node(each) for each in meeting.inputs]
        behind = {each.id: _inputs_behind(each, report) for each in operands}
        others = [n for n in operands if own.keys().isdisjoint(i.label for i in behind[n.id])]
        holders = [each for each in others if symbol.becomes in _shape(each)]
        if re.search(r"\b(linear|layer_norm)\b", meeting.target):
            holders = holders[:1]  # The bias goes with the weight.
        if len(holders) != 1 or len(others) == len(operands):
            continue
        inputs = [n for n in behind[holders[0].id] if n.label and symbol.becomes in _shape(n)]
        if len(inputs) == 1:
            axis = _axis(symbol, meeting, inputs[0], operands, own)
            return Partner(inputs[0], axis, bool(_BROADCASTS.search(meeting.target)))
    return None


def _axis(
    symbol: SizeSymbol, meeting: Node, partner: Node, operands: list[Node], own: dict[str, int]
) -> int | None:
    axes = [axis for axis, size in enumerate(_shape(partner)) if size == symbol.becomes]
    if len(axes) == 1 or partner not in operands:
        return axes[0] if len(axes) == 1 else None
    if re.search(r"\blinear\b", meeting.target):
        return axes[-1]
    direct = next((each for each in operands if each.label in own), None)
    if direct is None or not _BROADCASTS.search(meeting.target):
        return None
    aligned = own[direct.label] + len(_shape(partner)) - len(_shape(direct))
    return aligned if aligned in axes else None


def _shape(node: Node) -> tuple[str, ...]:
    return (node.values[0].shape or ()) if node.values else ()


def _inputs_behind(node: Node, report: ReportData) -> list[Node]:
    earlier = reach([node], lambda each: map(report.node, each.inputs))
    return [each for each in earlier if each.op == "placeholder" or each.label]
