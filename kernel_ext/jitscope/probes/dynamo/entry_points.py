"""Calls of compiled functions, also those that compile nothing and so reach no other probe."""

import inspect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

import torch

from jitscope.hooks import compat
from jitscope.hooks.drift import Evidence
from jitscope.hooks.naming import owner_of
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones, stacks
from jitscope.probes.dynamo.drafts import FrameLog
from jitscope.probes.dynamo.guards import read_guards
from jitscope.probes.dynamo.stance import Entered, Stance
from jitscope.probes.probe import Probe
from jitscope.report.builder import ReportBuilder
from jitscope.report.frames import EntryPoint, ReusedFrame
from jitscope.report.record import FrameId
from jitscope.report.source import Location

_ALWAYS_ASKED = 4


@dataclass
class _Entry:
    name: str
    code: CodeType
    calls: int = 0
    with_graph: int = 0
    disabled_by: str = ""


class EntryPointsProbe(Probe):
    part = "calls of compiled functions"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import eval_frame, utils

        self._eval_frame = eval_frame
        self._originals = utils.orig_code_map
        self._entries: dict[tuple[int, str], _Entry] = {}
        self._awaiting_graph: _Entry | None = None
        self._runs: Counter[int] = Counter()
        self._ran: dict[int, CodeType] = {}
        stance = self.recorder.shared(Stance)
        stance.listen(hooks)
        stance.on_entry, stance.on_graph = self._entered, self._graph_ran

    def add_so_far(self, preview: ReportBuilder) -> None:
        self._hand_over_runs()

    def finish(self) -> None:
        made_here = self._hand_over_runs()
        for key, rewritten in self._ran.copy().items():
            if key not in made_here and (reused := self._reused(rewritten)):
                self.recorder.report.add(reused)
        self.recorder.report.add(*map(self._freeze, self._entries.values()))

    def breaches(self, seen: Evidence) -> Iterator[str]:
        if seen.reached(milestones.FRAME_COMPILED) and not seen.report.entry_points:
            yield "Dynamo compiled a frame, but no call of a compiled function was seen."

    def _hand_over_runs(self) -> set[int]:
        """Returns the ids of the rewritten code that this capture saw being made."""
        made = {id(d.rewritten): d for d in self.recorder.shared(FrameLog).drafts.copy().values()}
        for key in made.keys() & self._runs.copy().keys():
            made[key].runs = self._runs[key]
        return set(made)

    def _entered(self, entered: Entered) -> None:
        if self.recorder.position.exporting:
            return
        name, code = entered
        if (entry := self._entries.get((id(code), name))) is None:
            entry = self._entries[id(code), name] = _Entry(name, code)
        entry.calls += 1
        # Reading torch's settings is slow, and no news while the function runs its graphs.
        if entry.with_graph < entry.calls - 1 or entry.calls <= _ALWAYS_ASKED:
            entry.disabled_by = self._disabled_by()
        self._awaiting_graph = entry

    def _graph_ran(self, rewritten: CodeType) -> None:
        if self.recorder.position.exporting:
            return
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
