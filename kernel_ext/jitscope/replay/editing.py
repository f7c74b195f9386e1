"""Applies an edit of the user's source, or an addition to it, in a trial's process."""

import ast
import gc
import inspect
import linecache
import sys
from collections.abc import Sequence
from types import CodeType, FunctionType

import torch

from jitscope.hooks import marimo_cells
from jitscope.probes.sources import last_line
from jitscope.replay.apart import NotRunError
from jitscope.replay.kept_calls import UserCall
from jitscope.report.source import Location
from jitscope.sequences import reach


def apply_edit(filename: str, at: Location, edit: str) -> None:
    lines = [line.rstrip("\r\n") for line in linecache.getlines(filename)]
    if lines[at.line - 1 : at.line] != [at.text]:
        raise NotRunError("its line has changed since")
    lines[at.line - 1] = edit
    text = "\n".join(lines) + "\n"
    try:
        tree = marimo_cells.as_run(ast.parse(text, filename))
        module = compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        raise NotRunError("the source around its line is not plain Python") from None
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    # A function that holds the line starts before it, where no line has moved.
    edited = {_key(each): each for each in reach([module], _inner_codes)[1:]}
    functions = [each for each in gc.get_objects() if type(each) is FunctionType]
    changed = 0
    for function in functions:
        code = function.__code__
        is_around = code.co_filename == filename and code.co_firstlineno <= at.line
        if is_around and at.line <= last_line(code) and _key(code) in edited:
            function.__code__ = edited[_key(code)]
            function.__globals__.setdefault("torch", torch)
            changed += 1
    if not changed:
        raise NotRunError("no function that holds its line exists any more")


def apply_setup(python: str, option: str, calls: Sequence[UserCall]) -> None:
    """It sees the program's names. With an `option`, it runs for each `options` that has it."""
    names = dict(vars(sys.modules["__main__"]))
    for call in calls:
        function = getattr(call.function, "forward", call.function)
        names |= getattr(inspect.unwrap(function), "__globals__", {})
    names["torch"] = torch
    given = (getattr(call.circumstances.backend, "config", None) for call in calls)
    holders = {id(each): each for each in given if isinstance(each, dict) and option in each}
    try:
        for scope in [{"options": each} for each in holders.values()] if option else [{}]:
            exec(python, names | scope)
    except (NameError, AttributeError, ImportError) as error:
        raise NotRunError(f"its code raises {type(error).__name__}: {error}") from None


def _key(code: CodeType) -> object:
    return code.co_firstlineno, code.co_varnames[: code.co_argcount], code.co_freevars


def _inner_codes(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType)]
