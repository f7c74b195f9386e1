"""How a compile ended, from its metrics."""

import re
from typing import Annotated

import msgspec
from msgspec.structs import replace

from jitscope.analysis.failures import MAX_QUOTED
from jitscope.analysis.fixes import torch_release
from jitscope.analysis.wording import first_line, function_name
from jitscope.report.findings import Finding
from jitscope.report.frames import Frame
from jitscope.report.privacy import without_home
from jitscope.traces.break_messages import parse_break
from jitscope.traces.breaks import MAX_MESSAGE, MetBreak
from jitscope.traces.places import Places
from jitscope.traces.records import Count, Name

MAX_REASON = 4000

_Time = Annotated[float, msgspec.Meta(ge=0, lt=1e15)]
_LIMIT = re.compile(
    r"(?:Recompile|Cache)Limit|recompile limit|(?:recompile|cache_size)_limit reached"
)
_USERS_STACK = re.compile(r"\n(?:from user code|Original traceback|Found from ?):\s*?\n")
_SOFT_ERRORS = ("Unsupported", "UserError")
_LOGS_EVERY_SKIP = (2, 11)
"""From this torch on, a break that was raised and not logged was an error for the user."""


class Metrics(msgspec.Struct):
    co_name: Name | None = None
    co_filename: str | None = None
    co_firstlineno: Count | None = None
    fail_type: str | None = None
    fail_reason: str | None = None
    fail_user_frame_filename: str | None = None
    fail_user_frame_lineno: Count | None = None
    restart_reasons: list[str] | None = None
    has_guarded_code: bool | None = None
    entire_frame_compile_time_s: _Time | None = None
    inductor_compile_time_s: _Time | None = None
    dynamo_time_before_restart_s: _Time | None = None
    dynamo_cumulative_compile_time_us: _Time | None = None
    duration_us: _Time | None = None
    dynamo_config: str | None = None
    pytorch_version: str | None = None
    is_runtime: bool | None = None

    @property
    def seconds(self) -> float:
        microseconds = self.duration_us or self.dynamo_cumulative_compile_time_us or 0
        whole = self.entire_frame_compile_time_s or microseconds / 1e6
        return whole or self.inductor_compile_time_s or self.dynamo_time_before_restart_s or 0.0

    @property
    def error(self) -> str:
        """Older logs give `<class 'torch._dynamo.exc.Unsupported'>`."""
        return (self.fail_type or "").rstrip("'>").rpartition(".")[2].rpartition("'")[2]


def unlogged_break(metrics: Metrics) -> MetBreak | None:
    """Older logs tell of a break only as the reason for a restart. Other restarts give a class."""
    reasons = [each for each in metrics.restart_reasons or () if not each.startswith("<class ")]
    return MetBreak(parse_break(reasons[0][:MAX_MESSAGE].strip("'")), ()) if reasons else None


def ended(
    frame: Frame,
    metrics: Metrics,
    met: MetBreak | None,
    traceback: str,
    places: Places,
    version: str,
) -> tuple[Frame, MetBreak | None]:
    """The frame with its outcome, and the break at which it ended."""
    error, reason = metrics.error, without_home(metrics.fail_reason or "").strip()[:MAX_REASON]
    frame = replace(
        frame,
        seconds=round(metrics.seconds, 4) or 0.0001,
        never_dynamic='"automatic_dynamic_shapes": false' in (metrics.dynamo_config or ""),
    )
    if not error and metrics.has_guarded_code is False:
        reason = "The log does not say why."
        return replace(frame, outcome="skipped", skip_cause="other", reason=reason), met
    if not error:
        return frame, met
    if _LIMIT.search(f"{error} {reason[:100]}"):
        limit = re.search(r"currently set to (\d+)", reason)
        reason = (
            f"It reached the {f'limit of {limit[1]} compiles' if limit else 'recompile limit'}."
        )
        is_hard = error == "FailOnRecompileLimitHit"
        return replace(frame, outcome="limit", reason=reason, error=error * is_hard), None
    if error in _SOFT_ERRORS and met and met.effect == "frame_skipped":
        return replace(frame, outcome="skipped", skip_cause="break", reason=met.message.reason), met
    stack = places.of_traceback(
        _USERS_STACK.split(traceback)[-1] * bool(_USERS_STACK.search(traceback))
    )
    if not stack and metrics.fail_user_frame_filename and metrics.fail_user_frame_lineno:
        stack = [places.location(metrics.fail_user_frame_filename, metrics.fail_user_frame_lineno)]
    frame = replace(frame, outcome="failed", error=error, reason=reason or error, stack=(*stack,))
    if error in _SOFT_ERRORS and torch_release(version) >= _LOGS_EVERY_SKIP:
        return frame, MetBreak(parse_break(reason), frame.stack, "error")
    return frame, met


def failed_backward(frame: Frame, metrics: Metrics) -> Finding:
    cause = first_line((metrics.fail_reason or "").strip())[:MAX_QUOTED]
    text = f"Compiling the backward of {function_name(frame)} failed with {metrics.error}: {cause}"
    return Finding("raised", "error", text, "", frame.location, frame.id)
