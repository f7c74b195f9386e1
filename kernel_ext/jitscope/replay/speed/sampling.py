"""Keeps a call of each function for each set of graphs that it runs, to be timed at the end."""

import contextlib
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
_NOT_KEPT = "no copy was kept of such a call"


@dataclass(eq=False)
class Call:
    function: "Function"
    number: int
    frames_before: int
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
    cases: dict[frozenset[int], list[Call]] = field(default_factory=dict)
    """By the graphs that they ran, the first call and the latest that was copied."""


class CallKeeper:
    def __init__(self, recorder: Recorder, hooks: Hooks) -> None:
        self._hooks = hooks
        self._recorder, self._log = recorder, recorder.shared(FrameLog)
        self._functions: dict[tuple[int, str], Function] = {}
        self._kept_cases = 0

    def take(self) -> list[list[Call]]:
        functions, self._functions = self._functions, {}
        return [calls for each in functions.values() for calls in each.cases.values()]

    def begin(self, wrapper: FrameType, entered: Entered, callback: Any) -> Call:
        name, code = entered
        function = self._functions.setdefault((id(code), name), Function(name, code))
        function.calls += 1
        call = Call(function, function.calls, len(self._log.drafts))
        if function.copies < MOST_COPIES and self._is_due(function, wrapper):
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
        if error or not call.codes:
            return
        known = call.function.cases.setdefault(frozenset(map(id, call.codes)), [])
        self._kept_cases += not known
        if call.subject:
            call.subject.codes = call.codes
            call.usage = Usage(call.subject.copy.real(result, None).roots)
            self._hooks.on_close(call.usage.close)
        if not known or call.subject:
            known[1:] = [call]

    def _is_due(self, function: Function, wrapper: FrameType) -> bool:
        """Whether a call will run new graphs is known only once it has ended."""
        given = (*wrapper.f_locals["args"], *wrapper.f_locals["kwargs"].values())
        with torch._C.DisableTorchFunction():
            tensors = (each for each in given if type(each) is torch.Tensor and not each.is_nested)
            shapes = torch.is_grad_enabled(), *((each.shape, each.dtype) for each in tensors)
        is_new = shapes not in function.shapes
        function.shapes.add(shapes)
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
