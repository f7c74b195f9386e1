"""Tells computation from set-up by what is being called, without calling it."""

import enum
import functools
import inspect
import sys
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

from jitscope.hooks import callables, peek, user_code
from jitscope.hooks.peek import is_a
from jitscope.notebook.cell import vocabulary
from jitscope.notebook.cell.showing import only_shows
from jitscope.notebook.cell.values import holds_tensor, takes_gradient

_OPERATOR_HOMES = (
    "torch.functional",
    "torch.nn.functional",
    "torch._C._nn",
    "torch._C._linalg",
    "torch._C._fft",
    "torch._C._special",
    "einops",
)
_HIGHER_ORDER_HOMES = (
    "torch._higher_order_ops",
    "torch.nn.attention.flex_attention",
    "torch.utils.checkpoint",
)
_HIGHER_ORDER = {"cond", "while_loop", "functional_call"}
_TRANSFORMS = {"vmap", "grad", "grad_and_value", "jacrev", "jacfwd", "hessian"}
_UNTRACEABLE = {"mark_dynamic", "maybe_mark_dynamic", "mark_unbacked", "mark_static_address"}
"""Dynamo refuses these outright, so a function that uses them prepares inputs."""
_QUESTIONS = {"equal", "allclose", "numel", "save", "manual_seed", "result_type", "typename"}
_QUESTIONS |= {"seed", "initial_seed"}
_PURE_BUILTINS = (len, range, isinstance, slice, round, divmod, min, max, str)
_CASTS = (float, int, bool)
_COLLECTING_BUILTINS = (list, tuple, dict, zip, enumerate, reversed)
_ARITHMETIC_BUILTINS = (sum, abs, pow)


class Use(enum.Enum):
    """What a callable is for."""

    OPERATOR = enum.auto()
    """A tensor operation of torch's own."""
    ROUTINE = enum.auto()
    """An operation that runs code of the user's, such as a custom one or `torch.cond`."""
    TRANSFORM = enum.auto()
    """It makes a function of a function, as `torch.vmap` does."""
    FACTORY = enum.auto()
    MODEL = enum.auto()
    FUNCTION = enum.auto()
    """Python code that computes if it is given tensors."""
    SHOWING = enum.auto()
    """Python code that only prints, plots or logs."""
    GENERATOR = enum.auto()
    COMPILED = enum.auto()
    """It is, or it reaches, a `torch.compile` of the user's."""
    CLASS = enum.auto()
    COLLECTING = enum.auto()
    PURE = enum.auto()
    CAST = enum.auto()
    OTHER = enum.auto()


def use_of(callee: Any) -> Use:
    if is_a(callee, functools.partial):
        return use_of(callee.func)
    if callables.is_compiler(callee) or callables.is_compiled(callee):
        return Use.COMPILED
    if is_a(callee, torch.nn.Module):
        return Use.MODEL
    if callables.is_operator(callee):
        return Use.ROUTINE
    if _among(callee, _ARITHMETIC_BUILTINS):
        return Use.OPERATOR
    if _among(callee, _CASTS):
        return Use.CAST
    if _among(callee, _COLLECTING_BUILTINS):
        return Use.COLLECTING
    if _among(callee, _PURE_BUILTINS) or peek.attribute(callee, "__module__") == "math":
        return Use.PURE
    if is_a(callee, type):
        return Use.CLASS
    if is_a(callee, MethodType | BuiltinMethodType):
        owner, name = callee.__self__, peek.attribute(callee, "__name__")
        if is_a(callee, MethodType):
            name = peek.attribute(callee.__func__, "__name__")
        if is_a(owner, type) and issubclass(owner, torch.autograd.Function):
            return Use.ROUTINE
        manages = (
            is_a(owner, torch.nn.Module) and name != "forward" and name in vars(torch.nn.Module)
        )
        if manages or is_a(owner, torch.optim.Optimizer):
            return Use.OTHER
        if is_a(owner, torch.nn.Module) and name == "forward":
            return use_of(owner)
    home, name = peek.attribute(callee, "__module__"), peek.attribute(callee, "__name__")
    if isinstance(home, str) and home.partition(".")[0] in ("torch", "einops"):
        return _use_in_torch(home, name if isinstance(name, str) else "")
    return _use_of_python(callee)


def computes_unaided(callee: Any) -> bool:
    """Whether a function that is given no tensor works on tensors or models that it can reach."""
    function = user_code.python_function(callee)
    if function is None or not user_code.is_users(function):
        return False
    if user_code.words(function.__code__) & {*vocabulary.RANDOM_FACTORIES, "manual_seed"}:
        return False  # It makes data, which has to follow the seed.
    return any(holds_tensor(each) or is_a(each, torch.nn.Module) for each in _in_reach(callee))


def may_give_gradient(callee: Any, depth: int = 3) -> bool:
    """Whether a call can need a gradient though its arguments need none. This is an estimate."""
    if is_a(callee, torch.nn.Module):
        return takes_gradient(callee)
    return any(
        takes_gradient(each)
        or (depth and is_a(each, FunctionType) and may_give_gradient(each, depth - 1))
        for each in (*_in_reach(callee), peek.attribute(callee, "__self__"))
    )


def _in_reach(callee: Any) -> tuple[object, ...]:
    function = user_code.python_function(callee)
    bound = (*callee.args, *callee.keywords.values()) if is_a(callee, functools.partial) else ()
    is_users = function is not None and user_code.is_users(function)
    return (*user_code.reached(function).values(), *bound) if function and is_users else bound


def _among(callee: object, builtins: tuple[object, ...]) -> bool:
    return any(callee is each for each in builtins)


def _use_in_torch(home: str, name: str) -> Use:
    if home.startswith(_HIGHER_ORDER_HOMES) or name in _HIGHER_ORDER:
        return Use.ROUTINE
    if home.startswith(("torch.func", "torch._functorch")) and name in _TRANSFORMS:
        return Use.TRANSFORM
    if home != "torch" and not home.startswith(_OPERATOR_HOMES):
        return Use.OTHER
    if name in vocabulary.FACTORIES | vocabulary.RANDOM_FACTORIES | vocabulary.LOADERS:
        return Use.FACTORY
    asks = name in _QUESTIONS or name.startswith(("is_", "set_", "get_", "use_", "_check"))
    return Use.OTHER if asks else Use.OPERATOR


def _exports(function: FunctionType, depth: int = 2) -> bool:
    """Whether it calls `torch.export`, by itself or through the functions that it names."""
    reached, words = user_code.reached(function).values(), user_code.words(function.__code__)
    names = (str(peek.attribute(each, "__name__")) for each in reached if is_a(each, ModuleType))
    in_torch = any(name.partition(".")[0] == "torch" for name in (*names, *words))
    if (in_torch and words & callables.EXPORTING_NAMES) or "run_decompositions" in words:
        return True
    inner = (each for each in reached if is_a(each, FunctionType) and each is not function)
    return any(
        callables.is_exporter(each)
        or (depth and _is_beside(each, function) and _exports(each, depth - 1))
        for each in inner
    )


def _is_beside(one: FunctionType, other: FunctionType) -> bool:
    return user_code.is_users(one) or one.__globals__ is other.__globals__


def _use_of_python(callee: Any) -> Use:
    function = user_code.python_function(callee)
    if function is None:
        return Use.OTHER
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        return Use.OTHER
    if _exports(function):
        return Use.OTHER
    is_generator = inspect.isgeneratorfunction(function)
    if user_code.is_users(function):
        reached, words = user_code.reached(function).values(), user_code.words(function.__code__)
        compiles = "compile" in words and any(value is torch for value in reached)
        if compiles or any(callables.is_compiler(v) or callables.is_compiled(v) for v in reached):
            return Use.COMPILED
        if _UNTRACEABLE & words:
            return Use.OTHER
        if is_generator:
            return Use.GENERATOR
    else:
        # A library that never imports torch plots, logs or loads.
        home = sys.modules.get(function.__module__)
        knows_torch = home is not None and any(v is torch for v in list(vars(home).values()))
        if not knows_torch or is_generator or function.__module__.partition(".")[0] == "jitscope":
            return Use.OTHER
    return Use.SHOWING if only_shows(callee) else Use.FUNCTION
