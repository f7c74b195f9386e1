"""Says what a symbol such as `u0` is, and what made one constant."""

import re

from jitscope.analysis.edits import SourceLine
from jitscope.analysis.links import stack_home, users_innermost
from jitscope.analysis.wording import code, listed, place
from jitscope.report.data import ReportData
from jitscope.report.frames import Break, Frame
from jitscope.report.record import FrameId, StackId
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Location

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
