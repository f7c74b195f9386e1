"""Probes on the graphs, from Dynamo's output to generated kernels."""

from jitscope.capture.inductor.codegen.kernels import KernelProbe
from jitscope.capture.inductor.codegen.lowered import LoweringProbe
from jitscope.capture.inductor.codegen.schedule import ScheduleProbe
from jitscope.capture.inductor.codegen.statements import StatementProbe
from jitscope.capture.inductor.graphs.passes import PassProbe
from jitscope.capture.inductor.graphs.snapshot import abandoned_graph, continuing
from jitscope.capture.inductor.graphs.stages import StageProbe
from jitscope.capture.inductor.graphs.tracing import TracingProbe
from jitscope.capture.inductor.running.backward import BackwardProbe
from jitscope.capture.inductor.running.building import BuildProbe
from jitscope.capture.inductor.running.caches import CacheBypass
from jitscope.capture.inductor.running.interrupts import InterruptProbe
from jitscope.capture.probe import Probe

__all__ = ["PROBES", "abandoned_graph", "continuing"]

PROBES: tuple[type[Probe], ...] = (
    CacheBypass,
    BuildProbe,
    InterruptProbe,
    BackwardProbe,
    TracingProbe,
    StageProbe,
    PassProbe,
    LoweringProbe,
    StatementProbe,
    ScheduleProbe,  # Before KernelProbe, so that its hooks run inside the program that it opens.
    KernelProbe,
)
