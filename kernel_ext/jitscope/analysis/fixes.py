"""Fixes, and the advice that is worded from them."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from jitscope.analysis.wording import code
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Fix, Severity
from jitscope.report.source import Location

MOST_ADVISED = 2


class Advice(NamedTuple):
    """`note` is true whatever is done. `fixes` start with the most promising."""

    note: str = ""
    fixes: tuple[Fix, ...] = ()

    def __str__(self) -> str:
        return " ".join(filter(None, (self.note, worded(self.fixes))))

    def finding(
        self, kind: str, severity: Severity, text: str, at: Location | None, item: int | None
    ) -> Finding:
        return Finding(kind, severity, text, str(self), at, item, self.fixes)


def advise(note: str, *fixes: Fix | str | None) -> Advice:
    return Advice(
        note, tuple(Fix(each) if isinstance(each, str) else each for each in fixes if each)
    )


def by_code(text: str, python: str) -> Fix:
    return Fix(text, python, triable=True)


def by_setting(name: str, effect: str, value: object = True) -> Fix:
    python = f"torch._dynamo.config.{name} = {value}"
    return by_code(f"Set {code(python)}, {effect}.", python)


def torch_release(version: str) -> tuple[int, ...]:
    """An older log names no version, and that counts as the oldest."""
    return tuple(map(int, re.findall(r"\d{1,4}", version)[:2]))


def by_dynamic_source(text: str, source: str, dimension: str, report: ReportData) -> Fix:
    return by_dynamic_sources(text, [(source, dimension)], report)


def by_dynamic_sources(text: str, sizes: Sequence[tuple[str, str]], report: ReportData) -> Fix:
    """Code that runs before a tensor exists can only name it. Torch 2.11 takes no dimension."""
    if any(not source or "," in source or " " in source for source, _ in sizes):
        return Fix(text)
    has_dimensions = torch_release(report.torch_version) >= (2, 14)
    names = (f"{source}:{at}" if at and has_dimensions else source for source, at in sizes)
    return by_code(text, f"torch.compiler.config.dynamic_sources = {','.join(names)!r}")


def worded(fixes: Sequence[Fix]) -> str:
    if working := next((fix for fix in fixes if fix.outcome == "works"), None):
        return f"{working.text} Tried: {working.effect}."
    untried = [fix for fix in fixes if fix.outcome == "untried"][:MOST_ADVISED]
    if not untried:
        return "No fix that was tried works." if fixes else ""
    texts = [untried[0].text, *(f"Or {fix.text[0].lower()}{fix.text[1:]}" for fix in untried[1:])]
    obstacle = next((fix.effect for fix in untried if fix.effect), "")
    return f"{' '.join(texts)} Not tried{f', because {obstacle}' if obstacle else ''}."


def with_fixes(report: ReportData, tried: Mapping[tuple[str, int | None, int], Fix]) -> ReportData:
    """`tried` is by a finding's kind and item, and the place of its fix."""
    findings: list[Finding] = []
    rewordings: dict[object, str] = {}
    for finding in report.findings:
        fixes = tuple(
            replace(fix, text=new.text, code=new.code, outcome=new.outcome, effect=new.effect)
            if (new := tried.get((finding.kind, finding.item, place)))
            else fix
            for place, fix in enumerate(finding.fixes)
        )
        if fixes != finding.fixes:
            advice = finding.advice.removesuffix(worded(finding.fixes)) + worded(fixes)
            rewordings[finding.item] = rewordings[finding.advice] = advice
            finding = replace(finding, advice=advice, fixes=fixes)
        findings.append(finding)
    if not rewordings:
        return report
    breaks = (replace(each, advice=rewordings.get(each.id, each.advice)) for each in report.breaks)
    frames = (
        replace(
            frame,
            recompile_reasons=tuple(
                replace(reason, advice=rewordings.get(reason.advice, reason.advice))
                for reason in frame.recompile_reasons
            ),
        )
        for frame in report.frames
    )
    return replace(report, findings=tuple(findings), breaks=tuple(breaks), frames=tuple(frames))
