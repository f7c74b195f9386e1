"""Lets a capture start only once it is needed. Importing this does not import torch."""

import functools
from collections.abc import Callable
from typing import Any


def before_first_compile(action: Callable[[], None]) -> None:
    """Call `action` when a function is first put under Dynamo, also by being unpickled."""
    from torch._dynamo.eval_frame import OptimizeContext

    original = OptimizeContext.__init__

    @functools.wraps(original)
    def once(*args: Any, **kwargs: Any) -> None:
        OptimizeContext.__init__ = original
        action()
        original(*args, **kwargs)

    OptimizeContext.__init__ = once


def before_first_export(action: Callable[[], None]) -> None:
    """`torch.export` needs no Dynamo. What `action` patches is looked up after it."""
    from torch.export import _trace

    original = _trace._export

    @functools.wraps(original)
    def once(*args: Any, **kwargs: Any) -> Any:
        _trace._export = original
        action()
        return original(*args, **kwargs)

    _trace._export = once
