"""Which post-grad nodes a line of the wrapper computes, from what its text gives away."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from jitscope.report.graphs import Graph, Node
from jitscope.report.record import NodeId, StackId

_BY_COMMENT = "Derived from Inductor's comment on it, which names the nodes."
_BY_OPERATOR = "Derived: no other node has this operator, these inputs and this origin."
_BY_LINES = "Derived: torch gives its lines of source, and no other kernel has them."
_BY_ELIMINATION = "Derived: it is the only generated kernel of its graph."

_HANDLES = re.compile(r"\[Provenance debug handles\] (.+)")
_SOURCES = re.compile(r"Source Nodes: \[([^\]]*)\]")
_SHIM = re.compile(r"aoti_torch_[a-z]+_(?:_c10d_functional_)?")
_WORD = re.compile(r"\w+")


@dataclass(eq=False)
class Launch:
    name: str
    is_extern: bool
    code: str
    comments: Sequence[str]
    fragment: Sequence[str]

    @property
    def handles(self) -> list[str]:
        found = (text for comment in self.comments for text in _HANDLES.findall(comment))
        return [handle for text in found for handle in text.split(", ")]


@dataclass
class Provenance:
    """What torch logs under `INDUCTOR_PROVENANCE=1`, by handle. It gives a backward no `nodes`."""

    nodes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    stacks: Mapping[str, set[StackId]] = field(default_factory=dict)


class LaunchLinker:
    def __init__(
        self,
        graph: Graph,
        earlier: Sequence[Graph],
        provenance: Provenance,
        launches: Sequence[Launch],
    ) -> None:
        self._graph, self._earlier, self._recorded = graph, earlier, provenance.nodes
        self.stacks = {
            each: {stack for handle in each.handles for stack in provenance.stacks.get(handle, ())}
            for each in launches
        }
        generated = (self.stacks[each] for each in launches if not each.is_extern)
        self._kernels_of = Counter(stack for stacks in generated for stack in stacks)
        self._named = {node.name: node for node in graph.nodes}
        self._counts = Counter(each.name for each in launches)
        self._generated = sum(not each.is_extern for each in launches)
        self._calls = Counter(_operator(each.name) for each in launches if each.is_extern)

    def nodes_of(self, launch: Launch) -> tuple[tuple[NodeId, ...], str]:
        """And how they were derived, unless torch recorded them."""
        # An older mapping has one entry for all launches of a name, and some are wrong for externs.
        keys = launch.handles or [launch.name] * (
            self._counts[launch.name] == 1 or not launch.is_extern
        )
        if nodes := self._ids(name for key in keys for name in self._recorded.get(key, ())):
            return nodes, ""
        if nodes := self._ids(launch.fragment):
            return nodes, _BY_COMMENT
        if launch.is_extern and (node := self._extern(launch)):
            return (node.id,), _BY_OPERATOR
        if launch.is_extern or not self._left_over:
            return (), ""
        if self._generated == 1:
            return tuple(
                node for nodes in self._left_over.values() for node in nodes
            ), _BY_ELIMINATION
        own = sorted(stack for stack in self.stacks[launch] if self._kernels_of[stack] == 1)
        nodes = tuple(node for stack in own for node in self._left_over.get((stack,), ()))
        return nodes, _BY_LINES * bool(nodes)

    def _ids(self, names: Iterable[str]) -> tuple[NodeId, ...]:
        return tuple(dict.fromkeys(self._named[name].id for name in names if name in self._named))

    def _extern(self, launch: Launch) -> Node | None:
        operator = _operator(launch.name)
        candidates = self._by_operator.get(operator, [])
        if len(candidates) == 1 == self._calls[operator]:
            return candidates[0]
        inputs = frozenset(word for word in _WORD.findall(launch.code) if word in self._inputs)
        alike = self._by_inputs.get((operator, inputs), []) if inputs else []
        if len(alike) == 1 and self._calls[operator] == len(candidates):
            return alike[0]
        comments = (found[1] for each in launch.comments if (found := _SOURCES.search(each)))
        sources = [name for text in comments for name in text.split(", ")]
        # The call's own node comes last in the comment, after the views of its operands.
        own = self._named.get(sources[-1]) if sources and self._graph.phase == "backward" else None
        if own and _operator(own.target) == operator:  # A backward has no earlier names.
            return own
        last = self._by_origin.get((operator, sources[-1]), []) if sources else []
        return last[0] if len(last) == 1 else None

    @cached_property
    def _left_over(self) -> dict[tuple[StackId, ...], list[NodeId]]:
        """By line, what no library call computes. Unknown if some call could be for any node."""
        if any(len(self._by_operator.get(name, ())) != n for name, n in self._calls.items()):
            return {}
        # A node with several results is printed with none.
        picks = (n for n in self._graph.nodes if n.target == "operator.getitem" and n.inputs)
        picked = {node.inputs[0]: node.values for node in picks}
        found = defaultdict(list)
        for node in self._graph.nodes:
            is_tensor = any(v.shape is not None for v in node.values or picked.get(node.id, ()))
            is_work = is_tensor and not node.is_view and node.target.startswith(("aten.", "prims."))
            if is_work and _operator(node.target) not in self._calls:
                found[node.stacks].append(node.id)
        return found

    @cached_property
    def _inputs(self) -> set[str]:
        return {node.name for node in self._graph.nodes if node.op == "placeholder"}

    @cached_property
    def _by_operator(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for node in self._graph.nodes:
            if node.is_operation and (operator := _operator(node.target)) in self._calls:
                found[operator].append(node)
        return found

    @cached_property
    def _by_inputs(self) -> dict[tuple[str, frozenset[str]], list[Node]]:
        """By the graph's inputs that a node reads, directly or through views."""
        behind: dict[NodeId, str] = {}
        for node in self._graph.nodes:
            if node.op == "placeholder" and any(v.shape is not None for v in node.values):
                behind[node.id] = node.name
            elif node.is_view and node.inputs and node.inputs[0] in behind:
                behind[node.id] = behind[node.inputs[0]]
        found = defaultdict(list)
        for operator, nodes in self._by_operator.items():
            for node in nodes:
                found[operator, frozenset(behind[n] for n in node.inputs if n in behind)].append(
                    node
                )
        return found

    @cached_property
    def _by_origin(self) -> dict[tuple[str, str], list[Node]]:
        """By the name of each pre-grad node that a node may have come from."""
        nodes = {node.id: node for graph in self._earlier for node in graph.nodes}
        traced = {n.id for g in self._earlier if g.stage in ("pre_grad", "dynamo") for n in g.nodes}
        found = defaultdict(list)
        for operator, candidates in self._by_operator.items():
            for candidate in candidates:
                step = [each for link in candidate.links for each in link.nodes]
                while len(step) == 1 and step[0] not in traced and step[0] in nodes:
                    step = [each for link in nodes[step[0]].links for each in link.nodes]
                for each in traced.intersection(step):
                    found[operator, nodes[each].name].append(candidate)
        return found


def _operator(name: str) -> str:
    """`mm` for `extern_kernels.mm`, `aten.mm.default` and `aoti_torch_cpu_mm_out`."""
    parts = _SHIM.sub("", name).removeprefix("torch.ops.").split(".")
    return parts[min(1, len(parts) - 1)].removesuffix("_out").rstrip("_")
