"""Calls of `torch.export`, and the programs that came of them."""

from jitscope.report.record import FrameId, Record


class Export(Record):
    """One exported program. Its graphs are those of `frame`."""

    frame: FrameId
