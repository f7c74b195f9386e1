"""Why an export failed, at the user's line."""

import ast
import re
import textwrap

from jitscope.analysis import symbols
from jitscope.analysis.edits import SourceLine
from jitscope.analysis.exports.constants import by_cast, line_at, quoted, untriable
from jitscope.analysis.fixes import Advice, advise
from jitscope.analysis.links import files_of_kind, stack_home, users_innermost
from jitscope.analysis.wording import code, first_line, function_name, listed, sentence
from jitscope.report.data import ReportData
from jitscope.report.exports import Export
from jitscope.report.findings import Finding, Fix
from jitscope.report.frames import Frame
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Location

MAX_QUOTED = 300

_NO_FAKE = re.compile(
    r"no fake impl registered for <CustomOpDef\((.+?)\)>|^(\w+::[\w.]+): attempted to run this"
)
_EAGER_ERROR = re.compile(r": got (\w+\(.*)", re.DOTALL)
_EXPLANATION = re.compile(r"^ *Explanation: (.+)", re.MULTILINE)
_CHECK = re.compile(r"torch\._check\(.+\)$", re.MULTILINE)
_READS_VALUES = re.compile(r"\.numpy\(\) is not supported|Cannot access data pointer")
_OPAQUE = re.compile(
    r"Found <class '(?P<output>.+?)'> in output"
    r"|unrecognized type UserDefined\w+\((?P<traced>\w+)\) at output"
    r"|Unsupported input type <class '(?P<input>.+?)'>"
)
_IS_BRANCH = re.compile(r"Data-dependent (branching|jump)", re.IGNORECASE)
_BRANCHES = advise(
    "",
    "Put the two branches into `torch.cond(condition, if_true, if_false, operands)`.",
    "Compute both, and choose with `torch.where`.",
)

Told = tuple[str, Advice]


def failure(export: Export, frame: Frame, report: ReportData) -> Finding:
    step = export.steps[-1] if export.steps else "export"
    name = function_name(frame)
    known = next((each for each in report.failures if each.frame == frame.id), None)
    stack = report.stack(known.stacks[0]) if known and known.stacks else frame.stack
    outside = [at for at in stack if at.file not in files_of_kind(report, "torch")]
    culprit = outside[-1] if outside else None
    if frame.error in ("KeyboardInterrupt", "SystemExit"):
        text, advice = f"The export of {name} was interrupted.", Advice()
    elif step == "export":
        cause, advice = _of_trace(export, frame, culprit, report)
        text = f"Exporting {name} failed. {cause}"
    else:
        tool = "AOTInductor" if step == "aot_inductor" else "`run_decompositions`"
        on = f" on {code(known.operator)}" if known and known.operator else ""
        cause = f"{known.error}: {known.reason}" if known else _torchs_words(frame)
        text = f"{name} was exported, but {tool} failed{on}. {cause}"
        advice = advise("The stages before the failure are shown.")
    at = users_innermost(stack, report) or frame.caller or frame.location
    question = symbols.undecided_by((frame.id,), frame.reason, report)
    if question and step == "export":
        return advice.finding("undecided", "error", text, at, question[1][0].id)
    return advice.finding("export_failed", "error", text, at, frame.id)


def _of_trace(export: Export, frame: Frame, at: Location | None, report: ReportData) -> Told:
    where = sentence(quoted(at, report)) if at else "The model"
    if question := symbols.undecided_by((frame.id,), frame.reason, report):
        return _of_question(frame, _asked_at(*question, report) or at, *question, report)
    if _IS_BRANCH.search(frame.reason):
        return f"{where} branches on a tensor's value, which tracing does not know.", _BRANCHES
    if missing := _NO_FAKE.search(frame.reason):
        text = (
            f"The custom op {code(missing[1] or missing[2])} has no fake implementation, so "
            "tracing cannot work out the shape of its output."
        )
        return text, advise("", "Give it one with `register_fake`.")
    if opaque := _OPAQUE.search(frame.reason):
        return _of_opaque(opaque)
    if _READS_VALUES.search(frame.reason):
        text = f"{where} reads a tensor's memory, and export traces with tensors that have none."
        custom = "Move it into a `torch.library.custom_op` that has a `register_fake`."
        return text, advise("", "Compute that with torch's operators.", custom)
    if frame.error == "UncapturedHigherOrderOpError":
        text = (
            f"{where} cannot be traced inside a higher-order operator such as `torch.cond`, whose "
            "functions Dynamo has to capture whole."
        )
        return text, advise("", "Remove it from that function.")
    if frame.error == "Unsupported" and export.strict and not _is_users_error(frame):
        explained = _EXPLANATION.search(frame.reason)
        why = _shortened(explained[1]) if explained else first_line(frame.reason)
        text = f"{where} does something that Dynamo cannot trace. {why.rstrip('. ')}."
        return text, advise("", "Export with `strict=False`, which runs the Python as it is.")
    words = _torchs_words(frame)
    named = [
        s for s in report.symbols if s.frame == frame.id and re.search(rf"\b{s.name}\b", words)
    ]
    meanings = listed(symbols.described(each, report) for each in named)
    return f"{where if at else 'Torch'} raised {words}", advise(meanings and f"{meanings}.")


def _of_opaque(found: re.Match[str]) -> Told:
    kind = (found["output"] or found["traced"] or found["input"]).rpartition(".")[2]
    text = (
        f"The model {'is given' if found['input'] else 'returns'} an object of the class "
        f"{code(kind)}, which export cannot take apart into tensors."
    )
    if kind.endswith("Cache") and not found["input"]:
        return text, advise("", "Set `model.config.use_cache = False`.")
    register = "Give the class, as a dataclass, to `torch.export.register_dataclass`."
    return text, advise("", "Use tensors, in tuples, lists or dicts, in its place.", register)


def _asked_at(asked: str, involved: list[SizeSymbol], report: ReportData) -> Location | None:
    """Dynamo's error has only the line, and the condition has the expression."""
    stacks = (each.stack for each in involved[0].conditions if each.text == asked and each.stack)
    return next((stack_home(report, stack) for stack in stacks), None)


def _of_question(
    frame: Frame,
    at: Location | None,
    asked: str,
    involved: list[SizeSymbol],
    report: ReportData,
) -> Told:
    where = sentence(quoted(at, report)) if at else "The model"
    meanings = f"{listed(symbols.described(each, report) for each in involved)}."
    if "extract specialized integer" in frame.reason or re.fullmatch(r"\w+", asked):
        text = (
            f"{where} needs the value of {code(asked)} as a Python number, which depends on data."
        )
        fix = "Keep it in tensor operations, such as a slice or a mask, and do not loop over it."
        return text, advise(meanings, (at and _kept_symbolic(line_at(at))) or fix)
    if any(each.upper == "1" for each in involved):  # A truth value that was read from a tensor.
        return f"{where} branches on a tensor's value, which tracing does not know.", _BRANCHES
    text = f"{where} needs to know whether {code(asked)}, which depends on data."
    checks = [code(each) for each in _CHECK.findall(frame.reason)][:2]
    if at and isinstance(SourceLine(at).expression, ast.Compare):
        checks = [code(f"torch._check({SourceLine(at).expression_text})"), "its opposite"]
    stated = " or ".join(checks) or "`torch._check`"
    check = f"If the answer is always the same, state it before that line with {stated}."
    made = (stack_home(report, each.made_at) for each in involved if each.made_at)
    if at and any((each.file, each.line) == (at.file, at.line) for each in made):
        # Computed again inside the check, it would be another symbol.
        check = "Give that result a name first, and state what you know of it with `torch._check`."
    is_branch = at and re.search(r"\b(if|elif|while)\b", SourceLine(at).code)
    return text, advise(meanings, check, _BRANCHES.fixes[0] if is_branch else None)


def _kept_symbolic(line: SourceLine) -> Fix | None:
    match line.expression:
        case ast.Call(ast.Name("int" | "float"), [tensor]) as call:
            item = f"({line.source(tensor)}).item()"
            return untriable(
                line.replacing(f"Write {code(item)}, which stays symbolic.", call, item)
            )
    cast = by_cast(line)
    return cast[1].fixes[0] if cast else None


def _is_users_error(frame: Frame) -> bool:
    return frame.reason.startswith("Observed exception") or bool(_EAGER_ERROR.search(frame.reason))


def _shortened(text: str) -> str:
    return textwrap.shorten(text, MAX_QUOTED, placeholder=" …")


def _torchs_words(frame: Frame) -> str:
    inner = _EAGER_ERROR.search(frame.reason.partition("\n\nfrom user code")[0])
    words = _shortened(first_line(inner[1] if inner else frame.reason))
    words += "" if words.endswith((".", "!", "…")) else "."
    return f"{frame.error}: {words}" if not inner else words
