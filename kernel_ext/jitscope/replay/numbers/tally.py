"""Adds up the checked calls of one function, and keeps what a search for the cause will need."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from msgspec.structs import replace

from jitscope.probes.recorder import Recorder
from jitscope.replay.copies.tensors import unobserved
from jitscope.replay.numbers import nans
from jitscope.replay.numbers.casts import users_cast_line
from jitscope.replay.numbers.judge import Judge, Verdict
from jitscope.replay.numbers.unused import Usage, effects
from jitscope.replay.outcomes import Failure, Key, Outcome
from jitscope.replay.subjects import FunctionCopy, GraphCopy, Subject
from jitscope.replay.trails import Site, location_of
from jitscope.report.numbers import Alias, CallCheck, CallVerdict, Fault, Place, Raised, Unused
from jitscope.report.record import FrameId
from jitscope.report.timing import Difference
from jitscope.sequences import unique

RANDOM_CALLS, MOST_RANDOM_CALLS, RANDOM_BYTES = 4, 32, 2**28
"""Calls that draw random numbers wait for a compile of our own: the first, and the latest. There
are more than the fewest if their tensors fit into so many bytes."""
MOST_DIFFERENCES = 500

_NAN_HUNTS = 3
_RANKS: tuple[CallVerdict, ...] = ("unchecked", "random", "close", "rounding", "differs")
_UNSTEADY = "eager mode gives other values each time that it is run"
_NO_VALUES = "it returns no tensor, and it changed none"


@dataclass(eq=False)
class Sample:
    """One call. `compiled_anew` says that Dynamo compiled something during it."""

    subject: Subject
    number: int
    site: Site | None
    frames: tuple[FrameId, ...] = ()
    compiled_anew: bool = False
    eager: Outcome | None = None
    real: Outcome | None = None

    @functools.cached_property
    def judge(self) -> Judge:
        return Judge(self.subject.eager, self.eager)

    def detach(self) -> None:
        """From the user's own tensors, which the program may go on to change."""
        if self.real:
            with unobserved():
                self.real = self.real.mapped(torch.clone)


@dataclass(eq=False)
class Suspect:
    """A call that differs. `graphs` are those that it ran, as far as they are at hand."""

    sample: Sample
    verdict: Verdict
    graphs: list[GraphCopy] = field(default_factory=list)
    failure: Failure | None = None
    is_own_compile: bool = False


class Tally:
    def __init__(self, recorder: Recorder, record: CallCheck) -> None:
        self.record = record
        self.suspect: Suspect | None = None
        self.rounded: Sample | None = None
        """A call whose rounding in 16 bits `emulate_precision_casts` may change."""
        self.wrong_frames: set[FrameId] = set()
        self._first_random: list[Sample] = []
        self._latest_random: list[Sample] = []
        self._listening: tuple[Sample, Usage] | None = None
        self._unused_trials = 0
        self._recorder = recorder
        self._hunts = 0
        self._worst = -1.0

    def update(self, **fields: Any) -> None:
        self.record = replace(self.record, **fields)

    def take_random(self) -> list[Sample]:
        samples = [*self._first_random, *self._latest_random]
        self._first_random.clear()
        self._latest_random.clear()
        return samples

    def take_real(self, sample: Sample, real: Outcome) -> None:
        """Of the first call, and of those with a NaN, it listens for the user's backward."""
        roots = real.roots
        with unobserved():
            sample.real = real.mapped(torch.Tensor.detach)
        is_free = len(roots) > 1 and self._unused_trials <= _NAN_HUNTS
        if is_free and sample.eager and (not self._unused_trials or nans.has_nan(sample.eager)):
            self.stop_listening()
            self._unused_trials += 1
            self._listening = sample, Usage(roots)

    def stop_listening(self) -> None:
        if self._listening:
            self._listening[1].close()
        self._listening = None

    def settle_unused(self) -> None:
        """Once the user's backward has come."""
        if not (self._listening and self._listening[1].used):
            return
        sample, usage = self._listening
        self.stop_listening()
        subject = sample.subject
        if not usage.unused or self.suspect or not isinstance(subject, FunctionCopy):
            return
        with subject.copy.differentiating(usage.used):
            eager, compiled = subject.eager(), subject.compiled()
        if compiled is None or eager.failure or compiled.failure:
            return
        nan = self.record.nan
        is_only_theirs = nan and nan.call == sample.number and not nans.has_nan(eager)
        if is_only_theirs:
            self.update(nan=None)
        found = effects(usage.unused, eager, compiled)
        if found and (found.nans or not self.record.unused):
            self.update(unused=found)
        if found and found.nans:
            places = (nan.place,) if nan and is_only_theirs else ()
            self._blame_unused(sample, found, places)

    def _blame_unused(self, sample: Sample, found: Unused, places: tuple[Place, ...]) -> None:
        self._worst, self._unused_trials = math.inf, _NAN_HUNTS + 1
        self.wrong_frames.update(sample.frames)
        self.rounded = None
        self.update(
            verdict="differs",
            wrong=self.record.wrong + 1,
            call=sample.number,
            location=sample.site and location_of(self._recorder.sources, sample.site.step),
            differences=tuple(Difference(name, "gradient", close=False) for name in found.nans),
            maps=(),
            fault=Fault("aot", "unused_result", places=places, is_exact=bool(places)),
        )

    def settle(self, sample: Sample, *, gradients: bool = True) -> None:
        judge, subject = sample.judge, sample.subject
        real = sample.real or subject.compiled()
        assert real
        if real.failure and real.failure.is_compilers:
            return  # The failure has a finding of its own.
        if judge.eager.draws and not real.failure and judge.glance(real).differs:
            sample.real = None
            (self._latest_random if self._first_random else self._first_random).append(sample)
            room = min(MOST_RANDOM_CALLS, RANDOM_BYTES // max(1, subject.bytes))
            del self._latest_random[: 1 - max(RANDOM_CALLS, room)]
            return
        is_partial = sample.real and judge.eager.weighted is not None and not real.failure
        if is_partial and gradients and (again := subject.compiled()):
            real.weighted = again.weighted
            real.failure = (
                again.failure if again.failure and again.failure.trail.is_backward else None
            )
            del again
        if self.add(sample, real) and self.suspect:
            if isinstance(subject, GraphCopy):
                self.suspect.graphs = [subject]
                return
            again, self.suspect.graphs = subject.graphs()
            if again and not self.record.fault and not judge.verdict(again).differs:
                self.update(recurs=False)
                self.suspect, self._worst = None, -1.0  # A later call may differ for real.

    def add(self, sample: Sample, real: Outcome, *, is_own_compile: bool = False) -> bool:
        """Returns whether this is the first call to differ."""
        judge, record, sources = sample.judge, self.record, self._recorder.sources
        verdict = judge.verdict(real)
        self._hunt_nans(sample, real)
        aliases = ((k.name, v) for k, v in real.shares.items() if k in judge.eager.values)
        own = (
            Alias(name, v) for name, v in aliases if Key("output", name) not in judge.eager.shares
        )
        self.update(alias=record.alias or next(own, None))
        self.update(unsteady=unique((*record.unsteady, *verdict.unsteady))[:MOST_DIFFERENCES])
        if not (verdict.differences or verdict.one_side_raised):
            if not record.checked:
                why = "both sides raise" if real.failure else _NO_VALUES
                self.update(why_graph=_UNSTEADY if verdict.unsteady else why)
            return False
        casts = judge.dropped_casts(real, verdict, functools.partial(users_cast_line, sources))
        for key, each in verdict.differences.items() if casts else ():
            verdict.differences[key] = replace(each, close=not each.beyond)
        word: CallVerdict = (
            "differs" if verdict.differs else "rounding" if verdict.is_rounding else "close"
        )
        self.update(
            frames=unique((*record.frames, *sample.frames)),
            checked=record.checked + 1,
            with_gradients=record.with_gradients
            + any(k.kind == "gradient" for k in verdict.differences),
            wrong=record.wrong + verdict.differs,
            why_graph=record.why_graph * (record.against == "graph"),
        )
        self.wrong_frames.update(sample.frames if verdict.differs else ())
        worst = (verdict.worst and verdict.worst.relative) or 0.0
        if self.suspect or (_RANKS.index(word), worst) <= (
            _RANKS.index(record.verdict),
            self._worst,
        ):
            return False
        self._worst = worst
        shown = sorted(verdict.differences.values(), key=lambda each: (each.close, not each.beyond))
        self.update(
            verdict=word,
            recurs=True,
            call=sample.number,
            location=sample.site and location_of(sources, sample.site.step),
            differences=tuple(shown[:MOST_DIFFERENCES]),
            eager_raised=self._raised(judge.eager.failure),
            compiled_raised=self._raised(real.failure),
            own_compile=is_own_compile,
            maps=judge.maps(real, verdict),
            emulation="untried" if word == "rounding" and judge.saw_sixteen_bits else "",
        )
        self.rounded = sample if self.record.emulation else None
        if casts:
            places = tuple(each.place(sources, "aten._to_copy.default") for each in casts)
            self.update(fault=Fault("generated", "dropped_cast", places=places, is_exact=True))
        if verdict.differs:
            sample.real = None
            self.suspect = Suspect(sample, verdict, [], real.failure, is_own_compile)
        return verdict.differs

    def _raised(self, failure: Failure | None) -> Raised | None:
        if failure is None:
            return None
        return Raised(failure.error, failure.reason, failure.trail.place(self._recorder.sources))

    def _hunt_nans(self, sample: Sample, real: Outcome) -> None:
        if self.record.nan or self._hunts == _NAN_HUNTS or not nans.has_nan(sample.judge.eager):
            return
        self._hunts += 1
        side: Literal["both", "eager"] = "both" if nans.has_nan(real) else "eager"
        if found := nans.first_nan(sample.subject.eager, self._recorder.sources, side):
            self.update(nan=replace(found, call=sample.number))
