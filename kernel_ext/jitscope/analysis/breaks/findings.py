"""Puts a break's cause, cost and advice together."""

from collections.abc import Iterator

from msgspec.structs import replace

from jitscope.analysis.breaks import costs, kinds, libraries
from jitscope.analysis.breaks.facts import BreakFacts, Diagnosis
from jitscope.analysis.fixes import Advice, advise
from jitscope.analysis.wording import code, listed, place, sentence
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Severity
from jitscope.report.frames import Break
from jitscope.report.source import Region

_ALLOW_BREAKS = "Compile without `fullgraph=True`, so that this runs as Python."
_NO_MISTAKE = "This is no mistake, and needs no fix."


def explained(report: ReportData) -> tuple[ReportData, list[Finding]]:
    """The report with words for each break, and the findings, the costliest first."""
    told = [_explained(BreakFacts(found, report)) for found in report.breaks]
    breaks = tuple(found for found, _ in told)
    told.sort(key=lambda pair: (not pair[0].eager, -pair[0].count))
    findings = [finding for found, finding in told if not found.by_design]
    regions = (*report.regions, *(region for found in breaks for region in _regions(found)))
    report = replace(report, breaks=breaks, regions=tuple(dict.fromkeys(regions)))
    return report, [*findings, *_by_design(report)]


def _explained(facts: BreakFacts) -> tuple[Break, Finding]:
    found = facts.found
    cause, advice, intended = _diagnosis(facts)
    eager = tuple(dict.fromkeys((*found.eager, *costs.never_compiled(facts))))
    summary = sentence(f"{cause} {costs.consequence(facts, eager)}")
    summary = summary.replace(" and cannot be traced, cannot be traced", ", cannot be traced")
    severity: Severity = "error" if found.effect == "error" else "info" if intended else "warning"
    finding = advice.finding("break", severity, summary, found.location, found.id)
    return replace(found, summary=summary, advice=finding.advice, eager=eager), finding


def _diagnosis(facts: BreakFacts) -> Diagnosis:
    found = facts.found
    if found.by_design:
        whose = "the optimizer's " * (
            "backward" not in found.reason and "grad" not in found.category
        )
        return Diagnosis(whose + code(f"{found.callee}()"), advise(_NO_MISTAKE), intended=True)
    own = kinds.own_diagnosis(facts)
    cause, advice, intended = own or kinds.torchs_diagnosis(facts)
    if not facts.is_users and facts.at.file:
        cause, advice = _in_library(facts, Diagnosis(cause, advice, intended))
    if found.effect == "error":
        # Second, so that the advice has it, unless a trial can still find a better one.
        at = max(1, sum(fix.triable for fix in advice.fixes))
        advice = advise(advice.note, *advice.fixes[:at], _ALLOW_BREAKS, *advice.fixes[at:])
    return Diagnosis(cause, advice, intended)


def _in_library(facts: BreakFacts, diagnosis: Diagnosis) -> tuple[str, Advice]:
    cause, advice, intended = diagnosis
    cause = f"{cause} in {libraries.place_in_library(facts)}" + "," * cause.endswith(",")
    return cause, advice if intended else libraries.for_library(facts, advice)


def _regions(found: Break) -> Iterator[Region]:
    for part in found.eager:
        if part.inside:
            reason = f"This ran eagerly, because of a graph break inside {part.inside}."
            yield Region(part.start.file, part.start.line, part.last_line, "eager", reason)


def _by_design(report: ReportData) -> Iterator[Finding]:
    if designed := [found for found in report.breaks if found.by_design]:
        text = f"Torch breaks the graph by design at {listed(_named(b, report) for b in designed)}."
        if any(found.effect == "error" for found in designed):
            text += " Here a graph break is an error, as under `fullgraph=True`."
            advice = advise("", "Compile without `fullgraph=True`, or compile only the forward.")
            yield advice.finding("break", "error", text, designed[0].location, designed[0].id)
        else:
            yield Finding("break", "info", text, _NO_MISTAKE, designed[0].location, designed[0].id)


def _named(found: Break, report: ReportData) -> str:
    name = code(f"{found.callee}()") if found.callee else found.category
    return f"{name} ({place(found.location, report)})" if found.location else name
