"""A call's state in place for several runs in a row, with nothing of ours inside any of them."""

import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from jitscope.replay.copies import slots
from jitscope.replay.copies.collecting import Collector
from jitscope.replay.copies.run import Run
from jitscope.replay.copies.slots import Contents, Slot
from jitscope.replay.copies.state import State
from jitscope.replay.copies.tensors import unobserved
from jitscope.replay.kept_calls import UserCall

_FEW_BYTES = 1 / 64


class Stage:
    """`rewind_draws` puts the random generators back, if the call draws from them."""

    def __init__(
        self, call: UserCall, state: State, run: Run, rewind_draws: Callable[[], None] | None
    ) -> None:
        self._state, self._run, self._rewind_draws = state, run, rewind_draws
        self._changed: list[tuple[Slot, Contents]] | None = None
        self._steps: list[Callable[[], object]] | None = None
        with unobserved():
            self._args = [*map(run.twin, call.args)]
            self._kwargs = {name: run.twin(each) for name, each in call.kwargs.items()}
            self._forms = {kept: _form(twin) for kept, twin in run.twins.made.items()}

    @property
    def is_unchanging(self) -> bool:
        """Known after the first `rewind`."""
        return self._steps == []

    @property
    def leaves(self) -> list[Any]:
        return list(self._run.twins.leaves.values())

    def bound(self, function: Callable[..., Any]) -> Callable[[], Any]:
        run = contextvars.copy_context().run
        return functools.partial(run, function, *self._args, **self._kwargs)

    def results(self, returned: object) -> list[Any]:
        """The tensors that the call has returned or stored."""
        self._state.notice_filled()
        with unobserved():
            return Collector(self._state, None).results(
                returned, self._run.installed if self._changed is None else self._changed
            )

    def rewind(self) -> bool:
        """Returns whether the call can now be made again. Each run changes the same things."""
        with unobserved():
            if self._steps is None:
                made = self._run.twins.made
                is_reshaped = any(_form(made[kept]) != form for kept, form in self._forms.items())
                if is_reshaped or self._state.has_values:
                    return False
                self._steps = list(self._steps_back())
            for step in self._steps:
                step()
        return True

    def _steps_back(self) -> Iterator[Callable[[], object]]:
        self._state.notice_filled()
        twins, installed = self._run.twins, self._run.installed
        self._changed = [each for each in installed if not slots.is_same(each[0].read(), each[1])]
        yield from (functools.partial(slot.write, held) for slot, held in self._changed)
        for span, content in twins.contents.items():
            if content is not span.content and not torch.equal(content, span.content):
                yield _restoring(content, span.content)
        for kept, twin in twins.made.items():
            gradient = twins.made[kept.gradient] if kept.gradient else None
            if twin.is_leaf and twin.grad is not gradient:
                yield functools.partial(setattr, twin, "grad", gradient)
        yield from filter(None, [self._rewind_draws])


def _restoring(content: Any, earlier: Any) -> Callable[[], object]:
    """Copying all of a large cache for one row would push all else out of the processor's."""
    changed = content != earlier
    if changed.count_nonzero() > len(content) * _FEW_BYTES:
        return functools.partial(content.copy_, earlier)
    places = changed.nonzero().flatten()
    return functools.partial(content.index_copy_, 0, places, earlier[places])


def _form(tensor: Any) -> tuple[object, ...]:
    """What a write to its elements leaves as it is."""
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.grad_fn, tensor.requires_grad
