"""Stops an eager run before it does something that could not be taken back.

It sees each function as it is entered. That is also when the globals of the user's are set aside.
"""

import builtins
import sys
import threading
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from jitscope.hooks.paths import is_ours, kind_of_path
from jitscope.overrides.silence import Muted
from jitscope.replay.copies import effects
from jitscope.replay.copies.state import State, global_names
from jitscope.replay.copies.tensors import CannotCopy, reaches_a_history

_FIXED = (ModuleType, FunctionType, type)


class NotFirst(CannotCopy):
    """Something happens only once, as with `warning_once`, and that is for the real call."""


class Guard:
    """With `is_late`, the real call is over, so a global that is new to us may have moved on."""

    def __init__(self, state: State, *, is_late: bool) -> None:
        self._state, self._is_late = state, is_late
        self._stopped: CannotCopy | None = None
        self._cleared: dict[int, CodeType] = {}
        self._importing: FrameType | None = None
        self._entries = 0
        """The first is for the call, and the second for our own backward."""

    def __enter__(self) -> None:
        self._entries += 1
        self._print, self._thread = builtins.print, threading.get_ident()
        builtins.print = self._checked_print
        sys.setprofile(self._event)

    def __exit__(self, *_: object) -> None:
        sys.setprofile(None)
        builtins.print = self._print
        if self._stopped:  # The user's code may have swallowed it.
            raise self._stopped

    def _stop_for(self, reason: str, kind: type[CannotCopy] = CannotCopy) -> None:
        if reason:
            self._stopped = kind(reason)
            raise self._stopped

    def _checked_print(self, *args: Any, **kwargs: Any) -> None:
        """A profiler is not told the arguments of a native function."""
        if threading.get_ident() != self._thread:
            self._print(*args, **kwargs)
        elif not isinstance(kwargs.get("file") or sys.stdout, Muted):
            self._stop_for("it prints to a file, and would do so again")

    def _event(self, frame: FrameType, event: str, subject: Any) -> None:
        if self._importing:  # An import happens once, whoever asks first.
            if event == "return" and frame is self._importing:
                self._importing = None
            return
        try:
            if event == "c_call":
                self._stop_for(effects.of_native(subject))
            elif event == "call" and id(frame.f_code) not in self._cleared:
                self._entering(frame)
        except Exception as error:  # It would end the guard, and pass for the user's own.
            self._stop_for(f"its state could not be read (`{type(error).__name__}`)")

    def _entering(self, frame: FrameType) -> None:
        code, home = frame.f_code, str(frame.f_globals.get("__name__"))
        if code.co_name == "_find_and_load":
            self._importing = frame
            return
        if code.co_name == "_engine_run_backward":
            if self._entries == 1 and reaches_a_history(frame.f_locals["t_outputs"]):
                self._stop_for("it differentiates through the history of a tensor that it is given")
            return
        if (
            _is_users(code.co_filename)
            and home.partition(".")[0] not in effects.COMPUTING_LIBRARIES
        ):
            self._set_globals_aside(code, frame.f_globals)
        elif code.co_name.endswith("_once") and not self._is_late:
            self._stop_for(f"`{code.co_name}` would be used up", NotFirst)
        elif not is_ours(code.co_filename):
            caller = str(frame.f_back and frame.f_back.f_globals.get("__name__"))
            if caller.partition(".")[0] in effects.MODEL_LIBRARIES:
                self._state.packages.add(home.partition(".")[0])
            self._stop_for(effects.of_library(home, code.co_name, self._state.packages))
        self._cleared[id(code)] = code

    def _set_globals_aside(self, code: CodeType, scope: dict[str, Any]) -> None:
        if self._state.knows(code, scope):
            return
        read = (scope.get(name, sys) for name in global_names(code))
        if self._is_late and not all(isinstance(each, _FIXED) for each in read):
            self._stop_for("it reads globals that may have changed since the call")
        try:
            self._state.add_globals(code, scope)
        except CannotCopy as obstacle:
            self._stop_for(str(obstacle))


def _is_users(filename: str) -> bool:
    return kind_of_path(filename) == "user" and not is_ours(filename)
