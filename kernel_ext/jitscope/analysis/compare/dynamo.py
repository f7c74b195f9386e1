"""Compares what Dynamo did: graph breaks, frames and guards."""

import re
from collections.abc import Iterator

from jitscope.analysis.compare.pairing import Pairing, first_difference, grouped, renumbered
from jitscope.analysis.partial import is_unfinished
from jitscope.analysis.wording import counted, first_line, function_name, plain_name
from jitscope.report.comparison import Change, ChangeGroup, Entry
from jitscope.report.data import ReportData
from jitscope.report.frames import Break, Frame, Guard
from jitscope.report.source import Location

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}|(?<![\d.])\d{12,}(?![\d.])")
_COUNTED_NAME = re.compile(r"\b(__[A-Za-z_]+?)_*\d\w*")
_SCOPE = re.compile(r"(?<=<id>)_c\d+")
_VARIABLE = re.compile(r"(?<![\w.'])[^\W\d]\w*")
_COMMENT = re.compile(r"\s+# .*", re.DOTALL)


def dynamo_groups(before: ReportData, after: ReportData) -> Iterator[ChangeGroup]:
    breaks = Pairing(before.breaks, after.breaks).by(
        lambda found: (_cause(found), _line(found.location)), _cause
    )
    if before.partial or after.partial:  # A compile that was cut short does not name the callee.
        breaks.by(lambda found: (_cause(found)[0], _line(found.location)))
    effects = breaks.changes(_break_entry, lambda old, new: "effect" * (old.effect != new.effect))
    yield grouped("break", "Graph breaks", effects)

    # The last key pairs a function with its rewrite under another name.
    frames = Pairing(before.frames, after.frames).by(
        lambda frame: (function_name(frame), _line(frame.resumed_at)),
        lambda frame: (function_name(frame), frame.resumed_at is None),
        lambda frame: (frame.resumed_at is None, bool(frame.recompile_reasons)),
    )
    yield grouped("frame", "Frames", frames.changes(_frame_entry, _frame_aspect))
    for old, new in frames.rows():
        # Guards are made last, and all at once.
        if old and new and not (is_unfinished(old, before) or is_unfinished(new, after)):
            yield grouped("guard", f"Guards of {_frame_name(new)}", _guard_changes(old, new))


def _guard_changes(old: Frame, new: Frame) -> list[Change | None]:
    # A variable that only one side has may have been renamed.
    renamed = _variables(old) ^ _variables(new)

    def nameless(guard: Guard) -> str:
        return _VARIABLE.sub(lambda name: "_" if name[0] in renamed else name[0], condition(guard))

    guards = Pairing(old.guards, new.guards).by(
        condition,
        nameless,
        lambda guard: (guard.kind, _without_ids(guard.subject), _line(guard.location)),
        lambda guard: (guard.kind, _without_ids(guard.subject)),
    )
    return guards.changes(
        _guard_entry, lambda one, other: "condition" * (nameless(one) != nameless(other))
    )


def _variables(frame: Frame) -> set[str]:
    return {name[0] for guard in frame.guards if (name := _VARIABLE.match(guard.subject))}


def _line(at: Location | None) -> str | None:
    return at.text.strip() if at else None


def _cause(found: Break) -> tuple[str, str]:
    return found.category or _without_ids(first_line(found.reason)), found.callee


def _break_entry(found: Break) -> Entry:
    return Entry(found.summary or first_line(found.reason), found.id, found.location)


def _frame_name(frame: Frame) -> str:
    return f"{frame.label} {plain_name(frame)}"


def _frame_entry(frame: Frame) -> Entry:
    text = _frame_name(frame)
    if frame.resumed_at:
        text += f", from line {frame.resumed_at.line}"
    text += f": {'recompiled' if frame.is_recompile else frame.outcome}"
    if frame.guards:
        text += f", with {counted(len(frame.guards), 'guard')}"
    if frame.dynamic:
        text += f" and {counted(len(frame.dynamic), 'dynamic value')}"
    return Entry(text, frame.id, frame.resumed_at or frame.location)


def _frame_aspect(old: Frame, new: Frame) -> str:
    def facts(frame: Frame) -> dict[str, object]:
        outcome = frame.outcome, bool(frame.recompile_reasons)
        return {"outcome": outcome, "dynamic": len(frame.dynamic)}

    return first_difference(facts(old), facts(new))


def _guard_text(guard: Guard) -> str:
    if guard.expected:
        return f"{guard.subject}: {guard.expected}"
    if guard.kind == "TENSOR_MATCH":  # The dispatch keys are long, and seldom the point.
        keys = re.search(r"(DispatchKeySet\(.*?\)), (.*)\)", guard.code)
        return f"{guard.subject}: {keys[2]}, {keys[1]}" if keys else guard.code
    return guard.readable or _COMMENT.sub("", guard.code)


def _guard_entry(guard: Guard) -> Entry:
    return Entry(_guard_text(guard), guard.id, guard.location)


def condition(guard: Guard) -> str:
    """Without the guard's kind, which versions of torch name differently."""
    if guard.kind == "DICT_VERSION":
        return f"version of {_without_ids(guard.subject)}"
    if guard.kind == "EQUALS_MATCH":  # A long number here is the user's own value.
        subject, _, value = _guard_text(guard).rpartition(" == ")
        return f"{_without_ids(subject)} == {value}"
    return _without_ids(_guard_text(guard))


def _without_ids(text: str) -> str:
    """Addresses go, and so do the counters in names that Dynamo makes up."""
    return renumbered(_COUNTED_NAME.sub(r"\1", _SCOPE.sub("", _ADDRESS.sub("<id>", text))))
