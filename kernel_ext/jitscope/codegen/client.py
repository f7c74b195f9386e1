"""Starts the worker processes and talks to them. Nothing here imports torch."""

import atexit
import contextlib
import dataclasses
import importlib.util
import json
import math
import os
import pickle
import platform
import queue
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import CancelledError, Future
from pathlib import Path
from typing import Any

from jitscope.codegen.devices import Device

TIMEOUT_VARIABLE = "JITSCOPE_GPU_TIMEOUT"
DEFAULT_TIMEOUT = 300.0
MAX_LIVE_WORKERS = 3
"""Each holds its own torch, at about half a gigabyte."""

_UNINHERITED = ("TRITON_INTERPRET", "TORCH_TRACE", "TORCH_LOGS", "TORCH_COMPILE_DEBUG")
_LOG_TAIL = 600


class GpuError(RuntimeError):
    """Code for a GPU could not be generated, lowered or interpreted."""


def why_unavailable() -> str:
    """Empty if workers can run here."""
    if platform.system() != "Linux":
        return "GPU code needs Triton, which is published for Linux only."
    if importlib.util.find_spec("triton") is None:
        advice = "Run `pip install triton`, or install jitscope's `[triton]` extra."
        return f"GPU code needs Triton, which is not installed. {advice}"
    return ""


class _Process:
    """One life of a worker."""

    def __init__(self, device: Device) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="jitscope-"))
        self._socket, theirs = socket.socketpair()
        self._stream = self._socket.makefile("rwb")
        arguments = (theirs.fileno(), os.getpid(), str(self._folder), dataclasses.asdict(device))
        with theirs, (self._folder / "log").open("wb") as log:
            self.popen = subprocess.Popen(
                [sys.executable, "-P", "-m", "jitscope.gpu_worker", json.dumps(arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment(),
                pass_fds=[theirs.fileno()],
                # Jupyter interrupts a kernel's whole process group, idle workers included.
                start_new_session=True,
            )

    def _environment(self) -> dict[str, str]:
        return {
            **{name: value for name, value in os.environ.items() if name not in _UNINHERITED},
            "PYTHONPATH": os.pathsep.join([*_import_path(), str(Path(__file__).parents[2])]),
            "CUDA_VISIBLE_DEVICES": "",
            "HIP_VISIBLE_DEVICES": "",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TRITON_CACHE_DIR": str(self._folder / "triton"),
        }

    def exchange(self, request: bytes, timeout: float) -> tuple[str, Any]:
        self._socket.settimeout(timeout)
        pickle.dump((_import_path(), request), self._stream)
        self._stream.flush()
        error, result = pickle.load(self._stream)
        return error, result

    def cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(timeout=2)
        code = self.popen.returncode
        if code is not None and code < 0:
            hint = ", perhaps for want of memory" if code == -signal.SIGKILL else ""
            return f"It was ended by {signal.Signals(-code).name}{hint}."
        said = ""
        with contextlib.suppress(OSError):
            said = (self._folder / "log").read_text(errors="replace")[-_LOG_TAIL:].strip()
        return f"It exited with status {code}. {said.rpartition(chr(10))[2]}".strip()

    def kill(self) -> None:
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        self.kill()
        with contextlib.suppress(OSError):
            self._stream.close()
        self._socket.close()


class Worker:
    """Answers requests for one device in order. After a fault, the next one gets a new process."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._lock = threading.RLock()
        self._process: _Process | None = None
        self._pending: set[Future[Any]] = set()
        self._queue: queue.SimpleQueue[tuple[Future[Any], bytes, float]] = queue.SimpleQueue()
        # An executor's thread would hold up the interpreter's exit until the worker had answered.
        threading.Thread(target=self._serve, name=f"jitscope-{device.name}", daemon=True).start()

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.popen.pid if process and process.popen.poll() is None else None

    @property
    def is_idle(self) -> bool:
        return not self._pending

    def start(self) -> _Process:
        """Returns at once, so that the worker can import torch while the cell runs."""
        if reason := why_unavailable():
            raise GpuError(reason)
        with self._lock:
            if self._process is None or self.pid is None:
                self._end_process()
                try:
                    self._process = _Process(self.device)
                except OSError as error:
                    raise GpuError(f"The worker process could not start: {error}") from None
            return self._process

    def submit(self, action: str, *arguments: object) -> "Future[Any]":
        """`action` names one of the worker's handlers. `result` gives its answer."""
        future: Future[Any] = Future()
        request = future, pickle.dumps((action, arguments)), _timeout()
        with self._lock:
            self._pending.add(future)
            self._queue.put(request)
        return future

    def result(self, future: "Future[Any]") -> Any:
        try:
            return future.result()
        except CancelledError:
            raise GpuError("It was interrupted.") from None
        except KeyboardInterrupt:
            self.stop()
            raise

    def ask(self, action: str, *arguments: object) -> Any:
        return self.result(self.submit(action, *arguments))

    def stop(self) -> None:
        """End the process, and cancel all that has not been answered."""
        with self._lock:
            busy = bool(self._pending)
            while self._pending:
                self._pending.pop().cancel()
            if busy and self._process:
                self._process.kill()  # The serving thread is reading, and will close it.
            else:
                self._end_process()

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()

    def _serve(self) -> None:
        while True:
            future, request, timeout = self._queue.get()
            try:
                error, result = self._exchange(future, request, timeout)
            except Exception as fault:
                error, result = str(fault), None
            with self._lock:
                self._pending.discard(future)
                if future.cancelled():
                    continue
                if error:
                    future.set_exception(GpuError(error))
                else:
                    future.set_result(result)

    def _exchange(self, future: "Future[Any]", request: bytes, timeout: float) -> tuple[str, Any]:
        with self._lock:
            if future.cancelled():
                return "", None
            process = self.start()
        try:
            return process.exchange(request, timeout)
        except TimeoutError:
            error = (
                f"The worker process gave no answer in {timeout:g} seconds, and was stopped. "
                f"Set the environment variable {TIMEOUT_VARIABLE} to wait longer."
            )
        except Exception:
            error = f"The worker process crashed. {process.cause_of_death()}"
        process.close()
        return error, None


_workers: dict[Device, Worker] = {}
"""The most recently used comes last."""


def worker_for(device: Device) -> Worker:
    _workers[device] = _workers.pop(device) if device in _workers else Worker(device)
    return _workers[device]


def stop_surplus_workers() -> None:
    live = [worker for worker in _workers.values() if worker.pid is not None]
    for worker in live[:-MAX_LIVE_WORKERS]:
        if worker.is_idle:
            worker.stop()


def stop_workers() -> None:
    """Free their memory. The next use starts them again."""
    for worker in _workers.values():
        worker.stop()


def _import_path() -> list[str]:
    return [str(Path(entry).absolute()) for entry in sys.path]


def _timeout() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE) or str(DEFAULT_TIMEOUT)
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return min(float(text), 1e9)
    raise GpuError(f"{TIMEOUT_VARIABLE} must be a positive number of seconds, not {text}.")


atexit.register(stop_workers)
if hasattr(os, "register_at_fork"):
    # A forked child, such as a data loader's, has no serving threads and must not end our workers.
    os.register_at_fork(after_in_child=_workers.clear)
