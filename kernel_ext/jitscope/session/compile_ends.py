"""For a capture that lasts as long as its process: the end of each compile."""

from collections.abc import Callable
from typing import get_args

from jitscope.hooks.clock import Mark
from jitscope.hooks.patching import Hooks
from jitscope.probes.dynamo.drafts import FrameLog
from jitscope.probes.recorder import Recorder
from jitscope.report.exports import ExportStep

_OUTSIDE_FRAMES = ("entire_backward_compile", "inductor_compile", *get_args(ExportStep))
"""A backward compiles late, and a program may call Inductor itself."""


def after_each_compile(recorder: Recorder, listener: Callable[[], None]) -> None:
    """Call `listener` on the compiling thread, once a preview would hold all of the compile."""

    def fault(error: Exception) -> None:
        recorder.gap("checkpoints", f"{type(error).__name__}: {error}", error)

    def event(mark: Mark, starting: bool) -> None:
        if not starting and mark.event in _OUTSIDE_FRAMES and recorder.position.frame is None:
            with hooks.contained():
                listener()

    hooks = Hooks(fault)
    recorder.shared(FrameLog).when_closed(hooks, lambda draft: listener())
    recorder.clock.on_event.append(event)
