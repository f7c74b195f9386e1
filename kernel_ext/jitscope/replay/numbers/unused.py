"""Checks a backward from only those results that the user's own backward came through.

A compiled graph differentiates all its results, with zeros for the unused. Zero times infinity is a
NaN, and a gradient of zeros is not the same to an optimizer as none.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from jitscope.hooks import compat
from jitscope.replay.copies.tensors import unobserved
from jitscope.replay.numbers import tolerance
from jitscope.replay.outcomes import Key, Outcome
from jitscope.report.numbers import Unused


class Usage:
    """Hears which of a real call's results get a gradient."""

    def __init__(self, results: Mapping[Key, Any]) -> None:
        self.used: list[Key] = []
        self._results = list(results)
        compat.set_frame_action(Usage._arrived.__code__, "SKIP")
        self._handles = [
            each.grad_fn.register_prehook(functools.partial(self._arrived, key, each.output_nr))
            for key, each in results.items()
        ]

    @property
    def unused(self) -> list[Key]:
        return [key for key in self._results if key not in self.used] if self.used else []

    def close(self) -> None:
        for handle in self._handles:
            handle.remove()

    def _arrived(self, key: Key, slot: int, gradients: Sequence[Any]) -> None:
        if gradients[slot] is not None and key not in self.used:
            self.used.append(key)


def effects(unused: Sequence[Key], eager: Outcome, compiled: Outcome) -> Unused | None:
    expected, actual = eager.weighted or {}, compiled.weighted or {}
    with unobserved():
        spoilt = [key for key, value in actual.items() if tolerance.has_nan(value)]
        nans = [k for k in spoilt if k not in expected or not tolerance.has_nan(expected[k])]
    zeros = [key for key in actual if key not in expected and key not in nans]
    names = (tuple(key.name for key in keys) for keys in (unused, nans, zeros))
    return Unused(*names) if nans or zeros else None
