"""FX graphs at each stage, and the links from each node to where it came from."""

from typing import Literal

from msgspec.structs import replace

from jitscope.report.record import (
    CallId,
    EditId,
    FrameId,
    GraphId,
    NodeId,
    NodeSourceId,
    Record,
    StackId,
)

Stage = Literal["dynamo", "export", "decomposed", "pre_grad", "aot", "post_grad"]
"""An exported program is `export`, and what `run_decompositions` makes of it `decomposed`."""
TRACED_STAGES = ("dynamo", "export")
"""A frame's first graph has one of these."""
Phase = Literal["forward", "backward", "joint"]
LinkKind = Literal[
    "from_node",
    "copy",
    "decomposed",
    "gradient",
    "recomputed",
    "pattern",
    "stack_trace",
    "replaced",
    "merged",
    "saved",
    "neighbour",
    "same_name",
    "position",
]
"""The last three and `stack_trace` are derived. The others were seen as they happened."""


class Value(Record):
    """What a node computes. `shape` is None for a scalar, whose expression is in `text`."""

    dtype: str
    shape: tuple[str, ...] | None = None
    stride: tuple[str, ...] = ()
    device: str = ""
    text: str = ""


class Link(Record):
    """One step back from a node to the earlier nodes that it came from.

    `via` names the pass or pattern that made the step, where one is known.
    """

    kind: LinkKind
    nodes: tuple[NodeId, ...]
    via: str = ""


class NodeSource(Record):
    """An entry of torch's own `from_node` chain, stored once however many chains pass through it.

    `node` is the captured node that the entry names, if there is one.
    """

    id: NodeSourceId
    name: str
    target: str = ""
    pass_name: str = ""
    action: str = ""
    node: NodeId | None = None
    parents: tuple[NodeSourceId, ...] = ()


class Node(Record):
    """An FX node.

    `stacks` holds the source that it came from, already resolved through `links`; when it is
    empty, `unlinked` says why. `call` is the inlined call that made a Dynamo node. `label` is the
    user's name for an input. `edits` are the passes' changes to it since the stage before.
    """

    id: NodeId
    name: str
    op: str
    target: str
    arguments: str = ""
    inputs: tuple[NodeId, ...] = ()
    values: tuple[Value, ...] = ()
    module: str = ""
    module_class: str = ""
    stacks: tuple[StackId, ...] = ()
    unlinked: str = ""
    links: tuple[Link, ...] = ()
    from_node: tuple[NodeSourceId, ...] = ()
    call: CallId | None = None
    subgraphs: tuple[GraphId, ...] = ()
    label: str = ""
    is_view: bool = False
    edits: tuple[EditId, ...] = ()

    @property
    def is_operation(self) -> bool:
        """Whether it does work, unlike an input, a constant or the output."""
        return self.op.startswith("call_")


class Graph(Record):
    """One graph at one stage.

    AOTAutograd gives up to three `aot` graphs: the `joint` one, and the two that the partitioner
    cuts from it. `frame` is None when the forward was compiled before the capture began. `dead`
    names the nodes of the stage before that AOTAutograd traced and then dropped as unused.
    """

    id: GraphId
    stage: Stage
    phase: Phase
    target: str
    nodes: tuple[Node, ...]
    frame: FrameId | None = None
    name: str = ""
    subgraphs: tuple["Graph", ...] = ()
    dead: tuple[NodeId, ...] = ()


def without_calls(graph: Graph) -> Graph:
    """A Dynamo graph for a report that does not hold the calls which made its nodes."""
    nodes = tuple(replace(node, call=None) for node in graph.nodes)
    return replace(graph, nodes=nodes, subgraphs=tuple(map(without_calls, graph.subgraphs)))
