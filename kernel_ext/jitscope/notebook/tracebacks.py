"""Tracebacks as the cell would give them without the magic."""

from pathlib import Path
from types import CodeType, TracebackType

from jitscope.capture.paths import CELL_FUNCTION, is_ours

_DYNAMOS_WRAPPERS = str(Path("torch", "_dynamo", "eval_frame.py"))


class OwnFramesHidden:
    """A class, because `contextlib.contextmanager` puts an exception's traceback back."""

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is not None:
            error.__traceback__ = _without_own_frames(traceback)


def _without_own_frames(traceback: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    previous = ""
    while traceback is not None:
        code = traceback.tb_frame.f_code
        is_plumbing = is_ours(code.co_filename) or code.co_filename.endswith(_DYNAMOS_WRAPPERS)
        if not is_plumbing:
            if kept and _stands_in_for(code, kept[-1].tb_frame.f_code, previous):
                kept.pop()
            kept.append(traceback)
        previous = code.co_name if is_ours(code.co_filename) else ""
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


def _stands_in_for(code: CodeType, caller: CodeType, our_function: str) -> bool:
    """Whether the two are one frame in plain Python. `our_function` called `code`, if any did."""
    if code.co_filename != caller.co_filename:
        return False
    if our_function in ("is_pythons", "run_frame_as_python"):
        return True
    is_resumed = code.co_name.startswith("torch_dynamo_resume_in_")
    return is_resumed or code.co_name == CELL_FUNCTION
