"""The capture of one process, and the saving of its report at each point where it may end."""

import contextlib
import io
import sys
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from jitscope.analysis.wording import function_name, saved_notice
from jitscope.api.captures import Capture, capture
from jitscope.api.report import Report
from jitscope.cli.runner.checkpoints import Checkpoints
from jitscope.cli.runner.job import Job, child_paths, declared_rank
from jitscope.cli.runner.sigterm import Sigterm
from jitscope.export.summary import text_summary
from jitscope.overrides.build_pools import building_without_pools
from jitscope.report.integrity import check_links

RUNNING = "The program had not ended when this was saved, so it is still running or was killed"
TERMINATED = "The program was terminated by SIGTERM"
_ATTEMPTS = 5


class Recording:
    def __init__(
        self, job: Job, *, is_child: bool = False, parents_rank: int | None = None
    ) -> None:
        self._capture: Capture | None = None
        self._stderr = sys.stderr
        self._begin(job, is_child, parents_rank)

    def _begin(self, job: Job, is_child: bool, parents_rank: int | None) -> None:
        self.job, self.is_child, self._parents_rank = job, is_child, parents_rank
        self.failed = False
        """The report could not be saved, or exceeds a limit."""
        self._path = None if is_child else job.path
        self._has_compiled = self._is_over = False
        self.checkpoints = Checkpoints(self._checkpoint)
        self._sigterm = Sigterm(self._on_sigterm)

    def start(self) -> None:
        from jitscope.session.compile_ends import after_each_compile

        if self._capture is None:
            self._capture = capture(**self.job.options).__enter__()
            after_each_compile(self._capture.recorder, self._compile_ended)
            if not self.job.quiet:
                self._capture.on_trial.append(lambda status: self.say(f"jitscope: {status}"))
            if not self.is_child:  # A child that compiles nothing is left alone.
                self._sigterm.arm()

    def inheritance(self) -> tuple[Job, int | None]:
        """The job for a child of this process, and the rank that the child will seem to have."""
        path = self._path or next(child_paths(self.job.path, self._parents_rank))
        return replace(self.job, path=path), declared_rank()

    def continue_in_fork(self, job: Job, parents_rank: int | None) -> None:
        """The capture goes on, since the child runs what was compiled before the fork too."""
        self._sigterm.disarm(forked=True)
        self._begin(job, True, parents_rank)

    def finish(self, error: BaseException | None) -> None:
        """`error` is what made the program fail."""
        try:
            if self._capture and (self._has_compiled or not self.is_child):
                self.failed = True  # Until the report is saved: Python ignores a fault at exit.
                if error is not None and self._has_compiled and declared_rank() is not None:
                    # A rank often fails because another has, and then the launcher's SIGTERM is
                    # near. While the capture ends, no report can be made of it.
                    self.checkpoints.submit(self._checkpoint).result()
                report = _ended(self._capture, error)
                for stream in (sys.stdout, sys.stderr):
                    with contextlib.suppress(Exception):  # It may be closed, or anything at all.
                        stream.flush()
                self.checkpoints.submit(lambda: self._publish(report, error is not None)).result()
        finally:
            self._sigterm.disarm()
            self.checkpoints.close()

    def say(self, text: str) -> None:
        """On the standard error that we began with, though the program closed or replaced it."""
        with contextlib.suppress(OSError, ValueError):
            if self._stderr is not sys.__stderr__:
                print(text, file=self._stderr)
            elif self._stderr is not None:
                with open(2, "wb", closefd=False) as stream:
                    stream.write(f"{text}\n".encode(self._stderr.encoding, "backslashreplace"))

    def _compile_ended(self) -> None:
        self._has_compiled = True
        self._sigterm.arm()
        self.checkpoints.compile_ended()

    def _checkpoint(self) -> bool:
        try:
            if not self._is_over:
                self._save(self._so_far(RUNNING))
        except Exception:  # It is tried again, and a fault that lasts is told of at the end.
            return False
        return True

    def _on_sigterm(self) -> Future[None]:
        return self.checkpoints.submit(self._publish_so_far)

    def _publish_so_far(self) -> None:
        for attempts_left in reversed(range(0 if self._is_over else _ATTEMPTS)):
            try:
                self._publish(self._so_far(TERMINATED), has_failed=True)
                break
            except Exception as fault:
                if not attempts_left:
                    self.say(f"jitscope: could not bring the report up to date: {fault}")
                time.sleep(0.05)
        if not self.is_child:
            self.job.ledger.remove()

    def _so_far(self, why: str) -> Report:
        assert self._capture
        if self._capture.has_report:
            return self._capture.report
        report = _without_early_schedules(self._capture.preview())
        check_links(report)  # Another thread may have been compiling meanwhile.
        # A frame has its seconds once it has ended.
        unfinished = [f for f in report.frames if f.outcome == "compiled" and not f.seconds]
        note = f"; {function_name(unfinished[-1])} was being compiled" if unfinished else ""
        return structs.replace(report, partial=f"{why}{note}.")

    def _publish(self, report: Report, has_failed: bool) -> None:
        self._is_over, self.failed = True, False
        job = self.job
        if not (report.frames or report.kernels):
            if job.ledger.excesses():
                return  # It only started the processes that compiled.
            if has_failed and (job.folder / job.path).exists():
                self.say(f"jitscope: nothing was compiled, so {job.path} stays as it was.")
                return
        try:
            self._save(report)
            ending = "" if job.quiet else f"\n{saved_notice(self._path, redacted=report.redacted)}"
        except OSError as error:
            self.failed, ending = True, f"jitscope: could not save the report: {error}"
        lines = ["" if job.quiet else text_summary(report), ending]
        if not self.is_child and (excesses := job.excesses(report)):
            self.failed = True
            lines += [f"jitscope: {excess}" for excess in excesses]
        if any(lines):  # In one piece, since ranks end together.
            self.say("\n".join(filter(None, lines)))

    def _save(self, report: Report) -> None:
        job = self.job
        path: Path = self._path or next(
            filter(job.ledger.claim, child_paths(job.path, self._parents_rank))
        )
        self._path = path
        if self.is_child:
            job.ledger.note(path, job.excesses(report))
        report.save(job.folder / path)


def _without_early_schedules(report: Report) -> Report:
    """A schedule is recorded before its kernels, and SIGTERM may stop a compile in between."""
    held = {None, *(kernel.id for kernel in report.kernels)}
    whole = (each for each in report.schedules if all(g.kernel in held for g in each.groups))
    return structs.replace(report, schedules=tuple(whole))


def _ended(run: Capture, error: BaseException | None) -> Report:
    # Torch 2.11 to 2.16 cannot compile while stdout is closed.
    stdout = io.StringIO() if getattr(sys.stdout, "closed", True) else sys.stdout
    with building_without_pools(), contextlib.redirect_stdout(stdout):
        if error is None:
            run.__exit__(None, None, None)
        else:
            try:
                raise error  # Probes look at the exception that is being handled.
            except BaseException:
                run.__exit__(type(error), error, error.__traceback__)
    return run.report
