"""Pairs graph nodes by what they compute and the source that they came from, never by name."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from jitscope.analysis.compare.pairing import Pairing, first_difference, renumbered
from jitscope.analysis.links import home
from jitscope.analysis.wording import value_text
from jitscope.report.comparison import Change, Entry
from jitscope.report.data import ReportData
from jitscope.report.graphs import Graph, Node, Value
from jitscope.report.source import Location

_OPERAND = re.compile(r"(?<![\w.'])[A-Za-z_]\w*(?![\w=.'])")


@dataclass(frozen=True)
class Described:
    """A node in terms that do not depend on its name.

    `structure` stands for the node with all that it is computed from, and `labelled` also for the
    user's names of the inputs among those.
    """

    id: int
    node: Node
    operation: str
    arguments: str
    shapes: str
    origin: tuple[str, ...]
    structure: int
    labelled: int
    location: Location | None


def pair_nodes(
    before: ReportData, old: Iterable[Graph], after: ReportData, new: Iterable[Graph]
) -> Pairing[Described]:
    """The graphs of a side are pooled, so an operation is found again across a new graph break."""
    pairing = Pairing(list(_described(before, old)), list(_described(after, new)))
    pairing.by(
        lambda each: (each.labelled, each.origin, each.shapes),
        lambda each: (each.labelled, each.origin),
        lambda each: each.labelled if each.node.label or each.node.inputs else None,
        lambda each: (each.structure, each.origin, each.shapes),
        lambda each: (each.structure, each.origin),
        lambda each: (each.structure, each.shapes, _dtypes(each)),
        lambda each: each.structure if each.node.label or each.node.inputs else None,
        lambda each: (each.operation, each.arguments, each.origin),
    )
    _pair_by_operands(pairing, same_operation=True)
    pairing.by(
        lambda each: (each.operation, each.origin),
        lambda each: (each.operation, each.arguments, each.node.values, each.node.module),
    )
    _pair_by_operands(pairing, same_operation=False)
    return pairing.by(lambda each: (each.operation, each.shapes, _dtypes(each), each.node.module))


def node_changes(pairing: Pairing[Described]) -> list[Change | None]:
    def aspect(old: Described, new: Described) -> str:
        partners = [getattr(pairing.later.get(each), "id", None) for each in old.node.inputs]
        if old.node.op == "output":  # Their order follows the order of the statements.
            return "outputs" * (set(partners) != set(new.node.inputs))
        return first_difference(_facts(old, partners), _facts(new, list(new.node.inputs)))

    return pairing.changes(_entry, aspect)


def _dtypes(each: Described) -> tuple[str, ...]:
    return tuple(value.dtype for value in each.node.values)


def _facts(each: Described, inputs: object) -> dict[str, object]:
    values = each.node.values
    return {
        "operation": each.operation,
        "arguments": each.arguments,
        "dtype": _dtypes(each),
        "shape": each.shapes,
        "strides": renumbered(str([value.stride for value in values])),
        "inputs": inputs,
    }


def _pair_by_operands(pairing: Pairing[Described], *, same_operation: bool) -> None:
    """Walks down the graph, so that each pair that is found leads to the next."""

    def key(each: Described, operands: Iterable[int]) -> Hashable:
        return each.operation if same_operation else each.node.op == "output", *operands

    waiting: dict[Hashable, list[Described]] = defaultdict(list)
    for old in reversed(pairing.before):
        if old.id not in pairing.later and old.node.inputs:
            waiting[key(old, old.node.inputs)].append(old)
    for new in pairing.after:
        operands = (getattr(pairing.earlier.get(each), "id", -1) for each in new.node.inputs)
        if new.id not in pairing.earlier and (found := waiting.get(key(new, operands))):
            pairing.join(found.pop(), new)


def _described(report: ReportData, graphs: Iterable[Graph]) -> Iterator[Described]:
    # A backward is compiled late, unless it comes from the cache with its forward.
    for graph in sorted(graphs, key=lambda each: each.frame or 0):
        known: dict[int, Described] = {}
        for node in graph.nodes:
            operands = [known[each] for each in node.inputs if each in known]
            operation = node.target if node.is_operation else node.op
            arguments = _arguments(node, operands)
            stack = report.stack(node.stacks[0]) if node.stacks else ()
            known[node.id] = Described(
                node.id,
                node,
                operation,
                arguments,
                renumbered(str([value.shape or value.text for value in node.values])),
                (node.module, *(at.text.strip() for at in stack)),
                hash((operation, arguments, *(each.structure for each in operands))),
                hash((operation, arguments, node.label, *(each.labelled for each in operands))),
                home(report, node),
            )
        yield from known.values()
        yield from _described(report, graph.subgraphs)


def _arguments(node: Node, operands: list[Described]) -> str:
    places = {each.node.name: f"%{place}" for place, each in enumerate(operands)}
    return _OPERAND.sub(lambda word: places.get(word[0], word[0]), node.arguments)


def _entry(each: Described) -> Entry:
    node = each.node
    values = ", ".join(map(_value_text, node.values))
    if node.op == "output":
        text = f"return {node.arguments}"
    elif node.is_operation:
        name = node.target.removeprefix("aten.").removesuffix(".default")
        text = f"{node.name} = {name}({node.arguments})" + (f" → {values}" if values else "")
    else:
        text = f"input {node.label or node.name}" + (f": {values}" if values else "")
    return Entry(text, node.id, each.location)


def _value_text(value: Value) -> str:
    # Strides are worth their room only when they are not those of a row-major tensor.
    numbers = [int(each) for each in value.stride if each.isdecimal()]
    strides = "" if numbers == sorted(numbers, reverse=True) else f" by ({', '.join(value.stride)})"
    return value_text(value) + strides
