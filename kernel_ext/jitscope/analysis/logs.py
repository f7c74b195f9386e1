"""Findings about the log that a report was read from: what was lost, and what it cannot tell."""

from collections.abc import Iterator

from jitscope.analysis.graph_findings import clean_compile
from jitscope.analysis.wording import code, counted, listed, sentence, short_path
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.logs import Damage, Log

_LOST: dict[Damage, str] = {
    "truncated": "cut short",
    "checksum": "with a wrong checksum",
    "unreadable": "that could not be read",
}
_PROVENANCE = (
    "Run the job with `INDUCTOR_PROVENANCE=1` too, and torch logs which nodes each kernel computes."
)


def findings(report: ReportData) -> Iterator[Finding]:
    for log in report.logs:
        yield from _losses(log)
        yield from _source(log)
        if log.earlier:
            text = (
                f"This is the folder's latest log, {code(log.name)}. It also has "
                f"{counted(len(log.earlier), 'earlier one')}."
            )
            yield Finding("log", "info", text, "To open another, name its file.")
    is_mapped = any("provenance_tracking" in each.name and each.size for each in report.artifacts)
    unlinked = sum(not (kernel.nodes or kernel.stacks) for kernel in report.kernels)
    if report.logs and unlinked and not is_mapped:
        text = (
            f"The log does not tell which nodes are behind {unlinked} of its "
            f"{counted(len(report.kernels), 'kernel')}."
        )
        yield Finding("log", "info", text, _PROVENANCE)


def uneventful(report: ReportData) -> Iterator[Finding]:
    """For a log with no break, recompile or failure. A lost record may have been one."""
    if not report.frames:
        advice = "Each process writes a log of its own. The one that compiled may be another."
        yield Finding("empty", "info", "This log holds no compile.", advice)
    elif not report.graphs:
        yield Finding("empty", "info", "This log holds no graph.")
    elif any(graph.stage == "dynamo" for graph in report.graphs) and not any(
        loss.kind in _LOST for log in report.logs for loss in log.losses
    ):
        yield clean_compile(report)


def _losses(log: Log) -> Iterator[Finding]:
    lost = [
        f"{counted(loss.count, 'record')} {_LOST[loss.kind]} ({_line(loss.count, loss.line)})"
        for loss in log.losses
        if loss.kind in _LOST
    ]
    if lost:
        text = f"{code(log.name)} has {listed(lost)}. This report lacks what was in them."
        yield Finding("log", "warning", text)
    for loss in log.losses:
        where = _line(loss.count, loss.line)
        if loss.kind == "foreign":
            text = f"Skipped {counted(loss.count, 'line')} of other output ({where})."
            yield Finding("log", "info", text)
        elif loss.kind == "trimmed":
            text = (
                f"Used {counted(loss.count, 'record')} whose checksum cannot match ({where}): its "
                "blank lines have lost their spaces, as in an editor."
            )
            yield Finding("log", "info", text)
        elif loss.kind == "unknown":
            text = f"Kept {counted(loss.count, 'record')} of an unknown kind as it is ({where})."
            yield Finding("log", "info", text)


def _line(count: int, line: int) -> str:
    return f"{'at' if count == 1 else 'from'} line {line}"


def _source(log: Log) -> Iterator[Finding]:
    unused = [each for each in log.supplied if each.problem]
    for each in unused[:3]:
        text = sentence(f"the source of {code(short_path(each.file))} is not used: {each.problem}.")
        yield Finding("log", "warning", text, "Supply the files as they were when the job ran.")
    if len(unused) > 3:
        text = f"{counted(len(unused) - 3, 'more file')} of the source could not be used."
        yield Finding("log", "warning", text)
