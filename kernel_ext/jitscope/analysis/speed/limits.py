"""Says what limits a call: its largest part, a kernel that loses to eager mode, and its memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from jitscope.analysis.speed.words import call_name, gain_text
from jitscope.analysis.wording import (
    is_first_file,
    listed,
    percent,
    place,
    short_path,
    short_size,
    short_time,
)
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.kernels import Kernel
from jitscope.report.source import Location
from jitscope.report.speed import CallTime, PartName
from jitscope.report.timing import KernelTime
from jitscope.sequences import unique

LARGE_PART = 0.3
LARGE_KERNEL = 0.2
NEAR_A_LIMIT = 0.6
LEAST_MEMORY = 2**20

_PRODUCTS = "matrix multiplication"
_PRODUCT = re.compile(r"extern_kernels\.(?:add|b|badd)?b?mm\b")


def findings(call: CallTime, report: ReportData) -> Iterator[Finding]:
    study = _Study(call, report)
    found = [study.python()]
    if not call.whole.waiting:  # A busy machine slows each parallel kernel differently.
        found += study.loser() or study.slowest_kernel(), study.library(), study.overhead()
    yield from filter(None, (*found, study.memory()))


class _Study:
    def __init__(self, call: CallTime, report: ReportData) -> None:
        self._call, self._report, self._name = call, report, call_name(call, report)
        self._total = call.whole.compiled.median
        self._parts: dict[PartName, float] = defaultdict(float)
        self._parts |= {each.part: each.seconds for each in call.parts}
        self._kernels = {kernel.id: kernel for kernel in report.kernels}
        self._torchs = {file.name for file in report.files if file.kind == "torch"}
        self._eager: dict[bool, dict[tuple[str, int], float]] = {}
        self._frame = next(iter(call.frames), None)

    def python(self) -> Finding | None:
        if self._parts["python"] < LARGE_PART * self._total or not self._call.python:
            return None
        lines: dict[Location, float] = defaultdict(float)
        for each in self._call.python:
            lines[self._home(self._report.stack(each.stack))] += each.seconds
        at, seconds = max(lines.items(), key=lambda each: each[1])
        text = (
            f"{self._share(self._parts['python'])} of the time of {self._name} is Python that ran "
            f"eagerly, outside any graph. Its slowest line takes {short_time(seconds)}."
        )
        return Finding("time", "info", text, self._ceiling(self._parts["python"]), at)

    def library(self) -> Finding | None:
        calls = [each for each in self._call.kernels if self._kernel(each).kind == "extern"]
        named: dict[str, list[KernelTime]] = defaultdict(list)
        for each in calls:
            name = self._kernel(each).name
            named[_PRODUCTS if _PRODUCT.match(name) else f"`{name}`"].append(each)
        if _sum(calls) < self._total / 2:
            return None
        name, chief = max(named.items(), key=lambda each: _sum(each[1]))
        seconds, what = _sum(calls), f"library calls, most of all {name}"
        if name == _PRODUCTS and _sum(chief) >= self._total / 2:
            seconds, what = _sum(chief), f"{name}, which compiling does not change"
        text = f"{self._share(seconds)} of the time of {self._name} is {what}."
        return self._about(max(chief, key=lambda each: each.seconds), text, self._ceiling(seconds))

    def overhead(self) -> Finding | None:
        guards, wrappers = self._parts["guards"], self._parts["wrappers"]
        fixed = guards + wrappers
        saved = self._call.whole.eager.median - (self._total - fixed)
        if self._call.whole.verdict == "faster" or fixed < LARGE_PART * self._total:
            return None
        text = f"Guards take {short_time(guards)} and wrappers {short_time(wrappers)} of each call"
        if 0 < saved < guards:
            text = f"Guards cost more than the graph saves, which is {short_time(saved)}. {text}"
        elif 0 < saved < fixed:
            text += f", which is more than the {short_time(saved)} that the graph saves"
        advice = "That cost is the same for tensors of any size. Give each call more work."
        return Finding("time", "info", f"{text}.", advice, item=self._frame)

    def loser(self) -> Finding | None:
        """Eager mode's time for all of a kernel's lines is at least its time for the same work."""
        call, backward = self._call, self._call.backward
        is_backward = bool(backward and backward.verdict == "slower")
        if not (call.kernels and (is_backward or call.whole.verdict == "slower")):
            return None
        eager, timed = max(
            ((self._eager_seconds(each), each) for each in call.kernels),
            key=lambda pair: pair[1].seconds - pair[0] if pair[0] else 0.0,
        )
        if not eager or timed.seconds - eager < max(eager, LARGE_KERNEL * self._total):
            return None
        phase = self._kernel(timed).phase
        text = (
            f"One kernel of {self._name}, for {self._lines(timed)}, takes "
            f"{short_time(timed.seconds)} in the {phase}, where eager mode takes "
            f"{short_time(eager)}."
        )
        if backward and is_backward and phase == "backward":
            gain = gain_text(backward.eager, backward.compiled)
            text = f"Compiled, the backward is {gain}. {text}"
        return self._about(timed, text, self._roofline(timed))

    def slowest_kernel(self) -> Finding | None:
        generated = (each for each in self._call.kernels if self._kernel(each).kind != "extern")
        timed = max(generated, key=lambda each: each.seconds, default=None)
        if timed is None or timed.seconds < LARGE_KERNEL * self._total:
            return None
        text = (
            f"{self._share(timed.seconds)} of the time of {self._name} is one generated kernel, "
            f"for {self._lines(timed)}."
        )
        return self._about(timed, text, self._roofline(timed))

    def memory(self) -> Finding | None:
        call = self._call
        if max(compiled := call.compiled_peak or 0, eager := call.eager_peak or 0) < LEAST_MEMORY:
            return None
        text = (
            f"At its peak, {self._name} has allocated {short_size(compiled)} compiled and "
            f"{short_size(eager)} in eager mode."
        )
        advice = ""
        if call.estimated_peak is not None:
            advice = f"Inductor's buffers come to an estimated {short_size(call.estimated_peak)}."
        return Finding("time", "info", text, advice, item=self._frame)

    def _roofline(self, timed: KernelTime) -> str:
        if timed.bytes is None or timed.of_bandwidth is None:
            return ""
        rate = f"{timed.bytes / timed.seconds / 1e9:.3g} GB/s"
        moves = (
            f"It moves {short_size(timed.bytes)} at {rate}, {percent(timed.of_bandwidth)} of what "
            "a plain copy of that size reaches here"
        )
        arithmetic = timed.of_arithmetic or 0.0
        if timed.of_bandwidth >= max(NEAR_A_LIMIT, arithmetic):
            return f"{moves}: memory limits it."
        if arithmetic >= NEAR_A_LIMIT:
            return f"It reaches {percent(arithmetic)} of this machine's peak: arithmetic limits it."
        return (
            f"{moves}: bandwidth is not its limit. Costly functions or the first touch of new "
            "memory may be, which was not measured."
        )

    def _eager_seconds(self, timed: KernelTime) -> float:
        lines = {(at.file, at.line) for at in self._report.sources(self._kernel(timed))}
        return sum(map(self._eager_lines(timed).__getitem__, lines))

    def _eager_lines(self, timed: KernelTime) -> dict[tuple[str, int], float]:
        """In the kernel's phase."""
        is_backward = self._kernel(timed).phase == "backward"
        if is_backward not in self._eager:
            lines = self._eager[is_backward] = defaultdict(float)
            for each in self._call.eager_lines:
                at = self._report.stack(each.stack)[-1]
                lines[at.file, at.line] += each.seconds * (each.is_backward == is_backward)
        return self._eager[is_backward]

    def _ceiling(self, fixed: float) -> str:
        most = self._total / fixed
        return f"Even if all the rest took no time, it would be only {most:.2f}x as fast as now."

    def _about(self, timed: KernelTime, text: str, advice: str) -> Finding:
        """Of the kernel's lines, it stands at the one that takes longest in eager mode."""
        eager = self._eager_lines(timed)
        at = max(self._homes(timed), key=lambda at: eager[at.file, at.line], default=None)
        return Finding("time", "info", text, advice, at, timed.kernel)

    def _lines(self, timed: KernelTime) -> str:
        homes = sorted(self._homes(timed), key=lambda at: (at.file, at.line))
        lines = unique(str(at.line) for at in homes)
        if len(lines) > 1 and len({at.file for at in homes}) == 1:
            is_own = is_first_file(homes[0].file, self._report)
            return f"lines {listed(lines)}" + f" of {short_path(homes[0].file)}" * (not is_own)
        return listed((place(at, self._report) for at in homes), 3) or "no line of the source"

    def _homes(self, timed: KernelTime) -> list[Location]:
        nodes = (node for node in map(self._report.node, timed.nodes) if node.op != "placeholder")
        return [self._home(self._report.stack(stack)) for node in nodes for stack in node.stacks]

    def _home(self, stack: Sequence[Location]) -> Location:
        return next((at for at in reversed(stack) if at.file not in self._torchs), stack[-1])

    def _kernel(self, timed: KernelTime) -> Kernel:
        return self._kernels[timed.kernel]

    def _share(self, seconds: float) -> str:
        return percent(seconds / self._total)


def _sum(kernels: Iterable[KernelTime]) -> float:
    return sum(each.seconds for each in kernels)
