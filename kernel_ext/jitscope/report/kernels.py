"""Generated code: kernels, extern calls and the wrapper that launches them."""

from collections.abc import Mapping
from typing import Literal

from jitscope.report.gpu import Launch
from jitscope.report.graphs import Phase
from jitscope.report.loops import Loop, MachineLoop
from jitscope.report.record import GraphId, KernelId, NodeId, Record, StackId


class CodeLine(Record):
    """A line of generated code and the post-grad nodes that it computes.

    `kernel` is the kernel that a wrapper line launches. `unlinked` says why a statement that
    computes a value has no nodes. A line of a hand-written kernel has the `stack` that it was
    written at. In a listing, `source` is the index of the kernel's line that this one implements.
    """

    text: str
    nodes: tuple[NodeId, ...] = ()
    kernel: KernelId | None = None
    unlinked: str = ""
    stack: StackId | None = None
    source: int | None = None


class Listing(Record):
    """A kernel at one stage below its source, such as `ptx` or `asm`."""

    stage: str
    lines: tuple[CodeLine, ...]
    loops: tuple[MachineLoop, ...] = ()


class Build(Record):
    """How a C++ kernel becomes machine code. `isa` is the instruction set that Inductor chose.

    `compiler` is known once the kernel is lowered, and `error` says why it could not be. `recipe`
    names the kernel to the process that generated it.
    """

    recipe: str
    isa: str = ""
    compiler: str = ""
    error: str = ""


class Kernel(Record):
    """A generated kernel, or a call into a library. `graph` is its post-grad graph.

    Inductor launches one generated kernel from every place that needs the same code. Its lines
    then name the nodes of all those places, and each wrapper line those of one. A hand-written
    Triton kernel that was launched outside compiled code has no graph. `derived` says how its
    nodes are known, if nothing recorded them. A log may give its `stacks` of source without them.
    """

    id: KernelId
    name: str
    kind: Literal["cpp", "triton", "extern"]
    phase: Phase
    target: str
    graph: GraphId | None
    lines: tuple[CodeLine, ...]
    nodes: tuple[NodeId, ...] = ()
    listings: tuple[Listing, ...] = ()
    launch: Launch | None = None
    build: Build | None = None
    loops: tuple[Loop, ...] = ()
    derived: str = ""
    stacks: tuple[StackId, ...] = ()

    @property
    def stages(self) -> Mapping[str, tuple[CodeLine, ...]]:
        return {listing.stage: listing.lines for listing in self.listings}


class Wrapper(Record):
    """The code that allocates buffers and launches the kernels of one post-grad graph.

    It holds the generated module's launcher functions, without its imports and kernel sources.
    """

    graph: GraphId
    lines: tuple[CodeLine, ...]
