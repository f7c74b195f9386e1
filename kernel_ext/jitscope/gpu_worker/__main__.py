"""Answers the requests of `client.Worker`, until the notebook's process ends."""

import json
import os
import pickle
import shutil
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from jitscope.codegen.client import GpuError
from jitscope.codegen.devices import CPU, Device


def main() -> None:
    descriptor, parent, folder, figures = json.loads(sys.argv[1])
    threading.Thread(target=_end_with, args=(parent, folder), daemon=True).start()
    from jitscope.gpu_worker import fake_cpu, fake_device

    device = Device(**figures)
    if not device.is_cpu:
        fake_device.install(device)
    elif device != CPU:
        fake_cpu.install(device)
    handlers = _handlers()
    stream = socket.socket(fileno=descriptor).makefile("rwb")
    while stream.peek(1):
        sys.path[:], request = pickle.load(stream)
        stream.write(_answer(handlers, device, request))
        stream.flush()
    _end(folder)


def _handlers() -> dict[str, Callable[..., Any]]:
    """These import Dynamo, which has to come after `fake_device.install`."""
    from jitscope.gpu_worker import fake_cpu, generation, interpreter, recompile, triton_stages

    found = (
        generation.generate,
        recompile.vary,
        triton_stages.lower,
        fake_cpu.build,
        interpreter.interpret,
        interpreter.written_arguments,
    )
    return {handler.__name__: handler for handler in found}


def _answer(handlers: dict[str, Callable[..., Any]], device: Device, request: bytes) -> bytes:
    try:
        action, arguments = pickle.loads(request)
        return pickle.dumps(("", handlers[action](device, *arguments)))
    except GpuError as error:
        return pickle.dumps((str(error), None))
    except Exception as error:
        from jitscope.gpu_worker.errors import explain

        traceback.print_exc()
        return pickle.dumps((explain(error), None))


def _end_with(parent: int, folder: str) -> None:
    """A busy worker does not read its socket, and a fork of the parent may keep that open."""
    while os.getppid() == parent:
        time.sleep(0.5)
    _end(folder)


def _end(folder: str) -> NoReturn:
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)
    raise SystemExit


if __name__ == "__main__":
    main()
