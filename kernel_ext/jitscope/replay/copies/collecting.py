"""Gathers the results of a run, and what it changed, under names that hold from run to run."""

import collections
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy
import torch

from jitscope.hooks.peek import is_a, without_subclass
from jitscope.overrides.wrapping.graph_facts import memory_of
from jitscope.replay.copies import slots
from jitscope.replay.copies.slots import Contents, Slot
from jitscope.replay.copies.state import State, attributes_of
from jitscope.replay.copies.tensors import Kept
from jitscope.replay.outcomes import Key, Outcome

MAX_VALUES = 20_000
_DEEPEST = 8

_Found = tuple[str, Any, bool]
"""A name, a tensor, and whether the other side may lack it."""


class Collector:
    """Python's floats are held as `float_type`, whose tolerance they then get."""

    def __init__(self, state: State, float_type: Any) -> None:
        self._state, self._float_type = state, float_type
        self._changing = state.containers

    def outcome(
        self, result: object, began: Iterable[tuple[Slot, Contents]], now: Callable[[Kept], Any]
    ) -> Outcome:
        """`began` has each container's contents at the start, and `now` each tensor at the end."""
        outcome = Outcome(before=self._earlier_values())
        found = [*self._within(result, "result", 0), *self._stored(began)]
        for name, tensor, is_optional in found[:MAX_VALUES]:
            key = Key("output", name)
            while key in outcome.values:
                key = Key("output", f"{key.name}'")
            outcome.values[key] = tensor
            if is_optional:
                outcome.optional.add(key)
        memories = {memory_of(each): key for key, each in outcome.values.items() if each.numel()}
        for key, kept in self._inputs().items():
            tensor = now(kept)
            if (result := memories.get(memory_of(tensor))) and result not in outcome.optional:
                outcome.shares[result] = key.name
            if not is_equal(tensor, kept.value()):
                outcome.values[key] = tensor
            gradient = tensor.grad if kept.is_leaf and tensor.is_leaf else None
            earlier = kept.gradient.value() if kept.gradient else None
            if gradient is not None and (earlier is None or not is_equal(gradient, earlier)):
                outcome.values[Key("gradient", f"{key.name}.grad")] = gradient
        return outcome

    def results(self, result: object, began: Iterable[tuple[Slot, Contents]]) -> list[Any]:
        found = (*self._within(result, "result", 0), *self._stored(began))
        return [tensor for _, tensor, is_optional in found if not is_optional]

    def _inputs(self) -> dict[Key, Kept]:
        everything = self._state.tensors.kept.values()
        gradients = {each.gradient for each in everything}
        return {Key("input", each.name): each for each in everything if each not in gradients}

    def _earlier_values(self) -> Callable[[Key], Any]:
        named = {each.name: each for each in self._state.tensors.kept.values()}

        def before(key: Key) -> Any:
            is_state = key.kind == "input" or key.name.endswith(".grad")
            return named[key.name].value() if is_state and key.name in named else None

        return before

    def _stored(self, began: Iterable[tuple[Slot, Contents]]) -> Iterator[_Found]:
        for slot, earlier in began:
            if slots.is_same(contents := slot.read(), earlier) or is_a(slot.owner, set):
                continue
            known = {_identity(key): value for key, value in slots.pairs(earlier)}
            for key, value in slots.pairs(contents):
                if known.get(_identity(key), known) is not value:
                    is_optional = not isinstance(slot, slots.Elements)
                    for name, tensor, lacks in self._within(
                        value, slot.name_of(key), 0, numbers=slot.holds_results
                    ):
                        yield (
                            name,
                            tensor,
                            lacks or (is_optional and not isinstance(slot, slots.Global)),
                        )

    def _within(
        self, value: Any, name: str, depth: int, *, numbers: bool = True, lacks: bool = False
    ) -> Iterator[_Found]:
        if (tensor := self._as_tensor(value, numbers)) is not None:
            yield name, tensor, lacks
            return
        if depth == _DEEPEST or id(value) in self._changing or callable(value):
            return
        parts: Iterable[tuple[str, Any]] = ()
        if is_a(value, list | tuple | collections.deque):
            parts = ((f"{name}[{place}]", each) for place, each in enumerate(value))
        elif is_a(value, dict):
            parts = ((slots.item_path(name, key), each) for key, each in dict.items(value))
        elif (attributes := attributes_of(value)) and id(attributes) not in self._changing:
            if type(value).__name__ != "module":
                parts = ((f"{name}.{key}", each) for key, each in attributes.items())
            numbers, lacks = False, True
        for path, part in parts:
            yield from self._within(part, path, depth + 1, numbers=numbers, lacks=lacks)

    def _as_tensor(self, value: Any, numbers: bool) -> Any:
        if is_a(value, torch.Tensor):
            is_plain = not (value.is_meta or value.is_nested or value.is_quantized)
            plain = without_subclass(value)
            return plain if is_plain and type(plain) in (torch.Tensor, torch.nn.Parameter) else None
        if type(value) is numpy.ndarray and value.dtype.kind in "bifc" and value.dtype.isnative:
            return torch.from_numpy(value.copy())
        kinds = set(map(type, value)) if type(value) is list else {type(value)}
        if numbers and kinds == {float}:
            return torch.tensor(value, dtype=self._float_type, device="cpu")
        if numbers and kinds and kinds <= {int, bool}:
            fits = all(abs(each) < 2**63 for each in (value if type(value) is list else [value]))
            return torch.tensor(value, dtype=torch.int64, device="cpu") if fits else None
        return None


def is_equal(first: Any, second: Any) -> bool:
    is_alike = (first.layout, first.dtype, first.device) == (
        second.layout,
        second.dtype,
        second.device,
    )
    return is_alike and torch.equal(first, second)


def _identity(key: Any) -> object:
    return key if type(key) in (str, int) else (id(key),)
