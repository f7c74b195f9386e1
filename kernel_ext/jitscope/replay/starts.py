"""One start of the program in a trial's process, with graph caches that outlast it."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch


class Start(NamedTuple):
    """`folder` is within the trials' own. Two starts with the same one share their caches."""

    has_backward: bool
    folder: str = ""

    def prepare(self) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(tempfile.gettempdir()) / self.folder)
        # Unbuilt code must not reach a shared cache.
        torch._inductor.config.fx_graph_remote_cache = False
        torch._functorch.config.enable_remote_autograd_cache = False
        if self.has_backward:  # A trial runs none, and AOTAutograd stores nothing without it.
            torch._functorch.config.force_non_lazy_backward_lowering = True
