"""Hears of each call of a compiled function and of each graph, through torch's stance.

Torch asks for the stance on entering a compiled function and in every disabled one, several times
in a training step. So there is one patch for all listeners, and it does as little as it can.
"""

import contextlib
import inspect
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, Protocol

import torch

from jitscope.hooks import compat
from jitscope.hooks.naming import qualified_name
from jitscope.hooks.patching import Hooks
from jitscope.hooks.peek import attribute, is_a
from jitscope.probes import milestones
from jitscope.probes.recorder import Recorder

Entered = tuple[str, CodeType]
"""The name and code of the function that is about to be called."""

_GRAPH_CALL = "do not trace Dynamo-compiled graph"
"""The reason that torch gives `disable` when it wraps a backend's result."""
_MODULE_CALLS = frozenset(("__call__", "_wrapped_call_impl", "_call_impl"))


class Detour(Protocol):
    """Hears of the calls of a replay, in place of the listeners."""

    def callback_for(self, callback: Any) -> Any: ...

    def graph_runs(self, rewritten: CodeType, arguments: tuple[Any, ...]) -> None: ...


class _Thread(threading.local):
    detour: Detour | None = None


class Stance:
    def __init__(self, recorder: Recorder) -> None:
        self.on_entry: Callable[[Entered], None] | None = None
        self.on_graph: Callable[[CodeType], None] | None = None
        """Gets the rewritten code that calls the graph."""
        self.choose_callback: Callable[[Any, Entered | None], Any] | None = None
        """The one listener that may change something."""
        self.on_call: Callable[[FrameType, Entered, Any], None] | None = None
        """Gets the frame of torch's wrapper, and the callback that it is about to set."""
        self.on_graph_call: Callable[[CodeType, tuple[Any, ...]], None] | None = None
        self.thread = _Thread()
        self._position = recorder.position
        self._entered: weakref.WeakKeyDictionary[Any, Entered] = weakref.WeakKeyDictionary()
        self._hooks: Hooks | None = None

    def listen(self, hooks: Hooks) -> None:
        from torch._dynamo import eval_frame, utils

        if self._hooks is None:
            self._rewritten = utils.orig_code_map.values
            with hooks.due_when(milestones.FRAME_COMPILED):
                self._hook = hooks.patch(eval_frame, "_callback_from_stance", self._patched)
            hooks.on_close(self._close)
            self._hooks = hooks

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """For a timed replay: each function keeps its first callback, and nobody listens."""
        from torch._dynamo import eval_frame

        asked, setting = eval_frame._callback_from_stance, eval_frame._maybe_set_eval_frame
        chosen: dict[int, Any] = {}

        def remembered(callback: Any) -> Any:
            if callback is None:
                return None
            if id(callback) not in chosen:
                chosen[id(callback)] = asked(callback)
            return chosen[id(callback)]

        compat.set_frame_action(remembered.__code__, "SKIP")
        try:
            eval_frame._callback_from_stance = remembered
            eval_frame._maybe_set_eval_frame = inspect.unwrap(setting)
            yield
        finally:
            eval_frame._callback_from_stance, eval_frame._maybe_set_eval_frame = asked, setting

    def _close(self) -> None:
        self.on_entry = self.on_graph = self.choose_callback = None
        self.on_call = self.on_graph_call = None

    def _patched(self, original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def asked(callback: Any) -> Any:
            asker = sys._getframe(1)
            while asker.f_code is asked.__code__ and asker.f_back:  # Captures can nest.
                asker = asker.f_back
            if callback is not None:
                return self._entering(asker, original(callback))
            caller = asker.f_back
            while (
                caller and caller.f_code.co_name in _MODULE_CALLS and not self._is_dynamos(caller)
            ):
                caller = caller.f_back  # A backend may return a module.
            if caller and id(caller.f_code) in self._rewritten:
                self._leaving(asker, caller.f_code)
            return original(callback)

        return asked

    def _is_dynamos(self, frame: FrameType) -> bool:
        return id(frame.f_code) in self._rewritten

    def _entering(self, asker: FrameType, callback: Any) -> Any:
        entered, detour = None, self.thread.detour
        is_users = self._position.frame is None and not detour  # Not the compiler's own, or ours.
        self._hook.was_called = True
        try:
            if asker.f_code.co_name == "compile_wrapper":
                function = asker.f_locals["fn"]
                if (entered := self._entered.get(function)) is None:
                    entered = self._entered[function] = _name_and_code(function)
                if self.on_entry and is_users:
                    self.on_entry(entered)
        except Exception as fault:
            self._fault(fault)
        if self.choose_callback:
            callback = self.choose_callback(callback, entered)
        if self.on_call and entered and is_users:
            self.on_call(asker, entered, callback)
        return detour.callback_for(callback) if detour else callback

    def _leaving(self, asker: FrameType, rewritten: CodeType) -> None:
        try:
            if not is_graph_call(asker) or self._position.frame is not None:
                return None
            if detour := self.thread.detour:
                return detour.graph_runs(rewritten, asker.f_locals["args"])
            if self.on_graph:
                self.on_graph(rewritten)
            if self.on_graph_call:
                self.on_graph_call(rewritten, asker.f_locals["args"])
        except Exception as fault:
            self._fault(fault)

    def _fault(self, fault: Exception) -> None:
        assert self._hooks
        self._hooks.on_fault(fault)


def is_graph_call(frame: FrameType) -> bool:
    is_disabled = frame.f_code.co_name == "_fn"
    return is_disabled and getattr(frame.f_locals.get("self"), "msg", None) == _GRAPH_CALL


def _name_and_code(function: Any) -> Entered:
    candidates = (attribute(function, "__self__"), attribute(function, "__wrapped__"))
    module = next((each for each in candidates if is_a(each, torch.nn.Module)), None)
    code = function.__code__
    if module is not None and code.co_name.endswith("_call_impl"):
        code = getattr(attribute(module, "forward"), "__code__", code)
    return qualified_name(function) if module is None else type(module).__name__, code
