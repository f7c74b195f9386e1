"""Torch's own `from_node` chains. It copies every ancestor into each; here they are shared."""

import weakref
from collections.abc import Callable, Iterable
from typing import Any

from jitscope.report.graphs import NodeSource
from jitscope.report.record import NodeId, NodeSourceId
from jitscope.sequences import unique
from jitscope.traces.names import without_addresses

_PLAIN = "jitscope_plain_from_node"


class ExtendedChains:
    """The chains that torch records with provenance tracking on, kept aside between passes.

    Inductor names nodes by `from_node` in the comments of the code that it generates. So a node
    has its extended chain only while passes run, and otherwise the chain of a plain compile.
    """

    def __init__(self) -> None:
        self.by_node: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()

    def of(self, node: Any) -> list[Any]:
        return self.by_node.get(node) or node.meta.get("from_node") or []

    def put_in(self, graph: Any) -> None:
        for node in graph.nodes:
            # The plain chain travels in `meta`, because passes copy that from node to node.
            node.meta.setdefault(_PLAIN, node.meta.get("from_node"))
            if chain := self.of(node):
                node.meta["from_node"] = list(chain)

    def take_out(self, graph: Any) -> None:
        for node in graph.nodes:
            # A new dictionary, because the partitioner gives several nodes the same one.
            node.meta = meta = dict(node.meta)
            extended, plain = meta.pop("from_node", None), meta.pop(_PLAIN, None)
            if extended:
                self.by_node[node] = extended
            if plain is not None:
                meta["from_node"] = plain

    @staticmethod
    def transfer_plain(meta: dict[str, Any], source: Any, *, is_extended: bool) -> None:
        """What torch's `_transfer_meta` does to `from_node` when it tracks no provenance."""
        plain = source.meta.get(_PLAIN, None if is_extended else source.meta.get("from_node"))
        if plain is not None or _PLAIN not in meta:
            meta[_PLAIN] = plain


class NodeSourceTable:
    """Entries for one compilation. Torch names a graph by its address, which later ones reuse."""

    def __init__(self, new_id: Callable[[], int]) -> None:
        self._new_id = new_id
        self._named: dict[tuple[int, str, str], NodeId] = {}
        self._ids: dict[tuple[object, ...], NodeSourceId] = {}
        self._unpublished: list[NodeSource] = []

    def note(self, source: Any, node: NodeId) -> None:
        """`source`, which torch has just made, names the captured `node`."""
        self._named.setdefault(_identity(source), node)

    def intern(self, sources: Iterable[Any]) -> tuple[NodeSourceId, ...]:
        return unique(self._intern(source) for source in sources)

    def take_new(self) -> list[NodeSource]:
        entries, self._unpublished = self._unpublished, []
        return entries

    def _intern(self, source: Any) -> NodeSourceId:
        fields = (
            source.name,
            without_addresses(source.target),
            source.pass_name,
            "+".join(action.name.lower() for action in source.action),
            self._named.get(_identity(source)),
            self.intern(source.from_node),
        )
        if fields not in self._ids:
            self._ids[fields] = NodeSourceId(self._new_id())
            self._unpublished.append(NodeSource(self._ids[fields], *fields))
        return self._ids[fields]


def _identity(source: Any) -> tuple[int, str, str]:
    return source.graph_id, source.name, source.pass_name
