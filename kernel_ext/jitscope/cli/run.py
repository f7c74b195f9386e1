"""Run a program unchanged, watch every torch.compile in it, and save the report.

The exit status is the program's. If that is 0 and a --max limit is exceeded, it is 1. Options for
torch.compile, such as --dynamic, replace those that the program passes.
"""

import argparse
import contextlib
import functools
import importlib.util
import os
import runpy
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jitscope.analysis.summary import count_recompiles, text_summary
from jitscope.analysis.wording import counted, saved_notice
from jitscope.api import capture
from jitscope.capture.paths import is_ours
from jitscope.flags import add_capture_flags
from jitscope.options import OptionError, check_save_path
from jitscope.report.model import Report

DEFAULT_PATH = "jitscope-report.json"
_INTERRUPTED = 128 + signal.SIGINT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "jitscope run [options] (script.py | -m module) [arguments ...]"
    add = parser.add_argument
    add("-q", dest="quiet", action="store_true", help="print no summary")
    add_capture_flags(parser)
    add("--max-breaks", type=_count, metavar="N", help="fail on more graph breaks than this")
    add("--max-recompiles", type=_count, metavar="N", help="fail on more recompiles than this")


def execute(
    program: list[str],
    quiet: bool,
    save: str | None,
    max_breaks: int | None,
    max_recompiles: int | None,
    **options: Any,
) -> int:
    is_module = program[:1] == ["-m"]
    program = program[is_module:]
    _check_program(program, is_module=is_module)
    path = _path_for_this_rank(Path(save or DEFAULT_PATH).expanduser())
    check_save_path(path)
    # The program may change folder, so the path is made absolute first.
    absolute = path.absolute()
    session = capture(**options)
    try:
        with session, _overriding_compile(session.options.compile_arguments), _ending_on_sigterm():
            _run(program, is_module=is_module)
        status = 0
    except BaseException as error:
        if not session.has_report:
            raise
        status = _status_of(error)
    report = session.report
    sys.stdout.flush()
    if status and not (report.frames or report.kernels) and absolute.exists():
        print(f"jitscope: nothing was compiled, so {path} stays as it was.", file=sys.stderr)
        return status
    if not quiet:
        print(text_summary(report), file=sys.stderr)
    try:
        report.save(absolute)
    except OSError as error:
        print(f"jitscope: could not save the report: {error}", file=sys.stderr)
        return status or 1
    if not quiet:
        print(f"\n{saved_notice(path)}", file=sys.stderr)
    excesses = list(_excesses(report, max_breaks, max_recompiles))
    for excess in excesses:
        print(f"jitscope: {excess}", file=sys.stderr)
    return status or int(bool(excesses))


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"takes a whole number from 0 up, not {text}")
    return int(text)


def _check_program(program: list[str], *, is_module: bool) -> None:
    if not program:
        raise OptionError("Name a script, or a module with -m.")
    if is_module:
        sys.path[:1] = [str(Path.cwd())]
        if importlib.util.find_spec(program[0].partition(".")[0]) is None:
            raise OptionError(f"There is no module named {program[0]}.")
    elif not Path(program[0]).exists():
        raise OptionError(f"There is no file {program[0]}.")


def _path_for_this_rank(path: Path) -> Path:
    """torchrun sets RANK in each of its processes."""
    rank = os.environ.get("RANK", "")
    is_rank = rank.isdecimal() and "WORLD_SIZE" in os.environ
    return path.with_suffix(f".rank{rank}{path.suffix}") if is_rank else path


def _run(program: list[str], *, is_module: bool) -> None:
    sys.argv = list(program)
    if is_module:
        runpy.run_module(program[0], run_name="__main__", alter_sys=True)
    else:
        script = Path(program[0]).absolute()
        sys.path[:1] = [str(script.resolve().parent)]
        runpy.run_path(str(script), run_name="__main__")
    # Python would wait for the program's threads at exit, and they may still compile. The workers
    # of a pool end only at exit, so they cannot be waited for here.
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        work = getattr(thread, "_target", None) or thread.run
        if not thread.daemon and not str(getattr(work, "__module__", "")).startswith("concurrent."):
            thread.join()


@contextlib.contextmanager
def _overriding_compile(arguments: Mapping[str, Any]) -> Iterator[None]:
    import torch

    original = torch.compile

    @functools.wraps(original)
    def compile_with_overrides(*args: Any, **given: Any) -> Any:
        merged = {**given, **arguments}
        # Torch takes a mode or options, not both.
        if "options" in arguments:
            merged |= {"mode": None, "options": (given.get("options") or {}) | arguments["options"]}
        elif "mode" in arguments:
            merged["options"] = None
        return original(*args, **merged)

    torch.compile = compile_with_overrides if arguments else original
    try:
        yield
    finally:
        torch.compile = original


@contextlib.contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """When one rank fails, torchrun terminates the others, whose reports are wanted too."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _status_of(error: BaseException) -> int:
    """What Python does with an exception that leaves a program."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return 1
    frames = error.__traceback__
    while frames and (is_ours(file := frames.tb_frame.f_code.co_filename) or "runpy" in file):
        frames = frames.tb_next
    traceback.print_exception(error.with_traceback(frames))
    return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def _excesses(report: Report, max_breaks: int | None, max_recompiles: int | None) -> Iterator[str]:
    for noun, flag, found, limit in (
        ("graph break", "--max-breaks", len(report.breaks), max_breaks),
        ("recompile", "--max-recompiles", count_recompiles(report), max_recompiles),
    ):
        if limit is not None and found > limit:
            yield f"{counted(found, noun)}, which is more than {flag} {limit} allows."
