"""Says of each value of a run whether it is eager mode's, or off by rounding, or wrong."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from msgspec.structs import replace

from jitscope.replay.copies.collecting import is_equal
from jitscope.replay.copies.tensors import unobserved
from jitscope.replay.numbers import tolerance
from jitscope.replay.numbers.referee import Referee
from jitscope.replay.numbers.watching import is_dense
from jitscope.replay.outcomes import Key, Mode, Outcome
from jitscope.replay.trails import Trail
from jitscope.report.numbers import ErrorMap
from jitscope.report.timing import Difference

JITTERED_RUNS = 3
MOST_MAPS = 3
_MOST_CASTS_TRIED = 8


@dataclass
class Verdict:
    differences: dict[Key, Difference] = field(default_factory=dict)
    one_side_raised: bool = False
    unsteady: list[str] = field(default_factory=list)
    """The values that were left out, because eager mode gives others each time."""

    @property
    def wrong(self) -> list[Key]:
        return [key for key, each in self.differences.items() if not each.close]

    @property
    def differs(self) -> bool:
        return self.one_side_raised or bool(self.wrong)

    @property
    def is_rounding(self) -> bool:
        return any(each.close and each.beyond for each in self.differences.values())

    @property
    def worst(self) -> Difference | None:
        def badness(each: Difference) -> tuple[bool, bool, float]:
            size = float("inf") if each.absolute is None else each.relative or 0.0
            return not each.close, bool(each.beyond), size

        return max(self.differences.values(), key=badness, default=None)


class Judge:
    """`run` gives eager mode's outcome. It is run again only if something differs."""

    def __init__(self, run: Callable[[Mode], Outcome], eager: Outcome | None = None) -> None:
        self._run = run
        self.eager = eager or run(None)
        self.saw_sixteen_bits = False
        self._casts: list[Trail] = []
        self._noise: dict[Key, tolerance.Error] = collections.defaultdict(tolerance.Error)
        self._jittered_runs = 0
        self._unwritten: dict[Key, Any] = {}

    def glance(self, other: Outcome) -> Verdict:
        """By the tolerances alone."""
        if self.eager.failure or other.failure:
            return Verdict(one_side_raised=not (self.eager.failure and other.failure))
        with unobserved():
            return Verdict(
                {key: self._measured(key, *pair) for key, pair in self._pairs(other).items()}
            )

    def verdict(self, other: Outcome) -> Verdict:
        verdict = self.glance(other)
        if verdict.wrong and self._exact and self._unwritten:
            verdict = self.glance(other)
        found, pairs = verdict.differences, self._pairs(other) if verdict.wrong else {}
        for key in verdict.wrong:
            if found[key].elements == 1 and key in self._unsteady:  # Such as the time of day.
                verdict.unsteady.append(found.pop(key).name)
        doubtful = [key for key in verdict.wrong if not found[key].mismatch]
        for key in doubtful:
            found[key] = self._with_errors(found[key], *pairs[key], self._exact.get(key))
        while doubtful:
            doubtful = [
                key for key in doubtful if not self._is_rounding(key, *pairs[key], self._exact)
            ]
            if not (doubtful and self._widen_noise()):
                break
        for key in verdict.wrong:
            if key not in doubtful and not found[key].mismatch:
                found[key] = self._excused(found[key], *pairs[key])
        for key in verdict.wrong:
            if key in self._unsteady:
                verdict.unsteady.append(found.pop(key).name)
        return verdict

    def dropped_casts(
        self, other: Outcome, verdict: Verdict, line_of: Callable[[Trail], object]
    ) -> list[Trail]:
        """The casts without which float64 gives `other`. `line_of` tells the user's."""
        pairs = self._pairs(other) if verdict.differences else {}
        keys = [key for key, each in verdict.differences.items() if each.beyond]
        if not keys or any(each.mismatch for each in verdict.differences.values()):
            return []
        lines = {line: each for each in self._casts if (line := line_of(each)) is not None}

        def explains(chosen: Sequence[object]) -> bool:
            without = self._refereed(Referee(drops=lambda trail: line_of(trail) in chosen))
            return any(self._takes_after(key, *pairs[key], without) for key in keys) and all(
                self._is_rounding(key, *pairs[key], without) for key in verdict.wrong
            )

        if not lines or not explains(list(lines)):
            return []
        alone = (
            line for line in list(lines)[:_MOST_CASTS_TRIED] if len(lines) > 1 and explains([line])
        )
        return [lines[line] for line in [next(alone, None)] if line] or list(lines.values())

    def maps(self, other: Outcome, verdict: Verdict) -> tuple[ErrorMap, ...]:
        found = verdict.differences
        keys = verdict.wrong or [key for key in found if found[key].beyond]
        keys = [key for key in keys if found[key].beyond][:MOST_MAPS]
        pairs = self._pairs(other) if keys else {}
        with unobserved():
            return tuple(
                tolerance.error_map(key.name, *pairs[key], self._tolerance(key, pairs[key][0]))
                for key in keys
            )

    def _pairs(self, other: Outcome) -> dict[Key, tuple[Any, Any]]:
        return dict(_pairs(self._written(self.eager), self._written(other)))

    def _written(self, outcome: Outcome) -> Outcome:
        """With zeros for the elements that are whatever `torch.empty` found."""
        masks = ((key, mask, outcome.values.get(key)) for key, mask in self._unwritten.items())
        with unobserved():
            cleared = {
                key: value.masked_fill(mask, 0)
                for key, mask, value in masks
                if value is not None and value.shape == mask.shape
            }
        return dataclasses.replace(outcome, values=outcome.values | cleared) if cleared else outcome

    def _tolerance(self, key: Key, expected: Any) -> tolerance.Tolerance:
        return tolerance.strict(expected, self._gradient_scale(key))

    def _gradient_scale(self, key: Key) -> float | None:
        return self._largest_gradient if key.kind == "gradient" else None

    @functools.cached_property
    def _largest_gradient(self) -> float:
        gradients = (value for key, value in self.eager.items() if key.kind == "gradient")
        return max(map(tolerance.magnitude, gradients), default=0.0)

    def _measured(self, key: Key, expected: Any, actual: Any) -> Difference:
        if mismatch := tolerance.mismatch(expected, actual):
            return Difference(key.name, key.kind, close=False, mismatch=mismatch)
        if expected.layout is torch.strided and is_equal(expected, actual):
            return Difference(key.name, key.kind, True, 0.0, 0.0, expected.numel())
        gap = tolerance.gap(expected, actual, tolerance.ANY)
        if not tolerance.is_plainly_within(gap, expected, self._gradient_scale(key)):
            gap = tolerance.gap(expected, actual, self._tolerance(key, expected))
        absolute = tolerance.finite(gap.absolute)
        found = Difference(key.name, key.kind, not gap.beyond, absolute, gap.relative)
        is_whole = not tolerance.is_inexact(expected)
        return replace(found, elements=expected.numel(), beyond=gap.beyond, is_whole=is_whole)

    def _with_errors(self, found: Difference, expected: Any, actual: Any, exact: Any) -> Difference:
        if exact is None or exact.shape != expected.shape:
            return found
        if not tolerance.is_inexact(expected):  # How far one index is from another means nothing.
            counts = (tolerance.noise(each, exact).absolute for each in (expected, actual))
            return replace(found, eager_error=next(counts), compiled_error=next(counts))
        with unobserved():
            eager, compiled = (
                tolerance.gap(exact, each, tolerance.usual(exact)) for each in (expected, actual)
            )
        errors = tolerance.finite(eager.absolute), tolerance.finite(compiled.absolute)
        return replace(found, eager_error=errors[0], compiled_error=errors[1])

    def _excused(self, found: Difference, expected: Any, actual: Any) -> Difference:
        """Rounding is worth a word only beyond torch's usual tolerance."""
        with unobserved():
            beyond = tolerance.gap(expected, actual, tolerance.usual(expected)).beyond
        return replace(found, close=True, beyond=min(beyond, found.beyond))

    def _is_rounding(self, key: Key, expected: Any, actual: Any, exact: Outcome) -> bool:
        truth = exact.get(key)
        if truth is None or truth.shape != expected.shape:
            return False
        with unobserved():
            return tolerance.is_rounding(expected, actual, truth, self._noise[key])

    def _takes_after(self, key: Key, expected: Any, actual: Any, without: Outcome) -> bool:
        kept, dropped = self._exact.get(key), without.get(key)
        if any(each is None or each.shape != expected.shape for each in (kept, dropped)):
            return False
        with unobserved():
            apart = tolerance.distance(kept, dropped) / tolerance.MARGIN
            return (
                max(tolerance.distance(expected, kept), tolerance.distance(actual, dropped)) < apart
            )

    @functools.cached_property
    def _exact(self) -> Outcome:
        referee = Referee()
        exact = self._refereed(referee)
        self._casts, self.saw_sixteen_bits = list(referee.casts), referee.saw_sixteen_bits
        with unobserved():
            for key, value in self.eager.values.items() if referee.saw_empty else ():
                truth: Any = exact.values.get(key)
                is_alike = is_dense(truth) and is_dense(value) and truth.shape == value.shape
                if is_alike and (mask := truth.isnan() & ~value.isnan()).any():
                    self._unwritten[key] = mask
        self._note_noise(self.eager, exact := self._written(exact))
        return exact

    def _widen_noise(self) -> bool:
        if self._jittered_runs == JITTERED_RUNS:
            return False
        self._jittered_runs += 1
        jittered = self._refereed(Referee(jitter=self._jittered_runs))
        self._note_noise(self.eager, jittered)
        self._note_noise(jittered, self._exact)  # Beside a true zero, its share is much larger.
        return True

    def _note_noise(self, rounded: Outcome, exact: Outcome) -> None:
        with unobserved():
            for key, value in self._written(rounded).items():
                own, truth = self.eager.get(key), exact.get(key)
                if all(each is not None and each.shape == value.shape for each in (own, truth)):
                    noise = tolerance.noise(value.to(own.dtype), truth)
                    self._noise[key] = self._noise[key].joined(noise)

    def _refereed(self, referee: Referee) -> Outcome:
        outcome = self._run(referee)
        with unobserved():
            return self._written(outcome.mapped(referee.exact))

    @functools.cached_property
    def _unsteady(self) -> set[Key]:
        """Where eager mode disagrees with itself."""
        again = self._run(None)
        return set(self.glance(again).wrong)


def _pairs(eager: Outcome, other: Outcome) -> Iterator[tuple[Key, tuple[Any, Any]]]:
    optional = eager.optional | other.optional
    for key in eager.values | other.values:
        pair = eager.get(key), other.get(key)
        if key.kind == "gradient":
            yield key, _with_zeros(*pair)
        elif not (key in optional and any(each is None for each in pair)):
            yield key, pair
    if eager.weighted is not None and other.weighted is not None:
        for key in eager.weighted | other.weighted:
            yield key, _with_zeros(eager.weighted.get(key), other.weighted.get(key))


def _with_zeros(first: Any, second: Any) -> tuple[Any, Any]:
    """A compiled backward gives zeros where eager mode gives no gradient."""
    if first is None or second is None:
        zeros = torch.zeros_like(second if first is None else first)
        return (zeros, second) if first is None else (first, zeros)
    return first, second
