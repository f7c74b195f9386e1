"""Adds the findings to a report, which a fault in one of them must not cost the user."""

from msgspec.structs import replace

from jitscope.analysis.explain import explain
from jitscope.analysis.partial import why_partial
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Gap
from jitscope.session.strict import is_strict


def explained(report: ReportData, error: BaseException | None = None) -> ReportData:
    report = replace(report, partial=why_partial(report, error))
    try:
        return explain(report, error)
    except Exception as fault:
        if is_strict():
            raise
        gap = Gap("explanations", f"{type(fault).__name__}: {fault}")
        finding = Finding("gap", "warning", f"Could not capture {gap}")
        return replace(report, gaps=(*report.gaps, gap), findings=(*report.findings, finding))
