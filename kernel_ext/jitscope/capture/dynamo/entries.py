"""Calls of compiled functions, also those that compile nothing and so reach no other probe."""

import inspect
import sys
from collections import Counter
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

import torch

from jitscope.capture import compat, stacks
from jitscope.capture.dynamo.drafts import FrameLog
from jitscope.capture.dynamo.guards import read_guards
from jitscope.capture.hooks import Hooks
from jitscope.capture.naming import owner_of, qualified_name
from jitscope.capture.paths import is_ours
from jitscope.capture.peek import attribute, is_a
from jitscope.capture.probe import Probe
from jitscope.report.frames import EntryPoint, ReusedFrame
from jitscope.report.record import FrameId
from jitscope.report.source import Location

_GRAPH_CALL = "do not trace Dynamo-compiled graph"
"""The reason that torch gives `disable` when it wraps a backend's result."""


@dataclass
class _Entry:
    name: str
    code: CodeType
    calls: int = 0
    with_graph: int = 0
    disabled_by: str = ""


class EntriesProbe(Probe):
    part = "calls of compiled functions"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import eval_frame, utils

        self._eval_frame = eval_frame
        self._originals = utils.orig_code_map
        self._entries: dict[tuple[int, str], _Entry] = {}
        self._awaiting_graph: _Entry | None = None
        self._runs: Counter[int] = Counter()
        self._ran: dict[int, CodeType] = {}
        # Torch asks for the stance on entering a compiled function, and again for each graph.
        hooks.before(eval_frame, "_callback_from_stance", self._stance_asked)

    def preview(self) -> dict[str, Any]:
        self._hand_over_runs()
        return {}

    def finish(self) -> None:
        made_here = self._hand_over_runs()
        for key, rewritten in self._ran.copy().items():
            if key not in made_here and (reused := self._reused(rewritten)):
                self.recorder.add("reused", reused)
        self.recorder.add("entry_points", *map(self._freeze, self._entries.values()))

    def _hand_over_runs(self) -> set[int]:
        """Returns the ids of the rewritten code that this capture saw being made."""
        made = {id(d.rewritten): d for d in self.recorder.shared(FrameLog).drafts.copy().values()}
        for key in made.keys() & self._runs.copy().keys():
            made[key].fields["runs"] = self._runs[key]
        return set(made)

    def _stance_asked(self, callback: Any) -> None:
        if self.recorder.position.frame is not None:
            return  # The compiler's own calls, of which there are many.
        asker = torch_caller()
        if callback is None:
            caller = asker.f_back
            if caller and caller.f_code in self._originals and _is_graph_call(asker):
                self._graph_ran(caller.f_code)
        elif entered := entered_function(asker):
            name, code = entered
            entry = self._entries.setdefault((id(code), name), _Entry(name, code))
            entry.calls += 1
            entry.disabled_by = self._disabled_by()
            self._awaiting_graph = entry

    def _graph_ran(self, rewritten: CodeType) -> None:
        self._ran[id(rewritten)] = rewritten
        self._runs[id(rewritten)] += 1
        if self._awaiting_graph:
            self._awaiting_graph.with_graph += 1
            self._awaiting_graph = None

    def _disabled_by(self) -> str:
        if torch._dynamo.config.disable:
            return "torch._dynamo.config.disable (or TORCH_COMPILE_DISABLE=1)"
        stance = self._eval_frame._stance.stance
        return f"torch.compiler.set_stance({stance!r})" if "eager" in stance else ""

    def _reused(self, rewritten: CodeType) -> ReusedFrame | None:
        code = self._originals.get(rewritten)
        entry = next((e for e in compat.cache_entries(code) if e.code is rewritten), None)
        if entry is None or not compat.is_live(entry):
            return None
        return ReusedFrame(
            FrameId(self.recorder.new_id()),
            stacks.function_name(code),
            self._definition(code),
            owner_of(code),
            runs=self._runs[id(rewritten)],
            guards=read_guards(self.recorder, entry.guard_manager),
        )

    def _definition(self, code: CodeType) -> Location | None:
        return None if stacks.is_plumbing(code) else stacks.definition(self.recorder.sources, code)

    def _freeze(self, entry: _Entry) -> EntryPoint:
        live = sum(map(compat.is_live, compat.cache_entries(entry.code)))
        return EntryPoint(
            entry.name,
            self._definition(entry.code),
            calls=entry.calls,
            eager_calls=entry.calls - entry.with_graph,
            generator=bool(entry.code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE)),
            disabled_by=entry.disabled_by,
            at_limit=live >= torch._dynamo.config.recompile_limit,
        )


def torch_caller() -> FrameType:
    """The frame that called the hook which is now running."""
    frame = sys._getframe(1)
    while frame.f_back and is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def entered_function(wrapper: FrameType) -> tuple[str, CodeType] | None:
    """The name and code of the function that torch's `compile_wrapper` is about to call."""
    if wrapper.f_code.co_name != "compile_wrapper":
        return None
    function = wrapper.f_locals["fn"]
    module = next(
        (
            candidate
            for candidate in (attribute(function, "__self__"), attribute(function, "__wrapped__"))
            if is_a(candidate, torch.nn.Module)
        ),
        None,
    )
    code = function.__code__
    if module is not None and code.co_name.endswith("_call_impl"):
        code = getattr(attribute(module, "forward"), "__code__", code)
    return qualified_name(function) if module is None else type(module).__name__, code


def _is_graph_call(wrapper: FrameType) -> bool:
    return getattr(wrapper.f_locals.get("self"), "msg", None) == _GRAPH_CALL
