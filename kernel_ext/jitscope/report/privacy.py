"""Reports get shared. This is what comes out of one before it is shown or saved."""

import os
import re
from pathlib import Path

import msgspec

from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Gap
from jitscope.report.hiding.environment import without_environment
from jitscope.report.hiding.redaction import redacted
from jitscope.report.record import Record


def without_home(text: str) -> str:
    if os.sep not in text:
        return text
    home = Path.home()
    return text if home == home.parent else _shortened(text, f"{home}{os.sep}")


def shareable(report: ReportData, *, redact: bool) -> ReportData:
    """Every report passes through here on its way out of a capture.

    If this raises, `report` must not be shown or written. `withheld` stands in for it.
    """
    report = without_environment(report_without_home(report))
    return redacted(report) if redact or report.redacted else report


def withheld(report: ReportData, fault: Exception) -> ReportData:
    """Only the fault's type is named, because its message may quote what was to be hidden."""
    gap = Gap("the report", f"hiding its private values failed with {type(fault).__name__}")
    text = f"The report is withheld, because {gap.reason}."
    return ReportData(
        report.version,
        report.torch_version,
        built=report.built,
        seconds=report.seconds,
        findings=(Finding("gap", "error", text, "This is a fault in jitscope."),),
        gaps=(gap,),
        partial=text,
    )


def report_without_home(report: ReportData) -> ReportData:
    """For the paths that turn up anywhere else: in messages, generated code, or the source."""
    home = Path.home()
    if home == home.parent:
        return report
    prefix = msgspec.json.encode(f"{home}{os.sep}")[1:-1]

    def cleaned(item: Record) -> Record:
        """Mostly the very same object, by which a graph is found when it is compiled again."""
        text = msgspec.json.encode(item)
        if prefix not in text:
            return item
        found = msgspec.json.decode(_shortened(text.decode(), prefix.decode()), type=type(item))
        return item if found == item else found

    lists = {
        name: tuple(map(cleaned, items))
        for name, items in msgspec.structs.asdict(report).items()
        if isinstance(items, tuple)
    }
    return msgspec.structs.replace(report, **lists, ranks=report.ranks and cleaned(report.ranks))


def _shortened(text: str, prefix: str) -> str:
    if prefix not in text:
        return text
    # Not in the middle of another path, though it may follow an escaped line end.
    return re.sub(rf"(?:(?<![\w.~-])|(?<=\\n)){re.escape(prefix)}", "~/", text)
