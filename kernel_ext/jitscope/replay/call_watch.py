"""Tells `--check` and `--time` of each call of a compiled function: its start, graphs and end."""

import functools
import threading
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import Any, Protocol

from jitscope.hooks.patching import Hooks
from jitscope.overrides.wrapping.failures import Handled
from jitscope.probes.dynamo.call_ends import CallEnds
from jitscope.probes.dynamo.stance import Entered, Stance
from jitscope.probes.recorder import Recorder
from jitscope.replay.copies.call import CallCopy
from jitscope.replay.kept_calls import UserCall, circumstances_of

KnownCodes = dict[tuple[int, int], tuple[CodeType, dict[str, Any]]]

_TORCHS_OWN = ("torch._higher_order_ops", "torch.nn.attention")


class Watcher(Protocol):
    """What `begin` returns is passed to the other two."""

    def begin(self, wrapper: FrameType, entered: Entered, callback: Any) -> Any: ...

    def graph_runs(self, call: Any, rewritten: CodeType, arguments: tuple[Any, ...]) -> None: ...

    def end(self, call: Any, result: Any, error: BaseException | None) -> None: ...


class _Open(threading.local):
    calls: Iterable[tuple[Watcher, Hooks, Any]] = ()


class CallWatch:
    def __init__(self, recorder: Recorder) -> None:
        self._stance = recorder.shared(Stance)
        self._watchers: list[tuple[Watcher, Hooks]] = []
        self._open = _Open()

    def add(self, watcher: Watcher, hooks: Hooks) -> None:
        if not self._watchers:
            self._ends = CallEnds(hooks)
            self._stance.listen(hooks)
            self._stance.on_call, self._stance.on_graph_call = self._entering, self._graph_runs
            hooks.on_close(self._watchers.clear)
        self._watchers.append((watcher, hooks))

    def _entering(self, wrapper: FrameType, entered: Entered, callback: Any) -> None:
        __tracebackhide__ = True
        variables = wrapper.f_locals
        is_torchs = str(getattr(variables["fn"], "__module__", "")).startswith(_TORCHS_OWN)
        if self._ends.is_awaiting or not callable(callback) or is_torchs:
            return
        try:
            calls = []
            for watcher, hooks in self._watchers:
                with hooks.contained():
                    calls.append((watcher, hooks, watcher.begin(wrapper, entered, callback)))
            self._ends.wait_for(wrapper, functools.partial(self._ending, calls))
            self._open.calls = calls
        except BaseException:  # An interrupt, at a point where torch would not undo its settings.
            for cleanup in variables.get("cleanups", ()):
                cleanup()
            raise

    def _graph_runs(self, rewritten: CodeType, arguments: tuple[Any, ...]) -> None:
        for watcher, _, call in self._open.calls if self._ends.is_awaiting else ():
            watcher.graph_runs(call, rewritten, arguments)

    def _ending(
        self, calls: list[tuple[Watcher, Hooks, Any]], result: Any, error: BaseException | None
    ) -> None:
        __tracebackhide__ = True
        self._open.calls = ()
        if isinstance(error, Handled):
            result, error = error.value, None
        for watcher, hooks, call in calls if isinstance(error, Exception | None) else ():
            with hooks.contained():
                watcher.end(call, result, error)


def copy_of_call(wrapper: FrameType, codes: KnownCodes) -> CallCopy:
    """`wrapper` is torch's, and about to make the call."""
    variables = wrapper.f_locals
    circumstances = circumstances_of(variables["self"])
    made = UserCall(variables["fn"], variables["args"], variables["kwargs"], circumstances)
    return CallCopy(made, codes.values())
