"""Makes a frame's graphs from their text, and derives the links between the stages.

A log prints each graph apart, with one line of source for each run of nodes. A node is linked to
an earlier one by torch's provenance mappings if the log has them, else by the same name, line and
value, and else by being in the same run of a line. What none of those settles has no link.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile

from jitscope.report.graphs import Graph, Link, Node, Phase, Stage
from jitscope.report.record import FrameId, GraphId, NodeId, StackId
from jitscope.report.source import Location
from jitscope.traces.graph_text import (
    MAX_ARGUMENT_CHARACTERS,
    Place,
    PrintedGraph,
    Statement,
    values_of,
)
from jitscope.traces.places import Places

MOST_IN_A_RUN = 24
"""A link to more nodes than this says no more than their line does."""

NO_LINE = "The log gives no line of source for it."
_FROM_CACHE = "It came from the cache, with the lines of whichever program stored it."
_WRITE_BACK = "aten.copy_.default"
"""Of a mutated input. It has no line, but the value that it writes does."""
_VIEW = re.compile(
    r"aten\.(view|_unsafe_view|reshape|permute|t|transpose|expand|squeeze|unsqueeze|slice|select"
    r"|alias|detach|as_strided|split|split_with_sizes|unbind|diagonal|unfold)\."
)


@dataclass
class Origin:
    """What the nodes of one graph may be linked to."""

    earlier: Graph | None = None
    same_names: bool = False
    """Whether a node that lives on from `earlier` keeps its name."""
    recorded: Mapping[str, Sequence[Node]] = field(default_factory=dict)
    """By the name of a node, the pre-grad nodes that torch's mappings give for it."""
    is_cached: bool = False


class FrameGraphs:
    def __init__(self, frame: FrameId, places: Places, new_id: Callable[[], int]) -> None:
        self._frame, self._places, self._new_id = frame, places, new_id
        self.caller: Location | None = None
        """The user's line, for a frame that has none of its own."""
        self.labels: dict[str, str] = {}
        self.target = ""
        self._stacks: dict[Place, tuple[StackId, ...]] = {}
        self._at_line: dict[tuple[str, int], tuple[StackId, ...]] = {}
        self._traced: dict[str, set[Place]] = defaultdict(set)
        """By its text, where a line of this frame's own trace is."""

    def graph(self, printed: PrintedGraph, stage: Stage, phase: Phase, origin: Origin) -> Graph:
        self.target = self.target or _device_of(printed)
        graph_id = GraphId(self._new_id())
        inner = {each.name: each for each in origin.earlier.subgraphs} if origin.earlier else {}
        subgraphs = {
            each.name: self.graph(
                each,
                stage,
                phase,
                Origin(inner.get(each.name), origin.same_names, {}, origin.is_cached),
            )
            for each in printed.subgraphs
        }
        # An input may be listed under two names.
        statements = list({id(each): each for each in printed.statements.values()}.values())
        stacks = [self._stacks_of(each, origin.is_cached) for each in statements]
        linker = _Linker(origin, statements, stacks)
        nodes: dict[str, Node] = {}
        for place, statement in enumerate(statements):
            links, sources = linker.of(place)
            inputs = {nodes[name].id: nodes[name] for name in statement.names() if name in nodes}
            held = [subgraphs[statement.target].id] if statement.target in subgraphs else []
            held += (each for n in inputs.values() if n.op == "get_attr" for each in n.subgraphs)
            if not (stacks[place] or sources) and statement.target == _WRITE_BACK and inputs:
                sources = [*inputs.values()][-1:]
                links = (Link("neighbour", (sources[0].id,)),)
            own = stacks[place] or (sources[0].stacks if sources else ())
            why = _FROM_CACHE if statement.place else NO_LINE
            nodes[statement.name] = Node(
                NodeId(self._new_id()),
                statement.name,
                statement.op,
                statement.target,
                sys.intern(statement.arguments[:MAX_ARGUMENT_CHARACTERS]),
                tuple(inputs),
                values_of(statement.annotation),
                stacks=own,
                unlinked="" if own or not statement.op.startswith("call_") else why,
                links=links,
                subgraphs=tuple(held),
                label=self._label(statement, sources),
                is_view=bool(_VIEW.match(statement.target)),
            )
        where = stage, phase, self.target or "cpu"
        return Graph(
            graph_id, *where, (*nodes.values(),), self._frame, printed.name, (*subgraphs.values(),)
        )

    def stacks_in(self, tracebacks: Iterable[str]) -> set[StackId]:
        """Of each, the innermost line that a node of this frame has."""
        found: set[StackId] = set()
        for text in tracebacks:
            lines = reversed(re.findall(r'File "([^"\n]+)", line (\d{1,9})', text))
            known = (self._at_line.get((path, int(line))) for path, line in lines)
            found.update(next(filter(None, known), ()))
        return found

    def _label(self, statement: Statement, sources: Sequence[Node]) -> str:
        if statement.op != "placeholder":
            return ""
        return sources[0].label if sources else self.labels.get(statement.target, "")

    def _stacks_of(self, statement: Statement, is_cached: bool) -> tuple[StackId, ...]:
        place = statement.place
        if place and is_cached and place not in (same_text := self._traced.get(place[3], ())):
            place = next(iter(same_text)) if len(same_text) == 1 else None
        if place is None:
            return ()
        if place not in self._stacks:
            at = self._places.location(*place)
            stack = self._places.stack(filter(None, (self.caller, at)))
            self._stacks[place] = self._at_line[place[:2]] = (stack,) if stack else ()
            self._traced[place[3]].add(place)
        return self._stacks[place]


class _Linker:
    def __init__(
        self, origin: Origin, statements: list[Statement], stacks: list[tuple[StackId, ...]]
    ) -> None:
        self._origin, self._statements, self._stacks = origin, statements, stacks
        earlier = origin.earlier.nodes if origin.earlier else ()
        self._named = {node.name: node for node in earlier} if origin.same_names else {}
        self._by_position: dict[int, tuple[tuple[Link, ...], Sequence[Node]]] = {}
        if not origin.same_names:
            self._by_position = {**dict(self._inputs(earlier)), **dict(self._runs(earlier))}

    def of(self, place: int) -> tuple[tuple[Link, ...], Sequence[Node]]:
        statement = self._statements[place]
        same = self._named.get(statement.name)
        is_same = (
            same is not None
            and (same.stacks == self._stacks[place] or statement.op == "placeholder")
            and _agree(same, statement)
        )
        if same and is_same:
            return (Link("same_name", (same.id,)),), (same,)
        if recorded := self._origin.recorded.get(statement.name):
            return (Link("from_node", tuple(node.id for node in recorded)),), recorded
        return self._by_position.get(place, ((), ()))

    def _inputs(
        self, earlier: Sequence[Node]
    ) -> Iterator[tuple[int, tuple[tuple[Link], tuple[Node]]]]:
        """AOTAutograd renames the inputs. It keeps their order, unless it drops or adds some."""
        before = [node for node in earlier if node.op == "placeholder"]
        after = [
            (place, each)
            for place, each in enumerate(self._statements)
            if each.op == "placeholder" and not each.name.startswith("tangents_")
        ]
        pairs = list(zip(before, after, strict=False))
        if len(before) == len(after) and all(_agree(node, each) for node, (_, each) in pairs):
            for node, (place, _) in pairs:
                yield place, ((Link("position", (node.id,)),), (node,))

    def _runs(
        self, earlier: Sequence[Node]
    ) -> Iterator[tuple[int, tuple[tuple[Link], list[Node]]]]:
        """Both graphs pass a line in the same order, so its runs pair up if they are as many."""
        before: dict[tuple[StackId, ...], list[list[Node]]] = defaultdict(list)
        for stacks, nodes in groupby(earlier, key=lambda node: node.stacks):
            before[stacks].append([node for node in nodes if node.is_operation])
        runs = (list(run) for _, run in groupby(range(len(self._stacks)), self._stacks.__getitem__))
        after: dict[tuple[StackId, ...], list[list[int]]] = defaultdict(list)
        for run in takewhile(self._is_forward, runs):
            after[self._stacks[run[0]]].append(run)
        for stacks, own in after.items():
            if stacks and len(own) == len(before[stacks]):
                for run, sources in zip(own, before[stacks], strict=True):
                    links = (Link("stack_trace", tuple(node.id for node in sources)),)
                    if 0 < len(sources) <= MOST_IN_A_RUN:
                        yield from ((place, (links, sources)) for place in run)

    def _is_forward(self, run: list[int]) -> bool:
        statements = (self._statements[place] for place in run)
        return not any(each.is_backward or "tangents_" in each.arguments for each in statements)


def _agree(node: Node, statement: Statement) -> bool:
    """A pass may change a layout, and a graph may be printed without its values."""
    pairs = zip(node.values, values_of(statement.annotation), strict=False)
    return all((one.dtype, one.shape) == (other.dtype, other.shape) for one, other in pairs)


def _device_of(printed: PrintedGraph) -> str:
    values = (value for each in printed.statements.values() for value in values_of(each.annotation))
    devices = dict.fromkeys(value.device.partition(":")[0] for value in values if value.device)
    return next((each for each in devices if each not in ("cpu", "meta")), "cpu" * bool(devices))
