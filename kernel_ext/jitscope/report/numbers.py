"""What `--check` found: compiled values against eager mode's, and where a difference starts.

These records hold statistics of tensors, and never their elements.
"""

from typing import Literal

from jitscope.report.findings import Fix
from jitscope.report.record import FrameId, KernelId, NodeId, Record, StackId
from jitscope.report.source import Location
from jitscope.report.timing import Difference

RungStage = Literal["dynamo", "pre_grad", "aot", "post_grad", "compiled"]
FaultStage = Literal[
    "guards", "trace", "pre_grad", "aot", "post_grad", "generated", "backend", "cache"
]
FaultCause = Literal[
    "", "hook", "pass", "decomposition", "undeclared_write", "lowering", "together", "dropped_cast",
    "wrong_fake", "unused_result",
]  # fmt: skip
CallVerdict = Literal["close", "rounding", "differs", "random", "unchecked"]


class Place(Record):
    """An operation, and the source that it came from. `node` is set if the report holds it."""

    operator: str = ""
    stack: StackId | None = None
    module: str = ""
    is_backward: bool = False
    node: NodeId | None = None


class Raised(Record):
    error: str
    reason: str = ""
    place: Place | None = None


class Rung(Record):
    """The call as one stage computes it, with its largest error. None means not a finite number.

    Dynamo's graph is held against the eager function, and the later stages against that graph.
    """

    stage: RungStage
    verdict: Literal["close", "differs", "not_run"]
    absolute: float | None = None
    relative: float | None = None
    reason: str = ""


class Fault(Record):
    """The first stage that differs, and how far the search got within it.

    `name` is that of the pass, operator, hook or cache, and `detail` that of the user's function or
    the pattern behind a pass. With `is_exact`, the first of the `places` gives the first wrong
    value, and the others are needed for it to go wrong. Without it, the fault is at one of them.
    """

    stage: FaultStage
    cause: FaultCause = ""
    name: str = ""
    detail: str = ""
    places: tuple[Place, ...] = ()
    is_exact: bool = False
    frame: FrameId | None = None
    kernel: KernelId | None = None
    kernel_name: str = ""
    buffer: str = ""


class NodeError(Record):
    """One value of the faulty stage: its largest error, as a share of its largest magnitude."""

    place: Place
    relative: float | None = None


class ErrorMap(Record):
    """Where a tensor is wrong, seen as a matrix whose columns are its last dimension.

    `cells` has, row by row, the percentage of wrong elements in each cell, rounded up. `first` and
    `last` are the least and greatest wrong index in each dimension.
    """

    name: str
    shape: tuple[int, ...]
    columns: int
    cells: tuple[int, ...]
    first: tuple[int, ...] = ()
    last: tuple[int, ...] = ()


class Extent(Record):
    """The range of a tensor's finite elements, and which infinities it has besides."""

    low: float | None = None
    high: float | None = None
    has_negative_infinity: bool = False
    has_positive_infinity: bool = False


class FirstNan(Record):
    """The operation that made a NaN which reaches the results, from inputs that had none.

    `overflow` is the operation that computed an infinity among those inputs. With
    `is_in_gradient`, the results themselves have none.
    """

    side: Literal["eager", "compiled", "both"]
    place: Place
    inputs: tuple[Extent, ...] = ()
    overflow: Place | None = None
    call: int = 1
    is_in_gradient: bool = False


class Alias(Record):
    """Compiled, `result` lies in the memory of `source`. In eager mode it has its own."""

    result: str
    source: str


class Unused(Record):
    """`results` that the user's backward left out. Compiled, they still reach some gradients.

    Those of `nans` have a NaN that eager mode's lack, and `zeros` are None in eager mode.
    """

    results: tuple[str, ...]
    nans: tuple[str, ...] = ()
    zeros: tuple[str, ...] = ()


class CallCheck(Record):
    """The calls of one compiled function, `against` the eager function or else Dynamo's graph.

    `why_graph` says why the function could not be used, or why nothing was checked. Of its `calls`,
    `checked` were compared, `with_gradients` in their gradients too, and `wrong` differed. The
    fields from `call` on are about one of them: the first that differed, or else the furthest off.
    `own_compile` says that a compile with eager mode's random numbers stood in for the real one.
    `emulation` is what `emulate_precision_casts` did to a difference in rounding. `unfinished` says
    why the search stopped early. The `unsteady` values were left out, since eager mode gives others
    each time. Unless a difference `recurs` on the copies, it may be theirs, and is no error.
    """

    function: str
    against: Literal["function", "graph"]
    verdict: CallVerdict
    frames: tuple[FrameId, ...] = ()
    why_graph: str = ""
    calls: int = 0
    checked: int = 0
    with_gradients: int = 0
    wrong: int = 0
    call: int = 1
    location: Location | None = None
    differences: tuple[Difference, ...] = ()
    eager_raised: Raised | None = None
    compiled_raised: Raised | None = None
    own_compile: bool = False
    emulation: Literal["", "untried", "same", "different"] = ""
    maps: tuple[ErrorMap, ...] = ()
    rungs: tuple[Rung, ...] = ()
    fault: Fault | None = None
    node_errors: tuple[NodeError, ...] = ()
    fixes: tuple[Fix, ...] = ()
    nan: FirstNan | None = None
    unfinished: str = ""
    unsteady: tuple[str, ...] = ()
    recurs: bool = True
    alias: Alias | None = None
    unused: Unused | None = None
