"""Findings from `--check`: what was compared with what, and where a difference comes from."""

from collections.abc import Iterator

from jitscope.analysis.fault_words import advice_for, detaching, location_of, told, where
from jitscope.analysis.fixes import Advice
from jitscope.analysis.wording import called_name, code, counted, function_name, listed, sentence
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Severity
from jitscope.report.numbers import CallCheck, Extent, FirstNan, Raised
from jitscope.report.timing import Difference

_KINDS = {"output": "", "gradient": "the gradient of ", "input": "the new value of "}
_EMULATION = {
    "": "",
    "untried": "Inside a kernel, Inductor keeps 16-bit values in float32. With "
    "`emulate_precision_casts` it rounds after each operation, as eager mode does. `--try` would "
    "tell whether that is the cause.",
    "same": "The cause is that Inductor keeps 16-bit values in float32 inside a kernel. Tried: "
    "with `torch._inductor.config.emulate_precision_casts = True`, the two agree.",
    "different": "Tried: `emulate_precision_casts` does not make them agree.",
}
_SIDES = {"both": "Both sides have", "eager": "Eager mode has", "compiled": "The compiled call has"}


def findings(report: ReportData) -> Iterator[Finding]:
    for check in report.numbers:
        name = _name(check, report)
        fault, frame = check.fault, next(iter(check.frames), None)
        is_placed = fault and fault.is_exact and fault.places
        yield _verdict(check, name, report, fault.places[0].node if fault and is_placed else frame)
        if check.nan:
            yield _nan(check.nan, check, report, check.nan.place.node)
        if check.unused and check.unused.zeros:
            text = (
                f"Your backward leaves a result of {name} out. Compiled, "
                f"{listed(map(code, check.unused.zeros), 3)} still get a gradient of zeros, where "
                "eager mode gives none. So weight decay and momentum go on changing them."
            )
            yield Finding("check", "warning", text, detaching(check.unused), check.location)
        if alias := check.alias:
            result = "its result" if alias.result == "result" else code(alias.result)
            text = (
                f"Compiled, {name} gives {result} the memory of {code(alias.source)}, and in eager "
                "mode it has its own. So a later change in place to one changes both."
            )
            advice = "Clone it outside the compiled function."
            yield Finding("check", "warning", text, advice, check.location)


def count_differences(report: ReportData) -> int:
    """Of functions or graphs. Rounding is none."""
    return sum(check.verdict == "differs" and check.recurs for check in report.numbers)


def _name(check: CallCheck, report: ReportData) -> str:
    frames = [frame for frame in report.frames if frame.id in check.frames[:1]]
    name = called_name(check.function, frames)
    if frames and check.against == "graph":
        name = function_name(frames[0])
    if check.against == "graph" and len(report.numbers) > 1 and frames:
        return f"{name} ({frames[0].label})"
    is_shared = sum(each.function == check.function for each in report.numbers) > 1
    return f"{name} (line {check.location.line})" if is_shared and check.location else name


def _verdict(check: CallCheck, name: str, report: ReportData, item: int | None) -> Finding:
    if check.verdict == "unchecked":
        why = check.why_graph or check.unfinished or "its compile failed"
        return Finding("check", "warning", sentence(f"{name} was not checked: {why}."), item=item)
    if check.verdict == "random":
        text = f"{name} draws other random numbers when compiled, so comparing it is meaningless."
        advice = (
            "Not even `fallback_random` gives it eager mode's, as when it or a library draws from "
            "NumPy. Turn the draws off, as with `eval()`, or pass the random tensors in."
        )
        return Finding("check", "warning", sentence(text), advice, None, item)
    other = (
        "eager mode" if check.against == "function" else "Dynamo's graph, run operator by operator,"
    )
    scope = _scope(check, report)
    if check.verdict == "differs":
        text = f"{_difference(check, name, other.rstrip(','), report)} {told(check, report)}"
        severity: Severity = "error" if check.recurs else "warning"
        note, fixes = advice_for(check, report)
        return Advice(f"{note} {scope}".strip(), fixes).finding(
            "check", severity, sentence(text.strip()), location_of(check, report), item
        )
    if check.verdict == "rounding":
        text = f"{name} differs from {other} only by rounding{_errors(check.differences)}."
        return Finding(
            "check",
            "info",
            sentence(text),
            f"{_EMULATION[check.emulation]} {scope}".strip(),
            None,
            item,
        )
    outputs = sum(each.kind != "gradient" for each in check.differences)
    gradients = len(check.differences) - outputs
    what = counted(outputs, "result") + f" and {counted(gradients, 'gradient')}" * bool(gradients)
    worst = max((each.absolute or 0 for each in check.differences), default=0)
    subject = name if report.built else f"with no kernel built, the graph of {name}"
    size = f"the largest error is {worst:.1e}" if worst else "they are equal"
    is_whole = report.built and check.against == "function" and not check.unsteady
    verb = "matches" if is_whole else "agrees with"
    what += f" (leaving out {listed(map(code, check.unsteady), most=2)})" * bool(check.unsteady)
    text = f"{subject} {verb} {other} in {what}, on {_calls(check)}; {size}."
    return Finding("check", "info", sentence(text), scope, None, item)


def _calls(check: CallCheck) -> str:
    if check.checked >= check.calls:
        return {1: "its one call", 2: "both calls"}.get(
            check.checked, f"all {check.checked:,} calls"
        )
    return f"{check.checked:,} of {check.calls:,} calls"


def _scope(check: CallCheck, report: ReportData) -> str:
    """What was compared with what."""
    compiled = "The call's own results were"
    if check.own_compile:
        compiled = "It draws random numbers, so a second compile with `fallback_random` was"
    elif check.against == "graph":
        compiled = "The compiled graph was"
    parts = [f"{compiled} compared with your function, run eagerly on copies."]
    if check.against == "graph":
        parts = [
            f"{compiled} compared with Dynamo's graph and not with your function, because "
            f"{check.why_graph}. So a wrong trace or a stale guard would not show."
        ]
    if check.verdict != "close" and check.calls > 1:
        wrong = f", of which {check.wrong:,} differ{'s' * (check.wrong == 1)}" * bool(check.wrong)
        parts.append(f"That was done on {_calls(check)}{wrong}.")
    if 0 < check.with_gradients < check.checked:
        parts.append(f"Gradients were compared on {counted(check.with_gradients, 'call')}.")
    if check.unsteady:
        left_out = listed(map(code, check.unsteady), most=3)
        parts.append(f"Left out, as eager mode gives other values each time: {left_out}.")
    if not report.built:
        parts.append("No kernel was built, so Inductor's last passes and its code are unchecked.")
    return " ".join(parts)


def _difference(check: CallCheck, name: str, other: str, report: ReportData) -> str:
    when = f" on call {check.call:,}" * (check.calls > 1)
    if raised := check.eager_raised:
        at = f" at {where(raised.place, report)}" if raised.place and raised.place.stack else ""
        start = f"{sentence(other)} raises {_raised(raised)}{at}"
        return f"{start}, but compiled, {name} returns a value{when}."
    if raised := check.compiled_raised:
        part = "the backward of " * bool(raised.place and raised.place.is_backward)
        return f"Compiled, {part}{name} raises {_raised(raised)}{when}, and {other} does not."
    wrong = [each for each in check.differences if not each.close]
    return f"{name} differs from {other}{when} in {listed(map(_described, wrong), most=3)}."


def _raised(raised: Raised) -> str:
    return code(raised.error) + f" ({raised.reason.rstrip('.')})" * bool(raised.reason)


def _value(found: Difference) -> str:
    if found.name == "result":
        return "the result"
    return ("" if found.name.endswith(".grad") else _KINDS[found.kind]) + code(found.name)


def _described(found: Difference) -> str:
    if found.mismatch:
        return f"{_value(found)} ({found.mismatch})"
    size = "by NaN or infinity" if found.absolute is None else f"by up to {found.absolute:.2g}"
    share = f"{found.beyond:,} of {found.elements:,} elements, " * (found.elements > 1)
    return f"{_value(found)} ({share}{size})"


def _errors(differences: tuple[Difference, ...]) -> str:
    rounded = [each for each in differences if each.beyond]
    worst = max(rounded, key=lambda each: (not each.is_whole, each.relative or 0))
    if worst.is_whole:
        counts = f"{worst.compiled_error or 0:g} and in eager mode {worst.eager_error or 0:g}"
        integers = f"{worst.elements:,} integers in {_value(worst)}"
        return f": of the {integers}, compiled {counts} are not float64's"
    eager, compiled = (
        "is not finite" if each is None else f"is off by {each:.2g}" if each else "is exact"
        for each in (worst.eager_error, worst.compiled_error)
    )
    return f": against float64, in {_value(worst)} the compiled side {compiled} and eager {eager}"


def _nan(nan: FirstNan, check: CallCheck, report: ReportData, item: int | None) -> Finding:
    when = f" on call {nan.call:,}" * (check.calls > 1)
    maker = f"{code(nan.place.operator)} at {where(nan.place, report)}"
    part = " in a gradient" * nan.is_in_gradient
    text = f"{_SIDES[nan.side]} a NaN{part}{when}. The first is made by {maker}"
    if ranges := "; and ".join(map(_range, nan.inputs)):
        text += f". Its input{'s are' if nan.inputs[1:] else ' is'} {ranges}"
    notes = []
    if nan.overflow:
        source = f"{code(nan.overflow.operator)} at {where(nan.overflow, report)}"
        notes.append(f"The infinity comes from {source}.")
    if nan.is_in_gradient:
        notes.append("Gradients were taken for a fixed random weighting of the results.")
    if nan.side == "both":
        notes.append("Eager mode makes it too, so the compiler is not the cause.")
    return Finding(
        "nan", "warning", f"{text}.", " ".join(notes), location_of(nan.place, report), item
    )


def _range(extent: Extent) -> str:
    parts = ["-inf"] * extent.has_negative_infinity + ["inf"] * extent.has_positive_infinity
    if extent.low is not None and extent.high is not None:
        low, high = f"{extent.low:.3g}", f"{extent.high:.3g}"
        parts.insert(0, low if low == high else f"in [{low}, {high}]")
    return " or ".join(parts) or "empty"
