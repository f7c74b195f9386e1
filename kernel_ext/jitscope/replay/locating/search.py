"""The search for the cause of one function's difference. Each step is noted at once."""

from collections.abc import Sequence

from msgspec.structs import replace

from jitscope.probes.caches.looks import Looks
from jitscope.probes.probe import Labs
from jitscope.probes.recorder import Recorder
from jitscope.replay.copies.tensors import CannotCopy
from jitscope.replay.locating import caches, trying
from jitscope.replay.locating.divergence import Log, parting
from jitscope.replay.locating.experiments import OUT_OF_TIME, Experiments
from jitscope.replay.locating.ladder import Ladder, rung_of
from jitscope.replay.locating.stages import StageSearch
from jitscope.replay.numbers import nans
from jitscope.replay.numbers.tally import Sample, Suspect, Tally
from jitscope.replay.subjects import FunctionCopy, GraphCopy
from jitscope.report.findings import Fix
from jitscope.report.numbers import Fault, NodeError, Place, Rung

MOST_NODE_ERRORS = 2000


class Search:
    def __init__(self, recorder: Recorder, tally: Tally, labs: Labs) -> None:
        self._recorder, self._tally = recorder, tally
        self._experiments = Experiments(recorder, labs, tally.record.function)
        self.graph: GraphCopy | None = None
        """The call of the graph that holds the fault."""
        self._stages: StageSearch | None = None
        self._is_foreign = False
        """The graph is of a compile of our own, which the report does not hold."""
        self._may_be_a_cache = False

    def run(self) -> None:
        tally = self._tally
        random = tally.take_random()
        if not (random or tally.suspect or tally.rounded):
            return
        tally.update(unfinished="it was interrupted")
        try:
            with self._experiments.labs():  # Unbuilt code stays unbuilt only during a capture.
                if random:
                    self._check_random(random)
                if tally.suspect:
                    self._experiments.start_clock(tally.suspect.sample)
                    self._locate(tally.suspect)
                    self._try_workarounds(tally.suspect.sample)
                elif tally.rounded:
                    tally.update(emulation=trying.emulated(self._experiments, tally.rounded))
        except CannotCopy as obstacle:
            tally.update(unfinished=str(obstacle))
            return
        except Exception:
            tally.update(unfinished="it met an error of jitscope's")
            raise
        if tally.record.unfinished != OUT_OF_TIME:
            tally.update(unfinished="")

    def _check_random(self, samples: Sequence[Sample]) -> None:
        tally, experiments = self._tally, self._experiments
        experiments.say("compiling with eager mode's random numbers")
        with experiments.labs() as lab:
            for sample in samples:
                outcome = sample.subject.anew(lab, experiments.backend(sample))
                if outcome.draws == sample.judge.eager.draws:
                    tally.add(sample, outcome, is_own_compile=True)
                elif tally.record.verdict == "unchecked":
                    tally.update(verdict="random", frames=sample.frames)

    def _locate(self, suspect: Suspect) -> None:
        if self._tally.record.fault:  # A dropped cast needs no search.
            self.graph = next(iter(suspect.graphs), None) if len(suspect.graphs) == 1 else None
            return
        sample = suspect.sample
        if suspect.failure and suspect.failure.is_compilers:
            sound = (each for each in suspect.graphs if not each.eager().failure)
            self.graph = next((each for each in sound if each.compiled().failure), None)
            return
        if self._is_a_cache(sample):
            return
        if isinstance(sample.subject, FunctionCopy) and self._is_wrong_trace(suspect):
            return
        if not self._recorder.shared(Looks).skipped_stages(sample.frames):
            self._climb(suspect.graphs, self._recorder)
        fault = self._tally.record.fault
        if fault and (fault.cause or fault.stage != "aot" or sample.compiled_anew):
            return
        self._experiments.say("compiling the call afresh")
        outcome, graphs, lab = self._experiments.observed(sample, self._experiments.backend(sample))
        if sample.judge.verdict(outcome).differs:
            self._is_foreign = not fault
            self._climb([] if fault else graphs, lab)
            if not self._tally.record.fault:
                self._note(Fault("backend"))
        elif not (sample.compiled_anew or self._may_be_a_cache):
            self._note_stale(suspect, rung_of("compiled", sample.judge.verdict(outcome), outcome))

    def _is_a_cache(self, sample: Sample) -> bool:
        blame = caches.blame(self._experiments, sample)
        if blame == "unknown":
            self._may_be_a_cache, blame = True, None
        if blame:
            self._tally.update(rungs=(blame.rung,), fixes=(blame.fix,))
            self._note(Fault("cache", name=blame.cache))
        elif self._recorder.settings.caches:
            self._experiments.start_clock(sample)  # The search itself has not begun.
        return bool(blame)

    def _is_wrong_trace(self, suspect: Suspect) -> bool:
        self._experiments.say("running Dynamo's graph")
        outcome, graphs, _ = self._experiments.observed(suspect.sample, "eager")
        verdict = suspect.sample.judge.verdict(outcome)
        self._tally.update(rungs=(rung_of("dynamo", verdict, outcome),))
        if verdict.differs:
            self._is_foreign = True
            self._note(Fault("trace"))
            self._note(self._parting(Fault("trace"), suspect, graphs))
        return verdict.differs

    def _note_stale(self, suspect: Suspect, fresh: Rung) -> None:
        self.graph = None
        fix = Fix(
            "Call `torch.compiler.reset()` before this call, so that it is compiled again.",
            outcome="works",
            effect=trying.RIGHT,
        )
        self._tally.update(
            rungs=(*self._tally.record.rungs[:1], fresh), fixes=(fix,), node_errors=()
        )
        self._note(Fault("guards"))
        self._note(self._parting(Fault("guards"), suspect, suspect.graphs))

    def _parting(self, fault: Fault, suspect: Suspect, graphs: Sequence[GraphCopy]) -> Fault:
        subject, sources = suspect.sample.subject, self._recorder.sources
        if not graphs or not isinstance(subject, FunctionCopy):
            return fault
        if suspect.verdict.one_side_raised:
            failures = (suspect.sample.judge.eager.failure, *(g.eager().failure for g in graphs))
            places = tuple(each.trail.place(sources) for each in failures if each)[:1]
            return replace(fault, places=places, is_exact=bool(places))
        eager, traced = Log(), Log(take_results=True)
        eager.watch(subject.eager, suspect.verdict.wrong)
        for graph in graphs:
            traced.watch(graph.eager)
        steps = parting(eager, traced, sources) if eager.ends else ()
        places = tuple(each.trail.place(sources, each.operator) for each in steps)
        hooks = (
            code
            for step in steps
            for code, _ in step.trail.steps
            if code in subject.copy.state.hooks
        )
        if hook := next(hooks, None):
            fault = replace(fault, cause="hook", name=hook.co_name)
        return replace(fault, places=places, is_exact=bool(places))

    def _climb(self, graphs: Sequence[GraphCopy], recorder: Recorder) -> None:
        tally = self._tally
        ladders = (Ladder(each) for each in graphs)
        if graphs:
            self._experiments.say("running each stage of the compile")
        if (ladder := next((each for each in ladders if each.verdict.differs), None)) is None:
            return
        self.graph, rungs = ladder.copy, []
        for rung in ladder.rungs():
            rungs.append(rung)
            tally.update(rungs=(*tally.record.rungs, rung))
        first = next(each.stage for each in rungs if each.verdict == "differs")
        self._stages = stages = StageSearch(ladder, recorder, first)
        for fault in stages.steps():
            self._note(replace(fault, frame=ladder.build.frame), stages.errors)
            if not self._experiments.has_time and not fault.cause:
                tally.update(unfinished=OUT_OF_TIME)
                return
            self._experiments.say(
                f"narrowing it down in {fault.kernel_name or fault.name or 'that stage'}"
            )
        is_new_nan = ladder.halves and not tally.record.nan and nans.has_nan(ladder.outcome)
        sources = self._recorder.sources
        if is_new_nan and (found := nans.first_nan(stages.run_faulty, sources, "compiled")):
            overflow = found.overflow and self._own(found.overflow)
            place, call = self._own(found.place), tally.record.call
            tally.update(nan=replace(found, place=place, overflow=overflow, call=call))

    def _note(self, fault: Fault, errors: Sequence[NodeError] = ()) -> None:
        fault = replace(fault, places=tuple(map(self._own, fault.places)))
        if self._is_foreign:
            fault = replace(fault, frame=None, kernel=None, kernel_name="", buffer="")
        known = (replace(each, place=self._own(each.place)) for each in errors[:MOST_NODE_ERRORS])
        self._tally.update(fault=fault, node_errors=tuple(known))

    def _own(self, place: Place) -> Place:
        return replace(place, node=None) if self._is_foreign else place

    def _try_workarounds(self, sample: Sample) -> None:
        tally, cures = self._tally, self._stages.kernels.cures if self._stages else None
        if fault := tally.record.fault:
            for fix in trying.tried(self._experiments, sample, fault, cures):
                tally.update(fixes=(*tally.record.fixes, fix))
