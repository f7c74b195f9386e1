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

    def waiting(self) -> float | None:
        """The share of the time so far for which a thread had no core, if that is much.

        Only Linux tells. One thread alone just loses some turns, which a median is proof against.
        """
        waits = (seconds - self._waited.get(thread, 0.0) for thread, seconds in _waits().items())
        share = min(1.0, max(waits, default=0.0) / (perf_counter() - self._started))
        return round(share, 3) if share > BUSY and torch.get_num_threads() > 1 else None


def _waits() -> dict[Path, float]:
    found = {}
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):  # The thread has ended.
            found[path] = int(path.read_bytes().split()[1]) / 1e9
    return found
