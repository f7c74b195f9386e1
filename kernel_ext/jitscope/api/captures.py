"""The functions that programs call."""

import contextlib
import functools
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

from msgspec.structs import replace

from jitscope.analysis.compare.reports import compare, with_comparison
from jitscope.analysis.explain import explain, with_finding
from jitscope.analysis.partial import STILL_RUNNING, is_interrupt
from jitscope.api import repros, trial_store
from jitscope.api.cells import find_cell
from jitscope.api.diff import name_of, opened
from jitscope.api.explaining import explained
from jitscope.api.options import OptionError, Options
from jitscope.api.report import Report
from jitscope.overrides.importing import quick_imports
from jitscope.overrides.sigint import Held
from jitscope.report.caches import GRAPH_CACHES
from jitscope.report.data import ReportData
from jitscope.report.integrity import check_links
from jitscope.report.privacy import shareable, withheld
from jitscope.session.strict import is_strict

_last: Report | None = None


class Capture:
    """Watches every `torch.compile` in a `with` block. `capture` makes one."""

    def __init__(self, options: Options) -> None:
        # Imported here, so that loading a report or the extension needs no torch.
        with Held(), quick_imports():
            from jitscope.hooks.compat import why_too_old

            if reason := why_too_old():
                raise OptionError(reason)
            from jitscope.overrides.isolation import Isolation
            from jitscope.overrides.wrapping.compiler import WrappedCompiler
            from jitscope.probes.recorder import Recorder, Settings
            from jitscope.replay.kept_calls import KeptCalls
            from jitscope.replay.repro.cases import Cases
            from jitscope.session.lifecycle import Session

        self.options = options
        self._baseline = None if options.vs is None else opened(options.vs)
        self.baseline_name = "" if options.vs is None else name_of(options.vs)
        """What the comparison calls the report that was given as `vs`."""
        self.result: Any = None
        """What the function given to `explore` returned."""
        self.on_trial: list[Callable[[str], None]] = []
        """These are told how far `try_fixes` and `repro` are."""
        settings = Settings(
            build=options.build,
            backward=options.backward,
            gpus=options.gpus,
            asm=options.asm,
            time=options.time,
            check=options.check or options.repro is not None,
            profile=options.profile,
            holds_calls=options.try_fixes,
            caches=GRAPH_CACHES if options.caches else (),
        )
        self.recorder: Recorder = Recorder(settings, find_cell)
        self._kept = self.recorder.shared(KeptCalls)
        self._cases = self.recorder.shared(Cases)
        self._isolation = self.recorder.shared(Isolation)
        self._wrapper = self.recorder.shared(WrappedCompiler)
        self._wrapper.options = options.compile_arguments
        self._session = Session(self.recorder)
        self._scope = contextlib.ExitStack()
        self._state = "new"
        self._report: Report | None = None

    @property
    def has_report(self) -> bool:
        return self._report is not None

    @property
    def report(self) -> Report:
        if self._report is None:
            raise RuntimeError("The report is ready once the `with` block has ended.")
        return self._report

    def __enter__(self) -> Self:
        if self._state != "new":
            raise RuntimeError("A capture runs once. Call jitscope.capture() again for another.")
        self._state = "running"
        try:
            with Held(), quick_imports():  # The probes import the rest of the compiler.
                self._session.start()
                if self.options.fresh:
                    self._scope.enter_context(self._isolation)
        except KeyboardInterrupt as interrupt:
            self._end(interrupt)
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        __tracebackhide__ = True
        try:
            self._state = "ended"
            self._scope.close()
            if not is_interrupt(error):
                self._session.wind_up(has_failed=error is not None)
        except BaseException as late:  # As when `time` or `check` is interrupted.
            self._end(late)
            raise
        self._end(error)

    def _end(self, error: BaseException | None) -> None:
        __tracebackhide__ = True
        self._state = "ended"
        kept, filenames = self._kept, self.recorder.sources.filenames()
        case = self._cases.difference or self._cases.crash
        progress = functools.partial(_tell, self.on_trial or self.recorder.on_status)
        try:
            self._scope.close()
            report = self._session.stop()
        finally:
            del (
                self._session,
                self._isolation,
                self._wrapper,
                self._kept,
                self._cases,
                self.recorder,
            )
        options = self.options
        with Held():  # People press Stop more than once.
            report = explained(report, error)
            if case and repros.has_fault(report):
                repros.put(report, case)
            if trial_store.has_untried_fix(report):
                from jitscope.api.trials import Trials

                trial_store.put(report, Trials(report, kept, filenames))
            if not (options.try_fixes or options.repro is not None) or is_interrupt(error):
                if options.try_fixes:
                    trial_store.forget(report)
                return self._publish(report, error)
        try:
            if options.repro is not None:
                written = repros.finding_of(report, options.repro, progress)
                report = replace(report, findings=with_finding(report.findings, written))
            if options.try_fixes:
                trial_store.run(report, options.try_seconds, progress)
        finally:
            with Held():
                tried = trial_store.with_outcomes(report)
                if options.try_fixes:
                    trial_store.forget(report)  # These calls keep the user's objects alive.
                self._publish(tried, error)

    def _publish(self, report: ReportData, error: BaseException | None) -> None:
        global _last
        _last = self._report = _shareable(report, redact=self.options.redact)
        if self._baseline is not None:
            # Strings are compared before they are redacted, and the baseline's go with the rest.
            report = _shareable(report, redact=self._baseline.redacted)
            found = compare(self._baseline, report, (self.baseline_name, name_of(report)))
            report = with_comparison(report, found)
            _last = self._report = _shareable(report, redact=self.options.redact)
        if is_strict():
            check_links(self._report)
        if self.options.save is not None:
            try:
                self._report.save(self.options.save)
            except OSError as failure:
                if error is None:
                    raise
                error.add_note(f"jitscope could not save its report: {failure}")

    def preview(self) -> Report:
        """The report so far, while the block is still running. It is marked as partial."""
        report = explain(replace(self._session.preview(), partial=STILL_RUNNING), finished=False)
        return _shareable(report, redact=self.options.redact)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`torch.compile` with this capture's options, for use inside the block.

        It starts from empty caches and leaves nothing behind. A function that is compiled already
        is returned as it is.
        """
        from jitscope.hooks.callables import is_compiled

        if self._state != "running":
            raise RuntimeError("compile() works only inside the capture's `with` block.")
        if not callable(function):
            raise TypeError(f"Expected a function or a module, not {type(function).__name__}.")
        if self.options.watch or is_compiled(function):
            return function
        return self._wrapper.compile(function)

    def explore(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
        """Compile and call `function` under this capture. Its value is kept in `result`."""
        __tracebackhide__ = True
        with self:
            if _is_exported(function):
                self.result = self._show_program(function, args, kwargs)
            else:
                self.result = self.compile(function)(*args, **kwargs)
        return self.report

    def _show_program(self, program: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from jitscope.probes.exporting.programs import Programs

        __tracebackhide__ = True
        self.recorder.shared(Programs).draft_for(None, program.graph_module, program)
        return program.module()(*args, **kwargs) if args or kwargs else None


def capture(**options: Any) -> Capture:
    """Watch any `torch.compile` in a `with` block, then read `.report`.

    The keywords are the options of `%%jit`: `build`, `backward`, `fresh`, `target`, `asm`,
    `time`, `check`, `repro`, `try_fixes`, `try_seconds`, `profile`, `caches`, `vs`, `save`,
    `redact`, and for `compile` and `explore` also `backend`, `mode`, `dynamic`, `fullgraph` and
    `options`.
    """
    with Held(), quick_imports():  # Checking the options can be what first imports torch.
        return Capture(Options.checked(**options))


def explore(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Compile `function`, call it with the arguments, and return the report.

    For options, or for the function's value, use `capture(...).explore(function, ...)`. An
    `ExportedProgram` is shown as it is, and run only if there are arguments.
    """
    __tracebackhide__ = True
    return capture().explore(function, *args, **kwargs)


def last() -> Report | None:
    """The latest report, also after a cell that raised. None before the first."""
    return _last


def _is_exported(value: object) -> bool:
    import torch

    return isinstance(value, torch.export.ExportedProgram)


def _tell(listeners: list[Callable[[str], None]], status: str) -> None:
    for listener in listeners:
        listener(status)


def _shareable(report: ReportData, *, redact: bool) -> Report:
    """A fault here costs the report, because nothing that was to be hidden may get out."""
    try:
        return Report.of(shareable(report, redact=redact))
    except Exception as fault:
        if is_strict():
            raise
        return Report.of(withheld(report, fault))
