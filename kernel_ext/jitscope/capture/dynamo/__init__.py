"""Probes on Dynamo: frames, calls, breaks, guards and bytecode."""

from jitscope.capture.dynamo.breaks import BreaksProbe
from jitscope.capture.dynamo.bytecode import BytecodeProbe
from jitscope.capture.dynamo.calls import CallsProbe
from jitscope.capture.dynamo.entries import EntriesProbe
from jitscope.capture.dynamo.frames import FramesProbe
from jitscope.capture.dynamo.guards import GuardsProbe
from jitscope.capture.dynamo.line_numbers import LineNumbersProbe
from jitscope.capture.dynamo.recompiles import RecompilesProbe
from jitscope.capture.probe import Probe

# Breaks read a frame's calls, and frames are frozen once the others have filled them in.
PROBES: tuple[type[Probe], ...] = (
    LineNumbersProbe,
    CallsProbe,
    BreaksProbe,
    GuardsProbe,
    RecompilesProbe,
    BytecodeProbe,
    EntriesProbe,
    FramesProbe,
)
