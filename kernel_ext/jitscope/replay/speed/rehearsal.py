"""Makes a kept call over and over, compiled or eagerly, as the user's own program would."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterator
from time import perf_counter
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import torch

from jitscope.overrides.wrapping.compiler import WrappedCompiler
from jitscope.probes.dynamo.stance import Stance
from jitscope.probes.recorder import Recorder
from jitscope.replay.copies.slots import are_identical
from jitscope.replay.copies.stage import Stage
from jitscope.replay.copies.tensors import CannotCopy
from jitscope.replay.kept_calls import autocast_as
from jitscope.replay.outcomes import gradient_weights, needs_gradient
from jitscope.replay.subjects import FunctionCopy, Replay

Watch = Callable[[Callable[[], Any]], Any]
"""Calls its argument, which is the forward or the backward, and returns what that does."""

_BATCH_SECONDS = 2e-3
_REFUSED = "Dynamo's guards refuse copies of its state"


class Lap(NamedTuple):
    forward: float
    backward: float


class Rehearsal:
    """`entry` is torch's wrapper of the function, and `trains` adds the backward to each call."""

    def __init__(
        self, recorder: Recorder, subject: FunctionCopy, entry: Callable[..., Any], *, trains: bool
    ) -> None:
        self._recorder, self._subject, self._entry = recorder, subject, entry
        self.trains = trains
        self.gpus = [device for device in subject.copy.devices if device.type == "cuda"]
        self._weights: list[Any] = []
        self._refusals = 0

    def verify(self) -> list[CodeType]:
        """Gives the graphs that the call now runs, since a later one may have taken over.

        Raises `CannotCopy` if it would take a compile.
        """
        with Replay(self._recorder) as replay, self._staged(compiled=True) as stage:
            try:
                self._lap(stage, stage.bound(self._entry), _directly)
            except Exception as error:
                raise CannotCopy(f"on copies it raises `{type(error).__name__}`") from None
        if not are_identical(replay.codes, self._subject.codes) and (
            replay.refusals or not replay.codes
        ):
            raise CannotCopy(_REFUSED)
        self._refusals = replay.refusals
        return replay.codes

    def laps(self, *, compiled: bool, watch: Watch | None = None) -> Generator[Lap, None, None]:
        """Endless. It must be closed, since the copies stand in for the user's state till then."""
        function = self._entry if compiled else self._subject.copy.call.function
        with Replay(self._recorder) as replay, self._recorder.shared(Stance).lifted():
            while True:
                with self._staged(compiled=compiled) as stage:
                    call, is_ready, count = stage.bound(function), True, 1
                    while is_ready:
                        replay.refusals = 0
                        if count == 1:
                            lap = self._lap(stage, call, watch or _directly)
                        else:
                            lap = self._batch(call, count)
                        if replay.refusals > self._refusals * count:
                            raise CannotCopy(_REFUSED)
                        is_ready = stage.rewind()
                        if stage.is_unchanging and not (watch or self.trains):
                            count = max(1, int(_BATCH_SECONDS / lap.forward))
                        yield lap

    def synchronize(self) -> None:
        for device in self.gpus:
            torch.cuda.synchronize(device)

    @contextlib.contextmanager
    def _staged(self, *, compiled: bool) -> Iterator[Stage]:
        situation = self._subject.situation._replace(depth=0, is_timed=True)
        with (
            self._recorder.shared(WrappedCompiler).as_in(situation),
            self._subject.copy.staged(eagerly=not compiled) as stage,
        ):
            yield stage

    def _lap(self, stage: Stage, call: Callable[[], Any], watch: Watch) -> Lap:
        self.synchronize()
        started = perf_counter()
        result = watch(call)
        self.synchronize()
        forward, backward = perf_counter() - started, 0.0
        if self.trains and (differentiate := self._backward_of(stage, result)):
            with autocast_as({}):
                started = perf_counter()
                watch(differentiate)
                self.synchronize()
                backward = perf_counter() - started
        started = perf_counter()
        result = differentiate = None  # Freeing its memory is part of what a call costs.
        return Lap(forward + perf_counter() - started, backward)

    def _batch(self, call: Callable[[], Any], count: int) -> Lap:
        """Our work between two short calls would push them out of the processor's first cache."""
        self.synchronize()
        started = perf_counter()
        for _ in range(count):
            call()
        self.synchronize()
        return Lap((perf_counter() - started) / count, 0.0)

    def _backward_of(self, stage: Stage, result: object) -> Callable[[], Any] | None:
        """From the loss if there is one, as beside a model's logits."""
        found = [each for each in stage.results(result) if needs_gradient(each) and each.grad_fn]
        roots = [each for each in found if not each.dim()] or found
        if not (roots and stage.leaves):
            self.trains = False
            return None
        self._weights = self._weights or [*map(gradient_weights, roots)]
        return functools.partial(
            torch.autograd.grad, roots, stage.leaves, self._weights, allow_unused=True
        )


def function_of(wrapper: FrameType) -> Callable[..., Any]:
    """A frame does not lead to its function, and torch's wrapper is part of what a call costs."""
    code, variables = wrapper.f_code, wrapper.f_locals
    cells = (CellType(variables[n]) if n in variables else CellType() for n in code.co_freevars)
    return FunctionType(code, wrapper.f_globals, closure=tuple(cells))


def _directly(call: Callable[[], Any]) -> Any:
    return call()
