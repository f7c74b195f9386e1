"""The looks into the graph caches that a capture has seen."""

import threading
from dataclasses import dataclass
from typing import Any

from jitscope.probes.caches.kernels import Load
from jitscope.probes.graphs.lineage import Compilation
from jitscope.probes.recorder import Recorder
from jitscope.report.caches import CacheEvent, CacheName
from jitscope.report.record import FrameId


@dataclass(eq=False)
class Look:
    """`stored` is the text of the module that a hit loaded, and `stored_graph` its graph's."""

    event: CacheEvent
    compilation: Compilation | None
    stored: str = ""
    stored_graph: str = ""
    load: Load | None = None
    is_local: bool = True
    """Only what is stored on this machine can be seen to be."""
    tag: str = ""
    """`torch.compiler.config.cache_key_tag`, as it was then."""


class _Switch(threading.local):
    is_on = False


OWN_BYPASS = _Switch()
"""On while jitscope itself has the FX graph cache off, which is nothing to report."""


class Looks:
    def __init__(self, recorder: Recorder) -> None:
        self.all: list[Look] = []
        self.unloaded: dict[str, float] = {}
        """By key, the seconds of each entry that was found and not loaded."""
        self.named: dict[str, list[CacheEvent]] = {}
        """By the key of such an entry, the hits that loading it would have made."""
        self.damaged: set[str] = set()
        """The keys whose entries torch could not load."""

    def note_unloaded(self, key: str, entry: Any) -> None:
        times = ("_time_taken_ns", "forward_time_taken_ns", "backward_time_taken_ns")
        self.unloaded[key] = round(sum(getattr(entry, each, 0) or 0 for each in times) / 1e9, 4)

    def hits(self, frames: tuple[FrameId, ...]) -> set[CacheName]:
        """The caches that may have given those frames the code which they run."""
        looks = [each for each in self.all if each.event.frame in frames]
        kernels: set[CacheName] = {"kernel" for each in looks if each.load}
        return kernels | {each.event.cache for each in looks if each.event.skipped}

    def skipped_stages(self, frames: tuple[FrameId, ...]) -> bool:
        return bool(self.hits(frames) - {"kernel"})
