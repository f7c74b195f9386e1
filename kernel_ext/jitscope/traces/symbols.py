"""The symbols of one trace, from the records of its shape environment."""

import re
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from jitscope.report.frames import DynamicValue
from jitscope.report.graphs import Graph
from jitscope.report.record import FrameId, NodeId, StackId, SymbolId
from jitscope.report.shapes import ConditionKind, SizeCondition, SizeSymbol
from jitscope.traces.graph_text import split_list
from jitscope.traces.names import in_user_terms
from jitscope.traces.places import Places
from jitscope.traces.records import LogRecord, Name, StackEntry

CONDITIONS: dict[str, ConditionKind] = {
    "guard_added_fast": "guard",
    "guard_added": "guard",
    "propagate_real_tensors_provenance": "guessed",
}
KINDS = {"create_symbol", "create_unbacked_symbol", "symbolic_shape_specialization", *CONDITIONS}

SYMBOL = re.compile(r"\b(?:s|u|zf|zuf)\d+\b")
_RELATION = re.compile(r"(Eq|Ne)\((.*)\)")
_UNDECIDED = re.compile(r"data-dependent expression (.{1,500}?) \(unhinted")
_MAX_EXPRESSION = 2000


class _Event(msgspec.Struct):
    symbol: str = ""
    val: str = ""
    vr: str = ""
    source: Name = ""
    value: str = ""
    expr: str = ""
    result: str = "True"
    user_stack: list[StackEntry] | None = None


class FrameSymbols:
    def __init__(self, frame: FrameId, places: Places, new_id: Callable[[], int]) -> None:
        self._frame, self._places, self._new_id = frame, places, new_id
        self._symbols: dict[str, SizeSymbol] = {}
        self._conditions: dict[str, dict[str, SizeCondition]] = {}
        self._attempt = 0
        self.inputs: dict[str, str] = {}
        """By a parameter of Dynamo's graph, the user's name for that value."""

    def read(self, record: LogRecord, table: dict[int, str], is_traced: bool) -> None:
        """What comes once the frame `is_traced` is the backend's doing."""
        event = msgspec.convert(record.body, _Event)
        if record.attempt > self._attempt:  # Each attempt makes its symbols anew.
            self._symbols, self._conditions, self._attempt = {}, {}, record.attempt
        locations = self._places.of_entries(event.user_stack or (), table)
        stack = self._places.stack(locations)
        if record.kind in CONDITIONS:
            self._assume(CONDITIONS[record.kind], _holding(event), stack, is_traced)
        elif record.kind == "symbolic_shape_specialization":
            made = self._symbol(event.symbol)
            at = locations[-1] if locations else made.location
            self._symbols[made.name] = replace(
                made, becomes=event.value, replaced_at=stack, location=at
            )
        elif not (is_traced and event.symbol.startswith(("u", "zu"))):  # Later stages rename those.
            lower, upper = (*split_list(event.vr.strip("[]")), "oo", "oo")[:2]
            self._symbols[event.symbol] = replace(
                self._symbol(event.symbol),
                subjects=(in_user_terms(event.source),) if event.source else (),
                example=event.val,
                lower=None if "oo" in lower else lower,
                upper=None if "oo" in upper else upper,
                made_at=None if event.source else stack,
                location=locations[-1] if locations else None,
            )

    def ask(self, message: str, stack: StackId | None) -> None:
        """A question that tracing could not answer is only in the message of its break."""
        if found := _UNDECIDED.search(message):
            self._assume("undecided", found[1], stack, late=False)

    def finished(self, traced: Graph | None) -> list[SizeSymbol]:
        subjects: dict[str, list[str]] = {}
        for value in _dynamic_sizes(traced, self.inputs):
            subjects.setdefault(value.symbol, []).append(value.subject)
        nodes: dict[str, list[NodeId]] = {}
        for node in traced.nodes if traced and (subjects or self._symbols) else ():
            sizes = " ".join(size for v in node.values for size in (*(v.shape or ()), v.text))
            for name in set(SYMBOL.findall(sizes)):
                nodes.setdefault(name, []).append(node.id)
        # An older log has no record of a symbol's making.
        names = [*self._symbols, *(name for name in subjects if SYMBOL.fullmatch(name))]
        return [
            replace(
                symbol,
                subjects=tuple(dict.fromkeys((*symbol.subjects, *subjects.get(symbol.name, ())))),
                conditions=tuple(self._conditions.get(symbol.name, {}).values()),
                nodes=tuple(nodes.get(symbol.name, ())),
            )
            for symbol in map(self._symbol, dict.fromkeys(names))
        ]

    def _symbol(self, name: str) -> SizeSymbol:
        return self._symbols.get(name) or SizeSymbol(SymbolId(self._new_id()), name, self._frame)

    def _assume(self, kind: ConditionKind, text: str, stack: StackId | None, late: bool) -> None:
        relation = _RELATION.fullmatch(text)
        if relation and len(sides := split_list(relation[2])) == 2:
            text = (" == " if relation[1] == "Eq" else " != ").join(sides)
        names = SYMBOL.findall(text)
        if kind == "guard" and any("u" in name for name in names):
            kind = "assert"  # No guard can look at data.
        for name in names:
            condition = SizeCondition(kind, text, stack, late)
            self._conditions.setdefault(name, {}).setdefault(text, condition)


def _holding(event: _Event) -> str:
    """A draft export logs a question with the answer that the example gave."""
    text = event.expr[:_MAX_EXPRESSION]
    if event.result == "False":
        opposite = {"Eq(": "Ne(", "Ne(": "Eq("}.get(text[:3])
        return opposite + text[3:] if opposite else f"not ({text})"
    return text if event.result == "True" else f"{text} == {event.result[:_MAX_EXPRESSION]}"


def dynamic_values(symbols: Iterable[SizeSymbol]) -> tuple[DynamicValue, ...]:
    """Strides follow from sizes."""
    return tuple(
        DynamicValue(subject, symbol.becomes or symbol.name)
        for symbol in symbols
        for subject in symbol.subjects
        if not symbol.is_constant and not re.search(r"\.(stride|item|storage_offset)\(", subject)
    )


def _dynamic_sizes(traced: Graph | None, inputs: dict[str, str]) -> Iterator[DynamicValue]:
    """Equal sizes share a symbol, and only the first has a record."""
    for node in traced.nodes if traced else ():
        if node.op == "placeholder" and node.target in inputs and node.values:
            for index, size in enumerate(node.values[0].shape or ()):
                if not size.isdecimal():
                    yield DynamicValue(f"{inputs[node.target]}.size({index})", size)
