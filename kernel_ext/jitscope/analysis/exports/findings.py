"""All that there is to say of each export."""

from collections.abc import Iterator

from jitscope.analysis import symbols
from jitscope.analysis.exports.constants import quoted
from jitscope.analysis.exports.failures import failure
from jitscope.analysis.exports.sizes import size_findings
from jitscope.analysis.links import stack_home
from jitscope.analysis.partial import is_unfinished
from jitscope.analysis.wording import code, counted, function_name, listed, sentence
from jitscope.report.data import ReportData
from jitscope.report.exports import Export, Signature
from jitscope.report.findings import Finding
from jitscope.report.frames import Frame
from jitscope.report.graphs import Stage


def export_findings(report: ReportData) -> Iterator[Finding]:
    frames = {frame.id: frame for frame in report.frames}
    for export in report.exports:
        frame = frames[export.frame]
        sizes = size_findings(export, frame, report)
        if frame.outcome == "failed" and not any(each.kind == "constraint" for each in sizes):
            yield failure(export, frame, report)
        is_retry = export.draft and _follows_a_failed_draft(export, report)
        yield from (each for each in sizes if not is_retry)
        yield from _guesses(frame, report)
        is_whole = export.signatures or frame.outcome == "compiled"
        if is_whole and _operations(frame, "export", report) and not is_unfinished(frame, report):
            yield _summary(export, frame, report)


def _follows_a_failed_draft(export: Export, report: ReportData) -> bool:
    place = report.exports.index(export)
    before = report.exports[place - 1] if place else None
    return bool(before and before.draft and not before.signatures)


def _guesses(frame: Frame, report: ReportData) -> Iterator[Finding]:
    """Where `export` would have failed, `draft_export` looks at the example's values."""
    for symbol in (each for each in report.symbols if each.frame == frame.id):
        for guess in (each for each in symbol.conditions if each.kind == "guessed"):
            where = quoted(stack_home(report, guess.stack), report) if guess.stack else "The model"
            text = (
                f"{sentence(where)} depends on data. `draft_export` took {code(guess.text)} from "
                "the example, and the program raises where that does not hold."
            )
            advice = f"{symbols.described(symbol, report)}. `torch.export.export` fails here."
            at = symbols.users_line(guess.stack, report)
            yield Finding("guessed", "warning", text, advice, at, symbol.id)


def _summary(export: Export, frame: Frame, report: ReportData) -> Finding:
    name, size = function_name(frame), _operations(frame, "export", report)
    if report.logs:  # It names the call, and not the module.
        text = f"The exported program of the call to {name} has {size}."
    elif export.earlier or export.continues is not None:
        text = f"The exported program of {name} has {size}."
    else:
        text = f"{name} was exported{' strictly' * bool(export.strict)} as one graph of {size}."
    if decomposed := _operations(frame, "decomposed", report):
        text += f" `run_decompositions` made {decomposed} of it."
    lowered = {graph.id for graph in report.graphs if graph.frame == frame.id}
    if any(wrapper.graph in lowered for wrapper in report.wrappers):
        kernels = counted(sum(kernel.graph in lowered for kernel in report.kernels), "kernel")
        text += f" AOTInductor made {kernels} and a wrapper."
    notes = []
    for first in export.signatures[:1]:  # A log holds none.
        notes.append(_dynamism(first, report))
        written = (each.target or each.name for each in first.inputs if each.written_by)
        if names := listed(map(code, written), most=4):
            notes.append(f"It changes {names} in place.")
    if export.earlier:
        notes.append("It was exported earlier, so its lines come from its own stack traces.")
    return Finding("exported", "info", text, " ".join(notes), None, frame.id)


def _operations(frame: Frame, stage: Stage, report: ReportData) -> str:
    """Empty if the frame has no such graph."""
    graphs = (each for each in report.graphs if (each.frame, each.stage) == (frame.id, stage))
    sizes = (sum(node.is_operation for node in graph.nodes) for graph in graphs)
    return next((counted(size, "operation") for size in sizes), "")


def _dynamism(signature: Signature, report: ReportData) -> str:
    dynamic = []
    for each in signature.inputs:
        node = report.node(each.node) if each.node and each.kind == "user_input" else None
        for value in node.values if node else ():
            label = node.label if node else ""
            sizes = enumerate(value.shape or ())
            dynamic += [f"{label}.size({axis})" for axis, size in sizes if not size.isdecimal()]
            dynamic += [label] * (
                value.shape is None and not (each.value or value.text.isdecimal())
            )
    if not dynamic:
        return "Every input has to have the sizes of its example."
    return f"It is dynamic in {listed(map(code, dynamic), most=4)}."
