"""Breaks at code that needs a tensor's values while Dynamo has only its shape."""

import ast
import re

from jitscope.analysis.breaks.facts import BreakFacts, Diagnosis
from jitscope.analysis.edits import SourceLine
from jitscope.analysis.fixes import advise, by_setting
from jitscope.analysis.symbols import described, undecided_in
from jitscope.analysis.wording import code, listed
from jitscope.report.findings import Fix

_SCALARS = by_setting("capture_scalar_outputs", "so that the number becomes a symbol of the graph")
_SHAPES = by_setting("capture_dynamic_output_shape_ops", "so that the size becomes a symbol")
_WHERE = "`torch.where`, if neither side can give a NaN: both then run, also in the backward."
_CHOOSE = f"Use `torch.cond`, or choose with {_WHERE}"
_LOOP_OUTSIDE = "Compile the loop's body and leave the loop to Python, or use `torch.while_loop`."
_BOTH_SIDES = "Use `torch.cond`, if both sides are taken."
_REPORTS = re.compile(r"raise\b|print\(|(\w+\.)*(warn|warning|error|info|debug)\(|breakpoint\(")
_RANDOM = re.compile(r"\brandom\.\w+\(|\brandom\(")
_READERS = ("item", "tolist", "float", "int", "bool")
_OPPOSITES = {ast.Lt: ">=", ast.LtE: ">", ast.Gt: "<=", ast.GtE: "<", ast.Eq: "!=", ast.NotEq: "=="}


def branch(facts: BreakFacts) -> Diagnosis:
    line, statement = facts.line, facts.line.statement
    cause = "a branch on a tensor's value"
    if on_a_symbol := undecided(facts):
        return on_a_symbol
    if facts.inside_torch:
        return _checks_its_input(facts)
    if facts.callee in ("max", "min") and facts.call and isinstance(facts.call.func, ast.Name):
        better = f"torch.{facts.callee}imum"
        text = f"Use {code(better)} for two tensors, or `clamp` with a number."
        numbers = any(isinstance(each, ast.Constant) for each in facts.call.args)
        is_pair = len(facts.call.args) == 2 and not numbers
        advice = advise("", line.replacing(text, facts.call.func, better) if is_pair else text)
        return Diagnosis(f"Python's {facts.what}, which compares tensors' values,", advice)
    if _RANDOM.search(facts.at.text):
        note = "Dynamo takes a Python random number as an input, so it cannot pick a side."
        fix = "Decide before the call and pass in a `bool`, which gives one graph for each side."
        return Diagnosis("a branch on a random number", advise(note, fix))
    if isinstance(statement, ast.While) or _leaves_a_loop(facts):
        return Diagnosis("a loop that ends on a tensor's value", advise("", _LOOP_OUTSIDE))
    is_check = isinstance(statement, ast.If) and (
        _REPORTS.match(facts.next_line) or _REPORTS.match(ast.unparse(statement.body[0]))
    )
    if is_check and isinstance(statement, ast.If):
        text = "Make the check only when not compiling, with `not torch.compiler.is_compiling()`."
        test = line.source(statement.test)
        test = f"({test})" if isinstance(statement.test, ast.BoolOp | ast.IfExp) else test
        edit = line.replacing(text, statement.test, f"not torch.compiler.is_compiling() and {test}")
        note = "To keep the check for compiled calls, make it on the result, outside the function."
        return Diagnosis("a check of a tensor's value", advise(note, edit))
    choices = [each for each in line.nodes() if isinstance(each, ast.IfExp)]
    if len(choices) == 1:
        (choice,) = choices
        parts = ", ".join(map(line.source, (choice.test, choice.body, choice.orelse)))
        text = f"Choose with {_WHERE}"
        return Diagnosis(cause, advise("", line.replacing(text, choice, f"torch.where({parts})")))
    return Diagnosis(cause, advise("", _CHOOSE))


def _leaves_a_loop(facts: BreakFacts) -> bool:
    statement = facts.line.statement
    is_break = isinstance(statement, ast.If) and isinstance(statement.body[0], ast.Break)
    return is_break or facts.next_line.partition("#")[0].strip() == "break"


def _checks_its_input(facts: BreakFacts) -> Diagnosis:
    cause = f"{facts.what}, which branches on a tensor's value inside torch,"
    return Diagnosis(cause, advise("", "Write what it computes with plain tensor operations."))


def scalar(facts: BreakFacts) -> Diagnosis:
    if facts.callee == "one_hot":
        return one_hot(facts)
    if facts.operator in ("aten.equal", "aten.allclose"):
        return _comparison(facts)
    if facts.inside_torch and facts.inside_torch.text.lstrip().startswith(
        ("if ", "elif ", "assert ")
    ):
        return _checks_its_input(facts)
    if isinstance(facts.line.expression, ast.Slice):
        return slice_by_tensor(facts)
    if facts.callee == "range":
        note = "A loop is unrolled, and needs the number itself, so no setting helps."
        return Diagnosis("`range()` of a tensor", advise(note, "Pass the count as a Python `int`."))
    if facts.inside_torch or facts.callee not in _READERS:
        cause = f"{facts.what}, which reads a tensor's value,"
        return Diagnosis(cause, advise("", _SCALARS))
    line, call = facts.line, facts.call
    cause = f"{facts.what}, which reads a tensor's value into Python,"
    around = line.around(call)
    if any(isinstance(each, ast.If | ast.While | ast.IfExp) for each in around):
        is_loop = isinstance(line.statement, ast.While) or _leaves_a_loop(facts)
        note = "A branch needs the value itself, so no capture setting helps."
        return Diagnosis(cause, advise(note, _LOOP_OUTSIDE if is_loop else _CHOOSE))
    keep: Fix | str = "Keep the value as a tensor, and read it after the compiled call."
    if call and facts.callee == "item" and isinstance(around[0], ast.BinOp):
        # A Python number carries no gradient.
        tensor = f"{line.source(call.func).removesuffix('item')}detach()"
        keep = line.renaming(
            f"Keep the value as a tensor: {code(tensor)}.", _operands(line), "detach"
        )
    if any(isinstance(each, ast.JoinedStr) for each in around) or _REPORTS.match(
        facts.at.text.strip()
    ):
        return Diagnosis(cause, advise("Text needs the value itself, so no setting helps.", keep))
    return Diagnosis(cause, advise("", keep, _SCALARS))


def _operands(line: SourceLine) -> list[ast.Attribute]:
    """Each `.item` of the line whose number goes straight into arithmetic."""
    sums = (each for each in line.nodes() if isinstance(each, ast.BinOp))
    calls = (
        side for each in sums for side in (each.left, each.right) if isinstance(side, ast.Call)
    )
    return [c.func for c in calls if isinstance(c.func, ast.Attribute) and c.func.attr == "item"]


def _comparison(facts: BreakFacts) -> Diagnosis:
    tensor = "(a == b).all()" if facts.operator == "aten.equal" else "torch.isclose(a, b).all()"
    fix = f"Keep the answer as a tensor, {code(tensor)}, and choose with `torch.where`."
    return Diagnosis(f"{facts.what}, which gives a Python `bool`,", advise("", fix))


def float_list(facts: BreakFacts) -> Diagnosis:
    note = "Dynamo can only capture a list of integers, so no setting helps."
    fix = "Keep the values in a tensor, with `.max()`, `.sum()` or an index in place of Python's."
    return Diagnosis(f"{facts.what} on a tensor that does not hold integers", advise(note, fix))


def one_hot(facts: BreakFacts) -> Diagnosis:
    cause = "`one_hot()`, which reads the largest label to choose its width,"
    text = "Pass the number of classes as `num_classes`."
    return Diagnosis(cause, advise("", _with_keyword(facts, text, "num_classes")))


def _with_keyword(facts: BreakFacts, text: str, keyword: str) -> Fix | str:
    if not facts.call:
        return text
    opened = facts.line.source(facts.call)[:-1].rstrip(", ")
    new = f"{opened}, {keyword}={keyword.upper()})"
    return facts.line.replacing(text, facts.call, new, has_blank=True)


def output_size(facts: BreakFacts) -> Diagnosis:
    cause = f"{facts.what}, whose output size depends on the data,"
    if facts.callee == "one_hot":
        return one_hot(facts)
    if facts.operator == "aten.repeat_interleave":
        text = "Pass the total length as `output_size`, if it is known."
        return Diagnosis(cause, advise("", _with_keyword(facts, text, "output_size"), _SHAPES))
    masks = facts.operator in ("aten.nonzero", "aten.masked_select")
    mask = "Keep the size fixed by masking with `torch.where`, where the result allows it."
    return Diagnosis(cause, advise("", _SHAPES, mask if masks else None))


def slice_by_tensor(facts: BreakFacts) -> Diagnosis:
    fix = "Keep the size fixed, and mask with `torch.arange(n) < bound`."
    return Diagnosis("a slice whose bound is a tensor", advise("", _SCALARS, fix))


def undecided(facts: BreakFacts) -> Diagnosis | None:
    """The value was captured as a symbol, and then the code asked something about it."""
    question = undecided_in(facts.found, facts.report)
    if question is None:
        return None
    text, symbols = question
    if facts.inside_torch and all(symbol.location == facts.at for symbol in symbols):
        return _checks_its_input(facts)
    meanings = listed(described(symbol, facts.report) for symbol in symbols)
    if text in {symbol.name for symbol in symbols}:
        cause = f"{facts.what}, which needs the exact value of {code(text)},"
        fix = "Use it only in sizes and tensor arithmetic, and not in `range()` or as a list index."
        return Diagnosis(cause, advise(f"{meanings}.", fix))
    cause = f"the test {code(text)}, which only the data can decide,"
    made = (symbol.location for symbol in symbols if symbol.location)
    if any((at.file, at.line) == (facts.at.file, facts.at.line) for at in made):
        fix = "Give that result a name, and state what you know of it with `torch._check`."
        return Diagnosis(cause, advise(f"{meanings}.", fix, _BOTH_SIDES))
    return Diagnosis(cause, advise(f"{meanings}.", *_promises(facts, text)))


def _promises(facts: BreakFacts, condition: str) -> list[Fix | str]:
    line = facts.line
    test = getattr(line.statement, "test", None)
    if facts.inside_torch or not isinstance(test, ast.Compare) or len(test.ops) > 1:
        return [f"If you know the answer to {code(condition)}, state it first with `torch._check`."]
    if type(test.ops[0]) not in _OPPOSITES:
        return []
    left, right = line.source(test.left), line.source(test.comparators[0])
    sides = [f"{left} {_OPPOSITES[type(test.ops[0])]} {right}", line.source(test)]
    # Code mostly asks about the empty or small case, which is then the one that never comes.
    expects_true = isinstance(test.ops[0], ast.Gt | ast.GtE | ast.NotEq)
    is_assert = isinstance(line.statement, ast.Assert)
    promise = f"torch._check({sides[expects_true or is_assert]})"
    text = f"If you know that it always goes one way, say so first, as with {code(promise)}."
    return [line.after(text, promise), _BOTH_SIDES]
