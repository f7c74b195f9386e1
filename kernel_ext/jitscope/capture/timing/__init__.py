"""Probes on time: the compile's timeline and profile, and replays of each graph."""

from jitscope.capture.probe import Probe
from jitscope.capture.timing.profile import ProfileProbe
from jitscope.capture.timing.replay import ReplayProbe
from jitscope.capture.timing.stack_room import StackRoomProbe
from jitscope.capture.timing.timeline import TimelineProbe

PROBES: tuple[type[Probe], ...] = (TimelineProbe, ProfileProbe, ReplayProbe, StackRoomProbe)
