"""Where a traced dtype came from, so that a worker can put the GPU's in place of the CPU's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

READ_FROM = "jitscope_dtype_of"
"""In a node's `meta`: the node whose `.dtype` it was given as an argument."""
GRAPH_KEY = "jitscope_graph"
"""In a module's `meta`: the name under which its results are noted."""

Result = tuple[str, int]
"""A graph's key, and a place among its outputs."""

_results: Any = WeakIdKeyDictionary()
"""By storage, which views share."""


def note_results(key: str, outputs: Sequence[Any]) -> None:
    for place, output in enumerate(outputs):
        if _may_be_narrower(output):
            _results[output.untyped_storage()] = key, place


def result_behind(value: Any) -> Result | None:
    return _results.get(value.untyped_storage()) if _may_be_narrower(value) else None


def _may_be_narrower(value: Any) -> bool:
    is_plain = type(value) is torch.Tensor and value.layout is torch.strided
    return is_plain and value.dtype is torch.float32 and torch._C._has_storage(value)
