"""What one run of a call or a graph gave, in a form that two runs can be compared in."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import torch

from jitscope.replay.trails import Trail, trail_of

Mode = AbstractContextManager[Any] | None
"""Watches the operations of a run, but not the copying around it."""

MAX_REASON = 300


class Key(NamedTuple):
    kind: Literal["output", "gradient", "input"]
    name: str


class Failure(NamedTuple):
    error: str
    reason: str
    trail: Trail
    is_compilers: bool
    """It was raised while compiling."""

    @classmethod
    def of(cls, error: BaseException, *, is_backward: bool = False) -> "Failure":
        reason = str(error).strip().partition("\n")[0][:MAX_REASON]
        is_compilers = type(error).__module__.startswith(("torch._dynamo", "torch._inductor"))
        trail = trail_of(error)._replace(is_backward=is_backward)
        return cls(type(error).__name__, reason, trail, is_compilers)


@dataclass
class Outcome:
    values: dict[Key, Any] = field(default_factory=dict)
    """The results, and the state that changed."""
    optional: set[Key] = field(default_factory=set)
    """The other side may lack these, as it may a library's cache."""
    before: Callable[[Key], Any] = lambda _: None
    """The value of a part of the state that did not change."""
    weighted: dict[Key, Any] | None = None
    """Gradients for a fixed random weighting of the results, if they were taken."""
    shares: dict[Key, str] = field(default_factory=dict)
    """The results that lie in the memory of a tensor which was there before, with its name."""
    failure: Failure | None = None
    draws: object = None
    """The state of the random generators afterwards, if it drew from them."""

    @property
    def roots(self) -> dict[Key, Any]:
        """The results that a backward could start from."""
        return {k: v for k, v in self.values.items() if v.grad_fn and k not in self.optional}

    def get(self, key: Key) -> Any:
        found = self.values.get(key, (self.weighted or {}).get(key))
        return self.before(key) if found is None else found

    def items(self) -> Iterator[tuple[Key, Any]]:
        yield from self.values.items()
        yield from (self.weighted or {}).items()

    def mapped(self, change: Callable[[Any], Any]) -> "Outcome":
        def each(values: Mapping[Key, Any]) -> dict[Key, Any]:
            return {key: change(value) for key, value in values.items()}

        weighted = None if self.weighted is None else each(self.weighted)
        return replace(self, values=each(self.values), weighted=weighted)


def needs_gradient(value: object) -> bool:
    return bool(getattr(value, "requires_grad", False))


def gradient_weights(root: Any) -> Any:
    """Not all ones, under which the gradient of a softmax, say, vanishes and checks nothing."""
    with torch._C._DisableTorchDispatch():
        generator = torch.Generator().manual_seed(0)
        weights = torch.rand(root.shape, generator=generator, device="cpu", dtype=torch.float32)
        return weights.add_(0.5).to(root.device, root.dtype)


class Differentiator:
    """Takes gradients with `retain_graph`, as long as that is allowed.

    If this compiles the backward, that must not forbid the user's own `retain_graph=True`. One that
    was compiled without it refuses it from then on (torch 2.11 to 2.16).
    """

    def __init__(self) -> None:
        self._retains = True

    def __call__(self, roots: list[Any], wanted: Iterable[Any], weights: list[Any]) -> list[Any]:
        take = functools.partial(
            torch.autograd.grad, roots, list(wanted), weights, allow_unused=True
        )
        try:
            return list(take(retain_graph=self._retains))
        except RuntimeError as error:
            if not self._retains or "donated buffer" not in str(error):
                raise
            self._retains = False
            return list(take())
