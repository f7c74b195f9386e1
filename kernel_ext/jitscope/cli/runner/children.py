"""Carries a run into the processes that the program forks, or starts with `multiprocessing`."""

import contextlib
import functools
import multiprocessing.process
import multiprocessing.spawn
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from jitscope.cli.runner.imports import after_import, uncover_modules_in
from jitscope.cli.runner.job import Job
from jitscope.cli.runner.recording import Recording
from jitscope.cli.runner.threads import signals_held
from jitscope.hooks.first_compile import before_first_compile, before_first_export
from jitscope.overrides.compile_options import override_compile

_recordings: list[Recording] = []


def follow_children(recording: Recording) -> Callable[[], None]:
    """Returns the way back."""
    process: Any = multiprocessing.process.BaseProcess
    bootstrap, prepare = process._bootstrap, multiprocessing.spawn.get_preparation_data

    def bootstrap_and_finish(*args: Any, **kwargs: Any) -> int:
        """A forked child leaves by `os._exit`, so an exit handler would not do."""
        status: int = bootstrap(*args, **kwargs)
        recording.finish(SystemExit(status) if status else None)
        return status

    def prepare_with_job(name: str) -> dict[str, Any]:
        data = prepare(name)
        # Another interpreter may not have jitscope.
        if os.fsdecode(multiprocessing.spawn.get_executable()) == sys.executable:
            data["jitscope"] = _CalledOnArrival(_adopt, sys.path[0], *recording.inheritance())
        return data

    _watch_forks()
    _recordings.append(recording)
    process._bootstrap = bootstrap_and_finish
    multiprocessing.spawn.get_preparation_data = prepare_with_job

    def undo() -> None:
        process._bootstrap, multiprocessing.spawn.get_preparation_data = bootstrap, prepare
        _recordings.remove(recording)

    return undo


class _CalledOnArrival:
    """A spawned child unpickles this before it imports the program's main module."""

    def __init__(self, function: Callable[..., None], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Callable[..., None], tuple[object, ...]]:
        return self._call


def _adopt(folder: str, job: Job, parents_rank: int | None) -> None:
    """Capturing imports Inductor, which takes seconds that a DataLoader worker need not spend."""
    recording = Recording(job, is_child=True, parents_rank=parents_rank)
    follow_children(recording)
    uncover_modules_in(folder)
    if job.compile_arguments:
        after_import("torch", lambda: override_compile(job.compile_arguments))
    if "torch._dynamo" in sys.modules:  # A fork server may have made compiled functions already.
        recording.start()
    else:
        after_import("torch._dynamo", lambda: before_first_compile(recording.start))
        after_import("torch.export._trace", lambda: before_first_export(recording.start))


class _Fork(threading.local):
    """From just before a fork to just after it, on both sides."""

    def before(self) -> None:
        self._held = contextlib.ExitStack()
        self._inherited = [(each, each.inheritance()) for each in _recordings]
        for recording in _recordings:
            # A lock that a save holds would never be released in the child.
            self._held.enter_context(recording.checkpoints.busy)
            # Until the child has disarmed, its SIGTERM would be lost, and heard by the parent.
            self._held.enter_context(signals_held([signal.SIGTERM]))

    def in_parent(self) -> None:
        self._inherited = []
        self._held.close()

    def in_child(self) -> None:
        with self._held:
            for recording, inheritance in self._inherited:
                recording.continue_in_fork(*inheritance)


@functools.cache
def _watch_forks() -> None:
    """Python cannot unregister these, so they do nothing while there is no recording."""
    if hasattr(os, "register_at_fork"):
        fork = _Fork()
        os.register_at_fork(
            before=fork.before, after_in_parent=fork.in_parent, after_in_child=fork.in_child
        )
