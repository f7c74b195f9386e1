"""Short names for the user's objects. Calls no `repr` of theirs."""

import enum
import types
from typing import Any

import torch

from jitscope.hooks.peek import attribute, is_a, is_known

MAX_TEXT = 80
_PLAIN_TYPES = (int, float, complex, bool, str, bytes, type(None), torch.dtype, torch.device, range)


def source_name(source: Any) -> str:
    """Dynamo's path to a value. It is empty for none, and for one that only the frame has."""
    try:
        return str(source.name) if source else ""
    except NotImplementedError:
        return ""


def clipped(text: str, limit: int = MAX_TEXT) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def owner_of(code: types.CodeType) -> str:
    """The class in which a function was defined, if any."""
    *outer, _ = code.co_qualname.split(".")
    return outer[-1] if outer and not outer[-1].startswith("<") else ""


def qualified_name(value: object) -> str:
    name = attribute(value, "__qualname__")
    if not isinstance(name, str):
        name = attribute(value, "__name__")
    if not isinstance(name, str):
        name = type(value).__name__
    return name.rpartition("<locals>.")[2].removeprefix("_VariableFunctionsClass.")


def describe(value: object) -> str | None:
    """A value in a few words, or None if it is unknown. Tensors give no element away."""
    if not is_known(value):
        return None
    if type(value) is str:  # A quote that is left open would swallow the sentence around it.
        return repr(clipped(value))
    if _is_plain(value):
        return clipped(repr(value))
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value._name_}"
    if isinstance(value, types.CodeType):
        return f"code of {value.co_qualname.rpartition('<locals>.')[2]}"
    for kind, word in (
        (types.FunctionType, "function"),
        (types.BuiltinFunctionType, "function"),
        (types.MethodType, "bound method"),
        (types.ModuleType, "module"),
        (type, "class"),
    ):
        if is_a(value, kind):
            named = attribute(value, "__func__") if kind is types.MethodType else value
            return f"{word} {qualified_name(named)}"
    return f"{type(value).__name__} object"


def _is_plain(value: object, depth: int = 2) -> bool:
    if type(value) in (tuple, list, set, frozenset, torch.Size):
        assert isinstance(value, tuple | list | set | frozenset)
        return depth > 0 and len(value) <= 16 and all(_is_plain(v, depth - 1) for v in value)
    return type(value) in _PLAIN_TYPES and not (isinstance(value, int) and value.bit_length() > 256)
