"""A graph, both compiled and uncompiled, to be run again on private copies of its inputs.

A graph holds no Python side effect: Dynamo replays those in bytecode, which never runs here.
"""

import contextlib
import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from jitscope.hooks.peek import without_subclass
from jitscope.overrides.wrapping.graph_call import GraphFunction, uncompiled
from jitscope.overrides.wrapping.graph_facts import held_tensors
from jitscope.replay.copies.tensors import set_aside
from jitscope.replay.kept_calls import autocast_as
from jitscope.replay.outcomes import Differentiator, gradient_weights, needs_gradient
from jitscope.replay.side_effects import why_not_repeatable
from jitscope.traces.names import in_user_terms


@dataclass
class Inputs:
    values: list[Any]
    leaves: list[Any]
    """What each value's gradient is taken with respect to."""


class TracedGraph:
    """Made before the backend sees `module`, which it may change."""

    compiled: GraphFunction

    def __init__(self, module: Any, examples: Sequence[Any]) -> None:
        self.eager = uncompiled(module)
        self.obstacle = why_not_repeatable(module, examples)
        arguments = [
            node.meta.get("grapharg") for node in module.graph.find_nodes(op="placeholder")
        ]
        self.names = [in_user_terms(a.source.name) if a and a.source else "" for a in arguments]
        held = held_tensors(module)
        sources = getattr(module, "_param_name_to_source", None) or {}
        for node in held:
            source = sources.get(node.target)
            self.names.append(in_user_terms(source.name) if source else node.name)
        self.held = list(held.values())
        results = module.graph.output_node().args[0]
        self.output_names = [getattr(each, "name", str(each)) for each in results]
        self.is_dynamic = any(isinstance(each, torch.SymInt) for each in examples)


class RecordedCall:
    def __init__(self, graph: TracedGraph, inputs: Sequence[Any]) -> None:
        """Made before the graph runs on them, and under the modes that it runs under."""
        self.graph = graph
        self._passed, self._held = len(inputs), graph.held
        self._inputs = copied([_concrete(each) for each in (*inputs, *self._held)])
        self._gradient_kinds = [_gradient_kind(each) for each in inputs]
        self._differentiate = Differentiator()
        self.grad_enabled = torch.is_grad_enabled()
        self._inference = torch.is_inference_mode_enabled()
        tensors = [each for each in self._inputs if isinstance(each, torch.Tensor)]
        self.devices = {each.device for each in tensors}
        self.gpus = [device for device in self.devices if device.type == "cuda"]
        # Python numbers arrive as CPU tensors of no dimensions.
        self.is_on_gpu = {each.device.type for each in tensors if each.dim()} == {"cuda"}
        self.autocast = {
            device.type: torch.get_autocast_dtype(device.type)
            for device in self.devices
            if torch.amp.is_autocast_available(device.type)
            and torch.is_autocast_enabled(device.type)
        }

    @property
    def kept_inputs(self) -> Sequence[Any]:
        """Only to be read."""
        return self._inputs

    @contextlib.contextmanager
    def sandbox(self) -> Iterator[None]:
        """The modes that the graph was compiled under. What a run can change is put back."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(set_aside(self._held))
            stack.enter_context(torch.random.fork_rng(devices=self.gpus))
            stack.enter_context(torch.inference_mode(self._inference))
            stack.enter_context(torch.set_grad_enabled(self.grad_enabled))
            stack.enter_context(torch.autograd.set_multithreading_enabled(False))
            yield

    def fresh_inputs(self) -> Inputs:
        """For the next run. Only inside the `sandbox`."""
        leaves = copied(self._inputs)
        values = list(leaves)
        for place, kind in enumerate(self._gradient_kinds):
            if kind:
                leaves[place].requires_grad_()
            if kind == "computed":  # The graph may change it in place, which a leaf forbids.
                with torch.enable_grad():
                    values[place] = _Computed.apply(leaves[place])
        # The compiled code refers to these very objects, so each is given other memory.
        for place, tensor in enumerate(self._held, self._passed):
            tensor.data = values[place]
            leaves[place] = None if tensor._backward_hooks else tensor
        return Inputs(values, leaves)

    def run(self, graph: GraphFunction, inputs: Inputs, *, backward: bool) -> None:
        outputs = self.forward(graph, inputs)
        roots = list(filter(needs_gradient, outputs)) if backward else []
        if roots and (wanted := list(filter(needs_gradient, inputs.leaves))):
            seeds = [_timing_weights(root.shape, root.dtype, root.device) for root in roots]
            self._differentiate(roots, wanted, seeds)

    def forward(self, graph: GraphFunction, inputs: Inputs) -> list[Any]:
        # A graph can switch grad mode and leave it switched.
        with torch.set_grad_enabled(self.grad_enabled), autocast_as(self.autocast):
            return list(graph(*inputs.values[: self._passed]))

    def synchronize(self) -> None:
        for device in self.gpus:
            torch.cuda.synchronize(device)


class _Computed(torch.autograd.Function):  # type: ignore[misc]
    """Gives a tensor a history, and keeps its strides."""

    @staticmethod
    def forward(_context: Any, tensor: Any) -> Any:
        return copy.deepcopy(tensor.detach())

    @staticmethod
    def backward(_context: Any, gradient: Any) -> Any:
        return gradient


@functools.lru_cache(maxsize=16)
def _timing_weights(shape: Any, dtype: Any, device: Any) -> Any:
    """Made once, so that making them is not timed."""
    return gradient_weights(torch.empty((), dtype=dtype, device=device).expand(shape))


def forget_timing_weights() -> None:
    _timing_weights.cache_clear()


def _concrete(example: Any) -> Any:
    if isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool):
        return example.node.hint
    return example


def _gradient_kind(example: Any) -> str:
    if not needs_gradient(example):
        return ""
    return "leaf" if example.is_leaf else "computed"


def copied(values: Sequence[Any]) -> list[Any]:
    """One deep copy of all tensors keeps their strides, and which of them share memory."""
    places = [place for place, value in enumerate(values) if isinstance(value, torch.Tensor)]
    # Dynamo has traced a subclass's `__torch_function__` into the graph, so it must not run again.
    with torch.no_grad(), torch._C.DisableTorchFunctionSubclass():
        tensors = copy.deepcopy([without_subclass(values[place]).detach() for place in places])
    copies = dict(zip(places, tensors, strict=True))
    return [copies.get(place, value) for place, value in enumerate(values)]
