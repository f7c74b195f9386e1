"""Keeps a call of each function for each set of graphs that it runs, to be timed at the end."""

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import torch

from jitscope.hooks.patching import Hooks
from jitscope.probes import running
from jitscope.probes.dynamo.drafts import FrameLog
from jitscope.probes.dynamo.stance import Entered
from jitscope.probes.recorder import Recorder
from jitscope.replay.call_watch import KnownCodes, copy_of_call
from jitscope.replay.copies.call import why_not_eagerly
from jitscope.replay.copies.guard import NotFirst
from jitscope.replay.copies.tensors import CannotCopy
from jitscope.replay.numbers.unused import Usage
from jitscope.replay.speed.rehearsal import function_of
from jitscope.replay.subjects import FunctionCopy
from jitscope.replay.trails import Site, site_among

MOST_CASES = 16
MOST_COPIES = 8
"""Of the calls of one function. A copy slows its call down, which the user may be timing too."""

_FIRST_CALLS = 2
_MOST_SHAPES = 1000
_NOT_KEPT = "no copy was kept of such a call"

Shapes = tuple[tuple[int, ...], ...]
"""Of the tensors among the arguments."""


@dataclass(eq=False)
class Call:
    function: "Function"
    number: int
    frames_before: int
    shapes: Shapes
    site: Site | None = None
    subject: FunctionCopy | None = None
    entry: Callable[..., Any] | None = None
    obstacle: str = _NOT_KEPT
    codes: list[CodeType] = field(default_factory=list)
    compiled_anew: bool = False
    usage: Usage | None = None


@dataclass(eq=False)
class Function:
    name: str
    code: CodeType
    calls: int = 0
    copies: int = 0
    has_just_compiled: bool = False
    shapes: set[object] = field(default_factory=set)
    codes: KnownCodes = field(default_factory=dict)
    cases: dict[frozenset[int], "Case"] = field(default_factory=dict)
    """By the graphs that they ran."""


@dataclass(eq=False)
class Case:
    """Its first call, and those that were copied."""

    calls: list[Call]
    counts: Counter[Shapes] = field(default_factory=Counter)

    def typical(self) -> list[Call]:
        """Those with the most common shapes. Of equals, the later ones."""
        copied = [each for each in self.calls if each.subject] or self.calls
        shapes = max(reversed(copied), key=lambda each: self.counts[each.shapes]).shapes
        return [each for each in copied if each.shapes == shapes]


class CallKeeper:
    def __init__(self, recorder: Recorder, hooks: Hooks) -> None:
        self._hooks = hooks
        self._recorder, self._log = recorder, recorder.shared(FrameLog)
        self._functions: dict[tuple[int, str], Function] = {}
        self._kept_cases = 0

    def take(self) -> list[Case]:
        """A call that ran no graph is of interest only if none did."""
        functions, self._functions = self._functions, {}
        cases = [case for each in functions.values() for case in each.cases.values()]
        return [each for each in cases if each.calls[0].codes] or cases

    def begin(self, wrapper: FrameType, entered: Entered, callback: Any) -> Call:
        name, code = entered
        function = self._functions.setdefault((id(code), name), Function(name, code))
        function.calls += 1
        call = Call(function, function.calls, len(self._log.drafts), _shapes_of(wrapper))
        if function.copies < MOST_COPIES and self._is_due(function, call.shapes):
            function.copies += 1
            call.site = site_among(running.frames(), self._recorder.sources, after=wrapper)
            try:
                self._copy(call, wrapper, callback)
            except CannotCopy as obstacle:
                call.obstacle = str(obstacle)
        return call

    def graph_runs(self, call: Call, rewritten: CodeType, _arguments: tuple[Any, ...]) -> None:
        call.codes.append(rewritten)

    def end(self, call: Call, result: Any, error: BaseException | None) -> None:
        call.compiled_anew = len(self._log.drafts) > call.frames_before
        call.function.has_just_compiled = call.compiled_anew
        if error:
            return
        cases, graphs = call.function.cases, frozenset(map(id, call.codes))
        if graphs not in cases:
            cases[graphs] = Case([call])
            self._kept_cases += bool(graphs)
        elif call.subject:
            cases[graphs].calls.append(call)
        if call.shapes in (counts := cases[graphs].counts) or len(counts) < _MOST_SHAPES:
            counts[call.shapes] += 1
        if call.subject:
            call.subject.codes = call.codes
            call.usage = Usage(call.subject.copy.real(result, None).roots)
            self._hooks.on_close(call.usage.close)

    def _is_due(self, function: Function, shapes: Shapes) -> bool:
        """Whether a call will run new graphs is known only once it has ended."""
        is_new = (kind := (shapes, torch.is_grad_enabled())) not in function.shapes
        function.shapes.add(kind)
        return is_new or function.calls <= _FIRST_CALLS or function.has_just_compiled

    def _copy(self, call: Call, wrapper: FrameType, callback: Any) -> None:
        if self._kept_cases >= MOST_CASES:
            raise CannotCopy(f"only the first {MOST_CASES} kinds of call are")
        if obstacle := why_not_eagerly():
            raise CannotCopy(obstacle)
        copy = copy_of_call(wrapper, call.function.codes)
        subject = FunctionCopy(self._recorder, copy, callback)
        with contextlib.suppress(NotFirst):  # It is then run before it is timed.
            subject.eager()  # It shows which globals the call reads, and whether it may run twice.
        call.function.codes |= copy.state.codes
        copy.seal()
        call.subject, call.entry = subject, function_of(wrapper)


def _shapes_of(wrapper: FrameType) -> Shapes:
    given = (*wrapper.f_locals["args"], *wrapper.f_locals["kwargs"].values())
    with torch._C.DisableTorchFunction():
        return tuple(tuple(e.shape) for e in given if type(e) is torch.Tensor and not e.is_nested)
