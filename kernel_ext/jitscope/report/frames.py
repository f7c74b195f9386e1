"""What Dynamo did: frames, the calls that it met, graph breaks, guards and recompiles."""

from collections.abc import Iterator
from typing import Literal

from jitscope.report.bytecode import Bytecode as Bytecode
from jitscope.report.bytecode import Instruction as Instruction
from jitscope.report.bytecode import Step as Step
from jitscope.report.graphs import Graph
from jitscope.report.record import BreakId, CallId, FrameId, GuardId, Record
from jitscope.report.source import Location

Decision = Literal["inlined", "graph_op", "skipped", "break"]
Outcome = Literal["compiled", "skipped", "limit", "failed"]
BreakEffect = Literal["resumed", "rest_eager", "frame_skipped", "error"]
SkipCause = Literal["", "break", "generator", "no_tensors", "no_operations", "other"]


class Call(Record):
    """A call that Dynamo met while tracing.

    `cached` says whether the verdict came from the frame's inlineability cache; it is None for a
    call that never asks the cache. `plumbing` marks torch's own dispatch code, such as
    `Module._call_impl`. `owner` is the class of a method, and `module` the path of a called
    `nn.Module`. Nodes name the innermost call that made them.

    A decorator's wrapper goes by its own name, since the verdict is about its code. Its `owner` is
    the decorator, and `wraps` names the function that the caller asked for. A call that broke has
    the `last_line` of its definition.
    """

    id: CallId
    function: str
    decision: Decision
    reason: str
    cached: bool | None = None
    site: Location | None = None
    definition: Location | None = None
    owner: str = ""
    module: str = ""
    plumbing: bool = False
    seconds: float = 0.0
    children: tuple["Call", ...] = ()
    wraps: str = ""
    last_line: int = 0

    @property
    def asked_for(self) -> str:
        """The bare name of the function that the caller meant, behind any decorator."""
        return self.wraps.rpartition(".")[2] or self.function


def failing_calls(calls: tuple[Call, ...]) -> list[Call]:
    """The nested calls at which a trace stopped, outermost first and without plumbing."""
    chain = []
    while calls and calls[-1].decision in ("break", "skipped"):
        chain.append(calls[-1])
        calls = calls[-1].children
    return [call for call in chain if not call.plumbing]


def walk_calls(calls: tuple[Call, ...]) -> Iterator[Call]:
    for call in calls:
        yield call
        yield from walk_calls(call.children)


def inlined_calls(calls: tuple[Call, ...]) -> Iterator[Call]:
    """The functions that Dynamo chose to step into, without plumbing."""
    for call in walk_calls(calls):
        if call.decision == "inlined" and call.cached is not None and not call.plumbing:
            yield call


class ModuleCall(Record):
    """A module whose call was open. `home` is the Python module that defines its class."""

    path: str
    module_class: str
    home: str


class EagerPart(Record):
    """A function that runs as Python from `start` to its end, or `whole`. A log has `last_line` 0.

    `inside` names the call that kept Dynamo from compiling it on its own, such as `checkpoint`.
    """

    function: str
    start: Location
    last_line: int
    whole: bool = False
    inside: str = ""


class Break(Record):
    """A graph break: one per place and reason, met in `count` frames.

    `stack` is outermost first, and `location` is its innermost line in the user's own code.
    `reason`, `category`, `context` and `hints` are torch's words; `summary` and `advice` are ours.
    `obstacle` is torch's name for what kept Dynamo from resuming, such as a loop. `modules` were
    running around it, outermost first. `eager` are the lines that it left to Python.
    """

    id: BreakId
    reason: str
    hints: tuple[str, ...] = ()
    stack: tuple[Location, ...] = ()
    count: int = 1
    frames: tuple[FrameId, ...] = ()
    location: Location | None = None
    category: str = ""
    context: str = ""
    callee: str = ""
    effect: BreakEffect = "resumed"
    obstacle: str = ""
    by_design: bool = False
    summary: str = ""
    advice: str = ""
    modules: tuple[ModuleCall, ...] = ()
    eager: tuple[EagerPart, ...] = ()


class Guard(Record):
    """A condition for reusing compiled code.

    `code` is torch's text and `meaning` says it in plain words. `subject` is the value guarded,
    as the user would write it, and `readable` is a relation between values written that way.
    `expected` names the object behind an id. `routine` marks a guard on torch's own state, which
    user code seldom fails.
    """

    id: GuardId
    kind: str
    code: str
    subject: str = ""
    readable: str = ""
    expected: str = ""
    meaning: str = ""
    location: Location | None = None
    routine: bool = False


class RecompileReason(Record):
    """A guard of the nearest earlier entry that failed.

    `guard` is torch's text. `aspect` is what differs about `subject`, such as `size`, `dtype`,
    `int` or `identity`. `old` and `new` are None where the value is unknown. `source` is torch's
    name for a tensor or number that changed.
    """

    guard: str
    old: str | None = None
    new: str | None = None
    advice: str = ""
    subject: str = ""
    aspect: str = ""
    summary: str = ""
    location: Location | None = None
    source: str = ""


class DynamicValue(Record):
    """A size or number that the graph takes as a symbol, such as `x.size(0)` as `s77`."""

    subject: str
    symbol: str


class Attempt(Record):
    """A trace that Dynamo abandoned before it started the frame again."""

    reason: str
    graph: Graph | None = None


class Frame(Record):
    """One attempt by Dynamo at one Python frame, or if `exported` by `torch.export` at a module.

    `label` is like torch's compile id (`0/1` is the second compile of the first code object), but
    counts from this report. `reason` explains any outcome other than `compiled`, and `stack` is
    where a failure happened. `location` is the definition and `caller` the user's line that
    called it. A piece that continues its function after a break has `resumed_at`, and `resumes`
    is the piece before it. `earlier_entries` counts what was compiled before the capture, and
    `compared_with` is the frame whose guards failed, if it is in this report. `runs` counts calls
    of the frame's graph. The frame of a decorator's wrapper `stands_for` the function behind it.
    `never_dynamic` says that it was compiled with `dynamic=False`, or a setting to that effect.
    """

    id: FrameId
    function: str
    outcome: Outcome
    label: str = ""
    location: Location | None = None
    owner: str = ""
    caller: Location | None = None
    reason: str = ""
    skip_cause: SkipCause = ""
    error: str = ""
    stack: tuple[Location, ...] = ()
    seconds: float = 0.0
    runs: int = 0
    resumed_at: Location | None = None
    resumes: FrameId | None = None
    calls: tuple[Call, ...] = ()
    guards: tuple[Guard, ...] = ()
    recompile_reasons: tuple[RecompileReason, ...] = ()
    compared_with: FrameId | None = None
    earlier_entries: int = 0
    dynamic: tuple[DynamicValue, ...] = ()
    bytecode: Bytecode | None = None
    abandoned: tuple[Attempt, ...] = ()
    stands_for: str = ""
    never_dynamic: bool = False
    exported: bool = False

    @property
    def is_recompile(self) -> bool:
        return self.outcome == "compiled" and bool(self.recompile_reasons)


class ReusedFrame(Record):
    """Code that was compiled before the capture began and ran from Dynamo's cache."""

    id: FrameId
    function: str
    location: Location | None = None
    owner: str = ""
    runs: int = 0
    guards: tuple[Guard, ...] = ()


class EntryPoint(Record):
    """A function under `torch.compile` that was called during the capture.

    `eager_calls` counts the calls that ran no graph. `disabled_by` names the setting that turned
    compilation off, and `at_limit` says that the function may not be compiled again.
    """

    function: str
    location: Location | None = None
    calls: int = 0
    eager_calls: int = 0
    generator: bool = False
    disabled_by: str = ""
    at_limit: bool = False
