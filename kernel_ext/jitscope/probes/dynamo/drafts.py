"""The frames of a capture while the probes are still adding to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from jitscope.hooks.patching import Hooks
from jitscope.probes.dynamo.decorators import FrameNames
from jitscope.probes.recorder import Recorder
from jitscope.report.bytecode import Bytecode
from jitscope.report.frames import (
    Attempt,
    Call,
    DynamicValue,
    Frame,
    Guard,
    Outcome,
    RecompileReason,
    SkipCause,
)
from jitscope.report.record import FrameId
from jitscope.report.source import Location


@dataclass(eq=False, slots=True)
class FrameDraft:
    """`Frame` documents the fields that the two share."""

    id: FrameId
    code: CodeType
    function: str
    location: Location | None
    owner: str
    caller: Location | None
    outcome: Outcome = "compiled"
    """Until it ends otherwise, for the sake of previews."""
    reason: str = ""
    skip_cause: SkipCause = ""
    error: str = ""
    stack: tuple[Location, ...] = ()
    seconds: float = 0.0
    runs: int = 0
    resumed_at: Location | None = None
    resumes: FrameId | None = None
    guards: tuple[Guard, ...] = ()
    recompile_reasons: tuple[RecompileReason, ...] = ()
    compared_with: FrameId | None = None
    earlier_entries: int = 0
    dynamic: tuple[DynamicValue, ...] = ()
    bytecode: Bytecode | None = None
    abandoned: tuple[Attempt, ...] = ()
    never_dynamic: bool = False
    exported: bool = False

    names: FrameNames = field(default_factory=FrameNames)
    rewritten: CodeType | None = None
    guard_manager: Any = None
    """Held only until the frame closes, because it keeps the user's globals alive."""
    skipped_by_break: bool = False
    final_calls: tuple[Call, ...] | None = None
    calls_so_far: tuple[Call, ...] = ()
    """Set by previews, which may be on another thread and so must not write `final_calls`."""

    @property
    def calls(self) -> tuple[Call, ...]:
        return self.calls_so_far if self.final_calls is None else self.final_calls

    @property
    def stands_for(self) -> str:
        return self.names.stands_for

    @property
    def title(self) -> str:
        return self.stands_for or ".".join(filter(None, (self.owner, self.function)))

    def frozen(self, label: str) -> Frame:
        shared = (name for name in Frame.__struct_fields__ if name != "label")
        return Frame(label=label, **{name: getattr(self, name) for name in shared})


class FrameLog:
    """Shared by the Dynamo probes, each of which fills in its own fields."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.drafts: dict[FrameId, FrameDraft] = {}
        self._closers: list[Callable[[FrameDraft], None]] = []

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
