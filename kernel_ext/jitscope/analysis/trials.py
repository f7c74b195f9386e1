"""Judges a fix by what came of the same calls with it and without it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, Self

from msgspec.structs import replace

from jitscope.analysis.caches.words import NAMES as CACHE_NAMES
from jitscope.analysis.wording import code, counted, first_line
from jitscope.report.caches import CacheEvent
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Fix
from jitscope.report.frames import Break

Values = Literal["same", "different", "unknown"]
Trouble = tuple[str, ...]
"""Names a trouble in a way that holds from one run to the next, and across an edit."""

_MAX_QUOTED = 160
_VALUES = {"same": "same values", "unknown": "values could not be compared"}


@dataclass(frozen=True)
class Tally:
    """`told` has the finding of each break. It `gives_up` if one left lines to Python."""

    raised: str = ""
    graphs: int = 0
    troubles: Counter[Trouble] = field(default_factory=Counter)
    told: dict[Trouble, Finding] = field(default_factory=dict)
    operations: int = 0
    gives_up: bool = False
    looks: dict[Trouble, str] = field(default_factory=dict)
    """Why each look into a cache did not hit."""

    @classmethod
    def of_error(cls, error: BaseException | None) -> Self:
        name, message = code(type(error).__name__), str(error).strip().replace(":\n", ": ", 1)
        message = first_line(message)[:_MAX_QUOTED]
        return cls("" if error is None else f"{name} ({message})" if message else name)

    def count(self, kind: str) -> int:
        return sum(number for trouble, number in self.troubles.items() if trouble[0] == kind)


def tally_of(report: ReportData, error: BaseException | None) -> Tally:
    troubles = Counter(map(_of_break, report.breaks))
    troubles.update(("recompile", f.function) for f in report.frames if f.recompile_reasons)
    troubles.update(trouble_of(each, report) for each in report.findings if each.kind == "failed")
    unmet = [each for each in report.caches if each.outcome != "hit"]
    troubles.update(_of_look(each, report) for each in unmet)
    looks = {_of_look(each, report): each.why for each in unmet}
    told = {trouble_of(each, report): each for each in report.findings if each.kind == "break"}
    graphs = [graph for graph in report.graphs if graph.stage == "dynamo"]
    operations = sum(node.is_operation for graph in graphs for node in graph.nodes)
    gives_up = any(each.eager for each in report.breaks)
    raised = Tally.of_error(error).raised
    return Tally(raised, len(graphs), troubles, told, operations, gives_up, looks)


def trouble_of(finding: Finding, report: ReportData) -> Trouble:
    if finding.kind.startswith("cache_"):
        return _of_look(next(each for each in report.caches if _is_about(finding, each)), report)
    if found := next((each for each in report.breaks if each.id == finding.item), None):
        return _of_break(found)
    function = next((frame.function for frame in report.frames if frame.id == finding.item), "")
    return "failed" if finding.kind == "failed" else "recompile", function


def _is_about(finding: Finding, look: CacheEvent) -> bool:
    is_bypass = finding.kind == "cache_bypass"
    return look.item == finding.item and look.outcome == ("bypass" if is_bypass else "miss")


def _of_look(look: CacheEvent, report: ReportData) -> Trouble:
    function = next((frame.function for frame in report.frames if frame.id == look.frame), "")
    return "cache", CACHE_NAMES[look.cache], function


def _of_break(found: Break) -> Trouble:
    at = found.stack[-1] if found.stack else None
    return "break", found.category, *((at.function, at.text.strip()) if at else ())


def with_next_setting(fix: Fix, before: Tally, after: Tally) -> Fix | None:
    """One setting often gets tracing as far as a break that needs another."""
    new = (after.told[each] for each in after.troubles - before.troubles if each in after.told)
    offered = (each.code for finding in new for each in finding.fixes)
    further = next((each for each in offered if _is_setting(each) and each != fix.code), None)
    if further is None or not _is_setting(fix.code):
        return None
    text = f"Set both {code(fix.code)} and {code(further)}."
    return replace(fix, text=text, code=f"{fix.code}\n{further}")


def _is_setting(python: str) -> bool:
    return python.startswith("torch._dynamo.config.capture_")


def judged(fix: Fix, trouble: Trouble, before: Tally, after: Tally, values: Values) -> Fix:
    if failure := _failure(trouble, before, after, values):
        return replace(fix, outcome="fails", effect=failure)
    gain = (
        f"a second start hits the {trouble[1]}" if trouble[0] == "cache" else _gain(before, after)
    )
    return replace(fix, outcome="works", effect=f"{gain}, {_VALUES[values]}")


def _failure(trouble: Trouble, before: Tally, after: Tally, values: Values) -> str:
    if after.raised:
        return f"the call {'still ' * bool(before.raised)}raises {after.raised}"
    if trouble[0] == "cache":
        if after.troubles[trouble] >= before.troubles[trouble]:
            return f"a second start still does not hit. {after.looks[trouble].rstrip('.')}"
        return "the values change" if values == "different" else ""
    if after.troubles[trouble] >= before.troubles[trouble]:
        return "the break stays" if trouble[0] == "break" else "it recompiles as often"
    if not before.raised and (new := _in_its_place(trouble, before.troubles, after.troubles)):
        if told := after.told.get(new):
            return f"another break takes its place. {told.text.rstrip('.')}"
        return "it recompiles instead"
    if trouble[0] == "break" and after.gives_up and after.operations < before.operations:
        return f"less is compiled: {after.operations} operations in place of {before.operations}"
    return "the values change" if values == "different" else ""


def _in_its_place(
    trouble: Trouble, before: Counter[Trouble], after: Counter[Trouble]
) -> Trouble | None:
    """What keeps the count up on its line, in its function or in all: each must fall."""
    for end in (4, 3, 0) if trouble[0] == "break" else (0,):
        old, new = (
            Counter({key: count for key, count in side.items() if key[2:end] == trouble[2:end]})
            for side in (before, after)
        )
        if new.total() >= old.total():
            return next(iter(new - old), None)
    return None


def _gain(before: Tally, after: Tally) -> str:
    if before.raised:
        return f"it compiles into {counted(after.graphs, 'graph')}"
    counts = [
        ("graph", before.graphs, after.graphs),
        *((kind, before.count(kind), after.count(kind)) for kind in ("break", "recompile")),
    ]
    noun, old, new = next((each for each in counts if each[2] < each[1]), counts[0])
    gain = f"{counted(old, noun)} become{'s' * (old == 1)} {new}"
    left = after.count("break") if noun == "graph" else 0
    gain += f" with {counted(left, 'break')} left" * bool(left)
    arisen = sum(each[0] == "break" and each not in before.troubles for each in after.troubles)
    return gain + f", though {counted(arisen, 'new break')} took the place of others" * bool(arisen)
