"""Graph breaks, merged into one record for each place and reason. Probes use this too."""

import re
from collections.abc import Callable, Sequence

from jitscope.report.frames import BreakEffect
from jitscope.report.source import Location
from jitscope.traces.break_messages import BreakMessage

EFFECTS: tuple[BreakEffect, ...] = ("resumed", "rest_eager", "frame_skipped", "error")
"""From the mildest."""

_OPTIMIZER_FILE = re.compile(r"torch[/\\]optim[/\\]")
_BY_DESIGN = re.compile(
    r"Tensor\.backward|autograd\.(grad|backward)|\bOptimizer\.\w+|torch[./\\]optim[./\\]"
)
_LOGGED_EFFECTS: dict[str, BreakEffect] = {
    "Failed to handle graph break gracefully": "frame_skipped",
    "Encountered graph break that we cannot resume from": "rest_eager",
}


def logged_effect(reason: str) -> BreakEffect:
    known = (effect for start, effect in _LOGGED_EFFECTS.items() if reason.startswith(start))
    return next(known, "resumed")


class BreakSite:
    """`place` is the innermost line outside torch. Breaks with one `key` are the same break."""

    def __init__(
        self, message: BreakMessage, stack: Sequence[Location], kind: Callable[[Location], str]
    ) -> None:
        users = next((at for at in reversed(stack) if kind(at) in ("cell", "user")), None)
        self.place = next((at for at in reversed(stack) if kind(at) != "torch"), None)
        self.location = users or self.place or (stack[-1] if stack else None)
        in_optimizer = any(_OPTIMIZER_FILE.search(at.file) for at in stack)
        lines = [(at.file, at.line) for at in (users, self.place) if at]
        self.key = (*lines, "optimizer" if in_optimizer else message.reason.partition("\n")[0])
        self.by_design = in_optimizer or bool(
            _BY_DESIGN.search(f"{message.reason} {message.context}")
        )
