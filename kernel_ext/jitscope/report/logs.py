"""What a `TORCH_TRACE` log held besides the records that a live capture also gives."""

from jitscope.report.record import FrameId, Record


class Artifact(Record):
    """A record of the log as torch wrote it."""

    name: str
    text: str
    frame: FrameId | None = None


class Log(Record):
    """The file that a report was read from."""

    name: str
