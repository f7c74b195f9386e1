"""Turns a compiler's exception into text for the user."""

import re

from jitscope.codegen.client import GpuError
from jitscope.hooks.machine import NO_GPU_ERROR
from jitscope.report.privacy import without_home

MAX_LENGTH = 1500


def explain(error: BaseException) -> str:
    from triton.compiler.errors import CompilationError

    while inner := getattr(error, "inner_exception", None):
        error = inner
    if isinstance(error, GpuError):
        return str(error)
    text = str(error).strip()
    if NO_GPU_ERROR.search(text):
        step = re.search(r"While executing %(\w+)", text)
        return f"{f'`{step[1]}`' if step else 'A step'} needs a real GPU even while it is compiled."
    if isinstance(error, CompilationError):
        # Each level shows one call, and only the innermost says what is wrong.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if str(cause).strip() not in text:
            text = f"{text}\n{str(cause).strip().rpartition(chr(10))[2]}"
    return without_home(f"{type(error).__name__}: {text}")[:MAX_LENGTH]
