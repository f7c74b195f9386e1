"""Times one kept call, and writes down all that is known of it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from msgspec.structs import replace

from jitscope.probes.dynamo.drafts import FrameLog
from jitscope.probes.recorder import Recorder
from jitscope.replay.copies.slots import are_identical
from jitscope.replay.copies.tensors import CannotCopy
from jitscope.replay.speed import costs, parts
from jitscope.replay.speed.machine import against, machine_of
from jitscope.replay.speed.memory import peak_bytes
from jitscope.replay.speed.race import race
from jitscope.replay.speed.rehearsal import Rehearsal
from jitscope.replay.speed.sampling import Call, Case
from jitscope.replay.trails import location_of
from jitscope.report.record import FrameId
from jitscope.report.speed import CallTime, Machine, Untimed
from jitscope.report.timing import KernelTime

SECONDS_PER_CALL, SECONDS_IN_ALL = 1.0, 5.0


class CallTimer:
    """`dynamic` frames have sizes that are known only for the call that compiled them.

    `whole` frames have a graph that reaches their end.
    """

    def __init__(self, recorder: Recorder, dynamic: set[FrameId], whole: set[FrameId]) -> None:
        self._recorder, self._dynamic, self._whole = recorder, dynamic, whole
        self._log = recorder.shared(FrameLog)

    def time(self, cases: Sequence[Case]) -> None:
        seconds = min(SECONDS_PER_CALL, SECONDS_IN_ALL / max(1, len(cases)))
        for number, case in enumerate(cases, 1):
            self._recorder.announce(f"Timing call {number} of {len(cases)} against eager mode")
            self._recorder.report.add(self._one_of(case, seconds))

    def _one_of(self, case: Case, seconds: float) -> CallTime | Untimed:
        """The latest call is best, since a first may set things up."""
        calls = case.typical()
        runs, reasons = self._runs(calls[0]), []
        trains = any(each.usage and each.usage.used for each in case.calls)
        trains |= not costs.trained_frames(self._recorder.report).isdisjoint(runs)
        for call in calls if self._dynamic & runs.keys() else reversed(calls):
            try:
                timed = self._timed(call, self._rehearsal(call, trains), seconds)
                counts = (each.counts for each in call.function.cases.values())
                varies = len({shapes for each in counts for shapes in each}) > 1
                return replace(timed, calls=case.counts[call.shapes], shapes=call.shapes * varies)
            except CannotCopy as obstacle:
                reasons.append(str(obstacle))
        return Untimed(calls[0].function.name, reasons[0], tuple(runs))

    def _runs(self, call: Call) -> Counter[FrameId]:
        return Counter(draft.id for draft in map(self._log.that_made, call.codes) if draft)

    def _rehearsal(self, call: Call, trains: bool) -> Rehearsal:
        if not (call.subject and call.entry):
            raise CannotCopy(call.obstacle)
        call.subject.guard()
        trains &= call.subject.copy.has_backward
        rehearsal = Rehearsal(self._recorder, call.subject, call.entry, trains=trains)
        codes = rehearsal.verify()
        call.compiled_anew &= are_identical(codes, call.codes)
        call.codes = codes
        return rehearsal

    def _timed(self, call: Call, rehearsal: Rehearsal, seconds: float) -> CallTime:
        recorder, runs = self._recorder, self._runs(call)
        drafts = ((code, self._log.that_made(code)) for code in call.codes)
        unbroken = {id(code) for code, draft in drafts if draft and draft.id in self._whole}
        whole, backward = race(rehearsal, seconds)
        compiled = parts.accounts_of(rehearsal, unbroken, whole.compiled.median, compiled=True)
        eager = parts.accounts_of(rehearsal, unbroken, whole.eager.median, compiled=False)
        kernels = costs.kernel_times(recorder.report, runs, parts.launches_of(compiled))
        device = next(iter(rehearsal.gpus), torch.device("cpu"))
        knows_sizes = call.compiled_anew or self._dynamic.isdisjoint(runs)
        if not knows_sizes:
            kernels = tuple(replace(each, bytes=None, flops=None) for each in kernels)
        elif kernels and not whole.waiting:
            kernels = self._against_machine(kernels, runs, device)
        cost = sum(costs.compile_seconds(recorder, frame) for frame in runs)
        saved = whole.eager.median - whole.compiled.median
        return CallTime(
            call.function.name,
            whole,
            tuple(runs),
            call.number,
            call.site and location_of(recorder.sources, call.site.step),
            backward,
            round(cost, 3),
            math.ceil(cost / saved) if cost and whole.verdict == "faster" else None,
            parts.parts_of(compiled),
            kernels,
            parts.lines_of(compiled, recorder.sources),
            parts.lines_of(eager, recorder.sources),
            peak_bytes(rehearsal, compiled=False),
            peak_bytes(rehearsal, compiled=True),
            costs.estimated_peak(recorder.report, runs) if knows_sizes else None,
            str(device),
        )

    def _against_machine(
        self, kernels: tuple[KernelTime, ...], runs: Counter[FrameId], device: Any
    ) -> tuple[KernelTime, ...]:
        report = self._recorder.report
        if (machine := machine_of(device)) is None:
            return kernels
        if machine not in report.items(Machine):
            report.add(machine)
        counts = costs.launch_counts(report, runs)
        return tuple(against(machine, each, counts[each.kernel] or 1) for each in kernels)
