"""Reversible patches on torch, through which a probe watches the compiler.

An observer cannot change what the compiler does: the original always runs once, with its own
arguments, and its result or exception goes through. A fault in an observer becomes a gap.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from time import perf_counter
from types import FunctionType
from typing import Any, cast

from jitscope.capture import compat

Observation = Generator[None, Any, None]
"""The body of an `around` observer. `result = yield` stands for the call of the original."""

_INHERITED = object()
_DECLINED = object()


class Hooks:
    """The patches of one probe. `close` removes them all."""

    def __init__(
        self,
        on_fault: Callable[[Exception], None] = lambda fault: None,
        on_cost: Callable[[float], None] = lambda seconds: None,
    ) -> None:
        self._on_fault = on_fault
        self._on_cost = on_cost
        self._undo = contextlib.ExitStack()
        self._open = True

    def close(self) -> None:
        self._open = False
        self._undo.close()

    def enter(self, context: AbstractContextManager[Any]) -> None:
        self._undo.enter_context(context)

    def on_close(self, undo: Callable[[], object]) -> None:
        self._undo.callback(undo)

    @contextlib.contextmanager
    def contained(self) -> Iterator[None]:
        """Turn a fault in the body into a gap."""
        try:
            yield
        except Exception as fault:
            self._on_fault(fault)

    def replace(self, owner: Any, name: str, substitute: Callable[..., Any]) -> None:
        """Call `substitute(original, *args, **kwargs)` instead. Its faults are not contained."""
        found = inspect.getattr_static(owner, name)
        binding = type(found) if isinstance(found, staticmethod | classmethod) else None
        original = found.__func__ if binding else found

        @functools.wraps(original)
        def patched(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            # Torch may have kept a reference to the patch, which then outlives the capture.
            if not self._open:
                return original(*args, **kwargs)
            return substitute(original, *args, **kwargs)

        # A patch can be reached from compiled code, as by a backward that compiles late.
        compat.set_frame_action(cast(FunctionType, patched).__code__, "SKIP")
        installed = binding(patched) if binding else patched
        previous = vars(owner).get(name, _INHERITED)
        setattr(owner, name, installed)
        self._undo.callback(_restore, owner, name, installed, previous)

    def before(self, owner: Any, name: str, observer: Callable[..., object]) -> None:
        """Call `observer(*args, **kwargs)` ahead of the original."""

        def observed(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            self._observe(observer, args, kwargs)
            return original(*args, **kwargs)

        self.replace(owner, name, observed)

    def after(self, owner: Any, name: str, observer: Callable[..., object]) -> None:
        """Call `observer(result, *args, **kwargs)` once the original has returned."""

        def observed(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            result = original(*args, **kwargs)
            self._observe(observer, (result, *args), kwargs)
            return result

        self.replace(owner, name, observed)

    def around(self, owner: Any, name: str, observer: Callable[..., Observation]) -> None:
        """Run the original at the observer's `yield`, which gives its result or raises its error.

        An observer that returns without yielding has declined to watch that call.
        """

        def begin(*args: Any, **kwargs: Any) -> Observation | None:
            observation = observer(*args, **kwargs)
            return observation if next(observation, _DECLINED) is None else None

        def observed(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            observation = self._observe(begin, args, kwargs)
            if observation is None:
                return original(*args, **kwargs)
            try:
                result = original(*args, **kwargs)
            except BaseException as error:
                self._observe(_conclude_with_error, (observation, error), {})
                raise
            self._observe(_conclude, (observation, result), {})
            return result

        self.replace(owner, name, observed)

    def _observe(self, step: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """Hooks run hundreds of thousands of times, which is too often for `contained`."""
        started = perf_counter()
        try:
            return step(*args, **kwargs)
        except Exception as fault:
            self._on_fault(fault)
            return None
        finally:
            self._on_cost(perf_counter() - started)


def _conclude(observation: Observation, result: object) -> None:
    try:  # noqa: SIM105 (`suppress` is slow)
        observation.send(result)
    except StopIteration:
        pass


def _conclude_with_error(observation: Observation, error: BaseException) -> None:
    traceback = error.__traceback__
    try:
        observation.throw(error)
    except StopIteration:
        pass
    except BaseException as raised:
        # Python turns a StopIteration that leaves a generator into a RuntimeError.
        if raised is not error and raised.__cause__ is not error:
            raise
    finally:
        error.__traceback__ = traceback


def _restore(owner: Any, name: str, installed: object, previous: object) -> None:
    if vars(owner).get(name) is not installed:
        return  # Someone patched over ours, which now passes calls straight through.
    if previous is _INHERITED:
        delattr(owner, name)
    else:
        setattr(owner, name, previous)
