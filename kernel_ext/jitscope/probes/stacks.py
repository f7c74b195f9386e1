"""Where Dynamo's symbolic interpreter is in the user's source."""

import functools
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from traceback import FrameSummary
from types import CodeType, FrameType
from typing import Any

from jitscope.hooks.paths import CALLER_FILE, is_ours
from jitscope.hooks.tracebacks import entries_of, with_causes
from jitscope.probes.sources import Sources, last_line
from jitscope.report.source import Location
from jitscope.traces.names import PLUMBING_PATH, RESUME_NAME, given_name

_TORCHS_FUNCTIONS = re.compile(r"torch[/\\](nn[/\\])?functional\.py$")


def function_name(code: CodeType) -> str:
    """The name that the user gave a function, also for a piece that resumes it after a break."""
    return given_name(code.co_name)


def is_resumed(code: CodeType) -> bool:
    return bool(RESUME_NAME.fullmatch(code.co_name))


def is_plumbing(code: CodeType) -> bool:
    """Whether this is torch's own dispatch code, which tells a reader nothing."""
    return is_plumbing_file(code.co_filename)


@functools.lru_cache(maxsize=1024)
def is_plumbing_file(filename: str) -> bool:
    return is_ours(filename) or bool(PLUMBING_PATH.search(filename))


def traced_location(sources: Sources, translator: Any) -> Location:
    """The expression that one translator is executing."""
    code = translator.f_code
    if code.co_filename == CALLER_FILE and sources.call_site:
        return sources.call_site[-1]
    at = translator.current_instruction.positions
    if at is None or at.lineno is None:
        return sources.location(code.co_filename, translator.lineno, function_name(code))
    extent = (at.col_offset, at.end_lineno, at.end_col_offset)
    return sources.location(code.co_filename, at.lineno, function_name(code), extent)


def traced_stack(sources: Sources, translator: Any) -> tuple[Location, ...]:
    """The inlined calls that lead to `translator`, outermost first and without plumbing."""
    shown = inlined_stack(sources, translator, lambda file: not is_plumbing_file(file))
    if not shown and not sources.call_site:
        sources.include(translator.f_code)
        shown = (traced_location(sources, translator),)
    return (*sources.call_site, *shown)


def inlined_stack(
    sources: Sources, translator: Any, is_shown: Callable[[str], bool]
) -> tuple[Location, ...]:
    shown = []
    while translator is not None:
        if is_shown(translator.f_code.co_filename):
            sources.include(translator.f_code)
            shown.append(translator)
        translator = translator.parent
    return tuple(traced_location(sources, each) for each in reversed(shown))


def is_users(sources: Sources, filename: str) -> bool:
    return sources.kind(filename) in ("cell", "user") and not is_ours(filename)


def summary_stack(sources: Sources, summaries: Iterable[FrameSummary]) -> tuple[Location, ...]:
    """The stack that torch attaches to its exceptions, without plumbing."""
    return tuple(
        sources.location(
            at.filename, at.lineno, given_name(at.name), (at.colno, at.end_lineno, at.end_colno)
        )
        for at in summaries
        if at.lineno and not is_plumbing_file(at.filename)
    )


def stack_of_error(sources: Sources, error: BaseException, *running: Any) -> tuple[Location, ...]:
    """Torch's own stack for it, with the expressions that the translators had stopped at."""
    errors = with_causes(error)
    entries = [entry for each in errors for entry in entries_of(each.__traceback__)]
    frames = (entry.tb_frame for entry in entries)
    stopped = [frame.f_locals["self"] for frame in frames if is_translators_step(frame.f_code)]
    own = (each for each in (*running, *stopped) if not is_plumbing(each.f_code))
    exact = {(at.file, at.line): at for each in own if (at := traced_location(sources, each))}
    summaries = getattr(error, "real_stack", None) or ()
    traced = (exact.get((at.file, at.line), at) for at in summary_stack(sources, summaries))
    # A function that goes into the graph whole is run on fake tensors, and may fail in its Python.
    run = ((entry.tb_frame.f_code, entry.tb_lineno) for entry in entries)
    inside = [(code, line) for code, line in run if _TORCHS_FUNCTIONS.search(code.co_filename)]
    return *traced, *(sources.location(c.co_filename, line, c.co_name) for c, line in inside[-1:])


def is_translators_step(code: CodeType) -> bool:
    return code.co_name == "step" and code.co_filename.endswith("symbolic_convert.py")


def running_stack(
    sources: Sources, about_to_run: CodeType | None = None
) -> tuple[tuple[Location, ...], Location | None]:
    """The frames that Python is running inside compiled code, and the user's line outside it."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    files = [frame.f_code.co_filename for frame in frames]
    start = max(
        (n + 1 for n, file in enumerate(files) if file.endswith("convert_frame.py")), default=0
    )
    entered = (n for n, frame in enumerate(frames) if frame.f_code.co_name == "compile_wrapper")
    boundary = max(entered, default=0)

    def locate(frame: FrameType) -> Location:
        code = frame.f_code
        return sources.location(code.co_filename, frame.f_lineno, function_name(code))

    inside = []
    callee = about_to_run
    for frame in frames[start:boundary]:
        if is_plumbing(frame.f_code):
            continue
        # A piece that has handed over to its resume function is over, as far as the user knows.
        if frame.f_lineno and not (callee and is_resumed(callee)):
            inside.append(locate(frame))
        callee = frame.f_code
    outside = (frame for frame in frames[boundary:] if is_users(sources, frame.f_code.co_filename))
    caller = next(outside, None)
    return tuple(reversed(inside)), locate(caller) if caller else None


def definition(sources: Sources, code: CodeType) -> Location:
    """The `def` line of a function. Python counts a function from its first decorator."""
    sources.include(code)
    first = sources.location(code.co_filename, code.co_firstlineno, function_name(code))
    if first.text.lstrip().startswith("@"):
        for line in range(code.co_firstlineno, last_line(code) + 1):
            found = sources.location(code.co_filename, line, function_name(code))
            if found.text.lstrip().startswith(("def ", "async def ")):
                return found
    return first
