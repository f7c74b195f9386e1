"""Runs jobs in processes of their own, which change nothing of the user's and can be stopped.

Where it is safe a job is a fork, which has all of the user's state at no cost. Otherwise it is
copied to a new interpreter, which on Linux is started once and forks for each job.
"""

import contextlib
import importlib
import os
import pickle
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, Protocol, TypeVar

import torch

from jitscope.replay import copying, fence

Result = TypeVar("Result")

_POLL_SECONDS = 0.02
_GRACE_SECONDS = 10
_NO_AUTOGRAD = "autograd cannot run in a fork"


class NotRunError(Exception):
    """The job did not reach its end. The message says why, as the end of a sentence."""


class OutOfTimeError(NotRunError):
    pass


class _Process(Protocol):
    def poll(self) -> int | None:
        """The job's exit status, once it has one."""

    def end(self) -> None: ...


def can_fork() -> bool:
    return sys.platform == "linux" and not torch.cuda.is_initialized()


def blame_the_fork_for(error: Exception) -> None:
    """For a job to call. Once autograd has started a thread, it refuses to run in a fork."""
    if "fork-based multiprocessing" in str(error):
        raise NotRunError(_NO_AUTOGRAD)


class Apart:
    """`folder` is the only place where its jobs may write. They share one budget."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder, self._deadline = folder, time.monotonic() + seconds
        self._forks = can_fork()
        self._interpreter: _Interpreter | None = None

    def close(self) -> None:
        if self._interpreter:
            self._interpreter.end()

    def run(self, job: Callable[[], Result]) -> Result:
        answer = self._folder / "answer"
        answer.unlink(missing_ok=True)
        status = self._wait_for(self._start(job))
        if not answer.exists():
            raise NotRunError(f"its process ended with status {status}")
        obstacle, result = pickle.loads(answer.read_bytes())
        if obstacle == _NO_AUTOGRAD and self._forks:
            self._forks = False
            return self.run(job)
        if obstacle:
            raise NotRunError(obstacle)
        return result  # type: ignore[no-any-return]

    def _start(self, job: Callable[[], object]) -> _Process:
        seconds = self._deadline - time.monotonic()
        if self._forks:
            return _Fork(job, self._folder, seconds)
        try:
            modules = copying.write(job, self._folder / "job")
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise NotRunError(f"the call cannot be copied to a new process ({cause})") from None
        if not (self._interpreter and self._interpreter.is_alive):
            self._interpreter = _Interpreter(self._folder, seconds, modules)
        return self._interpreter.begin()

    def _wait_for(self, process: _Process) -> int:
        try:
            while (status := process.poll()) is None:
                if time.monotonic() > self._deadline:
                    raise OutOfTimeError("the time for trials ran out")
                time.sleep(_POLL_SECONDS)
        except BaseException:
            process.end()
            raise
        return status


class _Fork:
    def __init__(self, job: Callable[[], object], folder: Path, seconds: float) -> None:
        self._pid = _forked()
        if not self._pid:
            os.setsid()
            _serve(job, folder, seconds)

    def poll(self) -> int | None:
        try:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
        except ChildProcessError:  # The program ignores SIGCHLD.
            return 0
        return os.waitstatus_to_exitcode(status) if pid else None

    def end(self) -> None:
        """With the compilers that it has started."""
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                kill(self._pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._pid, 0)


class _Interpreter:
    """It imports `modules` once, and then runs the folder's job for each line that it is sent."""

    def __init__(self, folder: Path, seconds: float, modules: list[str]) -> None:
        self._status = folder / "status"
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, str(folder), str(seconds), *modules],
            env=os.environ | _environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            bufsize=0,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def begin(self) -> "_Interpreter":
        assert self._process.stdin
        self._status.unlink(missing_ok=True)
        with contextlib.suppress(BrokenPipeError):  # Its status will tell.
            self._process.stdin.write(b"\n")
        return self

    def poll(self) -> int | None:
        told = self._status.exists() and self._status.read_text(encoding="ascii")
        return int(told) if told else self._process.poll()

    def end(self) -> None:
        if self.is_alive and hasattr(os, "killpg"):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.communicate()


def _environment() -> dict[str, str]:
    paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    # An import may ask whether there is a GPU. Asked through CUDA, that keeps it from every fork.
    return paths | ({"PYTORCH_NVML_BASED_CUDA_CHECK": "1"} if torch.cuda.is_initialized() else {})


_START = f"import {__name__} as apart; apart.interpret()"


def interpret() -> None:
    folder, seconds, modules = Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]
    for module in ("torch._inductor.compile_fx", *modules):
        with contextlib.suppress(Exception):  # The job then meets the same error, and tells it.
            importlib.import_module(module)
    for _ in sys.stdin:
        pid = _forked() if can_fork() else 0
        if not pid:
            _serve(lambda: copying.read(folder / "job")(), folder, seconds)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        (folder / "status").write_text(str(status), encoding="ascii")


def _forked() -> int:
    try:
        # Python 3.12 warns of forking with threads. A deadlock would only use up the budget.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return os.fork()
    except (OSError, RuntimeError) as error:
        raise NotRunError(f"no process could be started: {error}") from None


def _serve(job: Callable[[], object], folder: Path, seconds: float) -> NoReturn:
    def leave(obstacle: str, result: Any = None) -> NoReturn:
        try:
            (folder / "answer").write_bytes(pickle.dumps((obstacle, result)))
        finally:
            os._exit(0)

    try:
        if sys.platform == "linux":
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(int(seconds) + _GRACE_SECONDS)  # In case the parent dies.
            fence.cut_off_from_parent(leave)
        fence.confine_to(folder, leave)
        leave("", job())
    except NotRunError as obstacle:
        leave(str(obstacle))
    except BaseException as fault:
        leave(f"the trial itself raised {type(fault).__name__}: {fault}")
