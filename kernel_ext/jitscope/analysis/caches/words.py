"""What the caches and their graphs are called."""

from jitscope.analysis.wording import function_name
from jitscope.report.caches import CacheEvent, CacheName
from jitscope.report.data import ReportData

NAMES: dict[CacheName, str] = {
    "autograd": "AOTAutograd cache",
    "fx_graph": "FX graph cache",
    "kernel": "kernel cache",
}


def subject_of(event: CacheEvent, report: ReportData) -> str:
    """Such as "the backward of `step` (0/1)". The label is given only where it tells two apart."""
    frame = next((each for each in report.frames if each.id == event.frame), None)
    if frame is None:
        return "a backward" if event.phase == "backward" else "a graph"
    name = function_name(frame)
    if any(each is not frame and function_name(each) == name for each in report.frames):
        name += f" ({frame.label})"
    return f"the backward of {name}" if event.phase == "backward" else name
