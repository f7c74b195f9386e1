"""Has kernels built anew, in a folder of our own. The user's stay where they are."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from unittest import mock

from jitscope.sequences import reach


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
        yield
