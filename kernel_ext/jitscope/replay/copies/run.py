"""Puts a call's earlier state in place for one run, with twins for its tensors, and back again."""

import collections
import copy
import functools
import types
from collections.abc import Mapping
from typing import Any

import numpy
import torch

from jitscope.hooks.peek import is_a
from jitscope.replay.copies import slots
from jitscope.replay.copies.slots import Contents, Slot
from jitscope.replay.copies.tensors import CannotCopy, Tensors, Twins

ATOMS = frozenset((int, float, complex, bool, str, bytes, type(None), range, torch.dtype))
PLAIN_CONTAINERS = frozenset((dict, list, set, collections.OrderedDict))
HEAP_TYPE = 1 << 9
"""CPython's flag for a class that is written in Python."""
_OWN_TWINS = (ATOMS - {int}) | PLAIN_CONTAINERS


class Run:
    def __init__(self, tensors: Tensors, by_value: Mapping[int, Any], twins: Twins) -> None:
        self.twins = twins
        self.installed: list[tuple[Slot, Contents]] = []
        self._tensors, self._by_value = tensors, by_value
        self._outside: list[tuple[Slot, Contents]] = []
        self._made: dict[int, Any] = {}

    def install(self, known: list[Slot]) -> None:
        for slot in known[len(self._outside) :]:
            self._outside.append((slot, slot.read()))
            contents = self._twins_of(slot.kept[0]), self._twins_of(slot.kept[1])
            self.installed.append((slot, contents))
            slot.write(contents)

    def adopt(self, slot: Slot) -> None:
        """One that this run has filled."""
        self._outside.append((slot, slot.kept))
        self.installed.append((slot, slot.kept))

    def put_back(self) -> None:
        for slot, contents in reversed(self._outside):
            slot.write(contents)

    def twin(self, value: Any) -> Any:
        if type(value) is int and value in self._tensors.kept:  # A table keyed by `id(tensor)`.
            return id(self.twin(self._tensors.kept[value].original))
        if type(value) in ATOMS:
            return value
        if id(value) not in self._made:
            self._made[id(value)] = self._make(value)
        return self._made[id(value)]

    def _twins_of(self, values: list[Any]) -> list[Any]:
        return [each if type(each) in _OWN_TWINS else self.twin(each) for each in values]

    def _make(self, value: Any) -> Any:
        if kept := self._tensors.kept.get(id(value)):
            twin = self._made[id(value)] = self.twins.of(kept)
            if twin is not value:
                vars(twin).update({name: self.twin(each) for name, each in kept.attributes.items()})
            return twin
        if id(value) in self._by_value:
            return copy_of(self._by_value[id(value)], "")
        if is_a(value, tuple) and not slots.are_identical(items := [*map(self.twin, value)], value):
            is_native = not type(value).__flags__ & HEAP_TYPE or hasattr(value, "n_fields")
            return type(value)(items) if is_native else tuple.__new__(type(value), items)
        if type(value) is functools.partial and (args := self.twin(value.args)) is not value.args:
            return functools.partial(
                value.func, *args, **{k: self.twin(v) for k, v in value.keywords.items()}
            )
        if type(value) is types.BuiltinMethodType and value.__self__ is not None:
            owner = self.twin(value.__self__)
            return value if owner is value.__self__ else getattr(owner, value.__name__)
        return value


def copy_of(value: Any, path: str) -> Any:
    if is_a(value, torch.Generator):
        return value.clone_state()
    if is_a(value, numpy.ndarray):
        return numpy.ndarray.copy(value, "K")
    try:
        return copy.deepcopy(value)
    except Exception:
        raise CannotCopy(
            f"`{path}` is a `{type(value).__name__}`, which cannot be copied"
        ) from None
