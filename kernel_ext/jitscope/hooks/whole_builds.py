"""Keeps a half-written binary out of Inductor's cache."""

import shlex
import uuid
from collections.abc import Callable
from pathlib import Path


def build_then_rename(run: Callable[..., None], cmd_line: str, cwd: str) -> None:
    """Torch 2.11 to 2.16 take any file at a build's target for a finished one, also much later.

    Kernels, precompiled headers and the trials of vector instructions are all built through here.
    Removing the target after a failure would not do, since a killed process removes nothing.
    """
    __tracebackhide__ = True
    words = shlex.split(cmd_line)
    if words[:-1].count("-o") != 1:  # Such as MSVC's command.
        run(cmd_line, cwd)
        return
    place = words.index("-o") + 1
    target = Path(cwd, words[place])
    # Unique, because the linker of an interrupted build can outlive it.
    unfinished = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.partial")
    words[place] = str(unfinished)
    try:
        run(shlex.join(words), cwd)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
