"""Why a size that was to be dynamic became a constant, and what would keep it dynamic."""

import ast
import re
from functools import cached_property

from msgspec.structs import replace

from jitscope.analysis.edits import SourceLine
from jitscope.analysis.fixes import Advice, advise
from jitscope.analysis.links import stack_home
from jitscope.analysis.static_sizes import Partner, static_partner
from jitscope.analysis.wording import code, listed, place
from jitscope.report.data import ReportData
from jitscope.report.exports import Dimension, Export
from jitscope.report.findings import Fix
from jitscope.report.graphs import TRACED_STAGES
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Location

MAX_EXPRESSION = 60

_LOOP = re.compile(r"\bfor\b.+\bin\b")
_ONE_PIECE_EACH = re.compile(r"\b(range|list|tuple|enumerate|zip|unbind|split|tolist)\(")
_RESHAPES = ("view", "reshape")
_LEAVE_OUT = "Leave the dimension out of `dynamic_shapes`."
_LOOPED = (
    ", because Python needs the exact number of items",
    advise("", "Write it as one tensor operation over that whole dimension."),
)

Why = tuple[str, Advice]
"""The rest of a sentence that has named the size, and the advice."""


def is_constant(dimension: Dimension) -> bool:
    return dimension.size.isdecimal()


class _Fragment(SourceLine):
    """An expression on a line that is no whole statement, as in a call over several lines."""

    @cached_property
    def statement(self) -> ast.stmt | None:
        whole = Location(self.at.file, self.at.line, self.expression_text)
        return SourceLine(whole).statement

    def _extent(self, node: ast.expr) -> tuple[int, int]:
        column, text = self.at.span.column if self.at.span else 0, self.expression_text.encode()
        start, end = (len(text[:n].decode()) for n in (node.col_offset, node.end_col_offset))
        return column + start, column + end


def line_at(at: Location) -> SourceLine:
    line = SourceLine(at)
    return _Fragment(at) if line.expression_text and not line.statement else line


def why_constant(
    dimension: Dimension, symbol: SizeSymbol | None, report: ReportData, export: Export
) -> Why:
    value = dimension.size
    if dimension.example in ("0", "1"):
        text = f"its example has size {value}, and torch takes sizes 0 and 1 for constants."
        return text, advise("", "Export with an example of size 2 or more in that dimension.")
    if symbol is None or symbol.replaced_at is None:
        return f"tracing made it the constant {value}, at no line of the model.", Advice()
    at = stack_home(report, symbol.replaced_at)
    line = line_at(at)
    text = f"{quoted(at, report)} makes it the constant {value}"
    reason, advice = (
        by_cast(line)
        or _by_python(line, value)
        or _by_operator(line, dimension, symbol, report, export)
    )
    return f"{text}{reason}.", advice


def quoted(at: Location, report: ReportData) -> str:
    """The expression and its line, or the line alone if that is all that is known."""
    expression = SourceLine(at).expression_text
    where = place(at, report)
    return f"{code(expression)} on {where}" if 0 < len(expression) <= MAX_EXPRESSION else where


def untriable(fix: Fix) -> Fix:
    """A trial runs compiled calls again, and an export is none."""
    return replace(fix, triable=False)


def by_cast(line: SourceLine) -> Why | None:
    """For a builtin that cannot return a symbol."""
    match line.expression:
        case ast.Call(ast.Name("len"), [tensor]) as call:
            is_atom = isinstance(tensor, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
            size = (
                f"{line.source(tensor)}.shape[0]"
                if is_atom
                else f"({line.source(tensor)}).shape[0]"
            )
            fix = line.replacing(f"Write {code(size)}, which stays symbolic.", call, size)
            return ", because `len` has to return a Python `int`", advise("", untriable(fix))
        case ast.Call(ast.Name("int" | "float" as kind), [number]) as call:
            cast = f"torch.sym_{kind}({line.source(number)})"
            fix = line.replacing(f"Write {code(cast)}, which stays symbolic.", call, cast)
            return f", because it has to return a Python `{kind}`", advise("", untriable(fix))
        case ast.Call(ast.Attribute(ast.Name("math"), "sqrt"), [number]) as call:
            power = f"({line.source(number)}) ** 0.5"
            fix = line.replacing(f"Write {code(power)}, which stays symbolic.", call, power)
            return ", because `math` takes only Python numbers", advise("", untriable(fix))
    return None


def _by_python(line: SourceLine, value: str) -> Why | None:
    match line.expression:
        case ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]):
            return _compared(value)
    statement = line.statement
    if isinstance(statement, ast.If | ast.Assert | ast.While) and line.expression is None:
        return _compared(value)
    written = line.expression_text or line.at.text
    if _ONE_PIECE_EACH.search(written) or (line.expression is None and _LOOP.search(line.at.text)):
        return _LOOPED
    return _LOOPED if _LOOP.search(written) else None


def _compared(value: str) -> Why:
    fix = "Remove that test, or leave the dimension out of `dynamic_shapes`."
    return f": it asks whether the size is {value}, and only that answer is traced", advise("", fix)


def _by_operator(
    line: SourceLine, dimension: Dimension, symbol: SizeSymbol, report: ReportData, export: Export
) -> Why:
    if partner := static_partner(symbol, report):
        return _of_partner(partner, dimension, export)
    if literal := _literal_size(line, dimension, symbol, report):
        return literal
    is_inside = symbol.replaced_at and report.stack(symbol.replaced_at)[-1] != line.at
    alike = _static_inputs(dimension, export, report)
    together = f"If it goes with {listed(map(code, alike), 3)}, make that dynamic too."
    return ", inside torch" * bool(is_inside), advise("", together if alike else None, _LEAVE_OUT)


def _static_inputs(dimension: Dimension, export: Export, report: ReportData) -> list[str]:
    """The same dimension of other inputs, where it has the same size and was left static."""
    axis = dimension.subject.rpartition(".size")[2]
    asked = {each.subject for each in export.dimensions}
    graphs = (g for g in report.graphs if g.frame == export.frame and g.stage in TRACED_STAGES)
    sizes = (
        f"{node.label}.size({own})"
        for graph in graphs
        for node in graph.nodes
        if node.op == "placeholder" and node.label in export.inputs
        for value in node.values
        for own, size in enumerate(value.shape or ())
        if size == dimension.size
    )
    return [each for each in sizes if each.endswith(axis) and each not in asked]


def _of_partner(partner: Partner, dimension: Dimension, export: Export) -> Why:
    name, axis = partner.node.label, partner.axis
    size = f"a size of {code(name)}" if axis is None else code(f"{name}.size({axis})")
    if name not in export.inputs:
        cut = f"Slice {code(name)} to the size of the input." if partner.is_broadcast else None
        return f": it has to match {size}, which the model holds", advise("", cut, _LEAVE_OUT)
    dim = code(dimension.name or f"Dim.{dimension.kind.upper()}")
    which = "the matching dimension" if axis is None else f"dimension {axis}"
    fix = f"Give {which} of {code(name)} the same in `dynamic_shapes`: {dim}."
    return f": it has to match {size}, which is static", advise("", fix)


def _literal_size(
    line: SourceLine, dimension: Dimension, symbol: SizeSymbol, report: ReportData
) -> Why | None:
    """As the 6 in `x.view(6, -1)`. In another place, an equal number may mean something else."""
    call, value = line.expression, dimension.size
    if not isinstance(call, ast.Call) or getattr(call.func, "attr", "") not in _RESHAPES:
        return None
    given = [n for arg in call.args for n in getattr(arg, "elts", [arg])]
    texts = [line.source(each) for each in given]
    own = re.search(r"\((\d+)\)$", dimension.subject)
    axis = int(own[1]) if own else len(texts)
    receiver = getattr(call.func, "value", None)
    is_in_place = texts[axis : axis + 1] == [value] and _operand_has(symbol, axis, report)
    if not (is_in_place and isinstance(receiver, ast.Name)):
        fix = "Write `-1` for the size that grows with it, or take that from a tensor's `shape`."
        is_spelled = all(map(str.isdecimal, texts))
        return (", because it spells every size out", advise("", fix)) if is_spelled else None
    size = f"{receiver.id}.shape[{axis}]" if "-1" in texts else "-1"
    edit = untriable(
        line.replacing(f"Write {code(size)} in place of the {value}.", given[axis], size)
    )
    return ", because it spells that size out", advise("", edit)


def _operand_has(symbol: SizeSymbol, axis: int, report: ReportData) -> bool:
    graphs = (g for g in report.graphs if g.frame == symbol.frame and g.stage in TRACED_STAGES)
    nodes = (node for graph in graphs for node in graph.nodes if symbol.replaced_at in node.stacks)
    shapes = (v.shape or () for n in nodes for i in n.inputs[:1] for v in report.node(i).values)
    return any(shape[axis : axis + 1] == (symbol.becomes,) for shape in shapes)
