"""What `--time` found of whole calls, and of the machine that they ran on."""

from typing import Literal

from jitscope.report.record import FrameId, Record, StackId
from jitscope.report.source import Location
from jitscope.report.timing import KernelTime, Spread

PartName = Literal["guards", "wrappers", "kernels", "library", "python"]
SpeedVerdict = Literal["faster", "slower", "same"]


class Race(Record):
    """Seconds per call of both sides, which took turns.

    With 95% confidence, compiled code is `least` to `most` times as fast. The `verdict` is `same`
    if that range comes within 3% of 1. If other programs kept its threads from the cores, `waiting`
    is for what share of the time.
    """

    eager: Spread
    compiled: Spread
    least: float
    most: float
    verdict: SpeedVerdict
    waiting: float | None = None


class Part(Record):
    part: PartName
    seconds: float


class LineTime(Record):
    """Time in the innermost line of `stack`, outside any graph. In a backward, for its gradient."""

    stack: StackId
    seconds: float
    is_backward: bool = False


class CallTime(Record):
    """One of the user's calls, the `call`-th of its function, as a whole.

    It stands for so many `calls` with the same graphs and shapes. The `shapes` of its arguments are
    given if other calls had others.

    If it has a `backward`, `whole` includes it. The `parts` add up to the compiled median, and the
    `kernels` and `python` lines lie within them. `eager_lines` split eager mode's time. The peaks
    are the most tensor memory that each side had allocated, beyond what was there before. The
    estimate is the scheduler's, for the largest of its graphs.
    """

    function: str
    whole: Race
    frames: tuple[FrameId, ...] = ()
    call: int = 1
    location: Location | None = None
    backward: Race | None = None
    compile_seconds: float = 0.0
    calls_to_repay: int | None = None
    parts: tuple[Part, ...] = ()
    kernels: tuple[KernelTime, ...] = ()
    python: tuple[LineTime, ...] = ()
    eager_lines: tuple[LineTime, ...] = ()
    eager_peak: int | None = None
    compiled_peak: int | None = None
    estimated_peak: int | None = None
    device: str = "cpu"
    calls: int = 1
    shapes: tuple[tuple[int, ...], ...] = ()


class Untimed(Record):
    """Calls that could not be run again. `reason` ends a sentence."""

    function: str
    reason: str
    frames: tuple[FrameId, ...] = ()


class Bandwidth(Record):
    """Bytes read and written per second, by a loop that moves `bytes` in all."""

    bytes: int
    per_second: float


class Machine(Record):
    """A device's measured limits. `flops` are per second, in a large float32 matrix product."""

    device: str
    threads: int
    flops: float
    bandwidths: tuple[Bandwidth, ...]
