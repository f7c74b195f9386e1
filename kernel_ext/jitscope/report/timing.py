"""Where time goes: in the compile, and in the compiled code. Also the check against eager."""

from typing import Literal

from jitscope.report.record import FrameId, KernelId, NodeId, Record

Activity = Literal[
    "frame", "tracing", "call", "guards", "autograd", "pass", "lowering", "scheduling", "codegen",
    "build", "other",
]  # fmt: skip


class Interval(Record):
    """One bar of the flame chart, in seconds from the start of the capture.

    Bars are listed by `lane` (a thread) and then by start, so a parent comes before its children.
    `overhead` is the part of `seconds` that jitscope's probes took. `item` is the frame, call,
    pass or kernel that the bar is about, and `event` is torch's own name for it.
    """

    name: str
    activity: Activity
    start: float
    seconds: float
    depth: int = 0
    lane: int = 0
    overhead: float = 0.0
    item: int | None = None
    event: str = ""


class Overhead(Record):
    """The time that one part of jitscope took."""

    part: str
    seconds: float


class HotFunction(Record):
    """A Python function of the compiler. `own` leaves out the functions that it calls."""

    function: str
    file: str
    line: int
    calls: int
    own: float
    total: float


class Spread(Record):
    """Seconds per call: the median and the quartiles of `runs` calls."""

    median: float
    low: float
    high: float
    runs: int


class KernelTime(Record):
    """Median seconds per call, over all its launches. Its work is the scheduler's estimate.

    The last two are its rates as shares of the machine's, in a timed call.
    """

    kernel: KernelId
    seconds: float
    bytes: int | None = None
    nodes: tuple[NodeId, ...] = ()
    flops: int | None = None
    of_bandwidth: float | None = None
    of_arithmetic: float | None = None


class Timing(Record):
    """One graph, compiled against eager. With `backward`, both include the backward pass.

    `calls_to_repay` is None when the compiled graph is not clearly faster.
    """

    frame: FrameId
    eager: Spread
    compiled: Spread
    backward: bool
    compile_seconds: float
    calls_to_repay: int | None = None
    kernels: tuple[KernelTime, ...] = ()


class Difference(Record):
    """How far one output or gradient is from eager's. None means not a finite number.

    `beyond` of its `elements` are outside the tolerance. It is still `close` if that is rounding,
    and each side's error against float64 is then given: the largest, or if it `is_whole`, as
    indices are, a count. `mismatch` tells of a difference in shape or type.
    """

    name: str
    kind: Literal["output", "gradient", "input"]
    close: bool
    absolute: float | None = None
    relative: float | None = None
    elements: int = 0
    beyond: int = 0
    mismatch: str = ""
    eager_error: float | None = None
    compiled_error: float | None = None
    is_whole: bool = False


class Check(Record):
    """One graph's values against eager's. `CallCheck` has the calls that ran it.

    A `random` graph could not be given eager mode's random numbers, and so was not compared. Where
    only a whole call shows a difference, as with a wrong trace, the `differences` are the call's.
    """

    frame: FrameId
    verdict: Literal["close", "differs", "random"]
    differences: tuple[Difference, ...] = ()
