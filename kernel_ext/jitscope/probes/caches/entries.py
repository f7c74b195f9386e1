"""Reads the entries of the graph caches without loading their code."""

from pathlib import Path
from typing import Any

from jitscope.report.caches import CacheEvent
from jitscope.report.graphs import Phase

_HALVES: dict[Phase, str] = {"forward": "compiled_fw", "backward": "compiled_bw"}


def has_files(cache: Any, key: str) -> bool:
    """A hidden file is one that is still being written."""
    try:
        files = Path(cache._get_tmp_dir_for_key(key)).iterdir()
        return any(not each.name.startswith(".") for each in files)
    except OSError:
        return False


def named_code(entry: Any) -> list[CacheEvent] | None:
    """The hits in the FX graph cache that loading `entry` would make. None if one would miss."""
    from torch._inductor.codecache import FxGraphCache
    from torch._inductor.utils import should_use_remote_fx_graph_cache

    hits = []
    for phase, name in _HALVES.items():
        half = getattr(entry, name, None)
        if not hasattr(half, "fx_graph_cache_info"):
            continue
        key, guards = half.fx_graph_cache_info[0], half.fx_graph_guard_expr  # type: ignore[union-attr]
        remote = FxGraphCache.get_remote_cache() if should_use_remote_fx_graph_cache() else None
        stored = (each[0] for each in FxGraphCache.iterate_over_candidates(True, remote, key))
        found = next((e for e in stored if not e.guards_expr or e.guards_expr == guards), None)
        if found is None:
            return None
        seconds = round((found._time_taken_ns or 0) / 1e9, 4)
        hits.append(CacheEvent("fx_graph", "hit", phase=phase, key=key, seconds=seconds))
    return hits
