"""Calls that ranks must make together: those in compiled graphs, and those that really ran."""

from typing import Literal

from jitscope.report.graphs import Phase
from jitscope.report.record import FrameId, KernelId, NodeId, Record, StackId
from jitscope.report.source import Location

Issuer = Literal["code", "graph", "ddp", "autograd", "fsdp", "dtensor"]


class Collective(Record):
    """A collective in a graph, or the wait for one. They are listed in each graph's launch order.

    `settings` are its constant arguments. `kernel` is the wrapper's call, if Inductor made one.
    Where no line of the user's is known, `location` is that of the function around it, and
    `is_within` says so. `number` is its place in the order that ranks must agree on. A wait has
    none, and neither have those of a recompile that repeats the collectives of an earlier compile.
    """

    operator: str
    frame: FrameId | None
    phase: Phase
    settings: str = ""
    node: NodeId | None = None
    kernel: KernelId | None = None
    location: Location | None = None
    is_within: bool = False
    number: int | None = None


class Issued(Record):
    """A collective that a process group started, as torch's flight recorder has it.

    `number` counts from 1 at the start of the capture. The recorder holds only the latest, so the
    first of a report may be higher. `operator` is the backend's, and `inputs` are the tensors that
    it was given. `stack` is that of the node, or else Python's without torch's frames.
    `module` is the one whose parameters FSDP
    moved, and `item` the kernel or node that made the call, where that is known.
    """

    number: int
    operator: str
    inputs: str
    process_group: str
    issuer: Issuer
    stack: StackId | None = None
    module: str = ""
    module_class: str = ""
    item: int | None = None
