"""Finds out whether a cache is to blame for a wrong value, by compiling with and without it."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Literal, NamedTuple

import torch

from jitscope.overrides.isolation import Isolation
from jitscope.overrides.own_kernels import own_kernel_cache
from jitscope.probes.caches.looks import Look, Looks
from jitscope.replay.locating.experiments import Experiments
from jitscope.replay.locating.ladder import rung_of
from jitscope.replay.numbers.tally import Sample
from jitscope.report.caches import CacheEvent, CacheName
from jitscope.report.findings import Fix
from jitscope.report.numbers import Rung

_RIGHT = "with it off the call gives eager mode's values, and with it on the difference comes back"
_SWITCHES = {
    "autograd": "torch._functorch.config.enable_autograd_cache = False",
    "fx_graph": "torch._inductor.config.fx_graph_cache = False",
}
_OTHER_FOLDER = "Point `TORCHINDUCTOR_CACHE_DIR` at an empty folder, so that it is built again."


class Blame(NamedTuple):
    cache: CacheName
    fix: Fix
    rung: Rung
    """Of the compile without that cache."""


def blame(experiments: Experiments, sample: Sample) -> Blame | Literal["unknown"] | None:
    """A fresh compile also cures a stale guard, so one with the caches on is the control.

    A control that makes the same graph under another key says nothing about the entry.
    """
    hits = experiments.recorder.shared(Looks).hits(sample.frames)
    if not hits:
        return None
    experiments.say("compiling the call again, with the caches on")
    left_on = experiments.recorder.settings.caches
    control, looks = _rung(experiments, sample, left_on)
    if control.verdict != "differs":
        real = (each.event for each in _looks_of(experiments, sample) if each.event.skipped)
        missed = {_graph_of(each) for each in looks if each.outcome == "miss"} - {None}
        is_unmet = not any(each.skipped for each in looks)
        return "unknown" if is_unmet and missed & set(map(_graph_of, real)) else None
    # Each rests on the next, and is of no use without it.
    for cache in ("autograd", "fx_graph", "kernel"):
        left_on = tuple(each for each in left_on if each != cache)
        if cache in hits and (cache != "kernel" or experiments.has_time):
            experiments.say("compiling the call with a cache off")
            with _without_kernels(cache):
                rung, _ = _rung(experiments, sample, left_on)
            if rung.verdict == "close":
                code = _SWITCHES.get(cache, "")
                text = f"Set `{code}`." if code else _OTHER_FOLDER
                return Blame(cache, Fix(text, code, "works", _RIGHT), rung)
    return None


@contextlib.contextmanager
def _without_kernels(cache: CacheName) -> Iterator[None]:
    with own_kernel_cache() if cache == "kernel" else contextlib.nullcontext():
        yield


def _looks_of(experiments: Experiments, sample: Sample) -> list[Look]:
    looks = experiments.recorder.shared(Looks).all
    return [each for each in looks if each.event.frame in sample.frames]


def _graph_of(event: CacheEvent) -> str | None:
    return next((part.digest for part in event.parts if part.name == "gm"), None)


def _rung(
    experiments: Experiments, sample: Sample, caches: tuple[CacheName, ...]
) -> tuple[Rung, list[CacheEvent]]:
    """The same sizes and numbers must be dynamic as in the real compile, or the key is another."""
    tag = next((each.tag for each in _looks_of(experiments, sample)), "")
    with torch.compiler.config.patch(cache_key_tag=tag), experiments.labs(caches=caches) as lab:
        for build in experiments.builds(sample):
            lab.shared(Isolation).assume_seen(copy.deepcopy(build.sizes_seen))
        outcome = sample.subject.anew(lab, experiments.backend(sample))
        looks = [each.event for each in lab.shared(Looks).all]
    return rung_of("compiled", sample.judge.verdict(outcome), outcome), looks
