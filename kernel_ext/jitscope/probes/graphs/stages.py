"""Captures the graph at each stage: Dynamo, pre-grad, AOTAutograd and post-grad."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from msgspec import structs

from jitscope.hooks import compat
from jitscope.hooks.callables import innermost_backend
from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.graphs import partition
from jitscope.probes.graphs.lineage import Compilation, Lineage, Lowering
from jitscope.probes.graphs.origins import Origin
from jitscope.probes.graphs.pass_log import PassLog
from jitscope.probes.graphs.snapshot import Snapshot, subgraph_modules
from jitscope.probes.probe import Probe
from jitscope.report.graphs import Graph, Phase, Stage
from jitscope.report.record import NodeId

_INFERENCE_COMPILED = Milestone("AOTAutograd gave Inductor a graph that needs no gradients")
_STAGE_MILESTONES: dict[Stage, Milestone] = {
    "dynamo": milestones.GRAPH_COMPILED,
    "pre_grad": milestones.INDUCTOR_BACKEND_RAN,
    "aot": milestones.AUTOGRAD_TRACED,
    "post_grad": milestones.CODE_GENERATED,
}


class _Progress(threading.local):
    """Passes compile small graphs of their own, which must not be taken for the user's."""

    stage: Stage | None = None
    phase: Phase = "forward"
    module: Any = None
    graph: Graph | None = None
    """The last graph that was captured for `module`."""


class StageProbe(Probe):
    part = "graphs"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo.output_graph import OutputGraph
        from torch._functorch import aot_autograd
        from torch._functorch._aot_autograd import graph_compile
        from torch._inductor import compile_fx

        self._lineage = self.recorder.shared(Lineage)
        self._passes = self.recorder.shared(PassLog)
        self._progress = _Progress()
        with hooks.due_when(milestones.GRAPH_COMPILED):
            hooks.around(OutputGraph, "call_user_compiler", self._backend)
        for module, name in compat.subgraph_inliners():
            with hooks.due_when(milestones.subgraph_inliner_on(name)):
                hooks.after(module, name, self._subgraphs_inlined)
        with hooks.due_when(milestones.INDUCTOR_BACKEND_RAN):
            hooks.around(compile_fx, "_recursive_pre_grad_passes", self._pre_grad)
        with hooks.due_when(milestones.AUTOGRAD_TRACED):
            hooks.around(aot_autograd, "aot_stage1_graph_capture", self._aot_tracing)
        with hooks.due_when(_INFERENCE_COMPILED):
            hooks.around(graph_compile, "aot_stage2_inference", self._aot_inference)
        with hooks.due_when(milestones.PARTITIONED):
            hooks.around(graph_compile, "aot_stage2_autograd", self._aot_training)
            hooks.around(graph_compile, "_aot_stage2a_partition", self._partition)
        with hooks.due_when(milestones.AHEAD_OF_TIME_LOWERED):
            hooks.around(compile_fx, "compile_fx_forward", self._ahead_of_time)
        with hooks.due_when(milestones.INDUCTOR_RAN):
            hooks.around(compile_fx, "_compile_fx_inner", self._inductor)
        with hooks.due_when(milestones.CODE_GENERATED):
            hooks.after(compile_fx, "_recursive_post_grad_passes", self._post_grad)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        captured = {graph.stage for graph in seen.report.graphs}
        for stage, milestone in _STAGE_MILESTONES.items():
            if stage not in captured and seen.reached(milestone):
                yield f"{milestone.text}, but no {stage} graph was recorded."

    def _backend(self, output: Any, module: Any, *_: Any, **__: Any) -> Observation:
        from torch._dynamo.exc import RestartAnalysis

        if self.recorder.position.exporting:
            return
        compilation = self._lineage.new_compilation(self.recorder.position.frame)
        with self._lineage.compiling(compilation), self._at(None, "forward", module):
            self._capture_dynamo(compilation, module)
            try:
                yield
            except RestartAnalysis:
                self._lineage.withdraw(compilation.published)
                raise
        if not (compilation.is_cached or compilation.is_diverted):
            self._witness_backend(output.compiler_fn)

    def _witness_backend(self, backend: Any) -> None:
        if isinstance(innermost_backend(backend), torch._TorchCompileInductorWrapper):
            self.recorder.witness(milestones.INDUCTOR_BACKEND_RAN)
        # Torch calls only the first that is switched on.
        names = (name for _, name in compat.subgraph_inliners())
        if name := next((each for each in names if getattr(torch._dynamo.config, each)), None):
            self.recorder.witness(milestones.subgraph_inliner_on(name))

    def _capture_dynamo(self, compilation: Compilation, module: Any) -> None:
        compilation.dynamo = self._capture(module, "dynamo", "forward")
        compilation.inputs = self._lineage.input_origins(module.graph)

    def _subgraphs_inlined(self, module: Any, *_: Any, **__: Any) -> None:
        """Show the graph that the backend gets, not the one that Dynamo traced."""
        compilation = self._lineage.thread.compilation
        traced = compilation.dynamo if compilation and self._progress.stage is None else None
        if compilation and traced and traced.subgraphs:
            self._lineage.withdraw([traced])
            self._capture_dynamo(compilation, module)

    def _pre_grad(self, module: Any, *_: Any, **__: Any) -> Observation:
        if self._progress.stage:
            return
        with self._compiling(module) as compilation, self._at("pre_grad", "forward", module):
            if compilation.named_inputs:
                self._lineage.link_inputs(module, compilation.named_inputs, ())
            before = compilation.dynamo.id if compilation.dynamo else None
            with self._passes.watching(module, "pre_grad", before):
                module = yield
            self._capture(module, "pre_grad", "forward")
            compilation.inputs = self._lineage.input_origins(module.graph)

    def _aot_tracing(self, *_: Any, **__: Any) -> Observation:
        """Origins are kept only during a compilation, so give tracing one if Dynamo did not."""
        if self._lineage.thread.compilation is None:
            with self._lineage.compiling(self._lineage.new_compilation(None)):
                yield

    def _aot_inference(self, state: Any, captured: Any, *_: Any, **__: Any) -> Observation:
        return self._aot(captured.graph_module, "forward")

    def _aot_training(self, state: Any, captured: Any, *_: Any, **__: Any) -> Observation:
        return self._aot(captured.graph_module, "joint")

    def _ahead_of_time(self, module: Any, *_: Any, **__: Any) -> Observation:
        """AOTInductor traces with AOTAutograd, but calls Inductor by itself."""
        compilation = self._lineage.thread.compilation
        if compilation and compilation.named_inputs is not None:
            self._lineage.link_inputs(module, compilation.named_inputs, compilation.inputs)
            yield from self._aot(module, "forward", links_inputs=False)

    def _aot(self, module: Any, phase: Phase, *, links_inputs: bool = True) -> Observation:
        if self._progress.stage:
            return
        with self._compiling(module) as compilation, self._at("aot", phase, module):
            if links_inputs:
                self._link_inputs(module, compilation.inputs)
            graph = self._progress.graph = self._capture(module, "aot", phase)
            with self._passes.watching(module, "joint", graph.id):
                yield

    def _link_inputs(self, module: Any, inputs: tuple[Origin | None, ...]) -> None:
        from torch._functorch._aot_autograd.descriptors import PlainAOTInput

        by_place = dict(enumerate(inputs))
        for node in module.graph.find_nodes(op="placeholder"):
            given = node.meta.get("desc")
            if isinstance(given, PlainAOTInput) and (origin := by_place.get(given.idx)):
                self._lineage.origins[node] = replace(origin, node=None)

    def _partition(self, module: Any, *_: Any, **__: Any) -> Observation:
        progress, compilation = self._progress, self._lineage.thread.compilation
        joint = progress.graph
        if module is not progress.module or joint is None or compilation is None:
            return
        forward_module, backward_module, saved_count, *_ = yield
        if not partition.has_same_names(joint, forward_module, backward_module, saved_count):
            self.recorder.breach(self.part, "The backward has new names for the saved values.")
        self._passes.stop(forward_module, backward_module)
        origins = self._lineage.origins
        partition.link_inputs(origins, module, forward_module)
        forward = progress.graph = self._capture(forward_module, "aot", "forward")
        partition.link_saved(origins, module, forward_module, backward_module)
        backward = self._capture(backward_module, "aot", "backward")
        compilation.backward = backward.id
        self._lineage.owners.update(dict.fromkeys((n.id for n in backward.nodes), compilation))
        compilation.cut = partition.describe_cut(joint, forward, backward, forward_module)
        self._lineage.publish(compilation.cut.partition)

    def _inductor(self, module: Any, *_: Any, **options: Any) -> Observation:
        if self._progress.stage in ("pre_grad", "post_grad"):
            return
        current = self._lineage.thread.compilation
        if current and current.named_inputs is not None:
            if not torch._inductor.config.freezing:
                self.recorder.witness(milestones.AHEAD_OF_TIME_LOWERED)
        elif options.get("is_inference") and self.recorder.position.frame is not None:
            self.recorder.witness(_INFERENCE_COMPILED)
        is_backward = options.get("is_backward")
        phase: Phase = "backward" if is_backward else "forward"
        forward = self._progress.graph.id if self._progress.graph else None
        thread = self._lineage.thread
        self._passes.stop(module)
        with self._compiling(module) as compilation, self._at("post_grad", phase, module):
            compilation.reached_inductor = True
            before = compilation.backward if is_backward else forward
            if is_backward:
                self._lineage.withdraw(compilation.provisional)
            before = before or self._capture(module, "aot", phase).id
            outer = thread.lowering
            try:
                with self._passes.watching(module, "post_grad", before):
                    yield
            finally:
                thread.lowering = outer

    def _post_grad(self, _: None, module: Any, *__: Any, **___: Any) -> None:
        if module is self._progress.module:
            self._passes.stop(module)
            self._capture(module, "post_grad", self._progress.phase)

    def _capture(self, module: Any, stage: Stage, phase: Phase) -> Graph:
        lineage = self._lineage
        compilation = lineage.compilation_of(module.graph)
        snapshot = Snapshot(lineage, compilation, stage, phase)
        graph = snapshot.take(module.graph, subgraph_modules(module))
        if self._progress.stage == "aot" and module is self._progress.module:
            graph = _with_dead(graph, compilation.traced)
        lineage.publish(*compilation.node_sources.take_new())
        lineage.publish(graph)
        if stage == "post_grad":
            lineage.thread.lowering = Lowering(graph, snapshot.graph_ids)
        return graph

    def _compiling(self, module: Any) -> contextlib.AbstractContextManager[Compilation]:
        return self._lineage.compiling(self._lineage.compilation_of(module.graph))

    @contextlib.contextmanager
    def _at(self, stage: Stage | None, phase: Phase, module: Any) -> Iterator[None]:
        progress = self._progress
        outer = progress.stage, progress.phase, progress.module, progress.graph
        progress.stage, progress.phase, progress.module = stage, phase, module
        try:
            yield
        finally:
            progress.stage, progress.phase, progress.module, progress.graph = outer


def _with_dead(graph: Graph, traced: set[NodeId]) -> Graph:
    parts = [graph]
    for part in parts:
        parts += part.subgraphs
    links = (link for part in parts for node in part.nodes for link in node.links)
    kept = {node for link in links if link.kind != "gradient" for node in link.nodes}
    return structs.replace(graph, dead=tuple(sorted(traced - kept)))
