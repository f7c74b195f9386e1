"""Records each look into the AOTAutograd and FX graph caches, and the code that a hit brings."""

import pickle
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from msgspec.structs import replace

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.caches.causes import cause_of
from jitscope.probes.caches.kernels import KernelLoads, kernel_events
from jitscope.probes.caches.looks import OWN_BYPASS, Look, Looks
from jitscope.probes.caches.stored import add_stored_code
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.probe import Probe
from jitscope.report.builder import ReportBuilder
from jitscope.report.caches import CacheEvent
from jitscope.report.findings import Finding
from jitscope.report.graphs import Graph, Phase
from jitscope.report.kernels import Kernel
from jitscope.report.record import FrameId
from jitscope.traces.cache_keys import digest_of
from jitscope.traces.caches import cache_named, event_of

_NO_LOOKS = "No graph was looked for in a cache. Only `torch.compile` with Inductor has them."
_COUNTED = ("autograd", "fxgraph")

_GRAPH_CACHE_ASKED = Milestone("Inductor looked into the FX graph cache")
_AUTOGRAD_CACHE_ASKED = Milestone("AOTAutograd looked into its cache")
_ENTRY_LOADED = Milestone("Inductor loaded an entry of the FX graph cache")
_GRAPH_STORED = Milestone("Inductor stored a graph that it had built")
_AUTOGRAD_STORED = Milestone("AOTAutograd stored an entry")
_CODE_LOADED = Milestone(
    "Inductor loaded its code", lambda seen: seen.ran("PyCodeCache.load_by_key_path")
)
_COMPILER_RAN = Milestone(
    "Inductor ran the C++ compiler", lambda seen: seen.called("cpp_builder.run_compile_cmd")
)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.phase: Phase | None = None
        """Of the graph that Inductor is compiling."""
        self.key_lines: list[str] = []
        self.code = ("", "")
        self.pending: list[Look] = []
        """Looks into the FX graph cache for the halves of an AOTAutograd entry."""


class CacheProbe(Probe):
    part = "the compile caches"

    def install(self, hooks: Hooks) -> None:
        self._looks = self.recorder.shared(Looks)
        if not self.recorder.settings.caches:
            return
        from torch._dynamo.utils import CompileEventLogger
        from torch._functorch import aot_autograd
        from torch._functorch._aot_autograd import autograd_cache
        from torch._inductor import codecache, compile_fx, cpp_builder, output_code

        self._lineage = self.recorder.shared(Lineage)
        self._thread, self._loads = _Thread(), KernelLoads()
        self._stored: set[str] = set()
        self._options: dict[FrameId | None, tuple[str, ...]] = {}
        self._counts = _torchs_counts()
        hooks.on_close(self._witness)
        with hooks.due_when(milestones.INDUCTOR_RAN):
            hooks.around(compile_fx, "_compile_fx_inner", self._inductor)
        with hooks.due_when(milestones.INDUCTOR_BACKEND_RAN):
            hooks.after(aot_autograd, "should_use_local_autograd_cache", self._autograd_asked)
            hooks.before(torch._TorchCompileInductorWrapper, "__call__", self._backend_called)
        with hooks.due_when(milestones.CACHE_ASKED):
            hooks.before(CompileEventLogger, "instant", self._told)
        with hooks.due_when(_AUTOGRAD_CACHE_ASKED):
            hooks.after(autograd_cache.AOTAutogradCachePickler, "get_hash", self._hashed)
        with hooks.due_when(_GRAPH_CACHE_ASKED):
            hooks.after(codecache.FxGraphCache, "load_with_key", self._graph_sought)
        with hooks.due_when(_ENTRY_LOADED):
            hooks.after(output_code.CompiledFxGraph, "after_deserialization", self._entry_loaded)
        with hooks.due_when(_GRAPH_STORED):
            hooks.after(codecache.FxGraphCache, "_write_to_local_cache", self._written)
        with hooks.due_when(_AUTOGRAD_STORED):
            hooks.after(autograd_cache.AOTAutogradCache, "_write_to_local_cache", self._written)
        with hooks.due_when(_CODE_LOADED):
            hooks.around(codecache.PyCodeCache, "load_by_key_path", self._loads.loading)
        with hooks.due_when(_COMPILER_RAN):
            hooks.around(cpp_builder.CppBuilder, "build", self._loads.building)

    def _witness(self) -> None:
        """By torch's own counters, which owe nothing to our hooks."""
        counts = self._counts = _torchs_counts() - self._counts
        asked = {c: counts[f"{c}_cache_hit"] + counts[f"{c}_cache_miss"] for c in _COUNTED}
        # A compile that fails is counted as a miss too, and stores nothing.
        compiled = self._frames_that_missed()
        stored = {each.event.frame for each in self._looks.all if each.event.key in self._stored}
        for milestone, count in (
            (milestones.CACHE_ASKED, sum(asked.values())),
            (milestones.GRAPH_CACHE_MISSED, compiled),
            (milestones.AUTOGRAD_ENTRY_MADE, counts["autograd_cache_saved"]),
            (_GRAPH_CACHE_ASKED, asked["fxgraph"]),
            (_AUTOGRAD_CACHE_ASKED, asked["autograd"]),
            (_ENTRY_LOADED, counts["fxgraph_cache_hit"]),
            (_AUTOGRAD_STORED, counts["autograd_cache_saved"]),
            (_GRAPH_STORED, torch._inductor.config.fx_graph_cache and compiled & stored),
        ):
            if count and self._all_ended_well:
                self.recorder.witness(milestone)

    def _frames_that_missed(self) -> set[FrameId | None]:
        """The FX graph cache."""
        events = (each.event for each in self._looks.all)
        return {e.frame for e in events if (e.cache, e.outcome) == ("fx_graph", "miss")}

    @property
    def _all_ended_well(self) -> bool:
        """A compile that fails or is interrupted may be counted and never told of."""
        return all(mark.succeeded for mark in self.recorder.clock.marks if mark.event == "dynamo")

    def _inductor(self, *_: Any, **options: Any) -> Observation:
        thread = self._thread
        outer, thread.phase = thread.phase, "backward" if options.get("is_backward") else "forward"
        self._loads.take_latest()
        try:
            yield
        finally:
            thread.phase = outer

    def _backend_called(self, backend: Any, *_: Any, **__: Any) -> None:
        self._options[self.recorder.position.frame] = tuple(backend.config)

    def _autograd_asked(self, is_local: bool) -> None:
        from torch._functorch._aot_autograd.autograd_cache import should_use_remote_autograd_cache

        if not (is_local or should_use_remote_autograd_cache()):
            self._looks.all.append(self._look("autograd_cache_disabled", {}))

    def _hashed(self, _key: str, pickler: Any, details: Any) -> None:
        """Torch 2.14 and later list this key's parts only for their debug log."""
        if type(details).__name__ == "AOTAutogradCacheDetails":
            config = pickle.loads(details.autograd_config).items()
            lines = [f"[{digest_of([str(v)])}] autograd_config[{k}]: {v}" for k, v in config]
            self._thread.key_lines = pickler.debug_lines(details) + lines

    def _entry_loaded(self, _path: str, entry: Any, *_: Any, **__: Any) -> None:
        self._thread.code = entry.source_code, entry.inductor_post_grad_graph_str
        self._lineage.stored_patterns += entry.counter_deltas["pattern_matcher_count"]
        if torch._functorch.config.bundled_autograd_cache:  # It has no key of its own.
            look = self._look("fx_graph_cache_hit", {"time_saved_ns": entry._time_taken_ns})
            phase: Phase = "backward" if entry.fx_kwargs.get("is_backward") else "forward"
            look.event = replace(look.event, phase=phase)
            self._thread.pending.append(look)

    def _graph_sought(self, found: tuple[Any, Any], *_: Any, **__: Any) -> None:
        if self._thread.phase is None:  # Inductor itself tells of its own looks.
            self._thread.pending.append(
                self._look(f"fx_graph_cache_{found[1]['cache_state']}", found[1])
            )

    def _told(self, name: str, metadata: Mapping[str, Any], *_: Any, **__: Any) -> None:
        from torch._inductor.virtualized import V

        cache, thread = cache_named(name), self._thread
        if V.aot_compilation is True:  # AOTInductor uses none of the caches.
            return
        if cache == "fx_graph" and not OWN_BYPASS.is_on:
            self._looks.all.append(self._look(name, metadata))
        elif cache == "autograd":
            lines, halves, thread.key_lines, thread.pending = (
                thread.key_lines,
                thread.pending,
                [],
                [],
            )
            look = self._look(name, {**metadata, "components": lines})
            self._looks.all.append(look)
            if look.event.skipped:
                self._looks.all += halves
                if look.compilation:
                    look.compilation.is_cached = True

    def _written(self, _: None, key: str, *__: Any, **___: Any) -> None:
        self._stored.add(key)

    def _look(self, name: str, facts: Mapping[str, Any]) -> Look:
        thread, compilation = self._thread, self._lineage.thread.compilation
        event = event_of(name, facts, compilation.frame if compilation else None, lambda _: False)
        look = Look(event, compilation, is_local=torch._inductor.config.fx_graph_cache)
        look.tag = torch.compiler.config.cache_key_tag
        if event.outcome == "miss" and event.key in self._looks.damaged:
            self._looks.damaged.remove(event.key)
            event = replace(event, is_damaged=True)
        if event.outcome == "bypass":
            event = replace(event, options=self._options.get(event.frame, ()))
            setting, at = cause_of(event.cache, event.reason, self.recorder.sources)
            event = replace(event, setting=setting, location=at)
        if (seconds := self._looks.unloaded.pop(event.key, None)) is not None:
            event = replace(event, outcome="hit", seconds=seconds, is_orphan=False)
        if event.cache == "fx_graph":
            look.load, lowering = self._loads.take_latest(), self._lineage.thread.lowering
            event = replace(event, phase=thread.phase or event.phase)
            if event.skipped:
                (look.stored, look.stored_graph), thread.code = thread.code, ("", "")
            elif lowering:
                event = replace(event, graph=lowering.graph.id)
        look.event = event
        return look

    def add_so_far(self, preview: ReportBuilder) -> None:
        """Without the code, whose ids are given at the end."""
        events = [each.event for each in self._looks.all.copy()]
        preview.add(*(replace(each, graph=None, config=(), config_digest="") for each in events))

    def finish(self) -> None:
        report = self.recorder.report
        graphs = report.items(Graph)
        kept = {each.id for each in graphs}
        configs: set[str] = set()
        looks, self._looks.all = self._as_if_loaded(self._looks.all), []
        if self.recorder.settings.caches and graphs and not looks:
            report.add(Finding("caches", "info", _NO_LOOKS))
        for look in looks:
            dynamo = look.compilation.dynamo if look.compilation else None
            if (dynamo and dynamo.id not in kept) or look.event.graph not in (None, *kept):
                continue  # Dynamo started the frame again.
            event = self._completed(look, graphs)
            report.add(replace(event, config=()) if event.config_digest in configs else event)
            configs.add(event.config_digest)
            if look.load and event.graph:
                kernels = (each for each in report.items(Kernel) if each.graph == event.graph)
                report.add(*kernel_events(event, look.load, kernels))

    def _as_if_loaded(self, looks: list[Look]) -> list[Look]:
        """An AOTAutograd hit takes the code that it names, whatever a new trace would look for."""
        named: dict[int, list[CacheEvent]] = {}
        for look in looks:
            event = look.event
            if (event.cache, event.outcome) == ("autograd", "hit"):
                named[id(look.compilation)] = [*self._looks.named.get(event.key, ())]
            elif event.cache == "fx_graph":
                waiting = named.get(id(look.compilation), [])
                if hit := next((each for each in waiting if each.phase == event.phase), None):
                    waiting.remove(hit)
                    if hit.key != event.key:
                        look.event = replace(hit, frame=event.frame, graph=event.graph)
        return looks

    def _completed(self, look: Look, graphs: tuple[Graph, ...]) -> CacheEvent:
        event = look.event
        if event.outcome == "miss" and look.is_local:
            return replace(event, is_stored=event.key in self._stored)
        if look.stored:
            return replace(event, graph=add_stored_code(look, self.recorder.report))
        has_pre_grad = any((g.frame, g.stage) == (event.frame, "pre_grad") for g in graphs)
        if event.cache == "autograd" and event.skipped and not has_pre_grad:
            return replace(event, skipped=("pre-grad passes", *event.skipped))
        return event

    def breaches(self, seen: Evidence) -> Iterator[str]:
        is_on = self.recorder.settings.caches and not seen.report.caches
        if is_on and seen.reached(milestones.INDUCTOR_BACKEND_RAN):
            yield "Dynamo gave a graph to Inductor, but no look into a cache was recorded."


def _torchs_counts() -> Counter[str]:
    counters = torch._dynamo.utils.counters
    return sum(
        (counters[each] for each in ("inductor", "aot_autograd") if each in counters), Counter()
    )
