"""All that a call can reach and change, as it was when the call was made.

Objects are not copied, since their identity matters to the user's code and to Dynamo's guards. For
the length of a run each container gets its earlier contents, with twins in place of the tensors.
"""

import array
import collections
import contextlib
import enum
import functools
import random
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy
import torch

from jitscope.hooks import user_code
from jitscope.hooks.paths import is_ours, kind_of_path
from jitscope.hooks.peek import is_a
from jitscope.overrides.sigint import Held
from jitscope.replay.copies import slots
from jitscope.replay.copies.run import ATOMS, HEAP_TYPE, PLAIN_CONTAINERS, Run, copy_of
from jitscope.replay.copies.slots import Slot
from jitscope.replay.copies.tensors import CannotCopy, Tensors, Twins, unobserved

MAX_OBJECTS = 500_000

_BY_VALUE = (
    *(numpy.ndarray, numpy.random.Generator, numpy.random.RandomState),
    *(random.Random, torch.Generator, bytearray, array.array),
)
_MACHINERY = (
    *("torch._dynamo", "torch._inductor", "torch._ops", "torch.fx.graph", "torch.fx.node"),
    *("jitscope", "logging", "threading", "asyncio", "typing", "IPython", "ipykernel", "_pytest"),
)
"""Their objects are no state of the user's, and lead to everything else."""
_FUNCTION_FIELDS = [vars(types.FunctionType)[name] for name in ("__defaults__", "__kwdefaults__")]
_CELL_FIELD = vars(types.CellType)["cell_contents"]

_Visitor = Callable[["State", Any, str], None]


class State:
    def __init__(self) -> None:
        self.tensors = Tensors()
        self.slots: list[Slot] = []
        self.modules: dict[int, str] = {}
        """The name of each `nn.Module`, by its id."""
        self.packages: set[str] = set()
        """Those that the modules' classes come from."""
        self.hooks: set[types.CodeType] = set()
        self.codes: dict[tuple[int, int], tuple[types.CodeType, dict[str, Any]]] = {}
        """The user's functions whose globals are known, with those."""
        self._seen: dict[object, object] = {}
        self._by_value: dict[int, Any] = {}
        self._namespaces: list[tuple[dict[str, Any], str]] = []
        self._words: set[str] = set()
        self._pending: collections.deque[tuple[Any, str]] = collections.deque()
        self._keys: collections.deque[tuple[Any, str]] = collections.deque()
        """These come last, since any other way to them gives a better name."""
        self._run: Run | None = None
        self._visitors: dict[int, _Visitor] = {}
        self._empty: list[Any] = []
        """Most containers are a module's unused hook tables. Each gets a slot once it is filled."""
        self._empty_paths: list[str] = []

    @property
    def containers(self) -> set[int]:
        return {*(id(slot.owner) for slot in self.slots), *map(id, self._empty)}

    @property
    def has_values(self) -> bool:
        """Whether it has arrays or generators, which a run may change unseen."""
        return bool(self._by_value)

    def notice_filled(self) -> None:
        if not any(self._empty):
            return
        for place in reversed([place for place, each in enumerate(self._empty) if each]):
            slot = _slot_of(self._empty.pop(place), self._empty_paths.pop(place))
            slot.kept = [], []
            self.slots.append(slot)
            if self._run:
                self._run.adopt(slot)

    def add(self, roots: Mapping[str, Any]) -> None:
        """Breadth first, so that each thing gets its shortest name."""
        self._pending += ((value, name) for name, value in roots.items())
        with unobserved():
            while queue := self._pending or self._keys:
                self._visit(*queue.popleft())
            self.tensors.check_arrays()
            if self._run:
                self._run.install(self.slots)

    def knows(self, code: types.CodeType, scope: dict[str, Any]) -> bool:
        return (id(code), id(scope)) in self.codes

    def add_globals(self, code: types.CodeType, scope: dict[str, Any]) -> None:
        """Of a function that is about to run. A class has many methods that a call never needs."""
        self.codes[id(code), id(scope)] = code, scope
        for name in global_names(code):
            self._add_global(scope, "", name)
        new = set(code.co_names) - self._words
        self._words |= new
        for namespace, path in self._namespaces:
            for name in sorted(new):
                self._add_global(namespace, path, name)
        self.add({})

    @contextlib.contextmanager
    def as_it_was(self, twins: Twins) -> Iterator[Run]:
        self.notice_filled()
        run = self._run = Run(self.tensors, self._by_value, twins)
        try:
            with unobserved():
                run.install(self.slots)
            yield run
        finally:
            with Held():
                self.notice_filled()
                self._run = None
                run.put_back()

    def _add_global(self, scope: dict[str, Any], path: str, name: str) -> None:
        if (id(scope), name) not in self._seen and not name.startswith("__"):
            self._seen[id(scope), name] = scope
            self._add_slot(slots.Global(scope, path, name))

    def _add_slot(self, slot: Slot) -> None:
        self.slots.append(slot)
        for key, value in slots.pairs(slot.kept):
            if type(value) not in ATOMS and id(value) not in self._seen:
                self._pending.append((value, slot.name_of(key)))
            if type(key) not in ATOMS:
                self._keys.append((key, slot.path))

    def _visit(self, value: Any, path: str) -> None:
        kind = type(value)
        if kind in ATOMS or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if len(self._seen) > MAX_OBJECTS:
            raise CannotCopy(f"it can reach more than {MAX_OBJECTS:,} objects")
        if id(kind) not in self._visitors:
            self._visitors[id(kind)] = self._visitor_for(kind)
        self._visitors[id(kind)](self, value, path)

    @staticmethod
    def _visitor_for(kind: type) -> _Visitor:
        if kind in PLAIN_CONTAINERS:
            return State._visit_container
        by_base: tuple[tuple[Any, _Visitor], ...] = (
            (torch.Tensor, State._visit_tensor),
            (_BY_VALUE, State._keep_value),
            (types.ModuleType, State._visit_namespace),
            (type, State._visit_class),
            (types.FunctionType, State._visit_function),
            (functools._lru_cache_wrapper, State._visit_cache),
        )
        if visitor := next((each for bases, each in by_base if issubclass(kind, bases)), None):
            return visitor
        if _is_machinery(kind) and not issubclass(kind, torch.nn.Module):
            return lambda *_: None
        if _hides_state(kind):
            return State._refuse
        return functools.partial(State._visit_object, fields=_fields_of(kind))

    def _visit_container(self, value: Any, path: str) -> None:
        if value:
            self._add_slot(_slot_of(value, path))
        else:
            self._empty.append(value)
            self._empty_paths.append(path)

    def _visit_tensor(self, tensor: Any, path: str) -> None:
        kept = self.tensors.keep(tensor, path)
        hooks = (hook for table in kept.hooks.values() for hook in table)
        self._pending += ((each, path) for each in (*hooks, *kept.attributes.values()))

    def _visit_class(self, kind: type, path: str) -> None:
        if _is_users_class(kind):
            self._add_slot(slots.ClassAttributes(kind, kind.__name__))
            self._pending += ((base, path) for base in kind.__bases__)

    def _visit_cache(self, wrapper: Any, path: str) -> None:
        cached = user_code.python_function(vars(wrapper).get("__wrapped__"))
        if cached and user_code.is_users(cached):
            raise CannotCopy(f"`{path}` has an `lru_cache`, which cannot be copied")

    def _refuse(self, value: Any, path: str) -> None:
        raise CannotCopy(f"`{path}` is a `{type(value).__name__}`, whose state cannot be copied")

    def _keep_value(self, value: Any, path: str) -> None:
        if value is not torch.default_generator and value is not vars(random)["_inst"]:
            if is_a(value, numpy.ndarray):
                self.tensors.keep_array(value, path)
            self._by_value[id(value)] = copy_of(value, path)

    def _visit_namespace(self, module: types.ModuleType, path: str) -> None:
        namespace = vars(module)
        file = namespace.get("__file__")
        if type(file) is str and kind_of_path(file) == "user" and not is_ours(file):
            self._namespaces.append((namespace, path))
            for name in sorted(self._words):
                self._add_global(namespace, path, name)

    def _visit_function(self, function: Any, path: str) -> None:
        if "_torchdynamo_orig_callable" in vars(function) and "fn" in function.__code__.co_freevars:
            self._pending.append((vars(function)["_torchdynamo_orig_callable"], path))
            return
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            if id(cell) not in self._seen:
                self._seen[id(cell)] = cell
                self._add_slot(slots.Field(cell, name, _CELL_FIELD))
        if user_code.is_users(function):
            self._add_slot(slots.Items(vars(function), path, are_attributes=True))
            for descriptor in _FUNCTION_FIELDS:
                self._add_slot(slots.Field(function, path, descriptor))

    def _visit_object(self, value: Any, path: str, fields: list[Any]) -> None:
        if is_a(value, torch.nn.Module):
            self._note_module(value, path)
        else:
            self._pending += _parts_of(value, path)
        if is_a(value, (dict, list, set, collections.deque)):
            self._add_slot(_slot_of(value, path))
        self._pending.append((type(value), path))
        if (attributes := attributes_of(value)) is not None and id(attributes) not in self._seen:
            self._seen[id(attributes)] = attributes
            self._add_slot(slots.Items(attributes, path, are_attributes=True))
        for descriptor in fields:
            self._add_slot(slots.Field(value, f"{path}.{descriptor.__name__}", descriptor))

    def _note_module(self, module: Any, path: str) -> None:
        self.modules[id(module)] = path.removesuffix("._orig_mod")
        self.packages.add(str(type(module).__module__).partition(".")[0])
        own = vars(module)
        for hook in (
            *own.get("_forward_hooks", {}).values(),
            *own.get("_forward_pre_hooks", {}).values(),
        ):
            if function := user_code.python_function(hook):
                self.hooks.add(function.__code__)


@functools.lru_cache(maxsize=1024)
def global_names(code: types.CodeType) -> tuple[str, ...]:
    steps = user_code.instructions(code)
    return tuple(dict.fromkeys(each.argval for each in steps if each.opname.endswith("_GLOBAL")))


def attributes_of(value: Any) -> dict[str, Any] | None:
    read: Any = threading.local if is_a(value, threading.local) else object
    try:
        found = read.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return None
    return found if is_a(found, dict) else None


def _slot_of(container: Any, path: str) -> Slot:
    return (slots.Items if is_a(container, dict) else slots.Elements)(container, path)


def _parts_of(value: Any, path: str) -> list[tuple[Any, str]]:
    """What an object that cannot be changed leads to."""
    if is_a(value, tuple | frozenset):
        return [(each, f"{path}[{place}]") for place, each in enumerate(value)]
    parts: tuple[Any, ...] = ()
    if type(value) is types.MethodType:
        parts = value.__self__, value.__func__
    elif type(value) is types.BuiltinMethodType:
        parts = (value.__self__,)
    elif is_a(value, functools.partial):
        parts = value.func, value.args, value.keywords
    elif type(value) in (staticmethod, classmethod):
        parts = (value.__func__,)
    elif type(value) is property:
        parts = value.fget, value.fset
    elif is_a(value, weakref.ref):
        parts = (weakref.ref.__call__(value),)
    return [(each, path) for each in parts]


def _is_machinery(kind: type) -> bool:
    return f"{kind.__module__}.".startswith(tuple(f"{name}." for name in _MACHINERY))


def _is_users_class(kind: type) -> bool:
    if not kind.__flags__ & HEAP_TYPE or issubclass(kind, enum.Enum) or _is_machinery(kind):
        return False
    home = sys.modules.get(kind.__module__)
    file = vars(home).get("__file__") if home else None
    if type(file) is str:
        return kind_of_path(file) == "user"
    return home is None or kind.__module__ == "__main__"


def _hides_state(kind: type) -> bool:
    """A native iterator moves on unseen, and TorchScript keeps its tensors in C++."""
    advance = next(
        (vars(base)["__next__"] for base in kind.__mro__ if "__next__" in vars(base)), None
    )
    return type(advance) is types.WrapperDescriptorType or issubclass(kind, torch._C.ScriptObject)


def _fields_of(kind: type) -> list[Any]:
    declaring = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    return [e for own in declaring for e in own.values() if type(e) is types.MemberDescriptorType]
