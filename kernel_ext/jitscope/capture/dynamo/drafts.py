"""The frames of a capture while the probes are still adding to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from jitscope.capture.hooks import Hooks
from jitscope.capture.recorder import Recorder
from jitscope.report.frames import Call
from jitscope.report.record import FrameId


@dataclass(eq=False)
class FrameDraft:
    id: FrameId
    code: CodeType
    fields: dict[str, Any] = field(default_factory=dict)
    """Values for the `Frame`, by name."""
    rewritten: CodeType | None = None
    guard_manager: Any = None
    """Held only until the frame closes, because it keeps the user's globals alive."""
    skipped_by_break: bool = False
    calls_so_far: tuple[Call, ...] = ()
    """Set by previews, which may be on another thread and so must not write to `fields`."""

    @property
    def calls(self) -> tuple[Call, ...]:
        calls: tuple[Call, ...] = self.fields.get("calls", self.calls_so_far)
        return calls


class FrameLog:
    """Shared by the Dynamo probes, each of which fills in its own fields."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.drafts: dict[FrameId, FrameDraft] = {}
        self._closers: list[Callable[[FrameDraft], None]] = []

    def open(self, code: CodeType) -> FrameDraft:
        draft = FrameDraft(FrameId(self._recorder.new_id()), code)
        self.drafts[draft.id] = draft
        return draft

    def close(self, draft: FrameDraft) -> None:
        for closer in self._closers:
            closer(draft)
        draft.guard_manager = None

    def when_closed(self, hooks: Hooks, closer: Callable[[FrameDraft], None]) -> None:
        def contained(draft: FrameDraft) -> None:
            with hooks.contained():
                closer(draft)

        self._closers.append(contained)

    @property
    def current(self) -> FrameDraft | None:
        """None while Dynamo traces for something other than a frame, such as `torch.export`."""
        frame = self._recorder.position.frame
        return None if frame is None else self.drafts.get(frame)

    def that_made(self, rewritten: CodeType) -> FrameDraft | None:
        return next((d for d in self.drafts.values() if d.rewritten is rewritten), None)
