"""The state that the graph and code probes share during one capture."""

import contextlib
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jitscope.probes.graphs.from_node import ExtendedChains, NodeSourceTable
from jitscope.probes.graphs.origins import Origin
from jitscope.probes.graphs.partition import Cut
from jitscope.probes.recorder import Recorder
from jitscope.report.builder import Generated
from jitscope.report.graphs import Graph
from jitscope.report.record import FrameId, GraphId, NodeId


@dataclass
class Compilation:
    """One graph's way through a backend, including a backward that is compiled much later."""

    frame: FrameId | None
    node_sources: NodeSourceTable
    target: str = ""
    dynamo: Graph | None = None
    """The graph that the backend is given, which for AOTInductor is an exported one."""
    named_inputs: dict[str, Origin] | None = None
    """For AOTInductor, the exported graph's parameters and buffers by path."""
    inputs: tuple[Origin | None, ...] = ()
    """Of the graph that AOTAutograd is about to trace."""
    traced: set[NodeId] = field(default_factory=set)
    """The nodes for which AOTAutograd has traced at least one operation."""
    backward: GraphId | None = None
    """The partitioner's backward graph."""
    cut: Cut | None = None
    reached_inductor: bool = False
    is_diverted: bool = False
    """An override ran it eagerly in place of the backend."""
    is_cached: bool = False
    """The AOTAutograd cache had it, so no later stage ran."""
    published: list[Generated] = field(default_factory=list)
    provisional: list[Generated] = field(default_factory=list)
    """What a backward that was generated ahead of time published. The real one replaces it."""


@dataclass
class Lowering:
    """A post-grad graph on its way to code. `graph_ids` covers its subgraphs too."""

    graph: Graph
    graph_ids: dict[Any, GraphId]


class _ThreadState(threading.local):
    compilation: Compilation | None = None
    lowering: Lowering | None = None


class Lineage:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.origins: weakref.WeakKeyDictionary[Any, Origin] = weakref.WeakKeyDictionary()
        self.chains = ExtendedChains()
        self.thread = _ThreadState()
        self.stored_patterns = 0
        """Torch counts as applied the patterns of each graph that its cache gives it."""
        self.owners: dict[NodeId, Compilation] = {}
        """The compilation of each backward graph's nodes, for when that graph turns up again."""

    def new_compilation(self, frame: FrameId | None) -> Compilation:
        return Compilation(frame, NodeSourceTable(self.recorder.new_id))

    @contextlib.contextmanager
    def compiling(self, compilation: Compilation) -> Iterator[Compilation]:
        outer, self.thread.compilation = self.thread.compilation, compilation
        try:
            yield compilation
        finally:
            self.thread.compilation = outer

    def compilation_of(self, graph: Any) -> Compilation:
        """The compilation that `graph` belongs to, which is a new one if Dynamo was not seen."""
        if self.thread.compilation:
            return self.thread.compilation
        owners = (self.owners.get(known) for node in graph.nodes if (known := self.node_id(node)))
        return next(filter(None, owners), None) or self.new_compilation(None)

    def input_origins(self, graph: Any) -> tuple[Origin | None, ...]:
        return tuple(self.origins.get(node) for node in graph.find_nodes(op="placeholder"))

    def link_inputs(
        self, module: Any, attributes: Mapping[str, Origin], inputs: Sequence[Origin | None]
    ) -> None:
        """An exported program's parameters are inputs of some graphs, and attributes of others."""
        for node in module.graph.find_nodes(op="get_attr"):
            if origin := attributes.get(node.target):
                self.origins[node] = replace(origin, node=None)
        placeholders = module.graph.find_nodes(op="placeholder")
        if len(placeholders) == len(inputs):
            pairs = zip(placeholders, inputs, strict=True)
            self.origins.update({node: replace(known, node=None) for node, known in pairs if known})

    def node_id(self, node: Any) -> NodeId | None:
        origin = None if node is None else self.origins.get(node)
        return origin.node if origin else None

    def publish(self, *items: Generated) -> None:
        """Add to the report, on behalf of the current compilation."""
        self.recorder.report.add(*items)
        if self.thread.compilation:
            self.thread.compilation.published += items

    def withdraw(self, published: list[Generated]) -> None:
        self.recorder.report.remove(*published)
        published.clear()
