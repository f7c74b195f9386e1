"""Findings about recompiles: one for each cause, however many frames it reached."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from jitscope.analysis import recompile_advice
from jitscope.analysis.links import users_innermost
from jitscope.analysis.recompile_causes import is_ordinary, is_tiny, settles, telling_reasons
from jitscope.analysis.wording import counted, function_name, listed, place, sentence
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Severity
from jitscope.report.frames import Frame

MAX_VALUES = 3


def count_recompiles(report: ReportData) -> int:
    return sum(frame.is_recompile for frame in report.frames)


def recompiles(report: ReportData) -> Iterator[Finding]:
    timelines: dict[object, list[Frame]] = defaultdict(list)
    for frame in report.frames:
        if frame.recompile_reasons and frame.outcome in ("compiled", "limit"):
            # In a log, the numbers start again after `torch._dynamo.reset()`.
            timelines[frame.label.rpartition("/")[0], frame.function].append(frame)
    # One changed input recompiles every frame that it reaches, which is one thing to tell.
    alike: dict[object, list[list[Frame]]] = defaultdict(list)
    for frames in timelines.values():
        by_cause: dict[object, list[Frame]] = defaultdict(list)
        for frame in frames:
            first = telling_reasons(frame)[0]
            by_cause[first.subject, first.aspect, is_tiny(first)].append(frame)
        for same_cause in by_cause.values():
            alike[tuple(_change(each, report) for each in same_cause)].append(same_cause)
    # By count and not by time, so that the same cell always gives the same order.
    for leading, *others in sorted(alike.values(), key=lambda group: -sum(map(len, group))):
        finding = _recompile(leading, report)
        if others:
            names = listed((_piece_name(frames[0], report) for frames in others), most=4)
            also = sentence(f"{names} recompiled over the same values.")
            finding = replace(finding, text=f"{finding.text} {also}")
        yield finding


def _change(frame: Frame, report: ReportData) -> object:
    reason = telling_reasons(frame)[0]
    if reason.old is None or reason.new is None:
        return frame.id
    why = settles(reason, frame) or (
        frame.never_dynamic,
        recompile_advice.made_constant(reason, frame, report),
    )
    return frame.outcome, reason.aspect, reason.old, reason.new, why


def _piece_name(frame: Frame, report: ReportData) -> str:
    resumed = f" (from {place(frame.resumed_at, report)})" if frame.resumed_at else ""
    return function_name(frame) + resumed


def _recompile(frames: list[Frame], report: ReportData) -> Finding:
    first, last = frames[0], frames[-1]
    reason = telling_reasons(last)[0]
    advice = recompile_advice.advice_for(reason, last, report)
    changes = listed((each.summary for each in telling_reasons(first)), most=3)
    name = _piece_name(first, report)
    places = [*filter(None, (first.location, first.caller, reason.location))]
    at = users_innermost(places, report) or reason.location or first.location
    if last.outcome == "limit":
        text = f"{name} kept recompiling because {changes}{_later_values(frames)}. {last.reason}"
        if last.error:
            return advice.finding("limit", "error", sentence(text), at, last.id)
        entry = next((e for e in report.entry_points if e.location == last.location), None)
        eager = (
            counted(entry.eager_calls, "later call") if entry else "Later calls that fit no graph"
        )
        text = sentence(f"{text} {eager} ran eagerly.")
        return advice.finding("limit", "warning", text, at, last.id)
    if len(frames) > 1:
        text = f"{name} recompiled {len(frames)} times because {changes}{_later_values(frames)}."
    else:
        called = f" for the call on {place(first.caller, report)}" if first.caller else ""
        text = f"{name} recompiled{called} because {changes}."
    settled = all(settles(each, last) or is_ordinary(each, last) for each in telling_reasons(last))
    if settled and last.runs > 1:
        text += f" The new graph then served {counted(last.runs - 1, 'more call')}."
    severity: Severity = "info" if settled else "warning"
    return advice.finding("recompile", severity, sentence(text), at, first.id)


def _later_values(frames: list[Frame]) -> str:
    first, *later = (telling_reasons(frame)[0] for frame in frames)
    if not later:
        return ""
    values = [reason.new for reason in later if reason.new not in (None, reason.old)]
    ends_in_value = first.summary.endswith(f" to {first.new}")
    if len(values) < len(later) or len(telling_reasons(frames[0])) > 1 or not ends_in_value:
        return ", and so on"
    if len(values) > MAX_VALUES:
        return f", and so on until it was {values[-1]}"
    return "".join(f", then {value}" for value in values)
