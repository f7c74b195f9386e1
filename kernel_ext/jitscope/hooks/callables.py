"""Questions about a callable that only torch's private attributes can answer."""

import functools
import inspect
import weakref
from types import FunctionType, MethodType
from typing import Any

import torch

from jitscope.hooks.peek import attribute, is_a

EXPORTING_NAMES = frozenset(
    ("export", "draft_export", "run_decompositions", "aoti_compile_and_package", "aot_compile")
)

_HOOK_TABLES = [
    (f"_{kind}_hooks", f"_global_{kind}_hooks")
    for kind in ("forward", "forward_pre", "backward", "backward_pre")
]
_has_frame: weakref.WeakKeyDictionary[FunctionType, bool] = weakref.WeakKeyDictionary()


def is_compiler(value: object) -> bool:
    """Whether calling this asks for a compile, as `torch.compile` does."""
    if is_a(value, functools.partial):
        return is_compiler(attribute(value, "func"))
    if not is_a(value, FunctionType):
        return False
    home, name = attribute(value, "__module__"), attribute(value, "__qualname__")
    return str(home).partition(".")[0] == "torch" and name.startswith(("compile", "optimize"))


def is_exporter(value: object) -> bool:
    """Whether calling this exports a model, or decomposes or compiles an exported one."""
    if is_a(value, functools.partial):
        return is_exporter(attribute(value, "func"))
    function = value.__func__ if type(value) is MethodType else value
    if not is_a(function, FunctionType):
        return False
    home, name = attribute(function, "__module__"), attribute(function, "__name__")
    return str(home).partition(".")[0] == "torch" and name in EXPORTING_NAMES


def is_compiled(value: Any) -> bool:
    """Whether calling this enters a `torch.compile` of the user's."""
    if is_a(value, functools.partial):
        return is_compiled(value.func)
    if is_a(value, torch.nn.Module):
        return any(
            vars(part).get("_compiled_call_impl") is not None
            or _is_compile_wrapper(attribute(part, "forward"))
            or hasattr(type(part), "_call_lazy_check")  # OptimizedModule
            for part in torch.nn.Module.modules(value)
        )
    return _is_compile_wrapper(value) or _is_compile_wrapper(attribute(type(value), "__call__"))


def is_operator(value: object) -> bool:
    """Whether this is a registered operator, one of torch's own or a custom one."""
    kinds = (torch._ops.OperatorBase, torch._ops.OpOverloadPacket, torch.library.CustomOpDef)
    return is_a(value, kinds)


def entry_function(target: Any) -> FunctionType | MethodType | None:
    """The Python function that calling `target` amounts to, if Dynamo would compile its frame."""
    if is_a(target, torch.nn.Module):
        own = vars(target)
        for table, shared in _HOOK_TABLES:
            if own[table] or getattr(torch.nn.modules.module, shared):
                return None
        if type(target).__call__ is not torch.nn.Module.__call__:
            return None
        target = target.forward
    function = target.__func__ if type(target) is MethodType else target
    if type(function) is not FunctionType:
        return None
    if (has_frame := _has_frame.get(function)) is None:
        has_frame = _has_frame[function] = _is_traced_as_a_frame(function)
    return target if has_frame else None


def _is_traced_as_a_frame(function: FunctionType) -> bool:
    from torch._dynamo import trace_rules

    marked = any(name.startswith(("_dynamo", "_torchdynamo")) for name in vars(function))
    allowed = id(function) in trace_rules._allowed_callable_ids
    is_skipped = inspect.isgeneratorfunction(function) or trace_rules.check(function.__code__)
    return not (marked or allowed or is_skipped)


def global_hooks() -> tuple[int, ...]:
    """The ids of the hooks that run around the forward of every module."""
    shared = torch.nn.modules.module
    return (*shared._global_forward_pre_hooks, *shared._global_forward_hooks)


def forget_entry_functions() -> None:
    """Between captures, a function may be marked or a library allowed."""
    _has_frame.clear()


def _is_compile_wrapper(value: Any) -> bool:
    function = value.__func__ if is_a(value, MethodType) else value
    # Decorators copy these marks, so a decorated compiled function counts too.
    return is_a(function, FunctionType) and "get_compiler_config" in vars(function)


def innermost_backend(wrapped: Any) -> Any:
    """The backend that was given to `torch.compile`, from inside Dynamo's wrappers of it."""
    while hasattr(wrapped, "_torchdynamo_orig_backend"):
        wrapped = wrapped._torchdynamo_orig_backend
    return wrapped
