"""Packs each graph that Inductor is given, so that it can be compiled again with other settings."""

from dataclasses import replace
from typing import Any, NoReturn

import torch

from jitscope.codegen import client, graph_store
from jitscope.codegen.client import GpuError
from jitscope.codegen.transport import programs
from jitscope.hooks import compat
from jitscope.hooks.drift import Milestone
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.probe import Probe
from jitscope.report.graphs import Graph
from jitscope.report.record import FrameId, GraphId

_BACKWARD_RAN = Milestone(
    "A compiled backward ran", lambda seen: seen.ran("entire_backward_compile")
)


class GraphPackingProbe(Probe):
    part = "graphs kept for recompiling"

    def install(self, hooks: Hooks) -> None:
        self._lineage = self.recorder.shared(Lineage)
        self._packed: dict[GraphId, graph_store.PackedGraph] = {}
        with hooks.due_when(milestones.INDUCTOR_BACKEND_RAN):
            hooks.before(torch._TorchCompileInductorWrapper, "__call__", self._inductor_called)
        self._retained: dict[FrameId | None, bool] = {}
        """For each frame whose backward ran, whether the first run kept the saved tensors."""
        self._fetcher = compat.backward_fetcher()
        if self._fetcher:
            with hooks.due_when(_BACKWARD_RAN):
                hooks.before(*self._fetcher, self._backward_runs)

    def _backward_runs(self, fetcher: Any, *_: Any, **__: Any) -> None:
        """Code for a backward does not show that it ran: torch compiles a dynamic one at once."""
        module = getattr(fetcher.lazy_backward_info, "bw_module", None)
        first = next(iter(module.graph.nodes), None) if module else None
        node = self._lineage.node_id(first)
        if compilation := self._lineage.owners.get(node) if node else None:
            keeps = torch._C._autograd._get_current_graph_task_keep_graph()
            self._retained.setdefault(compilation.frame, keeps)

    def _inductor_called(self, backend: Any, module: Any, inputs: Any, *_: Any, **__: Any) -> None:
        compilation = self._lineage.thread.compilation
        if compilation is None or (graph := compilation.dynamo) is None:
            return
        try:
            if reason := client.why_unavailable():
                raise GpuError(reason)
            if graph.id in self._packed or len(module.graph.nodes) != len(graph.nodes):
                raise GpuError("Inductor was given the graph in pieces, as it is under DDP.")
            packed = programs.pack(programs.describe(module, inputs), backend.config, _refuse)
            self._packed[graph.id] = graph_store.PackedGraph(packed)
        except Exception as error:  # Nothing is missing from the report, so this is no gap.
            self._packed[graph.id] = graph_store.PackedGraph(
                refusal=f"The graph could not be kept. {error}"
            )

    def finish(self) -> None:
        graphs = self.recorder.report.items(Graph)
        compiled = {
            (g.frame, g.target) for g in graphs if (g.stage, g.phase) == ("post_grad", "backward")
        }
        for graph in graphs:
            if packed := self._packed.get(graph.id):
                has_run = (
                    graph.frame in self._retained
                    if self._fetcher
                    else (graph.frame, graph.target) in compiled
                )
                backward = has_run or self.recorder.settings.backward
                retained = self._retained.get(graph.frame, False)
                graph_store.put(graph, replace(packed, backward=backward, retained=retained))


def _refuse(_tensor: Any) -> NoReturn:
    raise GpuError("It refers to a tensor that is not one of its inputs.")
