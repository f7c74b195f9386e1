"""Why a frame was compiled again: the guards that it failed in the nearest earlier entry."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from jitscope.hooks import compat
from jitscope.hooks.drift import Evidence
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones
from jitscope.probes.dynamo.drafts import FrameDraft, FrameLog
from jitscope.probes.dynamo.guard_failures import Comparison
from jitscope.probes.dynamo.guard_tree import Annotator
from jitscope.probes.probe import Probe
from jitscope.report.frames import RecompileReason
from jitscope.report.hiding import variables
from jitscope.report.privacy import without_home
from jitscope.traces.guard_text import split_comment
from jitscope.traces.names import in_user_terms

_TENSOR_MISMATCH = re.compile(r"(tensor '.+' \w+ mismatch(?: at index \d+)?)")
_UNEVALUATED = (
    (re.compile(r"BACKEND_MATCH"), "backend"),
    (re.compile(r"invalidated because (?P<subject>.+) got deallocated"), "freed"),
    (re.compile(r"^len\((?P<subject>.+)\) != (?P<old>\d+)"), "length"),
    (re.compile(r"^tensor '(?P<subject>.+)' dispatch key set mismatch"), "dispatch_keys"),
)


@dataclass
class _Candidate:
    entry: Any
    reasons: list[RecompileReason]
    alive: bool

    def distance(self) -> tuple[object, ...]:
        unrelated = any(reason.aspect == "backend" for reason in self.reasons)
        recency = -(self.entry.compile_id.frame_compile_id or 0)
        return not self.alive, unrelated, len(self.reasons), recency


class RecompilesProbe(Probe):
    part = "recompile reasons"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import convert_frame

        self._log = self.recorder.shared(FrameLog)
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.after(convert_frame, "is_recompilation", self._judged)
        with hooks.due_when(milestones.RECOMPILED):
            hooks.after(convert_frame, "get_and_maybe_log_recompilation_reasons", self._recompiling)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        is_explained = any(frame.recompile_reasons for frame in seen.report.frames)
        if seen.reached(milestones.RECOMPILED) and not is_explained:
            yield "Dynamo recompiled a frame, but no reason was recorded."

    def _judged(self, is_recompile: bool, *_: Any) -> None:
        if is_recompile:
            self.recorder.witness(milestones.RECOMPILED)

    def _recompiling(self, said: list[str], entries: Any, frame: Any, *_: Any, **__: Any) -> None:
        draft, entries = self._log.current, compat.entry_list(entries)
        if draft is None or not entries:
            return
        variables.remember()
        annotator = Annotator(self.recorder.sources)
        first_failures = dict(text.split(": ", 1) for text in said)
        candidates = [
            self._compare(entry, frame, annotator, first_failures.get(str(entry.compile_id), ""))
            for entry in entries
        ]
        nearest = min(candidates, key=_Candidate.distance)
        made_by = self._log.that_made(nearest.entry.code)
        live = [candidate.entry for candidate in candidates if candidate.alive]
        draft.recompile_reasons = tuple(_renamed(each, draft) for each in nearest.reasons)
        draft.compared_with = made_by.id if made_by else None
        draft.earlier_entries = sum(self._log.that_made(entry.code) is None for entry in live)

    def _compare(self, entry: Any, frame: Any, annotator: Annotator, said: str) -> _Candidate:
        alive = compat.is_live(entry)
        reasons = Comparison(entry.guard_manager, frame, annotator).failures() if alive else []
        check = split_comment("", said.partition("\nUser stack trace")[0])
        text = without_home(check.code)
        same = next((n for n, r in enumerate(reasons) if _same_failure(r, text)), None)
        if same is not None:
            found = reasons.pop(same)
            # Torch's verdict on a float input is worded for the tensor that carries it.
            reasons.insert(0, replace(found, guard=text) if found.aspect != "float" else found)
        elif text:
            unexplained = _from_text(text)
            if not any(reason.subject == unexplained.subject != "" for reason in reasons):
                reasons.insert(0, replace(unexplained, location=annotator.location(check)))
        unknown = RecompileReason("Torch found no guard that fails.", aspect="other")
        return _Candidate(entry, reasons or [unknown], alive)


def _renamed(reason: RecompileReason, draft: FrameDraft) -> RecompileReason:
    _, rest, keywords = inspect.getargs(draft.code)
    rename, aspect = draft.names.of_text, reason.aspect
    if reason.subject in (rest, keywords) and aspect in ("length", "membership", "value"):
        return replace(reason, aspect="arguments" if reason.subject == rest else "keywords")
    if aspect == "condition" and reason.old and reason.new:
        reason = replace(reason, old=rename(reason.old), new=rename(reason.new))
    return replace(reason, subject=rename(reason.subject))


def _same_failure(reason: RecompileReason, text: str) -> bool:
    if mismatch := _TENSOR_MISMATCH.match(reason.guard):
        return text.startswith(mismatch[1]) or (
            reason.aspect == "type" and text.startswith("expected type of")
        )
    if reason.aspect == "global_state":
        return text.startswith("GLOBAL_STATE") and reason.subject in text
    if reason.aspect == "missing":
        return text.startswith(("KeyError", "IndexError", "getattr failed"))
    return (
        in_user_terms(text).startswith(in_user_terms(reason.guard))
        or reason.guard[:23] == text[:23] == "Duplicate tensors found"
    )


def _from_text(text: str) -> RecompileReason:
    """A failure that we could not evaluate ourselves, with as much as torch's words give away."""
    for pattern, aspect in _UNEVALUATED:
        if found := pattern.search(text):
            parts = found.groupdict()
            subject = in_user_terms(parts.get("subject", ""))
            return RecompileReason(text, old=parts.get("old"), subject=subject, aspect=aspect)
    return RecompileReason(text, aspect="other")
