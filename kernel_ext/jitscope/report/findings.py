"""What a report says about itself: findings for the user, and what could not be captured."""

from typing import Literal

from jitscope.report.record import Record
from jitscope.report.source import Location

Severity = Literal["error", "warning", "info"]
FixOutcome = Literal["untried", "works", "fails"]

REPRO_START = "# Repro, written by jitscope:"
"""How a repro begins. No other file is written over."""


class Fix(Record):
    """One thing to do about a finding.

    `code` is Python that applies it when run before the cell, with `torch` imported. An edit has
    instead the user's line in `replaces`, and in `edit` what to write in its place. `setup` is
    Python to run after the program's own definitions and settings, before its first call. `triable`
    says that a trial can apply it. `effect` is what the trial showed, or why none could be made.
    With an `option`, `setup` changes that entry of `options`, the dict given to `torch.compile`.
    """

    text: str
    code: str = ""
    outcome: FixOutcome = "untried"
    effect: str = ""
    replaces: Location | None = None
    edit: str = ""
    triable: bool = False
    setup: str = ""
    option: str = ""


class Finding(Record):
    """Something that deserves attention. `item` is the id of the evidence.

    `advice` ends with the best of the `fixes`, and never with one that failed.
    """

    kind: str
    severity: Severity
    text: str
    advice: str = ""
    location: Location | None = None
    item: int | None = None
    fixes: tuple[Fix, ...] = ()


class Gap(Record):
    """Something that could not be captured. `part` names the probe."""

    part: str
    reason: str

    def __str__(self) -> str:
        return f"{self.part}: {self.reason}"


class ReproError(RuntimeError):
    """No script could be written that shows a report's fault. The message says why."""
