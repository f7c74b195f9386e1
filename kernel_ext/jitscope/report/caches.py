"""What torch's compile caches did with each graph."""

from typing import Literal

from jitscope.report.graphs import Phase
from jitscope.report.record import FrameId, Record

CacheName = Literal["autograd", "fx_graph", "kernel"]


class CacheEvent(Record):
    """One look into one cache."""

    cache: CacheName
    outcome: Literal["hit", "miss", "bypass"]
    frame: FrameId | None = None
    phase: Phase = "forward"
