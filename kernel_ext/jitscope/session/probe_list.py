"""Every probe and override, in the order in which they are installed and finished.

A later hook on a function wraps an earlier one. So the later sees the call first, and its result
last. A probe that depends on no other goes at the end of its section.
"""

from jitscope.codegen.probes.absent_gpus import AbsentGpuProbe
from jitscope.codegen.probes.assembly import AssemblyProbe
from jitscope.codegen.probes.cpp_sources import CppSourceProbe
from jitscope.codegen.probes.graph_packing import GraphPackingProbe
from jitscope.codegen.probes.missing_gpu import MissingGpuProbe
from jitscope.codegen.probes.triton_kernels import TritonKernelProbe
from jitscope.overrides.absent_gpu.autocast import GpuAutocastOverride
from jitscope.overrides.absent_gpu.dtypes import GpuDtypesOverride
from jitscope.overrides.absent_gpu.flex_backward import FlexBackwardOverride
from jitscope.overrides.absent_gpu.optimizers import GpuOptimizerOverride
from jitscope.overrides.autograd_start import AutogradStartOverride
from jitscope.overrides.caches import CachesOverride
from jitscope.overrides.early_backward import EarlyBackwardOverride
from jitscope.overrides.interrupted_builds import InterruptedBuildsOverride
from jitscope.overrides.isolation import IsolationOverride
from jitscope.overrides.line_numbers import LineNumbersOverride
from jitscope.overrides.no_build import NoBuildOverride
from jitscope.overrides.stack_room import StackRoomOverride
from jitscope.overrides.triton_on_cpu import TritonOnCpuOverride
from jitscope.overrides.wrapping.compiler import WrappingOverride
from jitscope.probes.caches.events import CacheProbe
from jitscope.probes.collectives.issued import CollectivesProbe
from jitscope.probes.dynamo.breaks import BreaksProbe
from jitscope.probes.dynamo.bypasses import BypassProbe
from jitscope.probes.dynamo.bytecode import BytecodeProbe
from jitscope.probes.dynamo.calls import CallsProbe
from jitscope.probes.dynamo.entry_points import EntryPointsProbe
from jitscope.probes.dynamo.frames import FramesProbe
from jitscope.probes.dynamo.guards import GuardsProbe
from jitscope.probes.dynamo.recompiles import RecompilesProbe
from jitscope.probes.dynamo.shapes import ShapesProbe
from jitscope.probes.exporting.steps import ExportProbe
from jitscope.probes.graphs.passes import PassProbe
from jitscope.probes.graphs.stages import StageProbe
from jitscope.probes.graphs.tracing import TracingProbe
from jitscope.probes.inductor.failures import BackendFailureProbe
from jitscope.probes.inductor.gpu_statements import GpuStatementProbe
from jitscope.probes.inductor.ir_origins import IrOriginsProbe
from jitscope.probes.inductor.kernels import KernelProbe
from jitscope.probes.inductor.loops import LoopProbe
from jitscope.probes.inductor.saved_memory import SavedMemoryProbe
from jitscope.probes.inductor.schedule import ScheduleProbe
from jitscope.probes.inductor.statements import StatementProbe
from jitscope.probes.probe import Probe
from jitscope.probes.timing.profile import ProfileProbe
from jitscope.probes.timing.timeline import TimelineProbe
from jitscope.replay.builds import BuildsProbe
from jitscope.replay.checking import CheckProbe
from jitscope.replay.kept_calls import KeptCallsProbe
from jitscope.replay.repro.cases import CrashProbe
from jitscope.replay.timing import TimingProbe

PROBES: tuple[type[Probe], ...] = (
    # Dynamo.
    LineNumbersOverride,
    CallsProbe,
    BreaksProbe,  # After the calls, among which it finds the one that broke.
    GuardsProbe,
    RecompilesProbe,
    BytecodeProbe,
    EntryPointsProbe,
    ShapesProbe,
    BypassProbe,
    FramesProbe,  # After the others, because it freezes the frames that they fill in.
    ExportProbe,
    # From Dynamo's graph to generated code. A GPU worker runs this section, and no other.
    CachesOverride,
    NoBuildOverride,
    InterruptedBuildsOverride,
    EarlyBackwardOverride,
    TracingProbe,
    StageProbe,
    PassProbe,
    IrOriginsProbe,
    StatementProbe,
    GpuStatementProbe,
    ScheduleProbe,
    KernelProbe,  # After the schedule, whose hooks run inside the output code that this opens.
    SavedMemoryProbe,
    LoopProbe,
    CppSourceProbe,  # After the kernels, whose ids it needs.
    CacheProbe,
    # Time. The timeline names its bars after the passes and kernels above.
    TimelineProbe,
    ProfileProbe,
    CollectivesProbe,  # Before the timing and the check, which run the code again.
    TimingProbe,
    BuildsProbe,
    CheckProbe,  # After the timing, which must not see the backwards that this compiles.
    KeptCallsProbe,
    AutogradStartOverride,
    BackendFailureProbe,
    CrashProbe,  # After the failures, whose lines it starts from.
    StackRoomOverride,
    # Other machines.
    FlexBackwardOverride,  # Before those that are to see the graph which it keeps from Inductor.
    GraphPackingProbe,
    AbsentGpuProbe,
    GpuDtypesOverride,  # After the sending, to mark each graph before it is described.
    GpuAutocastOverride,
    GpuOptimizerOverride,
    MissingGpuProbe,
    TritonOnCpuOverride,  # After the workers' kernels have come in, to link those too.
    TritonKernelProbe,  # After all that add kernels.
    AssemblyProbe,
    # Outermost, so that the probes see what isolation lets through, and the real errors and graphs.
    IsolationOverride,
    WrappingOverride,
)

AFTER_DYNAMO = PROBES[PROBES.index(CachesOverride) : PROBES.index(TimelineProbe)]

ISOLATING: tuple[type[Probe], ...] = (
    CachesOverride,
    NoBuildOverride,
    StackRoomOverride,
    IsolationOverride,
    WrappingOverride,
)
"""For a compile of our own, which is to leave nothing behind."""
OBSERVING: tuple[type[Probe], ...] = (
    *PROBES[: PROBES.index(TimelineProbe)],
    BuildsProbe,
    *ISOLATING[2:],
)
"""For one whose stages and their source are needed too."""
