"""What happened to the symbols of one trace, and the records that are made of it."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from jitscope.hooks import compat
from jitscope.hooks.naming import source_name
from jitscope.probes.recorder import Recorder
from jitscope.report.record import FrameId, StackId, SymbolId
from jitscope.report.shapes import SizeCondition, SizeSymbol
from jitscope.sequences import unique

MAX_CONDITIONS = 100
"""Of one symbol."""

Place = tuple[StackId | None, bool]
"""The source being worked on, and whether the compiler has got to the backend."""


@dataclass
class SymbolTrace:
    """Symbols are sympy's objects. `place` tells where the tracer is right now."""

    environment: Any
    place: Callable[[], Place]
    made: dict[Any, StackId | None] = field(default_factory=dict)
    replaced: dict[Any, StackId | None] = field(default_factory=dict)
    conditions: dict[Any, dict[str, SizeCondition]] = field(default_factory=dict)

    @property
    def is_stuck(self) -> bool:
        found = (each for own in self.conditions.values() for each in own.values())
        return any(each.kind == "undecided" for each in found)

    def symbols(
        self, recorder: Recorder, frame: FrameId, subject_of: Callable[[str], str]
    ) -> Iterator[SizeSymbol]:
        """`subject_of` gives the user's name for one of torch's sources."""
        environment, sources = self.environment, recorder.sources
        examples = compat.example_sizes(environment)
        for symbol in (*environment.var_to_sources, *self.made):
            names = map(source_name, environment.var_to_sources.get(symbol, ()))
            subjects = unique(map(subject_of, filter(None, names)))
            becomes = environment.replacements.get(symbol)
            if not (subjects or symbol in self.made) or _is_renamed(symbol, environment):
                continue
            bounds = environment.var_to_range.get(symbol)
            made_at, replaced_at = self.made.get(symbol), self.replaced.get(symbol)
            places = reversed(sources.locations(replaced_at or made_at))
            yield SizeSymbol(
                SymbolId(recorder.new_id()),
                str(symbol),
                frame,
                subjects,
                example=str(examples.get(symbol, "")) if subjects else "",
                lower=bound_text(bounds.lower) if bounds else None,
                upper=bound_text(bounds.upper) if bounds else None,
                made_at=made_at,
                becomes="" if becomes is None else str(becomes),
                replaced_at=replaced_at,
                conditions=tuple(self.conditions.get(symbol, {}).values())[-MAX_CONDITIONS:],
                location=next((at for at in places if sources.kind_at(at) != "torch"), None),
            )


class _Exporting(threading.local):
    trace_of: Callable[[Any], SymbolTrace] | None = None
    """While `torch.export` traces, the trace for each shape environment."""


class SymbolLog:
    """The symbols of the frames that have ended."""

    def __init__(self, recorder: Recorder) -> None:
        self.symbols: list[SizeSymbol] = []
        self.exporting = _Exporting()


def bound_text(value: Any) -> str | None:
    return None if value is None or "oo" in str(value) else str(value)


def _is_renamed(symbol: Any, environment: Any) -> bool:
    """Each later stage makes new symbols for values from data, and takes them for the first."""
    return symbol in environment.unbacked_renamings
