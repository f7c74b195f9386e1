"""The figures of a report's headline."""

# Twin of report/counts.ts, held to tests/twins/counts.json.

from collections import Counter

from jitscope.analysis.recompile_findings import count_recompiles
from jitscope.analysis.wording import counted
from jitscope.report.data import ReportData
from jitscope.report.graphs import TRACED_STAGES


def counts_of(report: ReportData) -> dict[str, int]:
    return {
        "graphs": sum(graph.stage in TRACED_STAGES for graph in report.graphs),
        "breaks": len(report.breaks),
        "recompiles": count_recompiles(report),
    }


def kernel_counts(report: ReportData) -> str:
    """Each target has its own kernels for the same work, so they are not added up."""
    counts = Counter(kernel.target for kernel in report.kernels)
    if len(counts) < 2:
        return counted(counts.total(), "kernel")
    return ", ".join(f"{counted(count, 'kernel')} for {name}" for name, count in counts.items())
