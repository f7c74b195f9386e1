"""Tells whether other programs kept ours from the cores, which makes any timing worthless."""

import contextlib
from pathlib import Path
from time import perf_counter

import torch

BUSY = 0.1


class Contention:
    """Threads that spin for a sibling which has no core can take a hundred times as long."""

    def __init__(self) -> None:
        self._waited, self._started = _waits(), perf_counter()

    def share(self) -> float | None:
        """Of the time so far, how much the thread that waited longest did. Only Linux tells."""
        waits = (seconds - self._waited.get(thread, 0.0) for thread, seconds in _waits().items())
        longest = max(waits, default=None)
        return longest and round(min(1.0, longest / (perf_counter() - self._started)), 3)


def is_busy(share: float | None) -> bool:
    """One thread alone only loses some of its turns, which a median is proof against."""
    return (share or 0.0) > BUSY and torch.get_num_threads() > 1


def _waits() -> dict[Path, float]:
    found = {}
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):  # The thread has ended.
            found[path] = int(path.read_bytes().split()[1]) / 1e9
    return found
