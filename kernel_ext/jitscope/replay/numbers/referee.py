"""Runs eager mode with a float64 shadow of every tensor.

The program sees its usual types, so that it takes the same branches, and its casts still round.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakIdKeyDictionary

from jitscope.replay.numbers import tf32
from jitscope.replay.numbers.watching import Watcher, is_dense, is_random, tensors_in, written_by
from jitscope.replay.trails import Trail

_JITTER = {torch.float32: 8.0, torch.float64: 8.0}
"""In epsilons. Sums in another order lose more than one rounding does. Other types get a half."""
_CANCELLED, _REORDERED = 1e-3, 256
_SUMMING = frozenset(
    (
        "sum",
        "mean",
        "convolution_backward",
        *(f"native_{each}_norm_backward" for each in ("batch", "layer", "group")),
    )
)


class Referee(Watcher):
    """With a `jitter` seed, each result that was rounded is also moved at random, as by other
    rounding. That shows how far the program can amplify it, as when a ReLU's input is near zero.
    Where TF32 is allowed, the factors of a product are rounded to it.

    A narrowing cast is left out if `drops` says so.
    """

    def __init__(self, jitter: int = 0, drops: Callable[[Trail], bool] = lambda _: False) -> None:
        super().__init__()
        self.casts: dict[Trail, None] = {}
        """Where values were cast to fewer than 32 bits."""
        self.saw_sixteen_bits = False
        self.saw_empty = False
        """Memory that was never written is NaN in its shadow."""
        self._jitter, self._drops = jitter, drops
        self._generators: dict[Any, Any] = {}
        self._shadows: Any = WeakIdKeyDictionary()

    def exact(self, tensor: Any) -> Any:
        if not is_dense(tensor) or not tensor.numel():
            return tensor
        with torch._C._DisableTorchDispatch():
            storage = tensor.untyped_storage()
            known = self._shadows.setdefault(storage, {})
            if len(known.get(tensor.dtype, ())) != storage.nbytes() // tensor.element_size():
                whole = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(storage)
                known[tensor.dtype] = whole.to(_wide(tensor.dtype), copy=True)
            view = known[tensor.dtype].as_strided(
                tensor.shape, tensor.stride(), tensor.storage_offset()
            )
            view = view.conj() if tensor.is_conj() else view
            return view._neg_view() if tensor.is_neg() else view

    def run(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        trail, operands = self.trail(), tensors_in(args, kwargs)
        exact = None
        if operands and _is_plain_arithmetic(operator):
            wide_args, wide_kwargs = tree_map(self._widened, (args, kwargs))
            if self._jitter and (places := tf32.factors(operator, args)):
                wide_args = [
                    tf32.rounded(each, truncates=self._jitter == 1) if place in places else each
                    for place, each in enumerate(wide_args)
                ]
            state = torch.get_rng_state() if is_random(operator) else None
            with contextlib.suppress(RuntimeError, IndexError):  # It may have no float64 kernel.
                exact = operator(*wide_args, **wide_kwargs)
            if state is not None and not torch.equal(state, torch.get_rng_state()):
                torch.set_rng_state(state)
                exact = None
        elif operands and _is_gpu_attention(operator):
            exact = self._in_own_precision(operator, args, kwargs)
        result = operator(*args, **kwargs)
        written = written_by(operator, args, kwargs)
        if _is_empty(operator) and is_dense(result) and result.is_floating_point():
            self.saw_empty = True
            self.exact(result).fill_(math.nan)
        self.saw_sixteen_bits |= any(_is_short(each.dtype) for each in tensors_in(result))
        if exact is None and not (written and _returns_nothing(operator) and operands):
            # What it wrote is known only as eager mode has it. A custom one may write anything.
            for tensor in written if _is_torchs(operator) else operands:
                self._shadows.pop(tensor.untyped_storage(), None)
        elif operator is torch.ops.aten._local_scalar_dense.default:
            return exact
        elif operator is torch.ops.aten._to_copy.default:
            self._adopt(result, self._cast(exact, args[0], result, trail), rounds=False)
        elif written:
            for tensor in written if self._jitter else ():
                self._shake(tensor, self.exact(tensor))
        else:
            for real, wide in zip(tree_leaves(result), tree_leaves(exact), strict=False):
                self._adopt(real, wide, rounds=not _only_moves(operator))
                if self._jitter and operator.overloadpacket.__name__ in _SUMMING:
                    self._shake_cancelled(real, operands[0])
        return result

    def _widened(self, value: Any) -> Any:
        return _wide(value) if isinstance(value, torch.dtype) else self.exact(value)

    def _in_own_precision(self, operator: Any, args: Any, kwargs: Any) -> Any:
        """With no float64 kernel, it can still pass on what rounding did to its operands."""

        def narrowed(value: Any) -> Any:
            is_shadowed = is_dense(value) and value.is_floating_point() and 0 not in value.stride()
            if not is_shadowed:
                return value
            return value.new_empty_strided(value.shape, value.stride()).copy_(self.exact(value))

        args, kwargs = tree_map(narrowed, (args, kwargs))
        gpus = [args[0].device] if args[0].is_cuda else []
        # Its dropout is to draw the same mask as the real call's.
        with torch.random.fork_rng(devices=gpus), contextlib.suppress(RuntimeError):
            return operator(*args, **kwargs)
        return None

    def _cast(self, exact: Any, source: Any, result: Any, trail: Trail) -> Any:
        if not result.is_floating_point() or result.dtype == source.dtype:
            return exact
        if result.element_size() > source.element_size() and source.is_floating_point():
            return exact
        if _is_short(result.dtype) and source.is_floating_point():
            self.casts[trail] = None
            if self._drops(trail):
                return exact
        return exact.to(result.dtype).double()

    def _adopt(self, real: Any, wide: Any, *, rounds: bool) -> None:
        if is_dense(real) and is_dense(wide) and real.shape == wide.shape:
            with contextlib.suppress(RuntimeError):  # Its elements may overlap.
                shadow = self.exact(real).copy_(wide)
                if self._jitter and rounds:
                    self._shake(real, shadow)

    def _shake(self, real: Any, shadow: Any) -> None:
        """A result that needed no rounding stays, so that `floor` of a whole number does."""
        if real.is_floating_point() and real.numel():
            noise = self._uniform(real) * torch.finfo(real.dtype).eps * _JITTER.get(real.dtype, 0.5)
            if real.dtype is not torch.float64:
                noise.masked_fill_(shadow == real.double(), 0)
            shadow.mul_(noise.double().add_(1))

    def _shake_cancelled(self, real: Any, terms: Any) -> None:
        """A sum that cancels to nothing is all noise, as a bias's gradient before a batch norm.

        Another order of summing can make it a hundred times as large.
        """
        if is_dense(real) and real.is_floating_point() and 0 < real.numel() < terms.numel():
            shadow, size = self.exact(real), real.double().abs()
            most = _CANCELLED * terms.double().abs().sum() / real.numel()
            is_noise = (size < most) & ((real - shadow).abs() > size / 10)
            spread = (_REORDERED * size.masked_fill(~is_noise, 0).max()).clamp(max=most)
            shadow.add_(self._uniform(real) * spread * is_noise)

    def _uniform(self, like: Any) -> Any:
        if like.device not in self._generators:
            self._generators[like.device] = torch.Generator(like.device).manual_seed(self._jitter)
        noise = torch.empty(like.shape, dtype=torch.float32, device=like.device)
        return noise.uniform_(-1, 1, generator=self._generators[like.device])


def _wide(dtype: Any) -> Any:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def _is_short(dtype: Any) -> bool:
    return bool(dtype.is_floating_point and dtype.itemsize < 4)


def _is_torchs(operator: Any) -> bool:
    return getattr(operator, "namespace", "") in ("aten", "prims")


def _is_plain_arithmetic(operator: Any) -> bool:
    if not _is_torchs(operator):
        return False
    name = operator.overloadpacket.__name__
    if _is_gpu_attention(operator):
        return False
    if is_random(operator):  # Attention is marked so for its dropout, which is mostly off.
        return "attention" in name and "cpu" in name
    return "empty" not in name and torch.Tag.inplace_view not in operator.tags


def _is_gpu_attention(operator: Any) -> bool:
    name = operator.__name__ if _is_torchs(operator) else ""
    return name.startswith("_scaled_dot_product_") and "cpu" not in name


def _is_empty(operator: Any) -> bool:
    return _is_torchs(operator) and "empty" in operator.__name__


def _returns_nothing(operator: Any) -> bool:
    return _is_plain_arithmetic(operator) and not operator._schema.returns


def _only_moves(operator: Any) -> bool:
    """Such a result must stay equal to its source, as a maximum that is then searched for."""
    name = operator.overloadpacket.__name__
    return name in _MOVING


_MOVING = frozenset(
    [
        "clone",
        "cat",
        "stack",
        "index",
        "index_select",
        "gather",
        "embedding",
        "where",
        "masked_fill",
        "amax",
        "amin",
        "max",
        "min",
        "maximum",
        "minimum",
        "sort",
        "topk",
        "relu",
        "neg",
        "abs",
        "flip",
        "roll",
        "repeat",
        "constant_pad_nd",
        "_unsafe_view",
    ]
)
