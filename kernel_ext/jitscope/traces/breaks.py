"""Graph breaks, from the text that torch logs for each."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from jitscope.analysis.edits import SourceLine
from jitscope.report.frames import Break, BreakEffect, EagerPart, Frame
from jitscope.report.record import BreakId
from jitscope.report.source import Location, Region, Span
from jitscope.traces.break_merging import EFFECTS, BreakSite, logged_effect
from jitscope.traces.break_messages import BreakMessage, parse_break
from jitscope.traces.places import Places

MAX_MESSAGE = 20_000

_START = re.compile(r"Graph break in user code at (.+):(\d{1,9})\n(?:Graph Break )?Reason: ")
_PREAMBLE = re.compile(
    r"(?:Encountered graph break|Failed to handle graph break).*\n\n|Unsupported: "
)
_MESSAGE_END = re.compile(r"\n(?:Stack variable source attribution|User code traceback):")
_IN_FUNCTIONAL = re.compile(
    r'^  File ".*torch[/\\](?:nn[/\\])?functional\.py", .*\n.*', re.MULTILINE
)
_STACK_END = re.compile(r"\n(?! )")


@dataclass
class MetBreak:
    message: BreakMessage
    stack: tuple[Location, ...]
    effect: BreakEffect = "resumed"


def read_break(payload: str, places: Places) -> MetBreak:
    start = _START.match(payload)
    text = payload[start.end() :] if start else payload
    reason = _MESSAGE_END.split(text, maxsplit=1)[0][:MAX_MESSAGE]
    preamble = _PREAMBLE.match(reason)
    traceback = _STACK_END.split(text.partition("User code traceback:\n")[2], maxsplit=1)[0]
    stack = places.of_traceback(traceback)
    if start and not stack:
        stack = [places.location(start[1], int(start[2]))]
    message = parse_break(reason[preamble.end() :] if preamble else reason)
    if stack:
        callers = (_pointing_at_a_call(at, "", is_call=not at.span) for at in stack[:-1])
        is_call = " CALL" in reason[:80]
        stack = [*callers, _pointing_at_a_call(stack[-1], message.context, is_call=is_call)]
    # A function that goes into the graph whole is run on fake tensors, and may fail in its Python.
    run = "\n".join(_IN_FUNCTIONAL.findall(text.partition("\nTraceback (most recent")[2])[-1:])
    stack += places.of_traceback(run)
    return MetBreak(message, tuple(stack), logged_effect(reason))


class Breaks:
    def __init__(self, places: Places, new_id: Callable[[], int]) -> None:
        self._places, self._new_id = places, new_id
        self.found: dict[object, Break] = {}
        self.regions: list[Region] = []

    def add(self, met: MetBreak, frame: Frame, entered_from: Location | None) -> None:
        message, stack = met.message, _within(met.stack, entered_from)
        if frame.caller and not any(map(self._places.is_users, stack)):
            stack = (frame.caller, *stack)
        site = BreakSite(message, stack, lambda at: self._places.kind(at.file))
        key = site.key if met.stack else (frame.id,)  # With no line, nothing shows two to be one.
        found = self.found.get(key)
        if found is None:
            location = site.location if met.stack else None
            callee = _called_at(site.place, message.context)
            found = Break(
                BreakId(self._new_id()),
                message.reason,
                message.hints,
                count=0,
                location=location,
                category=message.category,
                context=message.context,
                callee=callee,
                by_design=site.by_design and bool(callee),
            )
            if (at := site.place) and location and met.effect != "error":
                reason = "This ran eagerly, at a graph break."
                self.regions.append(Region(at.file, at.line, at.line, "eager", reason))
        self.found[key] = replace(
            found,
            stack=max(found.stack, stack if met.stack else (), key=len),
            count=found.count + 1,
            frames=(*found.frames, frame.id),
            effect=max(found.effect, met.effect, key=EFFECTS.index),
            obstacle=found.obstacle or message.obstacle,
            eager=tuple(dict.fromkeys((*found.eager, *_eager_parts(met, frame)))),
        )

    def locate(self, frame: Frame, resumed_at: Location) -> None:
        """A break that was logged without its line is where the next piece takes over."""
        found = self.found.get((frame.id,))
        if found and found.location is None:
            self.found[frame.id,] = replace(found, location=resumed_at, stack=(resumed_at,))


def _within(stack: tuple[Location, ...], outside: Location | None) -> tuple[Location, ...]:
    """Torch's stack may begin at the program's start. What led to the compiled call is left out."""
    places = [(at.file, at.line) for at in stack]
    if outside and (outside.file, outside.line) in places[:-1]:
        return stack[places.index((outside.file, outside.line)) + 1 :]
    return stack


def _eager_parts(met: MetBreak, frame: Frame) -> list[EagerPart]:
    """A log does not tell where a function ends."""
    start = frame.resumed_at or frame.location
    if met.effect == "rest_eager":
        start = next((at for at in reversed(met.stack) if at.function == frame.function), None)
    if met.effect in ("resumed", "error") or start is None or frame.function.endswith("comp>"):
        return []
    return [
        EagerPart(frame.function, start, 0, met.effect != "rest_eager" and not frame.resumed_at)
    ]


def _pointing_at_a_call(at: Location, context: str, *, is_call: bool) -> Location:
    """Torch's marks under the line may be missing, or cover an expression around the call."""
    line = SourceLine(at)
    calls = [each for each in line.nodes() if isinstance(each, ast.Call)]
    words = set(re.findall(r"\w+", context))
    named = [each for each in calls if _name_of(each) in words]
    calls = named or calls * is_call
    if len(calls) != 1 or (at.span and not is_call):
        return at
    text = line.source(calls[0])
    start = at.text.index(text)
    return replace(at, span=Span(start, at.line, start + len(text)))


def _called_at(at: Location | None, context: str) -> str:
    call = SourceLine(at).expression if at else None
    if isinstance(call, ast.Call):
        return _name_of(call)
    # The line is only a part of a statement, or several.
    called = set(re.findall(r"(\w{1,100})\(", at.text[:500])) if at else set()
    named = called.intersection(re.findall(r"\w+", context)) or called
    return named.pop() if len(named) == 1 and at and not SourceLine(at).statement else ""


def _name_of(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", "") or getattr(call.func, "id", ""))
