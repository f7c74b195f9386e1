"""The state that the probes of one capture share, and from which its report is made."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar, cast

import torch

from jitscope.hooks.clock import Clock, Mark
from jitscope.hooks.drift import Milestone
from jitscope.probes.sources import CellFinder, Sources
from jitscope.report.builder import Item, ReportBuilder
from jitscope.report.caches import CacheName
from jitscope.report.findings import Gap
from jitscope.report.record import CallId, FrameId

Shared = TypeVar("Shared")


@dataclass(frozen=True)
class Settings:
    build: bool = True
    backward: bool = False
    target: str = ""
    """What to call the device that code is generated for. Empty means ask the graph's tensors."""
    gpus: tuple[str, ...] = ()
    """The absent GPUs to generate code for as well."""
    asm: bool = False
    time: bool = False
    check: bool = False
    profile: bool = False
    first_id: int = 1
    holds_calls: bool = False
    """Keep the objects of each call alive until the end, as they are certain to be needed."""
    caches: tuple[CacheName, ...] = ()
    """The graph caches that are left on."""
    cache_writes: Literal["never", "if_built", "always"] = "if_built"
    """`always` is for a cache folder of our own, whose entries are never loaded."""


class Position(threading.local):
    """Where the compiler is on this thread."""

    frame: FrameId | None = None
    call: CallId | None = None
    exporting = False
    """`torch.export` is tracing. What Dynamo does for it, as for `torch.cond`, is no frame."""


class Recorder:
    def __init__(self, settings: Settings, find_cell: CellFinder | None = None) -> None:
        self.settings = settings
        self.report = ReportBuilder(str(torch.__version__), settings.first_id)
        self.new_id = self.report.new_id
        self.sources = Sources(self.new_id, find_cell)
        self.position = Position()
        self.clock = Clock()
        self.gaps: dict[Gap, Exception | None] = {}
        self.witnessed: set[Milestone] = set()
        self.breached: dict[str, str] = {}
        """By part, the first breach that a probe saw as it happened."""
        self.on_status: list[Callable[[str], None]] = []
        self._shared: dict[object, object] = {}

    def shared(self, kind: Callable[["Recorder"], Shared]) -> Shared:
        """This capture's one `kind(recorder)`, for state that several probes need."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
        return cast(Shared, self._shared[kind])

    def announce(self, status: str) -> None:
        """Tell the user of a wait that torch has no event for."""
        for listener in self.on_status:
            listener(status)

    def witness(self, milestone: Milestone) -> None:
        if not self.position.exporting:
            self.witnessed.add(milestone)

    def breach(self, part: str, sentence: str) -> None:
        """For what `Probe.breaches` could not tell from the report afterwards."""
        self.breached.setdefault(part, sentence)

    def witness_at(self, event: str, milestone: Milestone, only_if: Callable[[], object]) -> None:
        """Ask as one of torch's timed events ends, while the compile's settings still hold."""

        def listener(mark: Mark, starting: bool) -> None:
            if mark.event == event and mark.succeeded and only_if():
                self.witness(milestone)

        self.clock.on_event.append(listener)

    def add(self, field: str, *items: Item) -> None:
        """The released form of `report.add`, which needs no field name."""
        self.report.add(*items)

    def gap(self, part: str, reason: str, fault: Exception | None = None) -> None:
        self.gaps.setdefault(Gap(part, reason), fault)
