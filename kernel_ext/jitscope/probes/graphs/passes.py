"""Watches graph passes, and carries origins across their rewrites."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from jitscope.hooks.clock import Mark
from jitscope.hooks.drift import Evidence
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.graphs import describe, pass_milestones
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.graphs.origins import Origin, derive, joined
from jitscope.probes.graphs.pass_log import PassLog
from jitscope.probes.probe import Probe
from jitscope.report.passes import RemovalCause

_CONSTANT_FOLDING = "constant_fold_uniform_value"
_CSE = "common subexpression elimination"


@dataclass
class _RunningPass:
    graph: Any
    name: str
    started: float = field(default_factory=time.perf_counter)
    depth: int = 1
    made: set[Any] = field(default_factory=set)
    """The new nodes that took over from older ones."""


@dataclass
class _Rewrite:
    graph: Any
    pattern: str
    origin: Origin | None
    made: set[Any] = field(default_factory=set)


class _Rewriting(threading.local):
    running: _RunningPass | None = None
    rewrite: _Rewrite | None = None
    is_observed = False


class PassProbe(Probe):
    part = "graph passes"

    def install(self, hooks: Hooks) -> None:
        from torch._functorch import partitioners
        from torch._functorch._aot_autograd import graph_compile
        from torch._inductor import compile_fx, pattern_matcher
        from torch._inductor.fx_passes import joint_graph
        from torch.fx.passes.graph_transform_observer import GraphTransformObserver

        self._lineage = self.recorder.shared(Lineage)
        self._origins = self._lineage.origins
        self._log = self.recorder.shared(PassLog)
        self._thread = _Rewriting()
        self._matches_before, self._patterns_seen = pass_milestones.patterns_applied(), 0
        self._matches_after = self._matches_before
        hooks.on_close(
            self._count_matches
        )  # What `--check` compiles afterwards is not ours to see.
        pass_milestones.witness_settings(self.recorder)
        self.recorder.clock.on_event.append(self._event)
        with hooks.due_when(pass_milestones.PASS_TIMED):
            hooks.after(GraphTransformObserver, "__enter__", self._observer_entered)
            hooks.before(GraphTransformObserver, "__exit__", self._observer_left)
            # This and `_transfer_meta` are where torch extends `from_node` for a pass. Provenance
            # for the whole compile would be slower, and would write its marks into the wrapper.
            hooks.wrap(GraphTransformObserver, "__init__", self._with_provenance)
        for owner, name, milestone in (
            (torch.fx.Graph, "eliminate_dead_code", milestones.AUTOGRAD_TRACED),
            (graph_compile, "tensorify_python_scalars", milestones.INDUCTOR_BACKEND_RAN),
            (joint_graph, "replace_random_passes", pass_milestones.RANDOM_REPLACED),
            (compile_fx, "view_to_reshape", milestones.CODE_GENERATED),
        ):
            with hooks.due_when(milestone):
                hooks.around(owner, name, functools.partial(self._plain_pass, name))
        with hooks.due_when(pass_milestones.CSE_RAN):
            hooks.around(partitioners, "fx_graph_cse", self._merge_duplicates)
        for entry in ("Lowering", "Graph", "Replacement"):  # `breaches` counts the calls of these.
            hooks.around(getattr(pattern_matcher, f"{entry}PatternEntry"), "apply", self._pattern)
        with hooks.due_when(milestones.AUTOGRAD_TRACED):
            hooks.after(torch.fx.Graph, "create_node", self._created)
        with hooks.due_when(pass_milestones.USERS_MOVED):
            hooks.before(torch.fx.Node, "replace_all_uses_with", self._replaced)
        with hooks.due_when(pass_milestones.REPLACEMENT_MADE):
            hooks.wrap(pattern_matcher, "_transfer_meta", self._with_provenance)
            hooks.before(pattern_matcher, "_transfer_meta", self._meta_transferred)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        if seen.reached(milestones.CODE_GENERATED) and not seen.report.passes:
            yield "Inductor generated code, but no pass was recorded."
        matched = self._matches_after - self._matches_before - self._lineage.stored_patterns
        if matched > self._patterns_seen:
            yield f"Inductor applied {matched} patterns, but {self._patterns_seen} were seen."

    def _count_matches(self) -> None:
        self._matches_after = pass_milestones.patterns_applied()

    def _meta_transferred(
        self, new_meta: dict[str, Any], old_node: Any, *_: Any, **__: Any
    ) -> None:
        watch = self._log.thread.watch
        if watch and watch.group != "pre_grad":
            is_extended = self._log.follows(old_node.graph)
            self._lineage.chains.transfer_plain(new_meta, old_node, is_extended=is_extended)

    def _with_provenance(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._log.thread.watch is None:
            return original(*args, **kwargs)
        with _provenance_tracking():
            return original(*args, **kwargs)

    def _observer_entered(self, _: Any, observer: Any) -> None:
        self._thread.is_observed = True
        self._begin(observer.gm.graph, observer.passname)

    def _observer_left(self, observer: Any, *_: Any) -> None:
        self._thread.is_observed = False
        self._end(observer.gm.graph)

    def _event(self, mark: Mark, starting: bool) -> None:
        """Torch starts to time a pass right after entering its observer."""
        if starting and mark.event.startswith("pass.") and not self._thread.is_observed:
            self.recorder.breach(self.part, f"Inductor ran `{mark.name}` unseen.")

    def _plain_pass(self, name: str, subject: Any, *_: Any, **__: Any) -> Observation:
        graph = getattr(subject, "graph", subject)
        self._begin(graph, name)
        try:
            yield
        finally:
            self._end(graph)

    def _begin(self, graph: Any, name: str) -> None:
        """A pass that runs inside another counts as part of it."""
        running = self._thread.running
        if running and running.graph is graph:
            running.depth += 1
        elif running is None and self._log.follows(graph):
            self._log.record(graph)
            self._thread.running = _RunningPass(graph, name or "unnamed pass")

    def _end(self, graph: Any) -> None:
        running = self._thread.running
        if running and running.graph is graph:
            running.depth -= 1
            if running.depth == 0:
                self._thread.running = None
                self._log.record(graph, running.name, time.perf_counter() - running.started)

    def _pattern(self, entry: Any, match: Any, graph: Any, node: Any) -> Observation:
        self._patterns_seen += 1
        watch = self._log.thread.watch
        if watch is None:
            return
        name = _pattern_name(entry, node)
        matched = [*sorted(each for each in match.nodes if each is not node), node]
        sources = [origin for each in matched if (origin := self._origins.get(each))]
        rewrite = _Rewrite(graph, name, derive("pattern", sources, name) if sources else None)
        outer, self._thread.rewrite = self._thread.rewrite, rewrite
        try:
            yield
        finally:
            self._thread.rewrite = outer
        if rewrite.made and getattr(match, "replacement_graph", None) is not None:
            self.recorder.witness(pass_milestones.REPLACEMENT_MADE)
        erased = (each for each in matched if each._erased)
        watch.patterns.update(dict.fromkeys((*erased, *rewrite.made), name))

    def _created(self, node: Any, graph: Any, *_: Any, **__: Any) -> None:
        rewrite = self._thread.rewrite
        if rewrite and rewrite.graph is graph:
            rewrite.made.add(node)
            if rewrite.origin:
                self._origins[node] = rewrite.origin
        elif rewrite:  # The pattern is tracing its replacement.
            self.recorder.witness(pass_milestones.REPLACEMENT_MADE)

    def _replaced(self, old: Any, replace_with: Any, *_: Any, **__: Any) -> None:
        new, watch = replace_with, self._log.thread.watch
        if watch is None or not isinstance(new, torch.fx.Node):
            return
        running, rewrite = self._thread.running, self._thread.rewrite
        name = running.name if running else ""
        cause: RemovalCause = "folded" if name == _CONSTANT_FOLDING else "replaced"
        known, source = self._origins.get(new), self._origins.get(old)
        if rewrite and new in rewrite.made:
            pass
        elif known and not (running and new in running.made):
            cause = "bypassed"
        elif source:
            origin = derive("replaced", [source], name)
            self._origins[new] = joined(known, origin) if known else origin
            if running:
                running.made.add(new)
        watch.fates[old] = cause, new.name

    def _merge_duplicates(self, graph: Any, *_: Any, **__: Any) -> Observation:
        """The partitioner copies the graph, and leaves out each node that repeats another."""
        watch = self._log.thread.watch
        if watch is None or not self._log.follows(graph):
            return
        self._log.record(graph)
        started = time.perf_counter()
        merged = yield
        seconds = time.perf_counter() - started
        edits = []
        for duplicate, survivor in _duplicates(graph, merged):
            watch.fates[duplicate] = "merged", survivor.name
            text = describe.statement_text(
                duplicate.name, duplicate.target, duplicate.args, duplicate.kwargs
            )
            edits.append(self._log.edit(watch, "removed", duplicate, text, ""))
            known, source = self._origins.get(survivor), self._origins.get(duplicate)
            if known and source:
                extra = replace(derive("merged", [source]), edits=(edits[-1].id,))
                self._origins[survivor] = joined(known, extra)
        self._log.add(watch, graph, _CSE, seconds, tuple(edits))


def _duplicates(graph: Any, merged: Any) -> list[tuple[Any, Any]]:
    """Each node that is missing from `merged`, with the node that its users read there."""
    copies = {node.name: node for node in merged.nodes}
    stand_ins: dict[Any, Any] = {}
    for node in reversed(graph.nodes):
        counterpart = copies.get(node.name, stand_ins.get(node))
        if counterpart is not None and any(n.name not in copies for n in node.all_input_nodes):
            for operand, copy in zip(_operands(node), _operands(counterpart), strict=True):
                if operand.name not in copies:
                    stand_ins[operand] = copy
    return [(node, stand_ins[node]) for node in graph.nodes if node in stand_ins]


def _operands(node: Any) -> list[Any]:
    operands: list[Any] = []
    torch.fx.node.map_arg((node.args, node.kwargs), operands.append)
    return operands


def _pattern_name(entry: Any, node: Any) -> str:
    name = getattr(entry, "pattern_name", None) or getattr(
        getattr(entry, "handler", None), "__name__", ""
    )
    return name.strip("_") or f"pattern at {describe.target_text(node.target)}"


@contextlib.contextmanager
def _provenance_tracking() -> Iterator[None]:
    # `config.patch` defines a class on each call, which is too slow for once per rewritten node.
    trace = torch._inductor.config.trace
    level, trace.provenance_tracking_level = trace.provenance_tracking_level, 1
    try:
        yield
    finally:
        trace.provenance_tracking_level = level
