"""The symbols that stand for sizes and numbers, and what the compiler assumed of them."""

from typing import Literal

from jitscope.report.record import FrameId, NodeId, Record, StackId, SymbolId
from jitscope.report.source import Location

ConditionKind = Literal["guard", "assert", "undecided", "guessed"]


class SizeCondition(Record):
    """A statement about symbols, such as `s77 > 4`.

    A `guard` is checked before each call, and an `assert` while the graph runs. An `undecided` one
    is a question that tracing could not answer, and a `guessed` one the answer that `draft_export`
    took from the example. `by_backend` marks one that was added after Dynamo had traced the frame.
    Only those, and some of an export's, may have no `stack`.
    """

    kind: ConditionKind
    text: str
    stack: StackId | None = None
    by_backend: bool = False


class SizeSymbol(Record):
    """A symbol of one frame, such as `s77` or `u0`.

    `subjects` are the input sizes or numbers that it stands for, and `example` their value at the
    traced call. A symbol with none depends on data, and `made_at` is the line that computes it.
    `lower` and `upper` are None for no bound. `becomes` is what replaced it, which is a number if
    it was made constant, and `replaced_at` the line that did so. `nodes` are those of Dynamo's
    graph that have it in a size, and `location` is the line that says most about it.
    """

    id: SymbolId
    name: str
    frame: FrameId
    subjects: tuple[str, ...] = ()
    example: str = ""
    lower: str | None = None
    upper: str | None = None
    made_at: StackId | None = None
    becomes: str = ""
    replaced_at: StackId | None = None
    conditions: tuple[SizeCondition, ...] = ()
    nodes: tuple[NodeId, ...] = ()
    location: Location | None = None

    @property
    def is_constant(self) -> bool:
        return self.becomes.lstrip("-").replace(".", "", 1).isdecimal()
