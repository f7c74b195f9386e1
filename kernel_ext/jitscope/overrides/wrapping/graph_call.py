"""Stands between Dynamo's rewritten code and a wrapped call's compiled graph."""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch

from jitscope.hooks.peek import is_tensor_subclass
from jitscope.overrides.wrapping import autograd, failures, graph_facts
from jitscope.overrides.wrapping.outlook import Outlook
from jitscope.overrides.wrapping.random_state import RandomState

GraphFunction = Callable[..., Sequence[Any]]

_OVERLAP = "it changes a tensor that shares memory with another of its inputs"


class CurrentCall(threading.local):
    depth = 0
    is_timed = False
    """A replay is to cost what `torch.compile` would, without our safeguards."""
    outlook: Outlook | None = None
    compile_error: Exception | None = None
    writes_inputs = False
    """Of the graph that is being compiled."""
    drawn: RandomState | None = None
    """After the lazy modules that this compile has initialised."""


def uncompiled(module: Any) -> GraphFunction:
    """The graph, operator by operator. Taken before a backend sees it, which may change it."""
    from torch.fx._lazy_graph_module import _LazyGraphModule

    known = set(vars(module))
    _LazyGraphModule.force_recompile(module)
    forward = type(module).forward
    # The order in which the module got its attributes is a part of AOTAutograd's cache key.
    if added := vars(module).keys() - known:
        module.recompile()  # It is lazy again.
        for name in added:
            del vars(module)[name]
    return functools.partial(forward, module)


class GraphCall:
    def __init__(
        self, current: CurrentCall, module: Any, examples: Sequence[Any], side_effects: Any
    ) -> None:
        self._current = current
        self._compiled = self._eager = uncompiled(module)
        self._module = module
        self._held = tuple(graph_facts.held_tensors(module).values())
        self._written = graph_facts.written_inputs(module)
        self._overlaps = self._overlaps_among((*examples, *self._held))
        self._takes_subclass = any(map(is_tensor_subclass, examples))
        self._may_refuse = graph_facts.may_refuse_data(module)
        self._gradients = graph_facts.gradients_of(module, side_effects)
        self._is_partial = bool(self._gradients and autograd.has_partial_outputs(self._gradients))
        self._novelty = graph_facts.novelty_in_eager(module)
        self._false_aliases: dict[int, bool] | None = None
        """By the place of each such result, whether it needs memory of its own too."""
        self._choices: dict[Outlook | None, GraphFunction] = {}

    def compile(self, backend: Callable[[], GraphFunction]) -> None:
        __tracebackhide__ = True
        self._current.writes_inputs = bool(self._written)
        try:
            self._compiled = compiled = backend()
        except Exception as error:
            outlook = self._current.outlook
            if not (outlook and self._overlaps and "aot_autograd" in str(error)):
                raise
            outlook.ran_uncompiled(f"{_OVERLAP}, in a way that AOTAutograd does not support")
            compiled = self._module
        finally:
            self._current.writes_inputs = False
        if compiled is self._module or getattr(compiled, "__self__", None) is self._module:
            self._compiled, self._gradients = self._eager, None  # Autograd stays as it is.
        elif self._takes_subclass:
            self._compiled = functools.partial(_without_aliasing_check, compiled)

    def run(self, *passed: Any) -> Sequence[Any]:
        __tracebackhide__ = True
        if self._current.is_timed:
            return self._choices.get(self._current.outlook, self._compiled)(*passed)
        inputs, outlook = passed + self._held, self._current.outlook
        graph = self._choices.get(outlook) or self._choose(outlook, inputs)
        if self._written and outlook and graph is not self._eager:
            graph = self._choose_by_overlap(outlook, inputs)
        backup = self._backup(inputs) if self._written else None
        grad_enabled = torch.is_grad_enabled()
        try:
            results = graph(*passed)
        except Exception as error:
            if self._written and backup is None:
                raise
            failure = error
        else:
            if self._is_partial and self._gradients:
                autograd.keep_gradients_absent(self._gradients, inputs, results)
            return results if graph is self._eager else self._separated(results, inputs)

        def take_back() -> None:
            torch.set_grad_enabled(grad_enabled)
            if backup:
                backup.restore()

        take_back()
        refusal = self._refusal(passed)
        take_back()
        if refusal:  # Otherwise the fault is the compiler's.
            failures.run_frame_as_python()
        raise refusal or failure

    def _separated(self, results: Sequence[Any], inputs: Sequence[Any]) -> Sequence[Any]:
        """Inductor returns `x` itself for `0 + x`, which a later `+=` would then change.

        It does so in torch 2.11 to 2.16 (pytorch/pytorch#197893).
        """
        if self._false_aliases is None:
            found, wanted = graph_facts.novelty(results, inputs), self._novelty
            self._false_aliases = dict.fromkeys(wanted.identity - found.identity, False)
            self._false_aliases |= dict.fromkeys(wanted.memory - found.memory, True)
        if self._false_aliases:
            results = list(results)
            for place, needs_memory in self._false_aliases.items():
                result = results[place]
                results[place] = result.clone() if needs_memory else result.view_as(result)
        return results

    def _choose(self, outlook: Outlook | None, inputs: Sequence[Any]) -> GraphFunction:
        self._choices[outlook] = self._compiled
        if outlook and self._gradients:
            reason = autograd.why_one_node_would_show(self._gradients, outlook, inputs)
            if reason:
                outlook.ran_uncompiled(reason)
                self._choices[outlook] = self._eager
        return self._choices[outlook]

    def _choose_by_overlap(self, outlook: Outlook, inputs: Sequence[Any]) -> GraphFunction:
        """In torch 2.11 to 2.16, no guard sees that two inputs have come to share memory.

        See pytorch/pytorch#139789.
        """
        if self._overlaps_among(inputs) == self._overlaps:
            return self._compiled
        outlook.ran_uncompiled(f"{_OVERLAP}, which is not what the graph was compiled for")
        return self._eager

    def _overlaps_among(self, inputs: Sequence[Any]) -> list[int]:
        """The places of the written inputs that share their memory with another."""
        if not self._written:
            return []
        memory = graph_facts.memories_of(inputs)
        counts = Counter(memory)
        return [place for place in self._written if counts[memory[place]] > 1]

    def _backup(self, inputs: Sequence[Any]) -> failures.Backup | None:
        if not self._may_refuse:
            return None
        tensors = [inputs[place] for place in self._written]
        fits = sum(each.nbytes for each in tensors) <= failures.MAX_BACKUP_BYTES
        return failures.Backup(tensors) if fits else None

    def _refusal(self, inputs: Sequence[Any]) -> Exception | None:
        """What the graph raises when it runs operator by operator."""
        detached = (each.detach() if isinstance(each, torch.Tensor) else each for each in inputs)
        try:
            self._eager(*detached)
        except Exception as error:
            return error
        return None


def _without_aliasing_check(graph: GraphFunction, *inputs: Any) -> Sequence[Any]:
    """AOTAutograd watches a graph's first run with a mode that raises for any tensor subclass.

    It does so in torch 2.11 to 2.14, and not in 2.16.
    """
    __tracebackhide__ = True
    from torch._functorch import config

    with config.patch(check_custom_op_aliasing=False):
        return graph(*inputs)
