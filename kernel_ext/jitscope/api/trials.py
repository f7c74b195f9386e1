"""Tries a report's fixes: each is applied, and the calls are traced again, in another process."""

import contextlib
import functools
import itertools
import random
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import torch
from msgspec.structs import replace

from jitscope.analysis.explain import explain
from jitscope.analysis.trials import (
    Tally,
    Trouble,
    Values,
    judged,
    tally_of,
    trouble_of,
    with_next_setting,
)
from jitscope.probes.recorder import Recorder, Settings
from jitscope.replay.apart import Apart, NotRunError, OutOfTimeError, blame_the_fork_for
from jitscope.replay.editing import apply_edit, apply_setup
from jitscope.replay.holding import GoneError
from jitscope.replay.kept_calls import KeptCalls, UserCall, start_afresh
from jitscope.replay.samples import are_close, sampled
from jitscope.replay.starts import Start
from jitscope.report.caches import GRAPH_CACHES
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Fix
from jitscope.session.lifecycle import Session

FixKey = tuple[str, int | None, int]
"""The kind and item of a finding, and the place of one of its fixes."""

_STARTS = {"cache_bypass": Start(has_backward=True), "cache_unstored": Start(has_backward=False)}
"""The kinds of finding whose fixes are judged by a second start of the program."""


@dataclass(frozen=True)
class _Run:
    tally: Tally
    values: list[Any]


class Trials:
    """The fixes of one capture, as it made them. No code from a report is ever run."""

    def __init__(self, report: ReportData, kept: KeptCalls, filenames: Mapping[str, str]) -> None:
        self._kept, self._filenames = kept, dict(filenames)
        self._failed = any(finding.severity == "error" for finding in report.findings)
        self.outcomes: dict[FixKey, Fix] = {}
        self._waiting = {
            key_of(finding, place): (fix, trouble_of(finding, report))
            for finding in report.findings
            for place, fix in enumerate(finding.fixes)
            if fix.triable
        }

    def run(self, seconds: float, progress: Callable[[str], None]) -> None:
        """What has been found stays in `outcomes`, also after an interrupt."""
        try:
            with (
                tempfile.TemporaryDirectory(prefix="jitscope-", ignore_cleanup_errors=True) as own,
                contextlib.closing(Apart(Path(own), seconds)) as apart,
            ):
                self._run_all(apart, progress)
        except GoneError as gone:
            self._give_up(f"a `{gone}` of the call no longer exists: run it again with `--try`")
        except NotRunError as obstacle:
            self._give_up(str(obstacle))
        except KeyboardInterrupt:
            self._give_up("the trials were interrupted")
            raise

    def _give_up(self, reason: str) -> None:
        self.outcomes |= {
            key: replace(fix, effect=reason) for key, (fix, _) in self._waiting.items()
        }

    def _run_all(self, apart: Apart, progress: Callable[[str], None]) -> None:
        if not self._waiting:
            return
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            raise NotRunError("the call may talk to the other processes of its group")
        calls = self._kept.calls()

        @functools.cache
        def trial(fix: Fix | None, start: Start | None = None, *, compiles: bool = True) -> _Run:
            start = start and start._replace(folder=f"caches-{next(numbers)}")
            job = functools.partial(_trial, calls, fix, self._filenames, compiles, start)
            if start:
                apart.run(job)  # The first start fills the caches.
            return apart.run(job)

        progress("Trying fixes: running the call as it is")
        numbers = itertools.count()
        eager = trial(None, compiles=False)

        def tried(fix: Fix, trouble: Trouble, start: Start | None) -> tuple[Fix, Tally]:
            control, varied = trial(None, start), trial(replace(fix, text=""), start)
            values = _compared(eager, control, varied)
            return judged(fix, trouble, control.tally, varied.tally, values), varied.tally

        waiting = list(self._waiting.items())
        for number, (key, (fix, trouble)) in enumerate(waiting, 1):
            progress(f"Trying fix {number} of {len(waiting)}")
            try:
                start = _STARTS.get(key[0])
                control = trial(None, start)
                _check_control(trouble, eager.tally, control.tally, may_raise=self._failed)
                outcome, tally = tried(fix, trouble, start)
                wider = outcome.outcome == "fails" and with_next_setting(fix, control.tally, tally)
                if wider and (both := tried(wider, trouble, start)[0]).outcome == "works":
                    outcome = both
                self.outcomes[key] = outcome
            except OutOfTimeError:
                raise
            except NotRunError as obstacle:
                self.outcomes[key] = replace(fix, effect=str(obstacle))
            del self._waiting[key]


def key_of(finding: Finding, place: int) -> FixKey:
    return finding.kind, finding.item, place


def _check_control(trouble: Trouble, eager: Tally, control: Tally, *, may_raise: bool) -> None:
    if eager.raised:
        raise NotRunError(f"run again without compiling, the call raises {eager.raised}")
    if not control.troubles[trouble] or (control.raised and not may_raise):
        raise NotRunError(
            f"run again, the call raises {control.raised}"
            if control.raised
            else "the trouble did not come back when the call was run again"
        )


def _compared(eager: _Run, control: _Run, varied: _Run) -> Values:
    references = [eager] if control.tally.raised else [eager, control]
    if not eager.values:
        return "unknown"
    if any(are_close(each.values, varied.values) for each in references):
        return "same"
    is_steady = control.tally.raised or are_close(eager.values, control.values)
    return "different" if is_steady else "unknown"


def _trial(
    calls: list[UserCall],
    fix: Fix | None,
    files: dict[str, str],
    compiles: bool,
    start: Start | None,
) -> _Run:
    """This runs in the trial's own process, and puts nothing back."""
    start_afresh()
    if start:
        start.prepare()
    if fix and fix.setup:
        apply_setup(fix.setup, fix.option, calls)
    elif fix and fix.replaces:
        apply_edit(files[fix.replaces.file], fix.replaces, fix.edit)
    elif fix:
        exec(fix.code, {"torch": torch})
    for seed in (random.seed, numpy.random.seed, torch.manual_seed):
        seed(0)
    if not compiles:
        torch.compiler.set_stance("force_eager")
        values, error = _make(calls, compiles=False)
        return _Run(Tally.of_error(error), values)
    cells = {filename: name for name, filename in files.items() if name.startswith("In [")}
    settings = Settings(build=False, caches=GRAPH_CACHES if start else (), cache_writes="always")
    session = Session(
        Recorder(settings, lambda file, lines: (cells[file], lines) if file in cells else None)
    )
    session.start()
    values, error = _make(calls, compiles=True)
    return _Run(tally_of(explain(session.stop(), error), error), values)


def _make(calls: list[UserCall], *, compiles: bool) -> tuple[list[Any], Exception | None]:
    values: list[Any] = []
    for call in calls:
        function = call.circumstances.compiled(call.function) if compiles else call.function
        try:
            with call.circumstances.restored():
                result = function(*call.args, **call.kwargs)
        except Exception as error:
            blame_the_fork_for(error)
            return values, error
        values += sampled(call, result)
    return values, None
