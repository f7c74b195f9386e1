"""The loops of a C++ kernel, in its source and in its machine code."""

from typing import Literal

from jitscope.report.record import NodeId, Record

LoopKind = Literal["elements", "tail", "lanes", "template", "other"]
Tail = Literal["none", "masked", "scalar"]


class Loop(Record):
    """A `for` statement, from `line` to `last`. Both are indices into the kernel's lines.

    Inductor plans the loops over `elements`, and only those have figures. Inside them, one of kind
    `tail` does what a vector loop leaves over, and one of kind `lanes` does one statement a lane
    at a time. That of a `template` is fixed text, as is any `other`, such as one that joins the
    threads' sums.

    One trip covers `step` of the `elements`, and its statements work on `width` at once. `runs`
    counts the trips of one launch, over all threads. With `is_dynamic`, the counts are for the
    sizes that were traced. `threads` share the loop's work, and `is_split` says that they divide
    its own trips. `is_hot` marks the inner loops with the most `runs`, if all are known.
    What is not known is None.

    `why_scalar` says why Inductor used no vectors here, and `nodes` are the operations at fault.
    """

    line: int
    last: int
    kind: LoopKind = "elements"
    elements: int | None = None
    step: int = 1
    width: int = 1
    tail: Tail = "none"
    runs: int | None = None
    is_dynamic: bool = False
    threads: int | None = 1
    is_split: bool = False
    is_hot: bool = False
    why_scalar: str = ""
    advice: str = ""
    nodes: tuple[NodeId, ...] = ()


class MachineLoop(Record):
    """What in a listing implements the `Loop` at the kernel's line `source`.

    `spans` are the first and last index of each stretch of its lines, without those that only a
    tail runs. With `is_tail`, the C++ compiler made this copy of the loop for a tail alone.
    With `is_unrolled` there is no cycle, and the spans are the instructions of the loop's body.
    """

    source: int
    spans: tuple[tuple[int, int], ...]
    is_tail: bool = False
    is_unrolled: bool = False
