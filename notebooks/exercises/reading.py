"""What several checks ask of a student's report."""

import re

from exercises.verdict import require
from jitscope import Report
from jitscope.report.frames import Frame
from jitscope.report.graphs import Node, Stage


def operations(report: Report, stage: Stage, named: str = "") -> list[Node]:
    """`named` is a pattern for the operator."""
    nodes = (node for graph in report.graphs if graph.stage == stage for node in graph.nodes)
    return [node for node in nodes if node.op.startswith("call") and re.search(named, node.target)]


def compiles(report: Report) -> list[Frame]:
    return [frame for frame in report.frames if frame.outcome == "compiled"]


def require_work(report: Report, named: str, what: str) -> None:
    """A right result proves nothing if it is left from an earlier run, or was made eagerly."""
    require(
        operations(report, "dynamo", named),
        f"The compiled code has no {what}. Compute the whole result in the %%jit cell, under the "
        "same name as before.",
    )


def require_no_break(report: Report, hint: str) -> None:
    places = " and ".join(str(found.location) for found in report.breaks)
    require(not report.breaks, f"The graph breaks at {places}. {hint}")


def require_inductor(report: Report) -> None:
    require(report.schedules, "This exercise needs Inductor, so leave out `--backend`.")


def require_runs(report: Report, count: int, what: str) -> None:
    runs = sum(frame.runs for frame in report.frames)
    require(runs >= count, f"Only {runs} of the {count} {what} went through compiled code.")
