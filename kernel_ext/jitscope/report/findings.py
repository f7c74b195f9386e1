"""What a report says about itself: findings for the user, and what could not be captured."""

from typing import Literal

from jitscope.report.record import Record
from jitscope.report.source import Location

Severity = Literal["error", "warning", "info"]


class Finding(Record):
    """Something that deserves attention, in one sentence. `item` is the id of the evidence."""

    kind: str
    severity: Severity
    text: str
    advice: str = ""
    location: Location | None = None
    item: int | None = None


class Gap(Record):
    """Something that could not be captured. `part` names the probe."""

    part: str
    reason: str

    def __str__(self) -> str:
        return f"{self.part}: {self.reason}"
