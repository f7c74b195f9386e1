"""Findings about frames that are easily mistaken for something else."""

from collections.abc import Iterator

from jitscope.analysis.wording import function_name, listed
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.frames import Frame, walk_calls


def new_frames(report: ReportData) -> Iterator[Finding]:
    """Second graphs that are no recompiles, which is easy to get wrong from torch's logs."""
    compiled = (f for f in report.frames if f.outcome == "compiled" and not f.exported)
    firsts = [frame for frame in compiled if not frame.recompile_reasons]
    seen: dict[object, Frame] = {}
    for frame in firsts:
        if frame.resumed_at and frame.resumes is not None:
            earlier = seen.setdefault(frame.resumes, frame)
            if earlier.resumed_at != frame.resumed_at:
                text = (
                    f"A later call of {function_name(frame)} took the other branch, which was "
                    "compiled for the first time: a new frame, not a recompile."
                )
                yield Finding("branch", "info", text, "", frame.resumed_at, frame.id)
        elif frame.location and frame.function != "<cell>" and not frame.resumed_at:
            earlier = seen.setdefault((frame.location.file, frame.owner, frame.function), frame)
            if earlier.location != frame.location and not frame.function.startswith("<"):
                text = (
                    f"{function_name(frame)} was defined again, so Dynamo traced it as a new "
                    "frame, not a recompile."
                )
                advice = "Torch's graph caches are bypassed here, so every stage is shown for both."
                if _operations(frame, report) == _operations(earlier, report) != []:
                    advice = (
                        "Both have the same graph, so torch's AOTAutograd cache would normally "
                        "skip Inductor this time. It is bypassed here, to show every stage."
                    )
                advice = "" if report.caches else advice  # `--caches` tells what they really did.
                yield Finding("frame", "info", text, advice, frame.location, frame.id)


def _operations(frame: Frame, report: ReportData) -> list[object]:
    graphs = (g for g in report.graphs if g.frame == frame.id and g.stage == "dynamo")
    return [(node.target, node.arguments, node.values) for g in graphs for node in g.nodes]


def disabled_calls(report: ReportData) -> Iterator[Finding]:
    calls = (call for frame in report.frames for call in walk_calls(frame.calls))
    disabled = {
        call.site: call
        for call in calls
        if call.reason.startswith("Marked with torch.compiler.disable") and not call.plumbing
    }
    designed = {found.location for found in report.breaks if found.by_design}
    for site, call in disabled.items():
        if site not in designed:
            text = f"{function_name(call)} is m{call.reason[1:]}"
            inner = listed(
                function_name(frame)
                for frame in report.frames
                if frame.outcome == "compiled"
                and frame.caller
                and frame.caller.function == call.function
            )
            advice = f"That is how {inner} came to be compiled." if inner else ""
            yield Finding("call", "info", text, advice, site, call.id)
