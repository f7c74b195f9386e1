"""What `--check` runs again: a kept call of the user's function, or else of one graph."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any, Literal

import torch

from jitscope.hooks.callables import innermost_backend
from jitscope.overrides import cudagraphs
from jitscope.overrides.silence import silenced
from jitscope.overrides.wrapping.compiler import Situation, WrappedCompiler
from jitscope.overrides.wrapping.graph_call import GraphFunction
from jitscope.probes.dynamo.drafts import FrameLog
from jitscope.probes.dynamo.stance import Stance
from jitscope.probes.recorder import Recorder
from jitscope.replay.builds import Build, Builds
from jitscope.replay.copies.ambient import Ambient
from jitscope.replay.copies.call import CallCopy
from jitscope.replay.copies.collecting import is_equal
from jitscope.replay.copies.slots import are_identical
from jitscope.replay.copies.tensors import unobserved
from jitscope.replay.outcomes import (
    Differentiator,
    Failure,
    Key,
    Mode,
    Outcome,
    gradient_weights,
    needs_gradient,
)
from jitscope.replay.programs import modes_restored
from jitscope.replay.recorded_call import Inputs, RecordedCall

MOST_GRAPH_COPIES = 64


class GraphCopy:
    against: Literal["graph"] = "graph"

    def __init__(self, recorder: Recorder, build: Build, arguments: Sequence[Any]) -> None:
        self.build = build
        self.is_wrapped = bool(recorder.shared(WrappedCompiler).situation.depth)
        with torch._C._DisableTorchDispatch():
            self.call = RecordedCall(build.graph, arguments)
        self._ambient = Ambient()
        self._roots: list[int] | None = None
        names = build.graph.names
        self._names = [
            n if n and names.count(n) == 1 else f"input {p}" for p, n in enumerate(names)
        ]

    @classmethod
    def if_possible(
        cls, recorder: Recorder, build: Build, arguments: Sequence[Any]
    ) -> "GraphCopy | None":
        try:
            return None if build.graph.obstacle else cls(recorder, build, arguments)
        except (RuntimeError, TypeError, NotImplementedError):
            build.graph.obstacle = "its tensors cannot be copied"
            return None

    def eager(self, mode: Mode = None) -> Outcome:
        return self.through(self.build.traced, mode)

    def compiled(self) -> Outcome:
        return self.through(self.build.graph.compiled)

    def anew(self, lab: Recorder, backend: Any, *, dynamic: bool | None = None) -> Outcome:
        def traced(*inputs: Any) -> Any:
            return self.build.graph.eager(*inputs)

        with lab.shared(WrappedCompiler).as_in(Situation(is_isolated=True)):
            return self.through(torch._dynamo.optimize(backend, dynamic=dynamic)(traced))

    @property
    def backend(self) -> Any:
        return self.build.backend

    @property
    def bytes(self) -> int:
        tensors = (each for each in self.call.kept_inputs if isinstance(each, torch.Tensor))
        return sum(each.numel() * each.element_size() for each in tensors)

    @property
    def has_autocast(self) -> bool:
        return bool(self.call.autocast)

    @contextlib.contextmanager
    def surroundings(self) -> Iterator[None]:
        with (
            silenced(),
            self._ambient.as_it_was(),
            self.call.sandbox(),
            modes_restored(),
            cudagraphs.bypassed(self.call.devices),
        ):
            yield

    def through(self, graph: GraphFunction, mode: Mode = None) -> Outcome:
        with self.surroundings():
            inputs, is_backward = self.call.fresh_inputs(), False
            try:
                with mode or contextlib.nullcontext():
                    outputs = self.call.forward(graph, inputs)
                outcome, is_backward = self._outcome(outputs, inputs), True
                self._differentiate(outcome, outputs, inputs, mode)
            except Exception as error:
                return Outcome(failure=Failure.of(error, is_backward=is_backward))
            with unobserved():
                return outcome.mapped(torch.Tensor.detach)

    def _outcome(self, outputs: list[Any], inputs: Inputs) -> Outcome:
        before = {
            Key("input", n): e for n, e in zip(self._names, self.call.kept_inputs, strict=True)
        }
        outcome = Outcome(before=before.get)
        with unobserved():
            for name, value in zip(self.build.graph.output_names, outputs, strict=True):
                if isinstance(value, torch.Tensor):
                    outcome.values[Key("output", name)] = value
            for (key, earlier), value in zip(before.items(), inputs.values, strict=True):
                if isinstance(value, torch.Tensor) and not is_equal(value, earlier):
                    outcome.values[key] = value
        outcome.draws = self._ambient.draws_since()
        return outcome

    def _differentiate(
        self, outcome: Outcome, outputs: list[Any], inputs: Inputs, mode: Mode
    ) -> None:
        is_first = self._roots is None
        if self._roots is None:
            self._roots = [place for place, each in enumerate(outputs) if needs_gradient(each)]
        roots = [outputs[place] for place in self._roots if needs_gradient(outputs[place])]
        wanted = {
            n: e for n, e in zip(self._names, inputs.leaves, strict=True) if needs_gradient(e)
        }
        if roots and wanted:
            weights = [*map(gradient_weights, roots)]
            try:
                with mode or contextlib.nullcontext():
                    found = zip(
                        wanted, Differentiator()(roots, wanted.values(), weights), strict=True
                    )
            except RuntimeError:
                if not is_first:
                    raise
                self._roots = []  # Eager mode has no backward for it either.
                return
            outcome.weighted = {Key("gradient", n): each for n, each in found if each is not None}


class Replay:
    """Keeps a run of ours from the probes, and notes the graphs in it."""

    def __init__(self, recorder: Recorder, *, compiles: bool = False, copies: bool = False) -> None:
        self.codes: list[CodeType] = []
        self.graphs: list[GraphCopy] = []
        self.refusals = 0
        """Of frames that Dynamo would have compiled."""
        self._recorder, self._compiles, self._copies = recorder, compiles, copies
        self._thread = recorder.shared(Stance).thread

    def __enter__(self) -> "Replay":
        self._outer, self._thread.detour = self._thread.detour, self
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.detour = self._outer

    def callback_for(self, callback: Any) -> Any:
        """One that finds the same cache entries, and adds none."""
        from torch._dynamo.types import ConvertFrameReturn

        if self._compiles or not callable(callback):
            return callback

        def refusing(*_: Any, **__: Any) -> Any:
            self.refusals += 1
            return ConvertFrameReturn(apply_to_code=False)

        refusing._torchdynamo_orig_backend = innermost_backend(callback)  # type: ignore[attr-defined]
        return refusing

    def graph_runs(self, rewritten: CodeType, arguments: tuple[Any, ...]) -> None:
        self.codes.append(rewritten)
        build = build_of(self._recorder, rewritten) if self._copies else None
        if build and len(self.graphs) < MOST_GRAPH_COPIES:
            self.graphs += filter(None, [GraphCopy.if_possible(self._recorder, build, arguments)])


class FunctionCopy:
    against: Literal["function"] = "function"

    def __init__(self, recorder: Recorder, copy: CallCopy, callback: Any) -> None:
        self.copy = copy
        self.codes: list[CodeType] = []
        """The rewritten code of each graph that the real call ran."""
        self._recorder, self._callback = recorder, callback
        self.situation = recorder.shared(WrappedCompiler).situation
        self.is_wrapped = bool(self.situation.depth)

    def eager(self, mode: Mode = None) -> Outcome:
        with Replay(self._recorder):
            return self.copy.eager(mode)

    def guard(self) -> None:
        """Raises `CannotCopy` unless the call may run again."""
        if not self.copy.is_guarded:
            self.eager()

    def compiled(self) -> Outcome | None:
        """None if Dynamo's guards refuse the copies, as they do an optimizer's parameters."""
        return self._replayed(Replay(self._recorder))

    def graphs(self) -> tuple[Outcome | None, list[GraphCopy]]:
        """As `compiled`, with the calls of its graphs."""
        replay = Replay(self._recorder, copies=True)
        outcome = self._replayed(replay)
        return outcome, replay.graphs if outcome else []

    def anew(self, lab: Recorder, backend: Any, *, dynamic: bool | None = None) -> Outcome:
        given = self.copy.call.circumstances
        varied = dataclasses.replace(given, backend=backend, dynamic=dynamic or given.dynamic)
        with lab.shared(WrappedCompiler).as_in(self.situation._replace(is_isolated=True)):
            return self.copy.through(varied.compiled(self.copy.call.function))

    @property
    def backend(self) -> Any:
        return self.copy.call.circumstances.backend

    @property
    def bytes(self) -> int:
        return self.copy.state.tensors.bytes

    @property
    def has_autocast(self) -> bool:
        return bool(self.copy.call.circumstances.autocast)

    def _replayed(self, replay: Replay) -> Outcome | None:
        function = _under(replay.callback_for(self._callback), self.copy.call.function)
        with replay, self._recorder.shared(WrappedCompiler).as_in(self.situation):
            outcome = self.copy.through(function, as_before=True)
        is_same = are_identical(replay.codes, self.codes)
        return outcome if is_same else None


Subject = FunctionCopy | GraphCopy


def build_of(recorder: Recorder, rewritten: CodeType) -> Build | None:
    draft = recorder.shared(FrameLog).that_made(rewritten)
    return recorder.shared(Builds).by_frame.get(draft.id) if draft else None


def _under(callback: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    set_callback = torch._C._dynamo.eval_frame.set_eval_frame

    def call(*args: Any, **kwargs: Any) -> Any:
        earlier = set_callback(callback)
        try:
            return function(*args, **kwargs)
        finally:
            set_callback(earlier)

    return call
