"""Findings about dimensions that did not stay as dynamic as `dynamic_shapes` asked."""

import re
from collections import defaultdict
from collections.abc import Iterator

from jitscope.analysis import symbols
from jitscope.analysis.exports.constants import by_cast, is_constant, line_at, quoted, why_constant
from jitscope.analysis.fixes import advise
from jitscope.analysis.links import stack_home
from jitscope.analysis.wording import code, function_name, listed
from jitscope.report.data import ReportData
from jitscope.report.exports import Dimension, Export
from jitscope.report.findings import Finding, Fix, Severity
from jitscope.report.frames import Frame
from jitscope.report.shapes import SizeCondition, SizeSymbol

_VIOLATED = re.compile(r"Constraints violated \((.+?)\)!|Specializations unexpectedly required")
_HINT_REFUSED = re.compile(r"user-specified (dim hint|.*range)|marked .* as dynamic")
_SUGGESTED = re.compile(r"Suggested fixes:\n((?:\s+\w+ = .+\n?)+)")
_NARROWS = re.compile(
    r"((Python)?Mod\([\w*]+, \d+\) [!=]=|\w+ [<>!]=?) \d{1,9}|s\d+ ([<>]=?|==) s\d+"
)
_SYMBOL = re.compile(r"\bs\d+\b")


def is_violation(frame: Frame) -> bool:
    return bool(_VIOLATED.search(frame.reason) or _HINT_REFUSED.search(frame.reason))


def size_findings(export: Export, frame: Frame, report: ReportData) -> list[Finding]:
    """If the export failed on a constraint, the first of these says why."""
    sizes = _Sizes(export, frame, report)
    if misfit := next(sizes.misfits(), None):
        return [misfit]
    return sorted((*sizes.constants(), *sizes.narrowed()), key=lambda f: f.kind != "constraint")


class _Sizes:
    def __init__(self, export: Export, frame: Frame, report: ReportData) -> None:
        self._export, self._frame, self._report = export, frame, report
        self._symbols = {each.id: each for each in report.symbols if each.frame == frame.id}
        self._has_failed = frame.outcome == "failed" and is_violation(frame)
        # `draft_export` tries again with `Dim.AUTO`, so the user's program goes on.
        self._grave: Severity = "warning" if export.draft else "error"
        self._failed = f"Exporting {function_name(frame)} failed. "

    def misfits(self) -> Iterator[Finding]:
        """The example itself is outside the bounds."""
        for each in self._export.dimensions if self._frame.outcome == "failed" else ():
            bounds = (each.lower or "0", each.example, each.upper or each.example)
            sizes = [int(size) for size in bounds if size.isdecimal()]
            if sizes != sorted(sizes):
                text = (
                    f"{self._failed}The example's {code(each.subject)} is {each.example}, which "
                    f"{asked(each)} does not allow."
                )
                advice = advise("", "Widen those bounds, or give an example inside them.")
                yield advice.finding(
                    "constraint", self._grave, text, self._frame.caller, self._frame.id
                )

    def constants(self) -> Iterator[Finding]:
        groups: dict[object, list[Dimension]] = defaultdict(list)
        for each in filter(is_constant, self._export.dimensions):
            symbol = self._fixed_by(each)
            groups[symbol and symbol.replaced_at, each.size].append(each)
        for group in groups.values():
            first = next((each for each in group if each.kind != "auto"), group[0])
            symbol = self._fixed_by(first)
            why, advice = why_constant(first, symbol, self._report, self._export)
            others = [code(each.subject) for each in group if each is not first]
            text = f"{code(first.subject)} was to be dynamic, as {asked(first)}, but {why}"
            text += f" The same goes for {listed(others, 4)}." if others else ""
            at = symbols.users_line(symbol.replaced_at, self._report) if symbol else None
            at, item = at or self._frame.caller, symbol.id if symbol else self._frame.id
            if self._has_failed and first.kind != "auto":
                yield advice.finding("constraint", self._grave, self._failed + text, at, item)
            else:
                text += " The program takes no other size there." * bool(self._export.signatures)
                yield advice.finding("specialised", "warning", text, at, item)

    def _fixed_by(self, dimension: Dimension) -> SizeSymbol | None:
        """One that was first made equal to another is constant because that one is."""
        own = self._symbols.get(dimension.symbol) if dimension.symbol else None
        if dimension.kind == "named" and not (own and own.replaced_at):
            # Those that share a `Dim` are constant once one of them is.
            shared = (
                each.symbol for each in self._export.dimensions if each.name == dimension.name
            )
            placed = (self._symbols[each] for each in shared if each in self._symbols)
            own = next((each for each in placed if each.replaced_at), own)
        if own is None or any(
            each.text == f"{own.name} == {own.becomes}" for each in own.conditions
        ):
            return own
        names = {name for each in own.conditions for name in _SYMBOL.findall(each.text)}
        twins = (s for s in self._symbols.values() if s.name in names and s.becomes == own.becomes)
        fixing = (
            s for s in twins if any(c.text == f"{s.name} == {s.becomes}" for c in s.conditions)
        )
        return next(fixing, own)

    def narrowed(self) -> Iterator[Finding]:
        """Those that stay dynamic, but only where a guard holds."""
        named = _VIOLATED.search(self._frame.reason)
        blamed = (named[1] or "").split(", ") if named else []
        told: set[SizeCondition] = set()
        for each in self._export.dimensions:
            symbol = self._symbols.get(each.symbol) if each.symbol else None
            if symbol is None or is_constant(each):
                continue
            guards = [g for g in symbol.conditions if g.kind == "guard" and g not in told]
            guards = [guard for guard in guards if not self._is_declared(guard)]
            guards.sort(key=_tightness, reverse=True)
            is_blamed = each.name in blamed or (each.kind != "named" and not named)
            if guards and self._has_failed and is_blamed:
                told.update(guards)
                yield self._violation(each, symbol, guards)
            elif self._export.signatures and each.kind != "named":
                guards = [guard for guard in guards if _narrows(guard)]
                told.update(guards)
                yield from self._accepted(each, symbol, guards) if guards else ()

    def _is_declared(self, guard: SizeCondition) -> bool:
        """Two sizes with one `Dim` were asked to be equal."""
        named = (each for each in self._export.dimensions if each.kind == "named")
        dims = {self._symbols[d.symbol].name: d.name for d in named if d.symbol in self._symbols}
        left, _, right = guard.text.partition(" == ")
        return left in dims and dims[left] == dims.get(right)

    def _violation(
        self, dimension: Dimension, symbol: SizeSymbol, guards: list[SizeCondition]
    ) -> Finding:
        text = (
            f"{self._failed}{code(dimension.subject)} was to be dynamic, as {asked(dimension)}, "
            f"but {self._needs(guards)}."
        )
        suggested = _SUGGESTED.search(self._frame.reason)
        lines = suggested[1].replace(", max=oo", "").strip().split("\n") if suggested else []
        # Torch suggests a number where it finds no range, and that is to give up.
        lines = [code(line.strip()) for line in lines if not re.search(r"= \d+$", line)]
        advice = advise(
            "",
            *self._edits(guards[0]),
            f"Declare {listed(lines)}, as torch suggests." if lines else None,
            "Use a bare `Dim.DYNAMIC` there, which takes the condition into the program's checks.",
        )
        at = symbols.users_line(guards[0].stack, self._report) or self._frame.caller
        return advice.finding("constraint", self._grave, text, at, symbol.id)

    def _accepted(
        self, dimension: Dimension, symbol: SizeSymbol, guards: list[SizeCondition]
    ) -> Iterator[Finding]:
        text = f"{code(dimension.subject)} stays dynamic, but {self._needs(guards)}."
        at = symbols.users_line(guards[0].stack, self._report)
        advice = advise("The program refuses other sizes.", *self._edits(guards[0]))
        severity: Severity = "warning" if _pins(guards[0]) else "info"
        yield advice.finding("narrowed", severity, text, at, symbol.id)

    def _edits(self, guard: SizeCondition) -> tuple[Fix, ...]:
        cast = guard.stack and by_cast(line_at(stack_home(self._report, guard.stack)))
        return cast[1].fixes if cast else ()

    def _needs(self, guards: list[SizeCondition]) -> str:
        names = {each.name: each.subjects[0] for each in self._symbols.values() if each.subjects}
        first = guards[0]
        needs = code(_in_words(first.text, names))
        if first.stack is None:
            return f"the graph holds only where {needs}"
        where = quoted(stack_home(self._report, first.stack), self._report)
        more = len({each.stack for each in guards}) - 1
        return f"{where} traces only the case {needs}" + (
            f", and {more} more {'place asks' if more == 1 else 'places ask'} about it" * bool(more)
        )


def asked(dimension: Dimension) -> str:
    """As the user would have written it."""
    bounds = [f"min={dimension.lower}"] * (dimension.lower not in (None, "0"))
    bounds += [f"max={dimension.upper}"] * (dimension.upper is not None)
    if dimension.kind != "named":
        return code(f"Dim.{dimension.kind.upper()}" + (f"({', '.join(bounds)})" if bounds else ""))
    if not dimension.name.isidentifier():
        return code(dimension.name)
    return code(f"Dim({', '.join((repr(dimension.name), *bounds))})")


def _narrows(guard: SizeCondition) -> bool:
    """Operators ask much about strides, overflow and the size 1, which rules out no real input."""
    is_real = _NARROWS.fullmatch(guard.text) and not re.fullmatch(r"\w+ != 1", guard.text)
    return bool(guard.stack and (is_real or _pins(guard)))


def _tightness(guard: SizeCondition) -> tuple[bool, bool, bool, int]:
    """An equation leaves the fewest sizes, and of lower bounds only the highest matters."""
    lowest = re.fullmatch(r"\w+ >=? (\d{1,9})", guard.text)
    is_equation = " == " in guard.text
    return _pins(guard), is_equation, _narrows(guard), int(lowest[1]) if lowest else 10**9


def _pins(guard: SizeCondition) -> bool:
    """As `s0//2 == 3` does, which leaves next to no size but the example's."""
    return "Mod(" not in guard.text and bool(re.search(r" == \d+$", guard.text))


def _in_words(condition: str, names: dict[str, str]) -> str:
    condition = re.sub(r"\b(?:Python)?Mod\(([\w*]+), (\w+)\)", r"\1 % \2", condition)
    condition = re.sub(r"\bIntTrueDiv\((\w+), (\w+)\)", r"\1 / \2", condition)
    condition = re.sub(r"\bToFloat\b", "float", condition.replace("TruncToInt", "int"))
    return _SYMBOL.sub(lambda found: names.get(found[0], found[0]), condition)
