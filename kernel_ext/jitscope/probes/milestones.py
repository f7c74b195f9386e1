"""The milestones of a compile that several probes share. See `hooks/drift.py`.

Most are shown twice over, by torch's timed events and by the report, so that they still show when
the hook behind one of the two is the one that torch has stopped calling.
"""

import functools
import re
from collections.abc import Iterator

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.report.data import ReportData
from jitscope.report.frames import Frame
from jitscope.report.fusion import Operation
from jitscope.report.graphs import Graph, Stage
from jitscope.report.kernels import Kernel

_INDUCTORS_TRITON_KERNEL = re.compile(r"triton_(poi|red|per|tem|for|spl)_")


def compiled_frames(report: ReportData) -> list[Frame]:
    """Without one that another thread is still compiling, which has no time yet."""
    dynamos = (frame for frame in report.frames if not frame.exported)
    return [frame for frame in dynamos if frame.outcome == "compiled" and frame.seconds]


def graphs_at(report: ReportData, stage: Stage) -> list[Graph]:
    """Those of frames that compiled. A graph that failed may have stopped anywhere."""
    compiled = {frame.id for frame in compiled_frames(report)}
    return [graph for graph in report.graphs if graph.stage == stage and graph.frame in compiled]


def loops(report: ReportData) -> Iterator[Operation]:
    operations = (each for schedule in report.schedules for each in schedule.operations)
    return (each for each in operations if each.kind in ("pointwise", "reduction"))


def finished_kernels(report: ReportData) -> list[Kernel]:
    """Generated kernels of graphs whose code generation came to its end."""
    finished = {wrapper.graph for wrapper in report.wrappers}
    return [each for each in report.kernels if each.graph in finished and each.kind != "extern"]


def inductors_triton_kernels(report: ReportData) -> list[Kernel]:
    return [each for each in finished_kernels(report) if _INDUCTORS_TRITON_KERNEL.match(each.name)]


def _in_inductor(seen: Evidence, event: str) -> bool:
    return seen.ran(event, inside="inductor_compile")


# Probes witness these as they happen.
CALL_TRACED = Milestone("Dynamo traced a call")
CALL_INLINED = Milestone("Dynamo inlined a function")
RESUME_FUNCTION_MADE = Milestone("Dynamo made a resume function")
REST_LEFT_EAGER = Milestone("Dynamo left the rest of a function to Python")
RECOMPILED = Milestone("Dynamo recompiled a frame")
AHEAD_OF_TIME_LOWERED = Milestone("AOTInductor lowered a graph")
INDUCTOR_BACKEND_RAN = Milestone("Dynamo gave a graph to Inductor")
"""Not by a graph that the AOTAutograd cache had."""
CACHE_ASKED = Milestone("Torch looked into a graph cache")
GRAPH_CACHE_MISSED = Milestone("Inductor compiled a graph that its cache did not have")
AUTOGRAD_ENTRY_MADE = Milestone("AOTAutograd made an entry for its cache")

FRAME_COMPILED = Milestone(
    "Dynamo compiled a frame",
    lambda seen: seen.ran("build_guards", inside="dynamo") or compiled_frames(seen.report),
)
GRAPH_COMPILED = Milestone(
    "Dynamo gave a graph to its backend",
    lambda seen: seen.ran("backend_compile") or graphs_at(seen.report, "dynamo"),
)
AUTOGRAD_TRACED = Milestone(
    "AOTAutograd traced a graph",
    lambda seen: seen.reached(INDUCTOR_BACKEND_RAN) or graphs_at(seen.report, "aot"),
)
PARTITIONED = Milestone(
    "AOTAutograd cut a graph into a forward and a backward",
    lambda seen: seen.ran("min_cut_rematerialization_partition", inside="backend_compile"),
)
INDUCTOR_RAN = Milestone(
    "Inductor compiled a graph",
    lambda seen: seen.ran("inductor_compile") or seen.report.wrappers,
)
CODE_GENERATED = Milestone(
    "Inductor generated code",
    lambda seen: (
        _in_inductor(seen, "GraphLowering.codegen") or seen.report.wrappers or seen.report.schedules
    ),
)
LOOPS_GENERATED = Milestone("Inductor generated a loop", lambda seen: any(loops(seen.report)))
CPP_GENERATED = Milestone(
    "Inductor generated a C++ kernel",
    lambda seen: any(each.kind == "cpp" for each in finished_kernels(seen.report)),
)
TRITON_GENERATED = Milestone(
    "Inductor generated a Triton kernel", lambda seen: inductors_triton_kernels(seen.report)
)
MODULE_LOADED = Milestone(
    "Inductor loaded its code",
    lambda seen: seen.ran("PyCodeCache.load_by_key_path", inside="code_gen"),  # Not from a cache.
)


@functools.cache
def call_traced_by(translator: str) -> Milestone:
    return Milestone(f"Dynamo's `{translator}` traced a call")


def subgraph_inliner_on(name: str) -> Milestone:
    return Milestone(f"Dynamo compiled a graph with `config.{name}` on")
