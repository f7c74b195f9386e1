"""One capture: installs the probes, removes them, and makes the report."""

import contextlib
import functools
from collections.abc import Iterable, Iterator

from jitscope.analysis.partial import INTERRUPTED
from jitscope.codegen.probes.target_log import TargetLog
from jitscope.hooks.drift import Hook
from jitscope.hooks.patching import Hooks
from jitscope.overrides.sigint import Held
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder, Settings
from jitscope.report.builder import ReportBuilder
from jitscope.report.caches import CacheName
from jitscope.report.data import ReportData
from jitscope.report.source import Stack
from jitscope.report.timing import Overhead
from jitscope.session.postconditions import record_drift
from jitscope.session.probe_list import ISOLATING, OBSERVING, PROBES
from jitscope.session.strict import is_strict


class Session:
    def __init__(self, recorder: Recorder, probes: Iterable[type[Probe]] | None = None) -> None:
        self.recorder = recorder
        kinds = PROBES if probes is None else probes
        self._probes = [(kind(recorder), self._hooks_for(kind.part)) for kind in kinds]

    def hooks(self) -> dict[str, list[Hook]]:
        """By the part of their probe, while the session runs."""
        return {probe.part: hooks.installed for probe, hooks in self._probes}

    def start(self) -> None:
        try:
            for probe, hooks in self._probes:
                with hooks.contained():
                    probe.install(hooks)
        except BaseException:
            self._remove_hooks()
            raise

    def preview(self) -> ReportData:
        """The report so far. Its ids stay valid in the later ones."""
        preview = self.recorder.report.copy()
        for probe, hooks in self._probes:
            with hooks.contained():
                probe.add_so_far(preview)
        return self._built(preview)

    def wind_up(self, *, has_failed: bool = False) -> None:
        probes = [each for each in self._probes if each[0].outlasts_errors or not has_failed]
        for probe, hooks in probes:
            with hooks.contained():
                probe.wind_up()
        self._remove_hooks()
        labs = functools.partial(lab, self.recorder.settings.build, self.recorder)
        for probe, hooks in probes:
            with hooks.contained():
                probe.experiment(labs)

    def stop(self) -> ReportData:
        self._remove_hooks()
        recorder = self.recorder
        generated_here = recorder.report.copy()
        for probe, hooks in self._probes:
            with hooks.contained():
                probe.finish()
            if hooks.seconds:
                recorder.report.add(Overhead(probe.part, round(hooks.seconds, 5)))
        # Ending the wait for a GPU's code raises nothing, so the targets are asked.
        if recorder.shared(TargetLog).interrupted:
            recorder.report.partial = INTERRUPTED
        else:
            record_drift(recorder, self._probes, generated_here)
        self._probes.clear()
        recorder.clock.on_event.clear()
        faults = [fault for fault in recorder.gaps.values() if fault]
        if faults and is_strict():
            raise faults[0]
        return self._built(recorder.report.copy())

    def _built(self, report: ReportBuilder) -> ReportData:
        sources = self.recorder.sources
        report.add(*self.recorder.gaps.copy(), *sources.files())
        report.set(Stack, (*sources.stacks(), *report.items(Stack)))
        return report.build()

    def _hooks_for(self, part: str) -> Hooks:
        return Hooks(functools.partial(self._record_fault, part), self.recorder.clock)

    def _record_fault(self, part: str, fault: Exception) -> None:
        self.recorder.gap(part, f"{type(fault).__name__}: {fault}", fault)

    def _remove_hooks(self) -> None:
        with Held():
            for _, hooks in reversed(self._probes):
                with hooks.contained():
                    hooks.close()


@contextlib.contextmanager
def lab(
    build: bool,
    parent: Recorder | None = None,
    *,
    observed: bool = False,
    caches: tuple[CacheName, ...] = (),
) -> Iterator[Recorder]:
    """See `Labs`. Its stacks are those of the `parent`, in whose report they can so be named."""
    recorder = Recorder(Settings(build=build, check=observed, caches=caches, cache_writes="never"))
    if parent:
        recorder.sources, recorder.new_id = parent.sources, parent.new_id
        recorder.report.new_id = parent.new_id
    session = Session(recorder, OBSERVING if observed else ISOLATING)
    session.start()
    try:
        yield recorder
    finally:
        session._remove_hooks()
