"""What a break cost: which lines now run eagerly."""

import ast
from collections.abc import Iterator

from jitscope.analysis.breaks.facts import BreakFacts
from jitscope.analysis.edits import SourceLine
from jitscope.analysis.links import files_of_kind
from jitscope.analysis.wording import code, function_name, listed
from jitscope.report.data import ReportData
from jitscope.report.frames import Call, EagerPart, failing_calls

_OBSTACLES = {"loop": "inside a loop, ", "ContextWrapping": "inside a `with` block, "}


def never_compiled(facts: BreakFacts) -> Iterator[EagerPart]:
    """Dynamo gives each function around a break a frame of its own, unless a call forbids it."""
    report = facts.report
    if facts.found.effect == "error" or report.partial:
        return
    own = [each.location for each in report.frames] + [each.location for each in report.reused]
    framed = {(at.file, at.line) for at in own if at}
    in_torch = files_of_kind(report, "torch")
    for frame in facts.frames:
        inside = ""
        for call in failing_calls(frame.calls):
            at = call.definition
            if at is None or at.file in in_torch:
                inside = inside or ("" if call.module else _as_written(call))
            elif (at.file, at.line) in framed:
                inside = ""
            elif inside and call.last_line and not call.wraps:
                name = function_name(call).strip("`")
                yield EagerPart(name, at, call.last_line, whole=True, inside=inside)
                break


def _as_written(call: Call) -> str:
    """Dynamo swaps `checkpoint` for an operator of another name."""
    line = SourceLine(call.site) if call.site else None
    if line and isinstance(line.expression, ast.Call):
        return line.source(line.expression.func)
    return call.asked_for.removeprefix("tag_activation_")


def consequence(facts: BreakFacts, eager: tuple[EagerPart, ...]) -> str:
    found = facts.found
    if found.effect == "error":
        return "cannot be traced, and here a graph break is an error, as under `fullgraph=True`."
    if found.by_design:
        return "breaks the graph by torch's design."
    if eager:
        parts = listed((_named(part, facts.report) for part in eager), most=3)
        runs = f"{parts} run{'s' * (len(eager) == 1)} eagerly."
        if inside := next((part.inside for part in eager if part.inside), ""):
            return f"breaks the graph inside {code(inside)}, which cannot be split, so {runs}"
        where = next((text for key, text in _OBSTACLES.items() if key in found.obstacle), "")
        return f"breaks the graph {where}where Dynamo cannot resume, so {runs}"
    names = dict.fromkeys(function_name(frame) for frame in facts.frames)
    if len(names) > 1:
        return f"breaks the graph. This one place is met in {listed(names, 4)}, and splits each."
    return "breaks the graph."


def _named(part: EagerPart, report: ReportData) -> str:
    name = "the cell" if part.function == "<cell>" else code(part.function)
    first, last = part.start.line, part.last_line
    lines = f"line {first}" if first >= last else f"lines {first} to {last}"
    is_known = last > 0 and part.start.file in files_of_kind(report, "cell", "user")
    return f"{'all' if part.whole else 'the rest'} of {name}" + f" ({lines})" * is_known
