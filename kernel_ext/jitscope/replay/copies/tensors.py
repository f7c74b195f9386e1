"""Copies of a call's tensors, from which each run gets twins of its own."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from jitscope.hooks.peek import is_tensor_subclass
from jitscope.sequences import reach

MAX_BYTES = 8 * 2**30
"""Of the tensors of one call."""

_WHOLE_UP_TO = 2**20
_ALIGNMENT = 64
_HOOK_TABLES = {
    "_backward_hooks": torch.Tensor.register_hook,
    "_post_accumulate_grad_hooks": torch.Tensor.register_post_accumulate_grad_hook,
}


class CannotCopy(BaseException):
    """The message ends a sentence. The user's `except Exception` must not catch it."""


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """For our own work on tensors, which no mode of the user's or of ours should see."""
    with (
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch.inference_mode(False),
        torch.no_grad(),
    ):
        yield


@contextlib.contextmanager
def set_aside(tensors: Sequence[Any]) -> Iterator[None]:
    """Keep the tensors' memory, gradients and version counters as they are now."""
    originals = [(each, each.data, each.grad if each.is_leaf else None) for each in tensors]
    versioned = tuple(each for each in tensors if not each.is_inference())
    with torch.autograd._unsafe_preserve_version_counter(versioned):
        try:
            for tensor, _, gradient in originals:
                if gradient is not None:
                    tensor.grad = gradient.clone()
            yield
        finally:
            for tensor, data, gradient in originals:
                tensor.data = data
                if tensor.is_leaf:
                    tensor.grad = gradient


@dataclass(eq=False)
class _Span:
    """A stretch of a storage, as bytes. Until it is `sealed`, they are the user's own."""

    start: int
    used: tuple[int, int]
    content: Any
    sealed: bool = False


@dataclass(eq=False)
class Kept:
    """One tensor as it was. `original` is held for its identity and its later value."""

    original: Any
    name: str
    span: _Span
    dtype: Any
    geometry: tuple[Any, ...]
    requires_grad: bool
    is_leaf: bool
    gradient: "Kept | None" = None
    hooks: dict[str, list[Any]] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)

    def over(self, content: Any) -> Any:
        tensor = torch.empty(0, dtype=self.dtype, device=content.device)
        offset, shape, stride = self.geometry
        offset += content.storage_offset() // self.dtype.itemsize
        return tensor.set_(content.untyped_storage(), offset, shape, stride)

    def value(self) -> Any:
        """Only to be read."""
        return self.over(self.span.content)


class Tensors:
    def __init__(self) -> None:
        self.kept: dict[int, Kept] = {}
        self.bytes = 0
        self._arrays: list[tuple[int, int, str]] = []
        self._names: Counter[str] = Counter()
        self._spans: dict[int, list[_Span]] = {}

    def keep(self, tensor: Any, name: str) -> Kept:
        if id(tensor) not in self.kept:
            if kind := _unusual_kind(tensor):
                raise CannotCopy(f"`{name}` is {kind}, which cannot be copied")
            span = self._span_of(tensor, name)
            self._names[name] += 1
            name += f" #{self._names[name]}" * (self._names[name] > 1)
            offset = tensor.storage_offset() - span.start // tensor.element_size()
            geometry = max(offset, 0), tuple(tensor.shape), tensor.stride()
            kept = self.kept[id(tensor)] = Kept(
                tensor, name, span, tensor.dtype, geometry, tensor.requires_grad, tensor.is_leaf
            )
            kept.attributes = dict(vars(tensor))
            if tensor.is_leaf:
                tables = {each: getattr(tensor, each) or {} for each in _HOOK_TABLES}
                kept.hooks = {each: list(table.values()) for each, table in tables.items()}
                if tensor.grad is not None:
                    kept.gradient = self.keep(tensor.grad, f"{name}.grad")
        return self.kept[id(tensor)]

    def pinned(self) -> list[Kept]:
        """Those whose identity Dynamo's guards check, as an optimizer's."""
        kinds = ((vars(e.original).get("_dynamo_static_input_type"), e) for e in self.kept.values())
        return [each for kind, each in kinds if kind == "guarded" and each.is_leaf]

    def count(self, size: int) -> None:
        self.bytes += size
        if self.bytes > MAX_BYTES:
            raise CannotCopy(f"its tensors take more than {MAX_BYTES // 2**30} GiB")

    def _span_of(self, tensor: Any, name: str) -> _Span:
        """A batch that is a slice of a whole data set must not cost a copy of all of it."""
        storage, size = tensor.untyped_storage(), tensor.element_size()
        last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
        start = tensor.storage_offset() * size
        end = start + (last + 1) * size if tensor.numel() else start
        spans = self._spans.setdefault(storage._cdata, [])
        for span in spans:
            if span.start <= start and end <= span.start + len(span.content):
                return span
        if storage.nbytes() <= max(_WHOLE_UP_TO, 4 * (end - start)) and not spans:
            start, end = 0, storage.nbytes()
        elif any(span.used[0] < end and start < span.used[1] for span in spans):
            raise CannotCopy(f"`{name}` partly overlaps another view of a much larger tensor")
        used, start = (start, end), start - start % _ALIGNMENT
        self.count(end - start)
        whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
        spans.append(_Span(start, used, whole[start:end]))
        return spans[-1]

    def seal(self, twins: "Twins | None" = None) -> bool:
        """Before the real call changes them. Twins that a run left as they were serve as copies.

        Returns whether it left them all so.
        """
        are_intact = True
        for span in (each for spans in self._spans.values() for each in spans if not each.sealed):
            used = twins.contents.get(span) if twins else None
            is_intact = used is not None and torch.equal(used, span.content)
            span.content, span.sealed = used if is_intact else _cloned(span.content), True
            are_intact &= is_intact or used is None
        return are_intact

    def keep_array(self, array: Any, name: str) -> None:
        self.count(array.nbytes)
        if array.size:
            start = array.__array_interface__["data"][0]
            reaches = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
            low, high = (sum(bound(each, 0) for each in reaches) for bound in (min, max))
            self._arrays.append((start + low, start + high + array.itemsize, name))

    def check_arrays(self) -> None:
        """Each NumPy array is copied on its own, so it must share its memory with nothing."""
        spans = (each for own in self._spans.values() for each in own) if self._arrays else ()
        live = (each.content for each in spans if not each.sealed and each.content.is_cpu)
        tensors = [(each.data_ptr(), each.data_ptr() + len(each), "") for each in live]
        reached, last = 0, ""
        for start, end, name in sorted((*self._arrays, *tensors)):
            if start < reached and (name or last):
                raise CannotCopy(f"the array `{name or last}` shares its memory with another")
            reached, last = max((reached, last), (end, name))


def reaches_a_history(roots: Iterable[Any]) -> bool:
    """Whether a backward from these would need the history that a twin only pretends to have."""

    def earlier(node: Any) -> Iterator[Any]:
        return (each for each, _ in node.next_functions if each)

    starts = (getattr(each, "grad_fn", None) for each in roots)
    return any(
        isinstance(each, _Computed._backward_cls) for each in reach(filter(None, starts), earlier)
    )


class Twins:
    """The tensors of one run. Those that shared memory still do.

    Each of the `borrowed` is its own twin, with other memory. They must have been `set_aside`.
    """

    def __init__(self, *, only_reads: bool = False, borrowed: Iterable[Kept] = ()) -> None:
        self._borrowed = set(borrowed)
        self.contents: dict[_Span, Any] = {}
        self.made: dict[Kept, Any] = {}
        self.leaves: dict[Kept, Any] = {}
        """What each twin's gradient is taken with respect to."""
        self._only_reads = only_reads

    def of(self, kept: Kept) -> Any:
        if kept not in self.made:
            self.made[kept] = self._make(kept)
        return self.made[kept]

    def _make(self, kept: Kept) -> Any:
        span = kept.span
        if span not in self.contents:
            is_shared = self._only_reads and span.sealed
            self.contents[span] = span.content if is_shared else _cloned(span.content)
        if kept in self._borrowed:
            return self._borrow(kept)
        with torch.inference_mode(kept.original.is_inference()):
            twin = kept.over(self.contents[span])
            if type(kept.original) is torch.nn.Parameter:
                twin = torch.nn.Parameter(twin, kept.requires_grad)
        if kept.requires_grad:
            self.leaves[kept] = twin.requires_grad_()
        if not kept.is_leaf:  # The call may change it in place, which a leaf forbids.
            with torch.enable_grad():
                twin = _Computed.apply(twin, [kept.over(self.contents[span])])
        if kept.gradient:
            twin.grad = self.of(kept.gradient)
        for table, hooks in kept.hooks.items():
            for hook in hooks:
                _HOOK_TABLES[table](twin, hook)
        return twin

    def _borrow(self, kept: Kept) -> Any:
        tensor = kept.original
        tensor.data = kept.over(self.contents[kept.span])
        tensor.grad = self.of(kept.gradient) if kept.gradient else None
        if tensor.requires_grad:
            self.leaves[kept] = tensor
        return tensor


class _Computed(torch.autograd.Function):  # type: ignore[misc]
    """Gives a tensor a history. It comes in a list, or autograd would take it for a view."""

    @staticmethod
    def forward(_context: Any, _leaf: Any, boxed: list[Any]) -> Any:
        return boxed[0]

    @staticmethod
    def backward(_context: Any, gradient: Any) -> Any:
        return gradient, None


def _cloned(content: Any) -> Any:
    try:
        return content.clone()
    except torch.OutOfMemoryError:
        raise CannotCopy("there is no memory for a copy of its tensors") from None


def _unusual_kind(tensor: Any) -> str:
    if is_tensor_subclass(tensor):
        return f"a `{type(tensor).__name__}`"
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        return "not a dense tensor"
    if tensor.is_meta or not torch._C._has_storage(tensor):
        return "a tensor with no memory"
    if tensor.numel() and not tensor.untyped_storage().nbytes():
        return "a tensor whose memory was freed"
    return "a lazily conjugated view" if tensor.is_conj() or tensor.is_neg() else ""
