"""What Dynamo's stand-in for a callee says about it. Nothing here realises a lazy variable."""

import functools
import inspect
from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal

from jitscope.hooks import compat
from jitscope.hooks.naming import owner_of, qualified_name, source_name
from jitscope.hooks.peek import attribute, is_a
from jitscope.probes.stacks import is_plumbing
from jitscope.traces.names import in_user_terms

Kind = Literal[
    "function", "module", "class", "higher_order", "autograd", "allowed", "operator", "method",
    "builtin",
]  # fmt: skip

_KINDS: tuple[tuple[str, Kind], ...] = (
    ("TorchHigherOrderOperatorVariable", "higher_order"),
    ("UnspecializedNNModuleVariable", "module"),
    ("NNModuleVariable", "module"),
    ("UserDefinedClassVariable", "class"),
    ("TorchInGraphFunctionVariable", "operator"),
    ("PolyfilledFunctionVariable", "builtin"),
    ("BaseUserFunctionVariable", "function"),
    ("FunctoolsPartialVariable", "function"),
    ("WrapperUserFunctionVariable", "function"),
    ("SkipFunctionVariable", "function"),
    ("UserDefinedObjectVariable", "function"),
)


@dataclass(frozen=True)
class Callee:
    kind: Kind
    name: str
    owner: str = ""
    module: str = ""
    code: CodeType | None = None
    disabled: Literal["", "recursively", "alone"] = ""


@dataclass(frozen=True)
class CallName:
    """`Call` documents the fields."""

    function: str
    owner: str
    wraps: str = ""


def name_of(callee: Callee, inlined: CodeType | None) -> CallName:
    """A call goes by the code that Dynamo was asked to inline, whatever name that has taken on."""
    if inlined is None or callee.disabled:
        return CallName(callee.name, callee.owner)
    name, is_module = inlined.co_name, callee.kind == "module"
    if is_module and (name == callee.name or is_plumbing(inlined)):
        return CallName(name, callee.owner)
    if name == callee.name or not (is_module or callee.code is inlined):
        return CallName(name, owner_of(inlined))
    decorator = inlined.co_qualname.rpartition(".")[0].partition(".")[0]
    wraps = ".".join(filter(None, (callee.owner, callee.name)))
    return CallName(name, owner_of(inlined) or decorator, wraps)


def identify(variable: Any) -> Callee:
    from torch._dynamo import trace_rules

    variable = _realised(variable)
    fields = compat.variable_fields(variable)
    receiver = _realised(fields.get("obj"))
    if "AutogradFunctionVariable" in _lineage(receiver):
        return Callee("autograd", "apply", qualified_name(receiver.fn_cls))
    kind = next((kind for name, kind in _KINDS if name in _lineage(variable)), None)
    value = next((fields[key] for key in ("fn", "value", "wrapper_obj") if key in fields), None)
    if kind == "module":
        path = in_user_terms(source_name(variable.source))
        return Callee(kind, "forward", type(value).__name__, module=path)
    name = next((fields[key] for key in ("name", "method_name") if key in fields), None)
    if isinstance(name, str) and receiver is not None:
        return Callee("method", name, "Tensor" if "TensorVariable" in _lineage(receiver) else "")
    if value is None:
        return Callee(kind or "builtin", _name_from_variable(variable))
    if kind == "operator" and id(value) in trace_rules._allowed_callable_ids:
        kind = "allowed"
    if attribute(value, "_torchdynamo_disable") is True:
        recursive = attribute(value, "_torchdynamo_disable_recursive") is not False
        inner = attribute(value, "_torchdynamo_orig_callable")
        *owner, name = qualified_name(inner).rsplit(".", 2)[-2:]
        reach: Literal["recursively", "alone"] = "recursively" if recursive else "alone"
        return Callee("function", name, "".join(owner), code=_code(inner), disabled=reach)
    *owner, name = qualified_name(value).rsplit(".", 2)[-2:]
    return Callee(kind or "builtin", name, "".join(owner) or _home(value), code=_code(value))


def _realised(variable: Any) -> Any:
    if "LazyVariableTracker" in _lineage(variable) and variable.is_realized():
        return variable.realize()
    return variable


def _lineage(variable: object) -> frozenset[str]:
    kind: Any = type(variable)
    return _base_names(kind)


@functools.cache
def _base_names(kind: type) -> frozenset[str]:
    return frozenset(base.__name__ for base in kind.__mro__)


def _code(function: object) -> CodeType | None:
    code = attribute(function, "__code__")
    return code if isinstance(code, CodeType) else None


def _home(value: object) -> str:
    """The module of a function written in C, by which its users know it: `zlib`, `torch`."""
    home = attribute(value, "__module__")
    if not inspect.isbuiltin(value) or not is_a(home, str) or home == "builtins":
        return ""
    return "torch.nn.functional" if home == "torch._C._nn" else str(home).lstrip("_")


def _name_from_variable(variable: Any) -> str:
    """For stand-ins that hold no object, such as `DictBuiltinVariable` or a nested function."""
    if "BaseUserFunctionVariable" in _lineage(variable):
        return str(variable.get_code().co_name)
    return type(variable).__name__.removesuffix("Variable").removesuffix("Builtin").lower()
