"""The `TORCH_TRACE` log that a report was read from, and its records as torch wrote them."""

import base64
import gzip
from typing import Literal

from msgspec.structs import replace

from jitscope.report.record import FrameId, Record

Damage = Literal["truncated", "checksum", "unreadable", "trimmed", "foreign", "unknown"]
"""The first three cost a record. A `trimmed` one lost its blank lines, and is used unchecked.

`foreign` counts lines of other output. A record of an `unknown` kind is still an artifact.
"""

_WITHHELD = "Left out of a redacted report."
_WITHHELD_GZIP = base64.b64encode(gzip.compress(_WITHHELD.encode(), mtime=0)).decode()


class Artifact(Record):
    """One record, or all of a compile's records of one kind if they have no payload. Read `text`.

    A short one is held as `plain`, and a long one as `gzip`, in base64. `size` counts its bytes.
    One that `is_damaged` is not read, unless as a rank's order of collectives, which then says so.
    """

    name: str
    plain: str = ""
    gzip: str = ""
    size: int = 0
    frame: FrameId | None = None
    attempt: int = 0
    is_damaged: bool = False

    @property
    def text(self) -> str:
        if not self.gzip:
            return self.plain
        return gzip.decompress(base64.b64decode(self.gzip)).decode(errors="replace")

    def withheld(self) -> "Artifact":
        """A record may hold anything, so a redacted report has none of its text."""
        return replace(self, plain=self.plain and _WITHHELD, gzip=self.gzip and _WITHHELD_GZIP)


class Loss(Record):
    """`line` is where the first one is in the file."""

    kind: Damage
    count: int
    line: int


class SuppliedFile(Record):
    """A file of the source folder. It was used if it has no `problem`."""

    file: str
    problem: str = ""


class Log(Record):
    """`size` counts its bytes after decompression. `earlier` names other runs' logs beside it."""

    name: str
    size: int = 0
    records: int = 0
    rank: int | None = None
    losses: tuple[Loss, ...] = ()
    supplied: tuple[SuppliedFile, ...] = ()
    earlier: tuple[str, ...] = ()
