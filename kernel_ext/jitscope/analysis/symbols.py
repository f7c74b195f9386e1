"""Says what a symbol such as `u0` is, and what made one constant."""

import re
from collections.abc import Iterator

from jitscope.analysis.edits import SourceLine
from jitscope.analysis.links import stack_home, users_innermost
from jitscope.analysis.wording import code, listed, place
from jitscope.report.data import ReportData
from jitscope.report.frames import Break, Frame
from jitscope.report.graphs import TRACED_STAGES, Node
from jitscope.report.record import FrameId, NodeId, StackId
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Location
from jitscope.sequences import reach

_MAX_EXPRESSION = 60


def described(symbol: SizeSymbol, report: ReportData) -> str:
    name = code(symbol.name)
    if symbol.subjects:
        return f"{name} is {listed(map(code, symbol.subjects), most=3)}"
    if symbol.made_at is None:
        return f"{name} depends on the data"
    at = stack_home(report, symbol.made_at)
    text = SourceLine(at).expression_text
    is_number = re.search(r"\b(item|tolist)\(\)$|^(int|float|bool)\(", text)
    made = code(text) if 0 < len(text) <= _MAX_EXPRESSION else "the result"
    is_size = symbol.lower is not None and symbol.upper != "1"
    role = "the value of" if is_number else "a size of" if is_size else "a value that is read by"
    return f"{name} is {role} {made} on {place(at, report)}"


def undecided_in(found: Break, report: ReportData) -> tuple[str, list[SizeSymbol]] | None:
    """The question that this break is about, and its symbols."""
    return undecided_by(found.frames, found.reason + found.context, report)


def undecided_by(
    frames: tuple[FrameId, ...], message: str, report: ReportData
) -> tuple[str, list[SizeSymbol]] | None:
    if not re.search("data-dependent expression|jump with SymNodeVariable", message):
        return None
    asked = [
        (condition.text, symbol)
        for symbol in report.symbols
        if symbol.frame in frames
        for condition in symbol.conditions
        if condition.kind == "undecided"
    ]
    if not asked:
        return None
    text, last = asked[-1]
    return text, [symbol for own, symbol in asked if own == text and symbol.frame == last.frame]


def symbol_of(subject: str, frame: Frame, report: ReportData) -> SizeSymbol | None:
    own = (each for each in report.symbols if each.frame == frame.id)
    return next((each for each in own if subject in each.subjects), None)


def users_line(stack: StackId | None, report: ReportData) -> Location | None:
    if stack is None:
        return None
    return users_innermost(report.stack(stack), report) or stack_home(report, stack)


def static_partners(symbol: SizeSymbol, report: ReportData) -> Iterator[tuple[Node, int]]:
    """The other inputs that bring that very size to the line which made it constant, and where."""
    graphs = (g for g in report.graphs if g.frame == symbol.frame and g.stage in TRACED_STAGES)
    nodes = (node for graph in graphs for node in graph.nodes)
    meeting = [node for node in nodes if node.is_operation and symbol.replaced_at in node.stacks]
    own = {subject.rpartition(".size(")[0] for subject in symbol.subjects}

    def inputs_behind(node: NodeId) -> list[Node]:
        earlier = reach([report.node(node)], lambda n: map(report.node, n.inputs))
        return [each for each in earlier if each.op == "placeholder" or each.label]

    for operand in (operand for node in meeting for operand in node.inputs):
        inputs = inputs_behind(operand)
        for each in inputs if own.isdisjoint(one.label for one in inputs) else ():
            shape = each.values[0].shape if each.values else None
            if each.label and shape and symbol.becomes in shape:
                yield each, shape.index(symbol.becomes)
