"""Turns a live FX graph into a `Graph` of the report."""

import collections
import contextlib
import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch

from jitscope.hooks.machine import architecture
from jitscope.probes.graphs import derived_origins, describe
from jitscope.probes.graphs.lineage import Compilation, Lineage
from jitscope.probes.graphs.modules import ModuleNames, exported_module, input_source
from jitscope.probes.graphs.origins import Origin, captured_as, derive
from jitscope.probes.recorder import Recorder
from jitscope.report.graphs import TRACED_STAGES, Graph, Link, Node, Phase, Stage
from jitscope.report.record import GraphId, NodeId
from jitscope.traces.names import dotted

_UNLINKED = {
    "placeholder": "It is an input of the graph.",
    "output": "It returns the graph's results.",
    "get_attr": "It is a constant or a subgraph.",
}
_BOOKKEEPING = (operator.getitem, torch.ops.aten.alias.default, torch.ops.aten.detach.default)
_NO_ORIGIN = "The compiler added it without recording what for."


def abandoned_graph(recorder: Recorder, graph: Any, submodules: Mapping[str, Any]) -> Graph:
    """A partial Dynamo graph, not listed in the report. Pass `OutputGraph.nn_modules` with it."""
    lineage = recorder.shared(Lineage)
    compilation = lineage.new_compilation(recorder.position.frame)
    return Snapshot(lineage, compilation, "dynamo", "forward").take(graph, submodules)


@contextlib.contextmanager
def continuing(recorder: Recorder, module: Any, graph: Graph) -> Iterator[None]:
    """Compile `module` in the body as a rebuilt copy of `graph`, which was captured elsewhere.

    Nodes are matched by name, and what follows links to the ids in `graph`. So this recorder's own
    ids must not overlap those of the report that `graph` is from.
    """
    lineage = recorder.shared(Lineage)
    pairs = [(module, graph)]
    for live, captured in pairs:
        nodes = {node.name: node for node in captured.nodes}
        for node in live.graph.nodes:
            if node.name in nodes:
                lineage.origins[node] = captured_as(nodes[node.name])
        parts = subgraph_modules(live)
        pairs += [(parts[each.name], each) for each in captured.subgraphs if each.name in parts]
    with lineage.compiling(lineage.new_compilation(graph.frame)) as compilation:
        compilation.target = recorder.settings.target
        compilation.dynamo, compilation.inputs = graph, lineage.input_origins(module.graph)
        yield


def subgraph_modules(module: Any) -> dict[str, Any]:
    """The graphs that a GraphModule's nodes refer to, by attribute name."""
    targets = (node.target for node in module.graph.find_nodes(op="get_attr"))
    found = {name: operator.attrgetter(name)(module) for name in targets}
    return {name: part for name, part in found.items() if isinstance(part, torch.fx.GraphModule)}


class Snapshot:
    """One graph with its subgraphs. Afterwards each live node descends from its captured self."""

    def __init__(
        self, lineage: Lineage, compilation: Compilation, stage: Stage, phase: Phase
    ) -> None:
        self._lineage = lineage
        self._origins = lineage.origins
        self._compilation = compilation
        self._stage = stage
        self._phase = phase
        self._taken: dict[Any, Graph] = {}
        self._holders: dict[Any, Origin | None] = {}
        """The origin of the node that refers to each subgraph."""

    @property
    def graph_ids(self) -> dict[Any, GraphId]:
        return {live: graph.id for live, graph in self._taken.items()}

    def take(self, graph: Any, submodules: Mapping[str, Any]) -> Graph:
        compilation = self._compilation
        compilation.target = (
            compilation.target or self._lineage.recorder.settings.target or _device_name(graph)
        )
        self._modules = ModuleNames(graph.nodes)
        return self._graph(graph, submodules, "")

    def _graph(self, graph: Any, submodules: Mapping[str, Any], name: str) -> Graph:
        new_id = self._lineage.recorder.new_id
        graph_id = GraphId(new_id())
        subgraphs, referenced = [], {}
        for node in graph.find_nodes(op="get_attr"):
            part = submodules.get(node.target)
            if isinstance(part, torch.fx.GraphModule):
                if part.graph not in self._taken:
                    self._holders[part.graph] = self._origins.get(node) or self._holders.get(graph)
                    subgraphs.append(self._graph(part.graph, subgraph_modules(part), node.target))
                referenced[node] = self._taken[part.graph].id
        ids = {node: NodeId(new_id()) for node in graph.nodes}
        origins = self._settled_origins(ids, self._holders.get(graph))
        self._taken[graph] = Graph(
            graph_id,
            self._stage,
            self._phase,
            self._compilation.target,
            tuple(self._node(node, origins[node], ids, referenced) for node in ids),
            self._compilation.frame,
            name,
            tuple(subgraphs),
        )
        return self._taken[graph]

    def _settled_origins(self, ids: dict[Any, NodeId], holder: Origin | None) -> dict[Any, Origin]:
        # An exported graph's stack traces have been read already, and checked against the files.
        sources = None if self._stage == "export" else self._lineage.recorder.sources
        for node in ids:
            if node in self._origins or node.op == "output":
                continue
            if derived := derived_origins.for_unseen_node(sources, self._origins, node):
                self._origins[node] = derived
        derived_origins.fill_from_users(self._origins, reversed(ids))
        for node in ids:
            if holder and node.op == "call_function" and node not in self._origins:
                self._origins[node] = derive("neighbour", [holder], "the node that runs its graph")
        origins = {node: self._named(node, self._origins.get(node, Origin())) for node in ids}
        if self._stage in ("aot", "decomposed"):
            _name_decompositions(origins)
            _point_gradients_at_forward(origins, ids)
            if self._phase == "backward":
                _mark_recomputed(origins)
        return origins

    def _named(self, node: Any, origin: Origin) -> Origin:
        if self._stage == "dynamo":
            origin = replace(origin, links=())
        elif self._stage == "export":
            # A link to no node still says that the source was derived.
            derived = (link for link in origin.links if link.kind in ("stack_trace", "neighbour"))
            origin = replace(origin, links=tuple(Link(each.kind, (), each.via) for each in derived))
        elif origin.earlier:
            return origin
        if self._stage == "export":
            module, module_class = exported_module(node)
            return replace(origin, module=module, module_class=module_class)
        module, module_class = self._modules.of_node(node)
        source = input_source(node)
        label = self._modules.shorten(source) or dotted(source)
        return replace(origin, module=module, module_class=module_class, label=label)

    def _node(
        self, node: Any, origin: Origin, ids: dict[Any, NodeId], referenced: dict[Any, GraphId]
    ) -> Node:
        node_id, inputs = ids[node], node.all_input_nodes
        captured = Node(
            id=node_id,
            name=node.name,
            op=node.op,
            target=describe.target_text(node.target),
            arguments=describe.arguments_text(node.args, node.kwargs),
            inputs=tuple(ids[operand] for operand in inputs if operand in ids),
            values=describe.values(describe.example_value(node)),
            module=origin.module,
            module_class=origin.module_class,
            stacks=origin.stacks,
            unlinked="" if origin.stacks else _UNLINKED.get(node.op, _NO_ORIGIN),
            links=origin.links,
            from_node=self._from_node(node),
            call=origin.call if self._stage == "dynamo" else None,
            subgraphs=tuple(referenced[each] for each in (node, *inputs) if each in referenced),
            label=origin.label,
            is_view=describe.is_view(node),
            edits=origin.edits,
        )
        self._origins[node] = captured_as(captured, is_gradient=origin.is_gradient)
        return captured

    def _from_node(self, node: Any) -> tuple[Any, ...]:
        chain = self._lineage.chains.of(node) if self._stage not in TRACED_STAGES else None
        return self._compilation.node_sources.intern(chain) if chain else ()


def _name_decompositions(origins: dict[Any, Origin]) -> None:
    """A traced node is part of a decomposition if its operation became others, or several."""
    traced = {
        node: origin.links[0]
        for node, origin in origins.items()
        if origin.links and origin.links[0].kind == "from_node" and node.op == "call_function"
    }
    counts = collections.Counter(
        link.nodes for node, link in traced.items() if node.target not in _BOOKKEEPING
    )
    for node, link in traced.items():
        # By name, because torch stores a copy of the operator.
        original = describe.target_text(node.meta.get("original_aten", node.target))
        via = "" if original == describe.target_text(node.target) else original
        if node.target is not operator.getitem and (via or counts[link.nodes] > 1):
            links = (Link("decomposed", link.nodes, via), *origins[node].links[1:])
            origins[node] = replace(origins[node], links=links)


def _point_gradients_at_forward(origins: dict[Any, Origin], ids: dict[Any, NodeId]) -> None:
    """Narrow "gradient of" from the traced operation to its nodes in this same joint graph."""
    forward = collections.defaultdict(list)
    for node, origin in origins.items():
        if not origin.is_gradient and "seq_nr" in node.meta:
            forward[node.meta["seq_nr"], origin.earlier].append(ids[node])
        elif origin.sequence is not None:
            *others, link = origin.links
            # A decomposed operation ends with its result, which is what autograd differentiates.
            if nodes := forward.get((origin.sequence, link.nodes)):
                links = (*others, Link("gradient", (nodes[-1],), link.via))
                origins[node] = replace(origin, links=links)


def _mark_recomputed(origins: dict[Any, Origin]) -> None:
    for node, origin in origins.items():
        if node.op == "call_function" and origin.earlier and not origin.is_gradient:
            first, *others = origin.links
            origins[node] = replace(
                origin, links=(Link("recomputed", first.nodes, first.via), *others)
            )


def _device_name(graph: Any) -> str:
    examples = (describe.example_value(node) for node in graph.nodes)
    devices = {example.device for example in examples if isinstance(example, torch.Tensor)}
    device = min((each for each in devices if each.type != "cpu"), key=str, default=None)
    if device is None:
        return "cpu"
    is_present = device.type == "cuda" and torch.cuda.is_available()
    return architecture(device) if is_present else str(device.type)
