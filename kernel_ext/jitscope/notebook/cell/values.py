"""What sort of thing a variable holds, found without running any of the user's code."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

from jitscope.capture import peek
from jitscope.capture.peek import is_a

_SAMPLED_ITEMS = 32
_PLAIN_TYPES = frozenset(
    {int, float, complex, bool, str, bytes, range, slice, type(None), type(...)}
    | {torch.dtype, torch.device, torch.Size, torch.layout, torch.memory_format}
)
_RECORDS = ("SimpleNamespace", "BatchEncoding", "BatchFeature")


def is_plain(value: Any, depth: int = 3) -> bool:
    """Numbers, text, sizes, and lists of them."""
    if type(value) in (list, tuple):
        return depth > 0 and all(is_plain(item, depth - 1) for item in value[:_SAMPLED_ITEMS])
    return type(value) in _PLAIN_TYPES


def tensors_in(value: Any, depth: int = 3, sample: int | None = _SAMPLED_ITEMS) -> Iterator[Any]:
    if is_a(value, torch.Tensor):
        yield value
    elif depth and type(value) not in _PLAIN_TYPES:
        for item in itertools.islice(_items(value), sample):
            yield from tensors_in(item, depth - 1, sample)


def holds_tensor(value: Any, depth: int = 3) -> bool:
    return next(tensors_in(value, depth), None) is not None


def owned_tensors(value: Any) -> Iterable[Any]:
    """All of them, also those of a module or an optimizer."""
    if is_a(value, torch.nn.Module):
        parts = (vars(part) for part in torch.nn.Module.modules(value))
        value = [(part["_parameters"], part["_buffers"]) for part in parts]
    elif is_a(value, torch.optim.Optimizer):
        value = peek.attribute(value, "param_groups")
    return tensors_in(value, sample=None)


def takes_gradient(value: Any) -> bool:
    tensors = owned_tensors(value) if is_a(value, torch.nn.Module) else tensors_in(value)
    with torch._C.DisableTorchFunction():
        return any(tensor.requires_grad for tensor in tensors)


def kind_of(value: Any) -> Hashable:
    """Equal for values with which a statement is split in the same way. This is a hot path."""
    reader = _READERS.get(type(value), _reader_unknown)
    return type(value) if reader is None else reader(value)


def _reader_unknown(value: Any) -> Hashable:
    return _of_subclass(value) if is_a(value, torch.Tensor) else _of_object(value)


def _of_object(value: Any) -> Hashable:
    # A class that is defined in a loop is a new one each time.
    return type.__dict__["__qualname__"].__get__(value if is_a(value, type) else type(value))  # type: ignore[no-any-return]


def _of_subclass(tensor: Any) -> Hashable:
    with torch._C.DisableTorchFunction():
        return type(tensor), tensor.requires_grad


def _of_tensor(tensor: Any) -> Hashable:
    return tensor.requires_grad  # type: ignore[no-any-return]


def _of_sequence(items: Any) -> Hashable:
    return type(items), type(items[0]) if items else None


_READERS: dict[type, Callable[[Any], Hashable] | None] = {
    **dict.fromkeys(_PLAIN_TYPES),
    torch.Tensor: _of_tensor,
    torch.nn.Parameter: _of_tensor,
    list: _of_sequence,
    tuple: _of_sequence,
    dict: lambda items: (dict, type(next(iter(items.values()), None))),
    ModuleType: id,
    BuiltinFunctionType: lambda function: function.__name__,
    FunctionType: lambda function: (function.__qualname__, function.__code__.co_firstlineno),
    MethodType: lambda method: kind_of(method.__func__),
    functools.partial: lambda partial: kind_of(partial.func),
}


def _items(value: Any) -> Iterable[object]:
    if is_a(value, dict):
        return dict.values(value)
    for base in (list, tuple):
        if is_a(value, base):
            return base.__iter__(value)
    is_record = hasattr(type(value), "__dataclass_fields__") or type(value).__name__ in _RECORDS
    fields = peek.attribute(value, "__dict__") if is_record else None
    return fields.values() if isinstance(fields, dict) else ()
