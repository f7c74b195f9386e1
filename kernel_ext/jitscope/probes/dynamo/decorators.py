"""Sees through a decorator's frame, to the function and arguments that the user knows."""

import dis
import inspect
import re
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import CodeType, FunctionType, MethodType
from typing import Any

import torch

from jitscope.hooks import user_code
from jitscope.hooks.naming import qualified_name
from jitscope.hooks.paths import CALLER_FILE, kind_of_path
from jitscope.hooks.peek import is_a
from jitscope.probes import running
from jitscope.traces.names import in_user_terms

_FORWARDS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_CALLEES = (FunctionType, MethodType, torch.nn.Module)
_NAMELESS = re.compile(r"wrap|inner|decorat|^new_|^_?(f|fn|func)$")
_VARIABLE = re.compile(r"(?<![\w.'\"])\w+(?:\['\w+'\]|\[\d+\])?")

OPERANDS: weakref.WeakKeyDictionary[CodeType, Mapping[str, str]] = weakref.WeakKeyDictionary()
"""For a piece of a cell, the user's expression that each parameter stands for."""


@dataclass(frozen=True)
class FrameNames:
    """`stands_for` is the function behind a wrapper. `aliases` has better names for its values."""

    stands_for: str = ""
    aliases: Mapping[str, str] = field(default_factory=dict)

    def of_source(self, source: str) -> str:
        return self.of_text(in_user_terms(source))

    def of_text(self, text: str) -> str:
        return _VARIABLE.sub(self._renamed, text) if self.aliases else text

    def resumed(self, code: CodeType, line: int, first: dis.Instruction | None) -> "FrameNames":
        """A resume function takes what was on Python's stack, with the break's result last."""
        slots = [name for name in code.co_varnames if name.startswith("___stack")]
        is_stored = first is not None and first.opname.startswith("STORE_FAST")
        result = (
            str(first.argval)
            if first and is_stored and isinstance(first.argval, str)
            else f"line_{line}_result"
        )
        aliases = {name: alias for name, alias in self.aliases.items() if "___stack" not in name}
        return FrameNames(self.stands_for, aliases | dict.fromkeys(slots[-1:], result))

    def _renamed(self, found: re.Match[str]) -> str:
        name, bracket, key = found[0].partition("[")
        return self.aliases.get(found[0]) or self.aliases.get(name, name) + bracket + key


def names_in(code: CodeType, variables: Mapping[str, Any]) -> FrameNames:
    """For a frame of `code` that is about to run with these variables."""
    if operands := OPERANDS.get(code):
        return FrameNames(aliases=operands)
    _, rest, keywords = inspect.getargs(code)
    holder = _holder_of_callee(code, variables)
    if holder is None:
        return FrameNames()
    given = variables.get(keywords or "")
    aliases = {f"{keywords}[{key!r}]": key for key in given} if type(given) is dict else {}
    callee = variables[holder]
    if type(callee) is MethodType and callee.__func__ is torch.nn.Module._call_impl:
        callee = callee.__self__  # `module.compile()` wraps this method.
    if is_a(callee, torch.nn.Module):
        aliases[holder] = running.name_of(callee) or "self"
    function, is_bound = _behind(callee)
    if function:
        skipped = is_bound + (code.co_argcount if code.co_filename != CALLER_FILE else 0)
        names = function.__code__.co_varnames[skipped : function.__code__.co_argcount]
        aliases |= {f"{rest}[{place}]": name for place, name in enumerate(names)}
    if is_a(callee, torch.nn.Module):
        return FrameNames(f"{type(callee).__name__}.forward", aliases)
    return FrameNames(qualified_name(function or callee), aliases)


def _holder_of_callee(code: CodeType, variables: Mapping[str, Any]) -> str | None:
    """A wrapper calls one function that it closes over, and has no name that says more."""
    if code.co_filename == CALLER_FILE:
        return code.co_varnames[0]
    passes_on = code.co_flags & _FORWARDS and kind_of_path(code.co_filename) != "user"
    if not code.co_freevars or not (passes_on or _NAMELESS.search(code.co_name)):
        return None
    helpers = code.co_qualname.removesuffix(code.co_name)
    held = [
        name
        for name in code.co_freevars
        if is_a(value := variables.get(name), _CALLEES)
        and not (type(value) is FunctionType and _is_helper(value, helpers))
    ]
    chosen = [name for name in held if _is_called_with_the_rest(code, name)] or held
    return chosen[0] if len(chosen) == 1 else None


def _is_helper(function: FunctionType, prefix: str) -> bool:
    """It was defined in the same decorator, and is not that decorator applied once more."""
    return function.__code__.co_qualname.startswith(prefix) and "__wrapped__" not in vars(function)


def _is_called_with_the_rest(code: CodeType, name: str) -> bool:
    steps = user_code.instructions(code)
    starts = {_start(each) for each in steps if each.opname == "CALL_FUNCTION_EX"}
    return any(each.argval == name and _start(each) in starts for each in steps)


def _start(step: Any) -> tuple[int | None, int | None]:
    return step.positions.lineno, step.positions.col_offset


def _behind(callee: Any) -> tuple[FunctionType | None, bool]:
    """The innermost function, and whether its first argument is bound already."""
    is_module = is_a(callee, torch.nn.Module)
    function = user_code.python_function(type(callee).forward if is_module else callee)
    return function, is_module or is_a(callee, MethodType)
