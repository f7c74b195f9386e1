"""The guards of each compiled frame."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from jitscope.hooks.drift import Evidence
from jitscope.hooks.patching import Hooks
from jitscope.probes.dynamo.drafts import FrameDraft, FrameLog
from jitscope.probes.dynamo.guard_tree import Annotator, names_a_place, walk
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder
from jitscope.report.frames import Guard
from jitscope.report.hiding import variables
from jitscope.report.record import FrameId, GuardId
from jitscope.traces.guard_text import guard_of


class GuardsProbe(Probe):
    part = "guards"

    def install(self, hooks: Hooks) -> None:
        variables.remember()
        self._guarded: set[FrameId] = set()
        self.recorder.shared(FrameLog).when_closed(hooks, self._frame_closed)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        frames = seen.report.frames
        if bare := next((f for f in frames if f.id in self._guarded and not f.guards), None):
            yield f"Dynamo built guards for `{bare.function}`, but none could be read."

    def _frame_closed(self, draft: FrameDraft) -> None:
        variables.remember()  # The variable may have changed again by the end of the capture.
        if draft.guard_manager is not None:
            if draft.guard_manager.code_parts:  # A filter may have dropped every guard.
                self._guarded.add(draft.id)
            draft.guards = read_guards(self.recorder, draft.guard_manager)
            if not any(guard.location for guard in draft.guards):
                self._check_comments(draft.guard_manager)

    def _check_comments(self, guard_manager: Any) -> None:
        """A guard has no comment if it was made in torch's own dispatch code."""
        tensors = (check for _, check in walk(guard_manager) if check.kind == "TENSOR_MATCH")
        commented = [check for check in tensors if check.comment not in ("", "# <unknown>")]
        if commented and not any(map(names_a_place, commented)):
            self.recorder.breach(self.part, "The line that made a guard could not be read.")


def read_guards(recorder: Recorder, guard_manager: Any) -> tuple[Guard, ...]:
    annotator = Annotator(recorder.sources)
    guards: dict[tuple[str, str], Guard] = {}
    for source, check in walk(guard_manager):
        if (check.kind, check.code) not in guards:
            guard = guard_of(GuardId(recorder.new_id()), source, check)
            guards[check.kind, check.code] = replace(
                guard,
                subject=annotator.with_ids_named(guard.subject),
                readable=annotator.with_ids_named(guard.readable),
                expected=annotator.expected_object(check) or "",
                location=annotator.location(check),
            )
    return tuple(guards.values())
