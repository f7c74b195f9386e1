"""One call of the user's, kept so that it can run again: eagerly, as compiled, or compiled anew."""

import contextlib
import contextvars
import gc
import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any

import torch

from jitscope.hooks import user_code
from jitscope.hooks.peek import attribute, is_a
from jitscope.overrides import cudagraphs
from jitscope.overrides.silence import silenced
from jitscope.overrides.wrapping.failures import Handled
from jitscope.probes import running
from jitscope.replay import trails
from jitscope.replay.copies.ambient import Ambient
from jitscope.replay.copies.collecting import Collector
from jitscope.replay.copies.guard import Guard
from jitscope.replay.copies.run import Run
from jitscope.replay.copies.stage import Stage
from jitscope.replay.copies.state import State
from jitscope.replay.copies.tensors import Twins, set_aside, unobserved
from jitscope.replay.kept_calls import UserCall, autocast_as
from jitscope.replay.outcomes import (
    Differentiator,
    Failure,
    Key,
    Mode,
    Outcome,
    gradient_weights,
    needs_gradient,
)

Function = Callable[..., Any]

_SIXTEEN_BITS = (torch.bfloat16, torch.float16)


class CallCopy:
    """`codes` are functions that earlier calls were seen to run, with their globals."""

    def __init__(
        self, call: UserCall, codes: Iterable[tuple[CodeType, dict[str, Any]]] = ()
    ) -> None:
        self.call, self.state = call, State()
        self._ambient = Ambient()
        self._is_sealed = self.is_guarded = False
        self._roots: list[Key] | None = None
        self._writes = self._draws = False
        shared = vars(torch.nn.modules.module)
        hooks = [table for name, table in shared.items() if name.startswith("_global_")]
        self.state.add({**_named_roots(call), "the function": call.function, "hooks": hooks})
        for code, scope in codes:
            self.state.add_globals(code, scope)

    @property
    def has_sixteen_bits(self) -> bool:
        kept = self.state.tensors.kept.values()
        return bool(self.call.circumstances.autocast) or any(e.dtype in _SIXTEEN_BITS for e in kept)

    @property
    def has_backward(self) -> bool:
        """After the first eager run."""
        return bool(self._roots)

    @property
    def devices(self) -> set[Any]:
        return {each.span.content.device for each in self.state.tensors.kept.values()}

    def seal(self) -> None:
        """Before the real call, unless `eager` has run."""
        with unobserved():
            self.state.tensors.seal()
        self._is_sealed = True

    def eager(self, mode: Mode = None) -> Outcome:
        """The first run is guarded, and raises `CannotCopy` if the call cannot be repeated."""
        guard = None if self.is_guarded else Guard(self.state, is_late=self._is_sealed)
        with _stance("force_eager"), _no_finalizers():
            outcome = self._run(self.call.function, guard or mode)
        self.is_guarded = True
        return outcome

    def through(self, function: Function, *, as_before: bool = False) -> Outcome:
        """`function` stands in for the user's. `as_before`, it does what the real call did."""
        return self._run(function, None, only_reads=as_before and not self._writes)

    @contextlib.contextmanager
    def staged(self, *, eagerly: bool) -> Iterator[Stage]:
        """Once `eager` has run, for runs whose results are not looked at."""
        pinned = self.state.tensors.pinned()
        twins = Twins(only_reads=not self._writes, borrowed=pinned)
        with (
            self._surroundings(),
            _no_finalizers(),
            _stance("force_eager") if eagerly else contextlib.nullcontext(),
            set_aside([each.original for each in pinned]),
            self.state.as_it_was(twins) as run,
            self.call.circumstances.restored(),
        ):
            yield Stage(self.call, self.state, run, self._ambient.restore if self._draws else None)

    @contextlib.contextmanager
    def differentiating(self, roots: Iterable[Key]) -> Iterator[None]:
        """From only these results."""
        every, self._roots = self._roots, list(roots)
        try:
            yield
        finally:
            self._roots = every

    def real(self, result: object, error: BaseException | None) -> Outcome:
        """What the real call has just done. The tensors are the user's own, with their history."""
        if error:
            return Outcome(failure=Failure.of(error))
        with unobserved():
            began = ((slot, slot.kept) for slot in self.state.slots)
            outcome = self._collector().outcome(result, began, lambda kept: kept.original)
            self._note(outcome)
            return outcome

    def _collector(self) -> Collector:
        self.state.notice_filled()
        return Collector(self.state, torch.bfloat16 if self.has_sixteen_bits else torch.float32)

    def _note(self, outcome: Outcome) -> None:
        self._writes |= any(key.kind != "output" for key in outcome.values)
        outcome.draws = self._ambient.draws_since()
        self._draws |= bool(outcome.draws)

    def _run(self, function: Function, mode: Mode, *, only_reads: bool = False) -> Outcome:
        with self._surroundings(), self.state.as_it_was(Twins(only_reads=only_reads)) as run:
            outcome = self._forward(function, run, mode)
            if not outcome.failure:
                self._differentiate(outcome, run, mode)
            with unobserved():
                # Only now, since a backward may write into the twins, or meet new globals.
                self._writes |= not self.state.tensors.seal(run.twins)
                self._is_sealed = True
                return outcome.mapped(torch.Tensor.detach)

    def _forward(self, function: Function, run: Run, mode: Mode) -> Outcome:
        with unobserved():
            args = [*map(run.twin, self.call.args)]
            kwargs = {name: run.twin(each) for name, each in self.call.kwargs.items()}
        context = contextvars.copy_context()
        try:
            with self.call.circumstances.restored(), mode or contextlib.nullcontext():
                result = context.run(trails.replayed, function, *args, **kwargs)
        except Handled as handled:
            result = handled.value
        except (Exception, SystemExit) as error:
            return Outcome(failure=Failure.of(error))
        with unobserved():
            outcome = self._collector().outcome(result, run.installed, run.twins.of)
            self._note(outcome)
        return outcome

    def _differentiate(self, outcome: Outcome, run: Run, mode: Mode) -> None:
        """Eager mode's first run decides which results count, and whether there is a backward."""
        is_first = self._roots is None
        if self._roots is None:
            self._roots = list(outcome.roots)
        roots = [each for key in self._roots if needs_gradient(each := outcome.values.get(key))]
        leaves = run.twins.leaves
        if not (self._roots and leaves):
            return
        weights = [*map(gradient_weights, roots)]
        changed = [item for item in outcome.values.items() if item[0].kind != "output"]
        try:
            with autocast_as({}), mode or contextlib.nullcontext():
                # The backward may change them again. The mode must see the copy, to follow it.
                outcome.values |= {key: value.detach().clone() for key, value in changed}
                found = Differentiator()(roots, leaves.values(), weights) if roots else []
        except Exception as error:
            if is_first:  # As when the call has run its own backward.
                self._roots = []
            else:
                outcome.failure = Failure.of(error, is_backward=True)
            return
        named = zip(leaves, found, strict=False)
        outcome.weighted = {Key("gradient", k.name): each for k, each in named if each is not None}

    @contextlib.contextmanager
    def _surroundings(self) -> Iterator[None]:
        modules = trails.running.modules
        with (
            silenced(),
            self._ambient.as_it_was(),
            cudagraphs.bypassed(self.devices),
            torch.inference_mode(False),
            torch.autograd.set_multithreading_enabled(False),
        ):
            trails.running.modules = self.state.modules
            try:
                yield
            finally:
                trails.running.modules = modules


def why_not_here() -> str:
    """What stands in the way of any run at this point of the program, or nothing."""
    if torch._C._current_graph_task_id() != -1:
        return "it is called during a backward pass"
    if torch._C._functorch.maybe_current_level() is not None:
        return "it is called under a `torch.func` transform"
    if torch.autograd.forward_ad._current_level >= 0:
        return "forward-mode differentiation is on"
    if torch._C._autograd._top_saved_tensors_default_hooks(True):
        return "it is called under hooks for saved tensors, as in a checkpoint"
    modes = [type(each).__name__ for each in torch.overrides._get_current_function_mode_stack()]
    if torch._C._len_torch_dispatch_stack() or set(modes) - {"DeviceContext"}:
        return "it is called under a mode, which would see the extra run"
    if torch.autograd._profiler_enabled():
        return "torch's profiler would see the extra run"
    return ""


def why_not_eagerly() -> str:
    """What stands in the way of running the user's own function now, or nothing."""
    if threading.current_thread() is not threading.main_thread():
        return "it is called on another thread, which may share its state"
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return "it may talk to the other processes of its group"
    return "a Python profiler is running" if sys.getprofile() else why_not_here()


@contextlib.contextmanager
def _no_finalizers() -> Iterator[None]:
    """Those of the program's own garbage would be taken for part of the run, and be undone."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _stance(name: str) -> Iterator[None]:
    """Compiled functions that the call reaches must run eagerly too."""
    from torch._dynamo import eval_frame

    earlier, eval_frame._stance = eval_frame._stance, eval_frame.DynamoStance(name)
    try:
        yield
    finally:
        eval_frame._stance = earlier


def _named_roots(call: UserCall) -> dict[str, Any]:
    """The module that is called, and the arguments, by the user's names for them."""
    function = call.function
    owners = (attribute(function, "__self__"), attribute(function, "__wrapped__"))
    module = next((each for each in owners if is_a(each, torch.nn.Module)), None)
    callee = user_code.python_function(
        attribute(module, "forward") if module is not None else function
    )
    names = inspect.getargs(callee.__code__).args[: callee.__code__.co_argcount] if callee else []
    names = names[module is not None or inspect.ismethod(function) :]
    roots = {} if module is None else {running.name_of(module) or "self": module}
    for place, value in enumerate(call.args):
        known = running.name_of(value) if is_a(value, torch.nn.Module) else ""
        name = known or (names[place] if place < len(names) else f"args[{place}]")
        roots[name if name not in roots else f"args[{place}]"] = value
    return roots | {f"{k}'" if k in roots else k: v for k, v in call.kwargs.items()}
