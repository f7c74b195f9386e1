"""Has kernels built anew, in a folder of our own. The user's stay where they are."""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from unittest import mock

from jitscope.sequences import reach

_BINARY = re.compile(r"c[a-z0-9]{51}\.\w+")
"""The module of a loaded kernel, which torch names after its key."""


@contextlib.contextmanager
def own_kernel_cache() -> Iterator[None]:
    """Torch's `fresh_cache` would also empty what the process has loaded."""
    from torch._inductor.codecache import CppCodeCache

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="jitscope-", ignore_cleanup_errors=True)
        )
        places = {"TORCHINDUCTOR_CACHE_DIR": folder, "TRITON_CACHE_DIR": f"{folder}/triton"}
        stack.enter_context(mock.patch.dict(os.environ, places))
        for kind in reach([CppCodeCache], lambda each: each.__subclasses__()):
            stack.enter_context(mock.patch.object(kind, "cache", {}))
        loaded = {n: sys.modules.pop(n) for n in list(sys.modules) if _BINARY.fullmatch(n)}
        try:
            yield
        finally:
            for name in list(filter(_BINARY.fullmatch, sys.modules)):
                del sys.modules[name]
            sys.modules.update(loaded)
