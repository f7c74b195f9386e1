"""Compiles that neither see nor disturb what Dynamo has cached for the user.

Dynamo keeps cache entries and skip marks on code objects, and remembers sizes in a global table.
Inside an `Isolation`, lookups use a backend identity of our own, so they miss the user's entries;
only our entries count as earlier compiles; and sizes go into a private table. `close` takes back
all that those compiles left behind.
"""

import contextlib
import copy
import functools
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from types import CodeType
from typing import Any

import torch

from jitscope.hooks import compat
from jitscope.hooks.callables import innermost_backend
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones
from jitscope.probes.dynamo.stance import Entered, Stance
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder

_REMEMBERED_CALLBACKS = 256


class _Depth(threading.local):
    isolated = 0


class _Identity:
    """Stands for a backend in cache lookups, and equals no other."""

    def __init__(self, backend: object) -> None:
        self.backend = backend

    def __call__(self) -> None:
        raise NotImplementedError("Torch only checks that a backend is callable")


class Isolation:
    def __init__(self, recorder: Recorder) -> None:
        self._stance = recorder.shared(Stance)
        self._callbacks: dict[int, Any] = {}
        self._depth = _Depth()
        self._identities: list[_Identity] = []
        self._compile_ids: set[object] = set()
        self._touched: dict[int, CodeType] = {}
        self._installed: list[tuple[dict[str, object], set[str]]] = []
        self._cleanups: list[list[Callable[[], None]]] = []
        self._shares_imports = False
        self._sizes: Any = None

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import convert_frame
        from torch._dynamo.symbolic_convert import TensorifyState

        # Floats that one compile had to make constant are remembered by name for all others.
        TensorifyState.clear()
        hooks.on_close(TensorifyState.clear)
        hooks.on_close(self._close)
        self._stance.listen(hooks)
        self._stance.choose_callback = self._own_callback
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.replace(convert_frame, "_compile", self._compile)
            hooks.replace(convert_frame, "compute_cache_size", self._own_cache_size)
            hooks.before(convert_frame, "is_generator", self._touch)
        with hooks.due_when(milestones.RECOMPILED):
            hooks.replace(
                convert_frame, "get_and_maybe_log_recompilation_reasons", self._own_reasons
            )

    @property
    def is_entered(self) -> bool:
        return bool(self._depth.isolated)

    def assume_seen(self, sizes: dict[Any, Any]) -> None:
        """Start from what `sizes_seen_by` gave, so that the same sizes and numbers are dynamic."""
        from torch._dynamo import pgo

        self._sizes = defaultdict(pgo.CodeState, {**(self._sizes or {}), **sizes})

    def __enter__(self) -> None:
        self._depth.isolated += 1

    def __exit__(self, *_: object) -> None:
        self._depth.isolated -= 1

    def _own_callback(self, callback: Any, entered: Entered | None) -> Any:
        if not self._depth.isolated or not callable(callback):
            return callback
        if entered:
            self._unmark(entered[1])
        if (own := self._callbacks.get(id(callback))) is None:
            if len(self._callbacks) == _REMEMBERED_CALLBACKS:
                self._callbacks.clear()
            own = self._callbacks[id(callback)] = self._with_own_identity(callback)
        return own

    def _with_own_identity(self, callback: Any) -> Any:
        backend = innermost_backend(callback)
        identity = next((each for each in self._identities if each.backend == backend), None)
        if identity is None:
            identity = _Identity(backend)
            self._identities.append(identity)
        # A partial puts no Python frame above the callback, where torch looks for `disable`.
        own = functools.partial(callback)
        own._torchdynamo_orig_backend = identity  # type: ignore[attr-defined]
        return own

    def _unmark(self, code: CodeType) -> None:
        """Let a function be traced again though it was skipped, or reached its limit, before."""
        if id(code) not in self._touched:
            self._touched[id(code)] = code
            compat.set_frame_action(code, "DEFAULT")

    def _touch(self, code: CodeType) -> None:
        if self._depth.isolated:
            self._touched[id(code)] = code

    def _is_ours(self, entry: Any) -> bool:
        if not compat.is_live(entry):  # An entry whose object was freed has lost its backend.
            return entry.compile_id in self._compile_ids
        return any(entry.backend is identity for identity in self._identities)

    def _only_ours(self, entries: Any) -> Any:
        return compat.entries_like(entries, list(filter(self._is_ours, compat.entry_list(entries))))

    def _own_cache_size(self, original: Callable[..., Any], frame: Any, *rest: Any) -> Any:
        if self._depth.isolated:
            return original(frame, self._only_ours(rest[0]))
        return original(frame, *rest)

    def _own_reasons(self, original: Callable[..., Any], entries: Any, *a: Any, **k: Any) -> Any:
        return original(self._only_ours(entries) if self._depth.isolated else entries, *a, **k)

    def _compile(
        self, original: Callable[..., Any], code: CodeType, scope: Any, *args: Any, **kwargs: Any
    ) -> Any:
        __tracebackhide__ = True
        from torch._dynamo import pgo
        from torch._dynamo.utils import CleanupManager

        if not self._depth.isolated:
            self._shares_imports = True
            return original(code, scope, *args, **kwargs)
        if self._sizes is None:
            self._sizes = defaultdict(pgo.CodeState)
        users_sizes, pgo._CODE_STATE = pgo._CODE_STATE, self._sizes
        names_before = set(scope)
        try:
            result = original(code, scope, *args, **kwargs)
            if result.guarded_code is not None:
                self._compile_ids.add(result.guarded_code.compile_id)
                self._cleanups.append(CleanupManager.instance.get(result.guarded_code.code, []))
            return result
        finally:
            pgo._CODE_STATE = users_sizes
            self._installed.append((scope, set(scope) - names_before))

    def _close(self) -> None:
        # Torch deletes these globals when the code dies, and 2.11 raises if they are gone by then.
        for cleanups in self._cleanups:
            while cleanups:
                with contextlib.suppress(KeyError):
                    cleanups.pop()()
        eval_frame = torch._C._dynamo.eval_frame
        for code in self._touched.values():
            entries = compat.cache_entries(code)
            ours = list(filter(self._is_ours, entries))
            if len(ours) == len(entries):
                eval_frame.reset_code(code)
                continue
            compat.set_frame_action(code, "DEFAULT")
            for entry in filter(compat.is_live, ours):
                compat.invalidate(entry, _retired_guards())
        for scope, names in self._installed:
            for name in names:
                if not (self._shares_imports and name.startswith("__import_")):
                    scope.pop(name, None)
        for held in (self._touched, self._installed, self._identities, self._callbacks):
            held.clear()


class IsolationOverride(Probe):
    part = "isolation from earlier compiles"

    def install(self, hooks: Hooks) -> None:
        self.recorder.shared(Isolation).install(hooks)


def sizes_seen_by(code: CodeType) -> dict[Any, Any]:
    """A copy of what Dynamo remembers of a function's sizes and numbers, while it compiles it."""
    from torch._dynamo import pgo

    place = code.co_name, code.co_firstlineno
    table = (pgo._CODE_STATE or {}).items()
    return {k: copy.deepcopy(seen) for k, seen in table if (k.name, k.firstlineno) == place}


def forget_sizes_seen_in(filename: str) -> None:
    """A cell that runs again has the same file name, and would start out dynamic."""
    from torch._dynamo import pgo

    table = pgo._CODE_STATE or {}
    for key in [key for key in table if key.filename == filename]:
        del table[key]


def _retired_guards() -> Any:
    from torch._dynamo.guards import DeletedGuardManagerWrapper

    guards = DeletedGuardManagerWrapper("This entry was made for a jitscope report")
    # An entry cannot be removed. One that is tied to an object that no frame holds does not count
    # toward the recompile limit.
    guards.id_matched_objs = {"<jitscope>": weakref.ref(Isolation)}
    return guards
