"""A call's state in place for several runs in a row, with nothing of ours inside any of them."""

import contextvars
import functools
from collections.abc import Callable
from typing import Any

from jitscope.replay.copies import slots
from jitscope.replay.copies.collecting import Collector
from jitscope.replay.copies.run import Run
from jitscope.replay.copies.slots import Contents, Slot
from jitscope.replay.copies.state import State
from jitscope.replay.copies.tensors import unobserved
from jitscope.replay.kept_calls import UserCall


class Stage:
    """`rewind_draws` puts the random generators back. It is None if the call writes to a tensor."""

    def __init__(
        self, call: UserCall, state: State, run: Run, rewind_draws: Callable[[], None] | None
    ) -> None:
        self._call, self._state, self._run, self._rewind_draws = call, state, run, rewind_draws
        self._changed: list[tuple[Slot, Contents]] | None = None

    @property
    def leaves(self) -> list[Any]:
        return list(self._run.twins.leaves.values())

    def bound(self, function: Callable[..., Any]) -> Callable[[], Any]:
        with unobserved():
            args = [*map(self._run.twin, self._call.args)]
            kwargs = {name: self._run.twin(each) for name, each in self._call.kwargs.items()}
        return functools.partial(contextvars.copy_context().run, function, *args, **kwargs)

    def results(self, returned: object) -> list[Any]:
        """The tensors that the call has returned or stored."""
        self._state.notice_filled()
        with unobserved():
            return Collector(self._state, None).results(
                returned, self._run.installed if self._changed is None else self._changed
            )

    def rewind(self) -> bool:
        """Returns whether the call can now be made again. Each run changes the same containers."""
        if self._rewind_draws is None:
            return False
        if self._changed is None:
            self._state.notice_filled()
            installed = self._run.installed
            self._changed = [
                (s, held) for s, held in installed if not slots.is_same(s.read(), held)
            ]
        for slot, contents in self._changed:
            slot.write(contents)
        self._rewind_draws()
        return True
