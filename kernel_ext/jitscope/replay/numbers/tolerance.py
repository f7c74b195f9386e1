"""Compares two tensors element by element, a piece at a time so that it takes little memory."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from jitscope.report.numbers import ErrorMap, Extent

CHUNK = 2**20
MAP_ROWS, MAP_COLUMNS = 32, 64
MARGIN = 4
"""Rounding may take one side this many times as far from float64 as the other."""

_SAMPLE = 4096
_MANY, _ENOUGH_TO_COUNT = 0.25, 512
"""A share of the elements. Half as many of eager mode's may set the bar for them."""
_HUGE = 100
"""Times a typical element."""


class Tolerance(NamedTuple):
    relative: float
    absolute: float


ANY = Tolerance(0.0, math.inf)
_USUAL = {
    torch.float64: Tolerance(1e-7, 1e-7),
    torch.float32: Tolerance(1.3e-6, 1e-5),
    torch.float16: Tolerance(1e-3, 1e-5),
    torch.bfloat16: Tolerance(1.6e-2, 1e-5),
}
"""Those of `torch.testing.assert_close`."""
_ALWAYS_ROUNDING = {torch.float64: 1e-12, torch.float32: 1e-5}
"""An error against float64, as a share of its element and a typical one. Else two epsilons."""


class Error(NamedTuple):
    """Against float64: the largest as a share of its element, and as it is. For integers, a count.

    It takes both: the first is huge where zeros are mixed in, and the second beside huge numbers.
    `widespread` is one that many elements have, so that a few flipped choices do not excuse all.
    """

    relative: float = 0.0
    absolute: float = 0.0
    widespread: float = 0.0

    def joined(self, other: "Error") -> "Error":
        return Error(*map(max, self, other))


class Gap(NamedTuple):
    """`absolute` is infinite if one side is not finite where the other is."""

    beyond: int
    absolute: float
    magnitude: float

    @property
    def relative(self) -> float | None:
        return finite(self.absolute / self.magnitude) if self.magnitude else None


def is_inexact(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def usual(tensor: Any) -> Tolerance:
    known = _USUAL.get(tensor.dtype.to_real()) if is_inexact(tensor) else None
    return known or Tolerance(0.0, 0.0)


def strict(tensor: Any, largest_gradient: float | None = None) -> Tolerance:
    """The usual one, but for a tensor that is so small that anything would pass.

    Gradients are long sums, so theirs grows with their size. One that should be zero, as a bias's
    before a normalisation, is only the noise of the largest.
    """
    relative, absolute = usual(tensor)
    if not absolute:
        return Tolerance(0.0, 0.0)
    floor = absolute * min(1.0, magnitude(tensor) or 1.0)
    if largest_gradient is not None:
        floor = max(floor, absolute * max(10 * typical(tensor), largest_gradient / 100))
    return Tolerance(relative, floor)


def is_plainly_within(found: Gap, tensor: Any, largest_gradient: float | None) -> bool:
    """By a bound that `strict` is never below, and that takes no further look at the tensor."""
    scale = max(min(1.0, found.magnitude or 1.0), (largest_gradient or 0.0) / 100)
    return is_inexact(tensor) and found.absolute <= usual(tensor).absolute * scale


def mismatch(expected: Any, actual: Any) -> str:
    if expected is None or actual is None:
        return f"only {'eager mode' if actual is None else 'the compiled call'} has it"
    for aspect in ("shape", "dtype", "device"):
        if (want := getattr(expected, aspect)) != (got := getattr(actual, aspect)):
            want, got = (list(each) if aspect == "shape" else each for each in (want, got))
            return f"its {aspect} is {got} in place of {want}".replace("torch.", "")
    return ""


def gap(expected: Any, actual: Any, tolerance: Tolerance) -> Gap:
    beyond, absolute, largest = 0, 0.0, 0.0
    for want, got in _chunks(expected, actual):
        errors = _distances(want, got)
        worst = float(errors.max())
        if worst > tolerance.absolute or not is_inexact(want):
            beyond += int(_is_beyond(want, got, errors, tolerance).count_nonzero())
        absolute, largest = max(absolute, worst), max(largest, _largest(want))
    return Gap(beyond, absolute, largest)


def magnitude(tensor: Any) -> float:
    return max((_largest(chunk) for (chunk,) in _chunks(tensor)), default=0.0)


def typical(tensor: Any) -> float:
    """From the lower quartile, since a mask may fill most of a tensor with huge numbers."""
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    sizes = _widened(_sample(tensor)).abs().flatten()
    sizes = sizes[(sizes > 0) & sizes.isfinite()]
    return 4 * float(sizes.kthvalue(len(sizes) // 4 + 1).values) if len(sizes) else 0.0


def noise(eager: Any, exact: Any) -> Error:
    """How far rounding has taken eager mode from `exact`."""
    return _error(eager, exact, None)


def is_rounding(eager: Any, other: Any, exact: Any, known_noise: Error) -> bool:
    """Whether `other`, where it disagrees with eager mode, is about as close to `exact`."""
    return all(
        a <= MARGIN * b for a, b in zip(_error(other, exact, eager), known_noise, strict=True)
    )


def distance(first: Any, second: Any) -> float:
    """The root of the summed squares, over the elements that are finite in both."""
    squares = (
        _distances(a, b).nan_to_num(0, 0, 0).double().square() for a, b in _chunks(first, second)
    )
    return math.sqrt(sum(float(each.sum()) for each in squares))


def _error(value: Any, exact: Any, eager: Any) -> Error:
    """With `eager`, only where `value` disagrees with it, and beyond what is always rounding."""
    if not is_inexact(value):
        peer = exact if eager is None else eager
        wrong = (((a != b) & (a != c)).sum() for a, b, c in _chunks(value, exact, peer))
        return Error(0.0, float(sum(wrong)))
    real = value.dtype.to_real()
    allowed = _ALWAYS_ROUNDING.get(real) or 2 * torch.finfo(real).eps
    scale, worst = typical(exact) or 1e-30, Error()
    for own, truth, peer in _chunks(value, exact, value if eager is None else eager):
        errors, sizes = _distances(truth, own), truth.abs().nan_to_num(0, 0, 0)
        # An overflow of eager's excuses nothing in the other elements.
        errors = errors.masked_fill(
            errors.isinf() if eager is None else _distances(peer, own) == 0, 0
        )
        if eager is None:  # Nor does the rounding of a mask's huge numbers.
            absolute = errors.masked_fill((sizes > _HUGE * scale) & (errors <= allowed * sizes), 0)
        else:
            absolute = errors = errors - allowed * (sizes + scale)
        shares = errors / (sizes + scale)
        widespread = _reached_by(shares, _MANY / 2 if eager is None else _MANY)
        worst = worst.joined(Error(float(shares.max()), float(absolute.max()), widespread))
    return worst


def _reached_by(errors: Any, share: float) -> float:
    if errors.numel() < _ENOUGH_TO_COUNT:
        return 0.0
    sample = _sample(errors).flatten()
    return float(sample.kthvalue(int(len(sample) * (1 - share))).values)


def _sample(tensor: Any) -> Any:
    if tensor.numel() <= _SAMPLE:
        return tensor
    places = torch.arange(_SAMPLE, device=tensor.device) * 1_000_003 % tensor.numel()
    return tensor[torch.unravel_index(places, tensor.shape)]


def has_nan(tensor: Any) -> bool:
    return is_inexact(tensor) and any(bool(chunk.isnan().any()) for (chunk,) in _chunks(tensor))


def extent(tensor: Any) -> Extent:
    low, high, below, above = math.inf, -math.inf, False, False
    for (chunk,) in _chunks(tensor):
        chunk = chunk.abs() if chunk.is_complex() else chunk.double()
        below, above = below or bool(chunk.isneginf().any()), above or bool(chunk.isposinf().any())
        if len(known := chunk[chunk.isfinite()]):
            low, high = min(low, float(known.min())), max(high, float(known.max()))
    return Extent(finite(low), finite(high), below, above)


def error_map(name: str, expected: Any, actual: Any, tolerance: Tolerance) -> ErrorMap:
    pairs = _chunks(expected, actual)
    parts = [_is_beyond(a, b, _distances(a, b), tolerance).flatten().cpu() for a, b in pairs]
    wrong = torch.cat(parts).view(expected.shape)
    lines = (wrong.movedim(d, 0).reshape(n, -1).any(1) for d, n in enumerate(wrong.shape))
    places = [each.nonzero() for each in lines]
    matrix = wrong.view(-1, wrong.shape[-1] if wrong.dim() else 1)
    bands = matrix.tensor_split(min(MAP_ROWS, len(matrix)))
    columns = min(MAP_COLUMNS, matrix.shape[1])
    cells = (cell for band in bands for cell in band.tensor_split(columns, 1))
    return ErrorMap(
        name,
        tuple(wrong.shape),
        columns,
        tuple(math.ceil(100 * int(cell.count_nonzero()) / cell.numel()) for cell in cells),
        tuple(int(each.min()) for each in places),
        tuple(int(each.max()) for each in places),
    )


def _chunks(*tensors: Any) -> Iterator[tuple[Any, ...]]:
    """In the order of their elements."""
    first = tensors[0]
    if any(each.layout is not torch.strided for each in tensors):
        yield from _chunks(*(each.to_dense() for each in tensors))
    elif first.numel() > CHUNK:
        dimension = next(place for place, size in enumerate(first.shape) if size > 1)
        rows = max(1, CHUNK * first.shape[dimension] // first.numel())
        for parts in zip(*(each.split(rows, dimension) for each in tensors), strict=True):
            yield from _chunks(*parts)
    elif first.numel():
        yield tuple(_widened(each.detach()) for each in tensors)


def _widened(tensor: Any) -> Any:
    if tensor.is_floating_point():
        return tensor.float() if tensor.element_size() < 4 else tensor
    return tensor if tensor.is_complex() else tensor.long()


def _distances(want: Any, got: Any) -> Any:
    if not is_inexact(want):
        return (want.double() - got.double()).abs()
    errors = (want - got).abs()
    if math.isfinite(errors.max()):
        return errors
    agree = (want == got) | (want.isnan() & got.isnan())
    return errors.nan_to_num(math.inf, math.inf).masked_fill(agree, 0)


def _is_beyond(want: Any, got: Any, errors: Any, tolerance: Tolerance) -> Any:
    if not is_inexact(want):
        return want != got
    return errors > tolerance.relative * want.abs().nan_to_num(0, 0, 0) + tolerance.absolute


def _largest(chunk: Any) -> float:
    sizes = chunk.abs()
    largest = float(sizes.max())
    return largest if math.isfinite(largest) else float(sizes.nan_to_num(0, 0, 0).max())
