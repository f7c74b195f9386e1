"""Torch computes with constants while it compiles, on their device. Here they hold no data."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._device import _device_constructors


def install() -> None:
    from torch._inductor import graph
    from torch._inductor.fx_passes.joint_graph import UniformValueConstantFolder as Folder

    # Inductor folds uniform tensors by computing one element of each, and copies the others.
    Folder.__init__, Folder.run = _on_cpu(Folder.__init__), _on_cpu(Folder.run)
    graph.GraphLowering.constant_name = lambda lowering, name, device_override: name
    graph.GraphLowering.get_attr = _never_inlining(graph.GraphLowering.get_attr)
    graph.is_same_tensor = _by_storage(graph.is_same_tensor)


@contextlib.contextmanager
def lone_constants_filled() -> Iterator[None]:
    """For decompositions that call `torch.tensor(0.1, device=...)`, as that of `lerp` does."""
    make = torch.tensor
    _device_constructors()  # Torch remembers the functions that it first finds.

    def tensor(data: Any, **settings: Any) -> Any:
        is_on_gpu = torch.device(settings.get("device") or "cpu").type == "cuda"
        if not is_on_gpu or not isinstance(data, int | float):
            return make(data, **settings)
        return torch.full((), data, **settings)

    with mock.patch.object(torch, "tensor", tensor):
        yield


class _OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        def moved(value: Any) -> Any:
            return torch.device("cpu") if isinstance(value, torch.device) else value

        named = {name: moved(value) for name, value in (kwargs or {}).items()}
        return function(*map(moved, args), **named)


def _on_cpu(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def moved(*args: Any, **kwargs: Any) -> Any:
        with _OnCpu():
            return method(*args, **kwargs)

    return moved


def _never_inlining(get_attr: Callable[..., Any]) -> Callable[..., Any]:
    """Inductor would write the values of a small frozen weight into the kernel."""

    def loading(lowering: Any, target: str, args: Any, kwargs: Any) -> Any:
        value = functools.reduce(getattr, target.split("."), lowering.module)
        if isinstance(value, torch._subclasses.FakeTensor):
            return lowering.add_tensor_constant(value, target)
        return get_attr(lowering, target, args, kwargs)

    return loading


def _by_storage(is_same_tensor: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    """Inductor tells constants apart by address, and every fake tensor's is zero."""

    def is_same(first: Any, second: Any) -> bool:
        one, other = (StorageWeakRef(each.untyped_storage()) for each in (first, second))
        return bool(one == other) and is_same_tensor(first, second)

    return is_same
