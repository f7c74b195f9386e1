"""Tells which kernels were built while their code was loaded, and which were found built."""

import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from jitscope.hooks.patching import Observation
from jitscope.report.caches import CacheEvent
from jitscope.report.kernels import Kernel


@dataclass(eq=False)
class Load:
    """`built` has the source and the seconds of each C++ build. `triton` is by a kernel's name."""

    built: list[tuple[str, float]] = field(default_factory=list)
    triton: dict[str, bool] = field(default_factory=dict)
    """Whether it was built."""


class _Latest(threading.local):
    load: Load | None = None


class KernelLoads:
    def __init__(self) -> None:
        self._open: list[Load] = []
        """Of any thread, since a pool's threads do the building."""
        self._latest = _Latest()

    def take_latest(self) -> Load | None:
        load, self._latest.load = self._latest.load, None
        return load

    def loading(self, *_: Any, **__: Any) -> Observation:
        load, began = Load(), time.time()
        self._open.append(load)
        try:
            module = yield
        finally:
            self._open.remove(load)
        if isinstance(module, ModuleType) and hasattr(module, "call"):  # Not if it is unbuilt.
            load.triton = dict(triton_builds(vars(module).items(), began))
            self._latest.load = load

    def building(self, builder: Any) -> Observation:
        began = time.perf_counter()
        yield
        source = Path(builder.get_target_file_path()).with_suffix(".cpp")
        if self._open and source.is_file():
            built = "".join(source.read_text(encoding="utf-8").split())
            for load in self._open.copy():
                load.built.append((built, time.perf_counter() - began))


def triton_builds(names: Iterable[tuple[str, Any]], since: float) -> Iterator[tuple[str, bool]]:
    """Other processes build them, so it is the age of their files that tells."""
    for name, kernel in names:
        if type(kernel).__name__.endswith("Autotuner") and kernel.compile_results:
            from torch._inductor.runtime.runtime_utils import (
                triton_cache_dir,
                triton_hash_to_path_key,
            )

            root = Path(triton_cache_dir(kernel.triton_meta.get("device", 0)))
            keys = (triton_hash_to_path_key(each.kernel.hash) for each in kernel.compile_results)
            times = [file.stat().st_mtime for key in keys for file in (root / key).glob("*.json")]
            if times:
                yield name, max(times) >= since


def kernel_events(look: CacheEvent, load: Load, kernels: Iterable[Kernel]) -> Iterator[CacheEvent]:
    builds = load.built.copy()
    for kernel in kernels:
        seconds = None
        if kernel.kind == "cpp":
            text = "".join("".join(line.text.split()) for line in kernel.lines)
            place = next((at for at, (built, _) in enumerate(builds) if text in built), None)
            is_built = place is not None
            if place is not None:  # A C++ wrapper has all its kernels in one build.
                seconds, builds[place] = round(builds[place][1], 4) or None, (builds[place][0], 0)
        elif kernel.name in load.triton:
            is_built = load.triton[kernel.name]
        else:
            continue
        yield CacheEvent(
            "kernel",
            "miss" if is_built else "hit",
            look.frame,
            look.phase,
            seconds=seconds,
            graph=look.graph,
            kernel=kernel.id,
        )
