"""The packed Dynamo graphs of the latest captures, from which a worker can generate code again.

They are bytes, so they keep no model or tensor alive. They are found by the identity of a report's
graph, so a report that was loaded from a file can never make a worker run anything.
"""

from dataclasses import dataclass

from jitscope.report.graphs import Graph

MAX_GRAPHS = 200
MAX_BYTES = 8 * 2**20


@dataclass(frozen=True)
class PackedGraph:
    """`refusal` says why `packed` is empty.

    `backward` tells whether the cell ran the graph's backward or asked for its code, and `retained`
    whether that run kept the saved tensors, so that Inductor could not overwrite them.
    """

    packed: bytes = b""
    refusal: str = ""
    backward: bool = False
    retained: bool = False


_FORGOTTEN = PackedGraph(
    refusal="Only a graph that Inductor compiled recently, in this process, can be compiled again."
)
_graphs: dict[int, tuple[Graph, PackedGraph]] = {}


def put(graph: Graph, packed: PackedGraph) -> None:
    _graphs[id(graph)] = graph, packed
    while len(_graphs) > MAX_GRAPHS or (
        len(_graphs) > 1 and sum(len(each.packed) for _, each in _graphs.values()) > MAX_BYTES
    ):
        del _graphs[next(iter(_graphs))]


def find(graph: Graph) -> PackedGraph:
    return _graphs[id(graph)][1] if id(graph) in _graphs else _FORGOTTEN
