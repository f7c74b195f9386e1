"""What every probe has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, ClassVar, Protocol

from jitscope.report.builder import Item, ReportBuilder
from jitscope.report.caches import CacheName

if TYPE_CHECKING:  # A probe can be defined before torch is imported.
    from jitscope.hooks.drift import Evidence
    from jitscope.hooks.patching import Hooks
    from jitscope.probes.recorder import Recorder


class Labs(Protocol):
    def __call__(
        self, *, observed: bool = False, caches: tuple[CacheName, ...] = ()
    ) -> AbstractContextManager["Recorder"]:
        """A capture of our own, whose report nobody sees. Unless `observed`, it only isolates.

        It reads those `caches`, and writes to none.
        """


class Probe(ABC):
    """Watches one part of the compiler for one capture. A fault costs that part only."""

    part: ClassVar[str]
    """What the user is told is missing when this probe fails."""
    outlasts_errors: ClassVar[bool] = False
    """Whether it is to wind up and experiment even after the user's code has raised."""

    def __init__(self, recorder: "Recorder") -> None:
        self.recorder = recorder

    @abstractmethod
    def install(self, hooks: "Hooks") -> None:
        """Start watching. Import torch's private names here, so that a missing one is a gap."""

    def add_so_far(self, preview: ReportBuilder) -> None:
        """Add to a preview what `finish` would. It may be called from another thread."""
        for items in filter(None, self.preview().values()):
            preview.set(type(items[0]), items)

    def preview(self) -> Mapping[str, Sequence[Item]]:
        """The released form of `add_so_far`: whole lists of the report, by their names."""
        return {}

    def wind_up(self) -> None:  # noqa: B027 (few probes have work left)
        """The user's code has ended without an error. The hooks are still in place."""

    def experiment(self, labs: "Labs") -> None:  # noqa: B027 (only the check compiles by itself)
        """The hooks are gone, so that what this compiles stays out of the report."""

    def finish(self) -> None:  # noqa: B027 (most probes record as they go)
        """Hand over whatever is still held. The hooks are gone by now."""

    def breaches(self, seen: "Evidence") -> Iterable[str]:
        """A sentence for each thing that must be true of this part after a compile, and is not."""
        return ()
