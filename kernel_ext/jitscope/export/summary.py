"""A report as plain text, for a terminal or any place with no browser."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from jitscope.analysis.caches.rows import cache_rows
from jitscope.analysis.compare.text import comparison_text
from jitscope.analysis.counts import counts_of, kernel_counts
from jitscope.analysis.links import stack_home
from jitscope.analysis.partial import is_unfinished, shown_findings
from jitscope.analysis.ranks.findings import KINDS as RANK_KINDS
from jitscope.analysis.ranks.words import collective_rows, group_rows
from jitscope.analysis.wording import (
    counted,
    first_line,
    is_first_file,
    listed,
    place,
    plain_name,
    short_path,
)
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.frames import Call, Frame, inlined_calls
from jitscope.report.graphs import TRACED_STAGES
from jitscope.report.kernels import Kernel

MAX_ROWS = 12


def headline(report: ReportData) -> str:
    # Twin of report/counts.ts, held to tests/twins/counts.json.
    counts = [counted(count, name.removesuffix("s")) for name, count in counts_of(report).items()]
    counts.append(kernel_counts(report) + ("" if report.built else " (not built)"))
    if report.seconds or not (
        report.partial or report.logs
    ):  # The time is added up when a capture ends.
        counts.append(f"{report.seconds:.1f} s")
    if report.ranks:
        groups = counted(len(report.ranks.groups), "group")
        counts.insert(0, f"{counted(len(report.ranks.members), 'rank')} in {groups}")
    return ("partial, so far: " if report.partial else "") + " · ".join(counts)


def text_summary(report: ReportData) -> str:
    lines, findings = [headline(report)], shown_findings(report)
    for finding in findings[:MAX_ROWS]:
        lines += _finding_rows(finding, report)
    if len(findings) > MAX_ROWS:
        lines.append(f"  ... and {len(findings) - MAX_ROWS} more in report.findings")
    if report.ranks:
        lines += _section("Ranks", group_rows(report), len(report.ranks.groups))
    frames = [frame for frame in report.frames if not _is_trivial(frame)]
    lines += _section("Frames", (frame_row(frame, report) for frame in frames), len(frames))
    kernels = (kernel_row(kernel, report) for kernel in report.kernels)
    lines += _section("Kernels", kernels, len(report.kernels))
    collectives = collective_rows(report)
    lines += _section("Collectives", collectives, len(collectives))
    looks = cache_rows(report)
    lines += _section("Caches", looks, len(looks))
    if report.diff is not None:
        lines += ["", comparison_text(report.diff)]
    return "\n".join(lines)


def summary_of_ranks(report: ReportData) -> Iterator[str]:
    """Only what tells the ranks apart."""
    for finding in report.findings:
        if finding.kind in RANK_KINDS:
            yield from _finding_rows(finding, report)
    yield from _section("Ranks", group_rows(report), len(list(report.all_reports())))


def _finding_rows(finding: Finding, report: ReportData) -> Iterator[str]:
    at = f"{place(finding.location, report)}: " if finding.location else ""
    yield f"{'-' if finding.severity == 'info' else '!'} {at}{finding.text}"
    yield from [f"  {finding.advice}"] if finding.advice else []
    yield from _fix_rows(finding)


def _fix_rows(finding: Finding) -> Iterator[str]:
    """What the advice leaves out: the changed line, and the fixes that failed."""
    for fix in finding.fixes:
        if fix.outcome == "fails":
            yield f"  Tried and failed: {fix.text} Reason: {fix.effect}."
        elif fix.setup and fix.text[1:] in finding.advice and fix.setup not in fix.text:
            yield from (f"    + {line}" for line in fix.setup.split("\n"))
        elif fix.replaces and fix.text[1:] in finding.advice:
            yield f"    - {fix.replaces.text.strip()}"
            yield from (f"    + {line}" for line in textwrap.dedent(fix.edit).split("\n"))


def frame_row(frame: Frame, report: ReportData) -> str:
    name = plain_name(frame)
    if frame.resumed_at:
        name += f", from {place(frame.resumed_at, report)}"
    graphs = [graph for graph in report.graphs if graph.frame == frame.id]
    traced = next((graph for graph in graphs if graph.stage in TRACED_STAGES), None)
    if is_unfinished(frame, report):
        return f"{frame.label} {name}: its compile had not ended"
    if frame.outcome != "compiled":
        return f"{frame.label} {name}: {frame.outcome}. {first_line(frame.reason)[:120]}"
    if traced is None and report.logs and not any(frame.id in b.frames for b in report.breaks):
        return f"{frame.label} {name}: the log holds no graph of it"
    if traced is None:
        return f"{frame.label} {name}: no tensor operation before its graph break"
    facts = [counted(sum(node.is_operation for node in traced.nodes), "operation")]
    facts += ["with a backward graph"] if any(g.phase == "backward" for g in graphs) else []
    if not frame.exported and (
        frame.runs or not (report.partial or report.logs)
    ):  # Runs are counted when a capture ends.
        facts.append(f"ran {counted(frame.runs, 'time')}")
    if frame.dynamic:
        facts.append("dynamic in " + listed((value.subject for value in frame.dynamic), 4))
    if inlined := list(_inlined(frame.calls)):
        facts.append("inlined " + listed(inlined, 5))
    return f"{frame.label} {name}: {'; '.join(facts)}"


def kernel_row(kernel: Kernel, report: ReportData) -> str:
    lines: dict[str, set[int]] = {}
    written = {line.stack for line in kernel.lines if line.stack is not None}
    written.update(kernel.stacks)
    for stack in written | {stack for node in kernel.nodes for stack in report.node(node).stacks}:
        at = stack_home(report, stack)
        lines.setdefault(at.file, set()).add(at.line)
    places = [
        ("" if is_first_file(file, report) else f"{short_path(file)}, ")
        + f"line{'s' * (len(numbers) > 1)} {listed(map(str, sorted(numbers)))}"
        for file, numbers in sorted(lines.items())
    ]
    target = "" if kernel.target == "cpu" else f", {kernel.target}"
    return f"{kernel.name} ({kernel.phase}{target}): {'; '.join(places) or 'no source line'}"


def _section(title: str, rows: Iterable[str], total: int) -> Iterator[str]:
    if total:
        yield from ("", title)
    yield from (f"  {row}" for _, row in zip(range(MAX_ROWS), rows, strict=False))
    if total > MAX_ROWS:
        yield f"  ... and {total - MAX_ROWS} more"


def _is_trivial(frame: Frame) -> bool:
    return frame.skip_cause in ("no_operations", "no_tensors") and frame.resumed_at is not None


def _inlined(calls: tuple[Call, ...]) -> Iterator[str]:
    counts = Counter(map(plain_name, inlined_calls(calls)))
    return (name if count == 1 else f"{name} x{count}" for name, count in counts.items())
