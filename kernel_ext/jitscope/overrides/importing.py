"""Makes large imports quicker. This imports no torch."""

import contextlib
import gc
import sys
from collections.abc import Iterator

_LARGE = 50
"""Modules."""


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """A fifth of importing the compiler is the garbage collector, going over what is to stay."""
    was_enabled, known = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > known + _LARGE and not gc.get_freeze_count():
            # Together these move everything to the oldest generation, with no look at it.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
