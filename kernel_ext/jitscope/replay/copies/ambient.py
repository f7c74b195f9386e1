"""What a call can read and change in the whole process: generators and torch's switches."""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy
import torch

from jitscope.replay.copies.tensors import unobserved

_Switch = tuple[Callable[[], Any], Callable[[Any], object]]


def _flag(owner: Any, name: str) -> _Switch:
    return functools.partial(getattr, owner, name), functools.partial(setattr, owner, name)


@functools.cache
def _switches() -> list[_Switch]:
    backends = torch.backends
    attention = ("flash", "mem_efficient", "math", "cudnn")
    return [
        (torch.get_default_dtype, torch.set_default_dtype),
        (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
        (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
        *(_flag(backends.cudnn, name) for name in ("enabled", "benchmark", "deterministic")),
        _flag(backends.mkldnn, "enabled"),
        *(
            (
                getattr(backends.cuda, f"{name}_sdp_enabled"),
                getattr(backends.cuda, f"enable_{name}_sdp"),
            )
            for name in attention
        ),
    ]


def _read(get: Callable[[], Any]) -> Any:
    with contextlib.suppress(
        RuntimeError
    ):  # The precision, once torch's two ways of setting it mix.
        return get()
    return None


class Ambient:
    def __init__(self) -> None:
        with unobserved():
            gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
            self._torch = [torch.get_rng_state(), *gpus]
        self._python, self._numpy = random.getstate(), numpy.random.get_state(legacy=False)
        self._switches = [_read(get) for get, _ in _switches()]

    @contextlib.contextmanager
    def as_it_was(self) -> Iterator[None]:
        outside = Ambient()
        try:
            self.restore()
            yield
        finally:
            outside.restore()

    def draws_since(self) -> object:
        """A digest of the generators as they are now, or None if nothing has been drawn."""
        now = Ambient()._digest()
        return None if now == self._digest() else now

    def restore(self) -> None:
        with unobserved():
            torch.set_rng_state(self._torch[0])
            torch.cuda.set_rng_state_all(self._torch[1:])
        random.setstate(self._python)
        numpy.random.set_state(self._numpy)
        for (get, put), value in zip(_switches(), self._switches, strict=True):
            if value is not None and _read(get) != value:
                put(value)

    def _digest(self) -> int:
        own = self._numpy["state"]
        words = [each.tobytes() if hasattr(each, "tobytes") else each for each in own.values()]
        return hash((*(each.numpy().tobytes() for each in self._torch), self._python, *words))
