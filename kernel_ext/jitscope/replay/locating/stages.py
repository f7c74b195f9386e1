"""Given the first stage of a graph that differs, finds the pass, operator or kernel within it."""

import functools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from jitscope.hooks.naming import qualified_name
from jitscope.probes.graphs.pass_log import BETWEEN_PASSES
from jitscope.probes.recorder import Recorder
from jitscope.replay.locating import operators
from jitscope.replay.locating.divergence import Log
from jitscope.replay.locating.kernels import KernelSearch
from jitscope.replay.locating.ladder import Ladder, first_that, runnable
from jitscope.replay.locating.rewrites import Rewrite
from jitscope.replay.locating.values import Bench
from jitscope.replay.numbers.judge import Judge
from jitscope.replay.outcomes import Mode, Outcome
from jitscope.replay.programs import Program
from jitscope.report.numbers import Fault, FaultStage, NodeError, RungStage


class StageSearch:
    """`recorder` is that of the capture which saw the graph being compiled."""

    def __init__(self, ladder: Ladder, recorder: Recorder, rung: RungStage) -> None:
        self._ladder, self._build, self._recorder, self._rung = ladder, ladder.build, recorder, rung
        self._errors: tuple[NodeError, ...] = ()
        self.kernels = KernelSearch(ladder, recorder)

    @property
    def errors(self) -> tuple[NodeError, ...]:
        return self._errors or self.kernels.errors

    def steps(self) -> Iterator[Fault]:
        """Each narrows the one before."""
        ladder = self._ladder
        stage: FaultStage = "generated" if ladder.halves else "backend"
        if self._rung in ("pre_grad", "aot", "post_grad"):
            stage = self._rung
        yield Fault(stage)
        suspicions = (operators.undeclared_write, operators.wrong_fake)
        faults = (each(ladder.traced_bench(), self._build.traced) for each in suspicions)
        if found := next(filter(None, faults), None):
            yield found
        elif stage == "pre_grad":
            programs = self._build.pre_grad
            place = first_that(programs, lambda each: ladder.differs(ladder.copy.through(each)))
            yield from self._in_pass(stage, programs, place, ladder.traced_bench())
        elif stage == "aot" and not ladder.verdict.one_side_raised:
            yield from self._in_aot()
        elif stage == "post_grad":
            yield from self._in_post_grad()
        elif stage == "generated" and not ladder.verdict.one_side_raised:
            yield from self.kernels.steps()

    def run_faulty(self, mode: Mode) -> Outcome:
        """The last form of the graph that runs operator by operator."""
        return self._ladder.run(self._ladder.choice(-1), mode)

    def _in_aot(self) -> Iterator[Fault]:
        joint, bench = (
            [each for each in self._build.joint if not each.obstacle],
            self._ladder.joint_bench(),
        )
        judge = Judge(functools.partial(bench.run, joint[0]))

        def differs(program: Program) -> bool:
            return judge.verdict(bench.run(program)).differs

        if len(joint) > 1 and differs(joint[-1]):
            yield from self._in_pass("aot", joint, first_that(joint, differs), bench)
        elif found := operators.wrong_decomposition(bench, self._build):
            self._errors = (found[1],)
            yield found[0]
        else:
            traced, aot = Log(), Log(take_results=True)
            traced.watch(self._ladder.copy.eager, self._ladder.verdict.wrong)
            aot.watch(functools.partial(bench.run, joint[0]))
            firsts = traced.apart_from(aot)[0][:1]
            places = tuple(
                each.trail.place(self._recorder.sources, each.operator) for each in firsts
            )
            yield Fault("aot", places=places, is_exact=bool(places))

    def _in_post_grad(self) -> Iterator[Fault]:
        ladder = self._ladder
        as_given = ladder.choice(0)

        def differs(is_backward: bool, program: Program) -> bool:
            return ladder.differs(ladder.run(as_given | {is_backward: program}))

        is_backward = True in as_given and not differs(False, ladder.choice(-1)[False])
        programs = runnable(ladder.halves[is_backward])
        place = first_that(programs, functools.partial(differs, is_backward))
        ladder.run(as_given)
        yield from self._in_pass(
            "post_grad", programs, place, ladder.bench(is_backward), is_backward
        )

    def _in_pass(
        self,
        stage: FaultStage,
        programs: Sequence[Program],
        place: int,
        bench: Bench,
        is_backward: bool = False,
    ) -> Iterator[Fault]:
        if not place:
            return
        before, after = programs[place - 1], programs[place]
        name = "" if after.made_by == BETWEEN_PASSES else after.made_by
        fault = Fault(stage, "pass", name, _users_pass(self._build.all_settings.get(name)))
        yield fault
        rewrite = Rewrite(bench, before, after, is_backward=is_backward)
        self._errors = rewrite.errors
        detail = fault.detail or rewrite.pattern
        yield replace(fault, detail=detail, places=rewrite.places, is_exact=rewrite.is_exact)


def _users_pass(setting: object) -> str:
    passes = setting if isinstance(setting, list | tuple) else [setting]
    return qualified_name(passes[0]) if len(passes) == 1 and callable(passes[0]) else ""
