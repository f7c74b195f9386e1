"""Calls of `torch.export`, and the programs that came of them."""

from typing import Literal

from jitscope.report.record import FrameId, GraphId, NodeId, Record, SymbolId

ExportStep = Literal["export", "run_decompositions", "aot_inductor"]


class Argument(Record):
    """An input or output of an exported graph.

    `kind` is torch's, in lower case: `user_input`, `parameter`, `buffer`, `user_output`,
    `buffer_mutation` and so on. `name` is that of its `node`. `target` is the module's attribute,
    or the input that a mutation writes. One that the graph holds as a constant has that `value`.
    `written_by` is a node that changes an input in place, which torch's signature does not tell.
    """

    kind: str
    name: str
    target: str = ""
    node: NodeId | None = None
    value: str = ""
    written_by: NodeId | None = None


class SizeRange(Record):
    """One of `range_constraints`, for a symbol or an expression of one. None is no bound."""

    size: str
    lower: str | None = None
    upper: str | None = None


class Signature(Record):
    """Of the program whose graph is `graph`."""

    graph: GraphId
    inputs: tuple[Argument, ...] = ()
    outputs: tuple[Argument, ...] = ()
    ranges: tuple[SizeRange, ...] = ()


class Dimension(Record):
    """A size that `dynamic_shapes` asked to be dynamic, such as `x.size(0)`.

    It was asked for with a `named` `Dim`, or with `Dim.AUTO` or `Dim.DYNAMIC`. `lower` and `upper`
    are the bounds that were given. `size` is what tracing made of it: a symbol, an expression or a
    number, and empty if tracing did not get that far.
    """

    subject: str
    kind: Literal["named", "auto", "dynamic"]
    name: str = ""
    lower: str | None = None
    upper: str | None = None
    example: str = ""
    size: str = ""
    symbol: SymbolId | None = None


class Export(Record):
    """One exported program, or an attempt at one. Its graphs are those of `frame`.

    `strict` is None where it is unknown, as for a program that was exported `earlier` than the
    capture. `steps` are the calls that were made, and if the frame failed the last one did.
    `signatures` are those of the `export` graph and the `decomposed` one. A second call on a
    program has a frame of its own, and `continues` is the one that made the program. `inputs` are
    the user's names for what the model was called with, such as `batch['ids']`.
    """

    frame: FrameId
    strict: bool | None = None
    draft: bool = False
    earlier: bool = False
    steps: tuple[ExportStep, ...] = ("export",)
    signatures: tuple[Signature, ...] = ()
    dimensions: tuple[Dimension, ...] = ()
    continues: FrameId | None = None
    inputs: tuple[str, ...] = ()
