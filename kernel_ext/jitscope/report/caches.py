"""What torch's compile caches did with each graph."""

from typing import Literal

from jitscope.report.graphs import Phase
from jitscope.report.record import FrameId, GraphId, KernelId, Record
from jitscope.report.source import Location

CacheName = Literal["autograd", "fx_graph", "kernel"]
CacheOutcome = Literal["hit", "miss", "bypass"]

GRAPH_CACHES: tuple[CacheName, ...] = ("autograd", "fx_graph")
TURNED_OFF = "The cache is turned off"
"""The `reason` of a bypass for which torch gives none."""


class KeyPart(Record):
    """One of the things that torch hashes into a key, under torch's name for it."""

    name: str
    digest: str
    text: str = ""


class CacheEvent(Record):
    """One look into one cache.

    `seconds` is torch's record of how long the entry took to compile, which a hit saves. For a
    kernel it is the build, as measured here. `reason` is torch's for a bypass, `setting` names what
    causes it, and `location` is its line. `why` explains any outcome, and `item` is that of the
    finding about it. A bypass names the `options` that `torch.compile` was given, if known.

    A miss may have found entries under its key: one whose `guard` failed, or one that `is_orphan`,
    as the code that it names is gone, or one that `is_damaged`, as torch could not load it.
    `is_stored` says whether the miss left an entry, if known.

    `graph` is the post-grad graph of the code. A hit `skipped` stages, unless it was not loaded.
    The key is made of `parts` and of Inductor's `config`, which has hundreds. So of the events with
    one `config_digest`, only the first holds it.
    """

    cache: CacheName
    outcome: CacheOutcome
    frame: FrameId | None = None
    phase: Phase = "forward"
    key: str = ""
    seconds: float | None = None
    reason: str = ""
    setting: str = ""
    location: Location | None = None
    why: str = ""
    item: int | None = None
    guard: str = ""
    is_orphan: bool = False
    is_stored: bool | None = None
    graph: GraphId | None = None
    kernel: KernelId | None = None
    skipped: tuple[str, ...] = ()
    parts: tuple[KeyPart, ...] = ()
    config_digest: str = ""
    config: tuple[KeyPart, ...] = ()
    options: tuple[str, ...] = ()
    is_damaged: bool = False


class KeyChange(Record):
    """A part of a key that differs, in plain words. One that is only a hash has no sides."""

    what: str
    before: str = ""
    after: str = ""


class MissCause(Record):
    """Why a look missed, given an earlier report. `event` is its place in the later `caches`."""

    event: int
    text: str
    changes: tuple[KeyChange, ...] = ()
