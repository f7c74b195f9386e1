"""Tries workarounds, each on the whole call."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal

import torch
from msgspec.structs import replace

from jitscope.replay.locating.experiments import OUT_OF_TIME, Experiments
from jitscope.replay.locating.workarounds import EMULATION, is_inductor, workarounds
from jitscope.replay.numbers.tally import Sample
from jitscope.replay.outcomes import Outcome
from jitscope.report.findings import Fix
from jitscope.report.numbers import Fault

RIGHT = "the whole call gives eager mode's values"
MOST_NODES_UNASKED = 50

Cures = Callable[[dict[str, Any]], bool]
"""Whether some settings put a small piece right, which is quicker to learn."""


def tried(
    experiments: Experiments, sample: Sample, fault: Fault, cures: Cures | None
) -> Iterator[Fix]:
    """Up to the first that works."""

    def is_wrong(outcome: Outcome) -> bool:
        verdict = sample.judge.verdict(outcome)
        return verdict.differs or (fault.cause == "dropped_cast" and verdict.is_rounding)

    @functools.cache
    def obstacle() -> str:
        experiments.say("compiling the call again, to try workarounds")
        is_back = is_wrong(experiments.anew(sample, backend))
        return "" if is_back else "the difference did not come back in a fresh compile"

    backend = experiments.backend(sample)
    known = workarounds(
        fault, getattr(backend, "config", {}), has_autocast=sample.subject.has_autocast
    )
    for each in (each for each in known if each.autograd or is_inductor(backend)):
        if each.settings and cures and not (experiments.has_time and cures(dict(each.settings))):
            continue
        if reason := obstacle() if experiments.has_time else OUT_OF_TIME:
            yield replace(each.fix, effect=reason)
            continue
        experiments.say("trying a workaround")
        with torch._functorch.config.patch(dict(each.autograd)):
            varied = each.backend or experiments.backend(sample, each.settings)
            outcome = experiments.anew(sample, varied)
        if not is_wrong(outcome):
            yield replace(each.fix, outcome="works", effect=RIGHT)
            return
        effect = f"it raises `{outcome.failure.error}`" if outcome.failure else "it still differs"
        yield replace(each.fix, outcome="fails", effect=effect)


def emulated(
    experiments: Experiments, sample: Sample
) -> Literal["", "untried", "same", "different"]:
    """It costs a compile, which is too much to spend unasked on a model that is healthy."""
    backend = experiments.backend(sample)
    if not is_inductor(backend) or backend.config.get("emulate_precision_casts"):
        return ""
    size = sum(len(each.traced.forms) for each in experiments.builds(sample))
    if not (experiments.is_asked_to_try or 0 < size <= MOST_NODES_UNASKED):
        return "untried"
    experiments.say("trying emulate_precision_casts")
    verdict = sample.judge.verdict(experiments.anew(sample, experiments.backend(sample, EMULATION)))
    return "different" if verdict.differs or verdict.is_rounding else "same"
