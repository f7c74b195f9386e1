"""Adds the explanations to a report as the probes made it."""

from typing import get_args

from msgspec.structs import replace

from jitscope.analysis import (
    dynamo_findings,
    gpu_findings,
    graph_findings,
    logs,
    nothing_compiled,
    numbers,
    recompile_advice,
    recompile_findings,
    run_findings,
)
from jitscope.analysis.breaks import findings as break_findings
from jitscope.analysis.caches import findings as cache_findings
from jitscope.analysis.collectives import find_collectives
from jitscope.analysis.exports.findings import export_findings
from jitscope.analysis.failures import failures
from jitscope.analysis.fallbacks import fallbacks
from jitscope.analysis.guard_meanings import meaning
from jitscope.analysis.refusals import with_explanations
from jitscope.analysis.repetition import repetition
from jitscope.analysis.scalar_loops import scalar_loops
from jitscope.analysis.speed import findings as time_findings
from jitscope.analysis.vanished import find_vanished
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Severity
from jitscope.report.frames import Frame, Guard

_SEVERITIES = get_args(Severity)


def explain(
    report: ReportData, error: BaseException | None = None, *, finished: bool = True
) -> ReportData:
    """`error` is what the captured code raised, if anything. A preview is not `finished`."""
    report = replace(
        report,
        frames=tuple(_explain_frame(frame, report) for frame in report.frames),
        reused=tuple(
            replace(frame, guards=_explain_guards(frame.guards)) for frame in report.reused
        ),
    )
    report, breaks = break_findings.explained(explain_compiled(report))
    report = cache_findings.explained(report)
    return replace(report, findings=_findings(report, breaks, error, finished))


def with_finding(findings: tuple[Finding, ...], late: Finding) -> tuple[Finding, ...]:
    """One that was asked for goes right after the errors."""
    errors = sum(each.severity == "error" for each in findings)
    return *findings[:errors], late, *findings[errors:]


def explain_compiled(report: ReportData) -> ReportData:
    """The explanations about graphs and kernels that a saved report has to carry."""
    report = replace(report, collectives=find_collectives(report))
    schedules = tuple(map(with_explanations, report.schedules))
    vanished = () if report.logs else find_vanished(report)  # A log's links are too loose for that.
    return replace(report, schedules=schedules, vanished=vanished)


def _explain_frame(frame: Frame, report: ReportData) -> Frame:
    reasons = tuple(
        recompile_advice.explained(each, frame, report) for each in frame.recompile_reasons
    )
    return replace(frame, guards=_explain_guards(frame.guards), recompile_reasons=reasons)


def _explain_guards(guards: tuple[Guard, ...]) -> tuple[Guard, ...]:
    return tuple(replace(guard, meaning=meaning(guard)) for guard in guards)


def _findings(
    report: ReportData, breaks: list[Finding], error: BaseException | None, finished: bool
) -> tuple[Finding, ...]:
    """Most costly first: by severity, and then in the order in which they are gathered here."""
    recompiles = list(recompile_findings.recompiles(report))
    found = [
        *failures(report),
        *export_findings(report),
        *(each for each in recompiles if each.kind == "limit"),
        *breaks,
        *(each for each in recompiles if each.kind != "limit"),
        *nothing_compiled.bypasses(report),
        *nothing_compiled.idle_functions(report),
        *dynamo_findings.disabled_calls(report),
        # A log names no method's class, so two functions may look like one.
        *(() if report.logs else dynamo_findings.new_frames(report)),
    ]
    if report.logs:
        found += () if found else logs.uneventful(report)
    elif not found and finished and not (report.graphs or report.kernels):
        found += nothing_compiled.why_empty(report, error)
    elif not found and finished and report.frames:
        found.append(graph_findings.clean_compile(report))
    if finished and not report.failures:
        found += (*repetition(report), *fallbacks(report))
    found += (*graph_findings.subgraphs(report), *graph_findings.mutated_inputs(report))
    found += (*run_findings.ended_early(report, error), *run_findings.late_backward(report))
    found[:0] = (*time_findings.measured(report), *numbers.findings(report))  # They were asked for.
    found[:0] = cache_findings.asked_for(report)
    found[:0] = (each for each in report.findings if each.kind == "no_gpu")  # The others' cause.
    found += scalar_loops(report)
    found += (*report.findings, *logs.findings(report))
    found += (*gpu_findings.direct_launches(report), *gpu_findings.absent_targets(report))
    found += (Finding("gap", "warning", f"Could not capture {gap}") for gap in report.gaps)
    return tuple(sorted(dict.fromkeys(found), key=lambda each: _SEVERITIES.index(each.severity)))
