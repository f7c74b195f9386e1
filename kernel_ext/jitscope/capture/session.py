"""One capture: installs the probes, removes them, and makes the report."""

import functools
import os
from collections.abc import Iterable
from typing import Any

import torch

from jitscope.analysis.partial import INTERRUPTED
from jitscope.capture import dynamo, gpu, inductor, timing
from jitscope.capture.gpu.roster import Roster
from jitscope.capture.hooks import Hooks
from jitscope.capture.isolation import IsolationProbe
from jitscope.capture.probe import Probe
from jitscope.capture.recorder import Recorder
from jitscope.capture.sigint import Held
from jitscope.capture.wrapping.wrapper import WrapperProbe
from jitscope.report.model import FORMAT_VERSION, Report
from jitscope.report.timing import Overhead

ALL_PROBES: tuple[type[Probe], ...] = (
    *dynamo.PROBES,
    *inductor.PROBES,
    *timing.PROBES,
    *gpu.PROBES,
    IsolationProbe,
    WrapperProbe,
)


def is_strict() -> bool:
    """Under test, a failing probe raises when the capture ends instead of only leaving a gap."""
    return os.environ.get("JITSCOPE_STRICT") == "1"


class Session:
    def __init__(self, recorder: Recorder, probes: Iterable[type[Probe]] | None = None) -> None:
        self.recorder = recorder
        kinds = ALL_PROBES if probes is None else probes
        self._probes = [(kind(recorder), self._hooks_for(kind.part)) for kind in kinds]

    def start(self) -> None:
        try:
            for probe, hooks in self._probes:
                with hooks.contained():
                    probe.install(hooks)
        except BaseException:
            self._remove_hooks()
            raise

    def preview(self) -> Report:
        """The report so far. Its ids stay valid in the later ones."""
        fields = dict(self.recorder.fields)
        for probe, hooks in self._probes:
            with hooks.contained():
                fields |= probe.preview()
        return self._report(fields)

    def wind_up(self) -> None:
        for probe, hooks in self._probes:
            with hooks.contained():
                probe.wind_up()

    def stop(self) -> Report:
        self._remove_hooks()
        recorder = self.recorder
        for probe, hooks in self._probes:
            with hooks.contained():
                probe.finish()
            if hooks.seconds:
                recorder.add("overhead", Overhead(probe.part, round(hooks.seconds, 5)))
        if recorder.shared(Roster).interrupted:  # Ending the wait for a GPU's code raises nothing.
            recorder.fields["partial"] = INTERRUPTED
        self._probes.clear()
        recorder.clock.on_event.clear()
        faults = [fault for fault in recorder.gaps.values() if fault]
        if faults and is_strict():
            raise faults[0]
        return self._report(dict(recorder.fields))

    def _report(self, fields: dict[str, Any]) -> Report:
        recorder = self.recorder
        return Report(
            version=FORMAT_VERSION,
            torch_version=str(torch.__version__),
            gaps=tuple(recorder.gaps),
            files=recorder.sources.files(),
            stacks=(*recorder.sources.stacks(), *fields.pop("stacks", ())),
            **fields,
        )

    def _hooks_for(self, part: str) -> Hooks:
        return Hooks(functools.partial(self._record_fault, part), self.recorder.clock)

    def _record_fault(self, part: str, fault: Exception) -> None:
        self.recorder.gap(part, f"{type(fault).__name__}: {fault}", fault)

    def _remove_hooks(self) -> None:
        with Held():
            for _, hooks in reversed(self._probes):
                with hooks.contained():
                    hooks.close()
