"""With `--check`, keeps each graph at every stage of its compile, so that each can be run."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map

from jitscope.hooks.callables import innermost_backend
from jitscope.hooks.drift import Milestone
from jitscope.hooks.machine import changed_inductor_settings
from jitscope.hooks.patching import Hooks, Observation
from jitscope.overrides import no_build
from jitscope.overrides.isolation import sizes_seen_by
from jitscope.probes import milestones
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.graphs.origins import captured_as
from jitscope.probes.graphs.pass_log import PassLog, Watch
from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder
from jitscope.replay.programs import Program
from jitscope.replay.recorded_call import TracedGraph
from jitscope.report.graphs import Graph
from jitscope.report.record import FrameId, GraphId, NodeId

_DECOMPOSED = Milestone(
    "AOTAutograd decomposed an operator",
    lambda seen: any(
        link.kind == "decomposed"
        for graph in milestones.graphs_at(seen.report, "aot")
        for node in graph.nodes
        for link in node.links
    ),
)


class Decomposition(NamedTuple):
    """A call of an operator as AOTAutograd traced it, with nodes and expressions as values."""

    operator: Any
    args: Any
    kwargs: Any
    result: Any


class Write(NamedTuple):
    """Once the launch that computes `during` has ended, the wrapper's `variable` holds `node`."""

    variable: str
    node: Any
    during: NodeId


@dataclass(eq=False)
class Half:
    """The forward or the backward, as Inductor got it and after each pass that changed it."""

    is_backward: bool
    programs: list[Program] = field(default_factory=list)
    graph: GraphId | None = None
    writes: list[Write] = field(default_factory=list)
    generated: Any = None
    lowerings: Mapping[Any, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Build:
    """`settings` are Inductor's that were not at their defaults."""

    frame: FrameId
    graph: TracedGraph
    traced: Program
    backend: Any
    settings: dict[str, Any]
    pre_grad: list[Program] = field(default_factory=list)
    joint: list[Program] = field(default_factory=list)
    with_dead_code: Program | None = None
    decompositions: list[Decomposition] = field(default_factory=list)
    halves: dict[bool, Half] = field(default_factory=dict)
    """By whether it is the backward."""
    is_in_pieces: bool = False
    has_backward: bool = False
    sizes_seen: dict[Any, Any] = field(default_factory=dict)

    @property
    def all_settings(self) -> dict[str, Any]:
        """With the options that were given to `torch.compile`."""
        return self.settings | getattr(self.backend, "config", {})

    @property
    def awaits_backward(self) -> bool:
        return self.has_backward and False in self.halves and True not in self.halves


class Builds:
    def __init__(self, recorder: Recorder) -> None:
        self.by_frame: dict[FrameId | None, Build] = {}


class _Compiling(threading.local):
    half: Half | None = None
    programs: list[Program] | None = None
    module: Any = None


class BuildsProbe(Probe):
    part = "the stages that `--check` runs"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo.output_graph import OutputGraph
        from torch._inductor import compile_fx
        from torch._inductor.graph import GraphLowering
        from torch.fx.experimental import proxy_tensor

        self._builds = self.recorder.shared(Builds).by_frame
        if not self.recorder.settings.check:
            return
        self._lineage, self._thread = self.recorder.shared(Lineage), _Compiling()
        self.recorder.shared(PassLog).listener = self
        with hooks.due_when(milestones.GRAPH_COMPILED):
            hooks.around(OutputGraph, "call_user_compiler", self._backend)
        with hooks.due_when(_DECOMPOSED):
            hooks.after(proxy_tensor, "maybe_handle_decomp", self._decomposed)
        with hooks.due_when(milestones.AUTOGRAD_TRACED):
            hooks.before(torch.fx.Graph, "eliminate_dead_code", self._pruning)
        with hooks.due_when(milestones.INDUCTOR_RAN):
            hooks.around(compile_fx, "_compile_fx_inner", self._inductor)
        with hooks.due_when(milestones.CODE_GENERATED):
            hooks.after(compile_fx, "_recursive_post_grad_passes", self._passes_ended)
            hooks.after(GraphLowering, "codegen", self._generated)

    def finish(self) -> None:
        self._builds.clear()

    @property
    def _build(self) -> Build | None:
        compilation = self._lineage.thread.compilation
        return self._builds.get(compilation.frame) if compilation else None

    def _backend(self, output: Any, module: Any, examples: Any, *_: Any, **__: Any) -> Observation:
        if (frame := self.recorder.position.frame) is None:
            return
        traced = Program.of(module, self._lineage.origins, is_traced=True)
        backend, settings = innermost_backend(output.compiler_fn), changed_inductor_settings()
        build = Build(frame, TracedGraph(module, examples), traced, backend, settings)
        self._builds[frame] = build
        if self.recorder.settings.caches:
            build.sizes_seen = sizes_seen_by(output.root_tx.f_code)
        build.graph.compiled = yield
        graphs = reversed(self.recorder.report.items(Graph))
        if graph := next((g for g in graphs if (g.frame, g.stage) == (frame, "dynamo")), None):
            named = {node.name: captured_as(node) for node in graph.nodes}
            traced.origins = {
                **traced.origins,
                **{n: named[n.name] for n in traced.forms if n.name in named},
            }

    def _decomposed(self, result: Any, mode: Any, operator: Any, args: Any, kwargs: Any) -> None:
        from torch.fx.experimental.proxy_tensor import get_proxy_slot

        def node_of(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return (
                    value.node.expr if isinstance(value, torch.SymInt | torch.SymFloat) else value
                )
            slot = get_proxy_slot(value, mode.tracer, None)
            return value if slot is None else slot.proxy.node

        if result is not NotImplemented and (build := self._build) and not build.joint:
            parts = tree_map(node_of, (args, kwargs, result))
            build.decompositions.append(Decomposition(operator, *parts))

    def _pruning(self, graph: Any, *_: Any, **__: Any) -> None:
        """A wrong decomposition may ignore an operand, which is then removed as unused."""
        build = self._build
        if not build or not build.decompositions or build.joint or not graph.owning_module:
            return
        known = build.with_dead_code
        if known is None or graph is not next(iter(known.forms)).graph:
            build.with_dead_code = Program.of(graph.owning_module, self._lineage.origins)

    def began(self, module: Any, watch: Watch) -> None:
        thread, build = self._thread, self._build
        thread.module, thread.programs = module, None
        if build is None:
            return
        if watch.group == "pre_grad":
            build.is_in_pieces = bool(build.pre_grad)
            thread.programs = build.pre_grad
        elif watch.group == "joint":
            thread.programs = build.joint
            build.has_backward = any(
                "tangents" in n.name for n in module.graph.find_nodes(op="placeholder")
            )
        elif thread.half:
            build.halves[thread.half.is_backward] = thread.half
            thread.programs = thread.half.programs
        self.changed(watch, "")

    def changed(self, watch: Watch, name: str) -> None:
        if (programs := self._thread.programs) is not None:
            is_traced = watch.group == "pre_grad"
            program = Program.of(self._thread.module, self._lineage.origins, is_traced=is_traced)
            program.made_by, program.replaced = name, frozenset(watch.fates)
            program.patterns = dict(watch.patterns)
            programs.append(program)

    def _inductor(self, _module: Any, *_: Any, **options: Any) -> Observation:
        from torch._inductor.lowering import lowerings

        if self._thread.half or self.recorder.shared(no_build.Builds).discarding:
            return
        half = self._thread.half = Half(bool(options.get("is_backward")))
        try:
            half.generated = yield
            half.lowerings = dict(lowerings)
        finally:
            self._thread.half = self._thread.programs = self._thread.module = None

    def _passes_ended(self, _: None, module: Any, *__: Any, **___: Any) -> None:
        """By now the nodes have their ids in the report's post-grad graph."""
        half, lowering = self._thread.half, self._lineage.thread.lowering
        if half and half.programs and lowering and module is self._thread.module:
            half.graph = lowering.graph.id
            half.programs[-1].origins = Program.of(module, self._lineage.origins).origins

    def _generated(self, _: Any, lowering: Any) -> None:
        half = self._thread.half
        if half and half.programs and lowering.module is self._thread.module:
            nodes = {origin.node: node for node, origin in half.programs[-1].origins.items()}
            half.writes = list(_writes(lowering, self.recorder.shared(IrOrigins), nodes))


def _writes(lowering: Any, ir_origins: IrOrigins, nodes: Mapping[Any, Any]) -> Iterator[Write]:
    real_names = lowering.scheduler.mutation_real_name
    for name, scheduled in lowering.scheduler.name_to_buf.items():
        during = ir_origins.of_operation(scheduled.node)
        if during in nodes and during is not None and name not in lowering.removed_buffers:
            # Torch notes only the last value in that memory, and none for a partial result.
            is_rewritten = name in real_names or name in real_names.values()
            node = nodes[during] if is_rewritten else scheduled.node.get_origin_node()
            if node is not None:
                yield Write(real_names.get(name, name), node, during)
