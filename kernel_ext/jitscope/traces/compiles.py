"""One compile id's records become a frame, with its graphs, guards and reasons."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from jitscope.report.builder import ReportBuilder
from jitscope.report.frames import Attempt, Frame
from jitscope.report.record import FrameId
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Location
from jitscope.traces import outcomes, outside, recompiles, stages, symbols
from jitscope.traces.break_messages import parse_break
from jitscope.traces.breaks import Breaks, MetBreak, read_break
from jitscope.traces.caches import add_cache_events
from jitscope.traces.guards import GuardReader
from jitscope.traces.names import RESUME_NAME, dotted, given_name, in_user_terms
from jitscope.traces.places import Places
from jitscope.traces.records import MALFORMED, LogRecord, Name, StackEntry

STARTS = ("recompile_reasons", "dynamo_start")

_ENTRY_POINT = re.compile(r"_dynamo[/\\]eval_frame\.py$")
_UNLOGGED = "The log does not give the reason"
_NO_GRAPH = "The log holds no graph for it."
_RESTARTED = "It met a graph break, and started again to stop just before it."


@dataclass
class Shared:
    """What all compiles of one report have in common."""

    report: ReportBuilder
    places: Places
    breaks: Breaks
    guards: GuardReader
    on_fault: Callable[[LogRecord], None]
    latest: dict[tuple[bytes, str], "Compile"] = field(default_factory=dict)
    """By process and compile id. After `torch._dynamo.reset()` the ids start again."""
    broken: dict[tuple[str, str, int], "Compile"] = field(default_factory=dict)
    """By file, function and line, the last compile that broke there."""
    traced_last: dict[tuple[str, str], "Compile"] = field(default_factory=dict)
    """By file and function."""
    logs_breaks: bool = False


class _Start(msgspec.Struct):
    stack: list[StackEntry]


class Compile:
    def __init__(self, shared: Shared, process: bytes, label: str, table: dict[int, str]) -> None:
        self._shared, self._process, self._table = shared, process, table
        places, report = shared.places, shared.report
        self.frame = Frame(FrameId(report.new_id()), "", "compiled", label)
        self.stages = stages.FrameStages(self.frame.id, places, report, shared.on_fault)
        self._symbols = symbols.FrameSymbols(self.frame.id, places, report.new_id)
        self.symbols: list[SizeSymbol] = []
        self.is_started = self.is_ended = self.has_broken = False
        self.has_lost_a_record = self._is_traced = False
        self.call: outside.Call | None = None
        self._code: tuple[str, int, str] | None = None
        self._held: list[LogRecord] = []
        self._met: MetBreak | None = None
        self._entered_from: Location | None = None
        self._failures: list[tuple[str, str]] = []
        self._traceback = ""
        self._facts: recompiles.Facts | None = None

    def read(self, record: LogRecord) -> None:
        kind, shared = record.kind, self._shared
        if kind in stages.KINDS or "cache" in kind or kind == "chromium_event":
            self._is_traced |= kind == "dynamo_output_graph"
            self._held.append(record)  # Their provenance mappings come last.
        elif kind in symbols.KINDS:
            self._symbols.read(record, self._table, self._is_traced)
        elif kind == "describe_source":
            source = msgspec.convert(record.body["source"], Name)
            parameter = re.sub(r"[\W_]+", "_", source)
            self.stages.maker.labels[parameter] = dotted(source)
            self._symbols.inputs[parameter] = in_user_terms(source)
        elif kind == "dynamo_start":
            self.is_started = True
            self._begin(msgspec.convert(record.body, _Start).stack)
        elif kind == "dynamo_graph_break_reason":
            # A frame ends at one break, so a later attempt's break replaces an earlier attempt's.
            self._met, shared.logs_breaks = read_break(record.payload, shared.places), True
        elif kind == "recompile_reasons":
            self._failures = recompiles.failures_in(record.payload)
        elif kind == "dynamo_cpp_guards_str":
            self.frame = replace(self.frame, guards=shared.guards.of_tree(record.payload))
        elif kind == "dynamo_guards" and not self.frame.guards:
            guards = shared.guards.of_list(record.payload, self._table)
            self.frame = replace(self.frame, guards=guards)
        elif kind == "dynamo_error":
            self._traceback = record.payload
        elif kind in ("compilation_metrics", "bwd_compilation_metrics"):
            self._measured(msgspec.convert(record.body, outcomes.Metrics), record)

    def called_by(self, call: outside.Call) -> None:
        self.call = call
        self.stages.is_ahead_of_time = call.function.startswith("aot")
        at = next(iter(self._shared.places.of_entries([call.site], self._table)), None)
        self.frame = replace(
            self.frame, function=call.function, location=at, caller=at, exported=call.is_export
        )

    def flush(self, is_backward: bool = False) -> None:
        held, self._held = self._held, []
        self.stages.read(held, is_backward)
        # AOTInductor uses none of the caches.
        cached = [e for e in held if e.kind not in stages.KINDS and not self.stages.export_steps]
        try:
            add_cache_events(cached, self.frame.id, self._shared.report)
        except MALFORMED:
            self._shared.on_fault(cached[0])

    def end(self, metrics: outcomes.Metrics | None, attempts: int = 0) -> None:
        """Without `metrics`, the log does not say how it ended."""
        shared, self.is_ended = self._shared, True
        if metrics and metrics.co_name:  # An older log's stack stops short of the frame.
            self._code = metrics.co_filename or "", metrics.co_firstlineno or 0, metrics.co_name
        if self._code:
            self._name(*self._code)
        self._held = [each for each in self._held if each.attempt >= attempts]
        self.flush()
        traced = self.stages.traced
        said = self._met.message.reason + self._met.message.context if self._met else ""
        asked_at = shared.places.stack(self._met.stack if self._met and "unhinted" in said else ())
        self._symbols.ask(said or (metrics and metrics.fail_reason) or "", asked_at)
        self.symbols = self._symbols.finished(traced)
        self.frame = replace(self.frame, dynamic=symbols.dynamic_values(self.symbols))
        if self._failures:
            self._explain_recompile()
        met = self._met
        if metrics:
            met = met or (None if metrics.error else outcomes.unlogged_break(metrics))
            context = self._traceback, shared.places, shared.report.torch_version
            self.frame, met = outcomes.ended(self.frame, metrics, met, *context)
        has_more = self.stages.graphs or met or self.has_lost_a_record or self.call
        if metrics and self.frame.outcome == "compiled" and not has_more:
            self.frame = replace(
                self.frame, outcome="skipped", skip_cause="no_operations", reason=_NO_GRAPH
            )
        if met:
            self._broke(met, attempts)
        self._traceback, self._failures, self._met = "", [], None

    def facts(self) -> recompiles.Facts:
        if self._facts is None:
            self._facts = recompiles.facts_of(self.frame.guards)
        return self._facts

    def _measured(self, metrics: outcomes.Metrics, record: LogRecord) -> None:
        report = self._shared.report
        report.torch_version = report.torch_version or metrics.pytorch_version or ""
        report.seconds += 0 if metrics.is_runtime else metrics.seconds
        if record.kind == "compilation_metrics" and not self.is_ended:
            self.end(metrics, record.attempt)
            return
        self.flush(is_backward=record.kind.startswith("bwd_"))
        if metrics.error:
            report.add(outcomes.failed_backward(self.frame, metrics))

    def _begin(self, stack: list[StackEntry]) -> None:
        """The stack ends in the frame itself, at its first line."""
        if not stack:
            return
        places, table = self._shared.places, self._table
        *callers, own = stack
        paths = [each.path(table) for each in stack]
        entry = next((n for n, path in enumerate(paths) if _ENTRY_POINT.search(path)), len(callers))
        self._entered_from = next(iter(places.of_entries(callers[:entry][-1:], table)), None)
        if RESUME_NAME.fullmatch(own.name):  # The pieces before it have handed over to it.
            while callers and given_name(callers[-1].name) == given_name(own.name):
                callers.pop()
        own_lines = (n for n in reversed(range(len(callers))) if places.kind(paths[n]) == "user")
        nearest = next(own_lines, None)
        caller = [] if nearest is None else places.of_entries([callers[nearest]], table)
        self.frame = replace(self.frame, caller=next(iter(caller), None))
        self._code = paths[-1], own.line or 0, own.name

    def _name(self, path: str, line: int, name: str) -> None:
        shared, function = self._shared, given_name(name)
        at = shared.places.location(path, line, name) if path and line else None
        self.frame = replace(self.frame, function=function, location=at)
        if at and not shared.places.is_users(at):
            self.stages.maker.caller = self.frame.caller
        if at and (resumed := RESUME_NAME.fullmatch(name)):
            start = shared.places.location(path, int(resumed[2]), name)
            self.frame = replace(self.frame, resumed_at=start)
            if before := self._piece_before(start):
                self.frame = replace(self.frame, resumes=before.id, location=before.location)
        if at:
            shared.traced_last[at.file, function] = self

    def _piece_before(self, start: Location) -> Frame | None:
        shared, key = self._shared, (start.file, start.function, start.line)
        if key not in shared.broken and (last := shared.traced_last.get(key[:2])):
            shared.broken[key] = last
            # An older log tells of a break only if Dynamo restarted.
            if not (last.has_broken or shared.logs_breaks):
                shared.breaks.add(MetBreak(parse_break(_UNLOGGED), ()), last.frame, None)
            shared.breaks.locate(last.frame, start)
        return shared.broken[key].frame if key in shared.broken else None

    def _broke(self, met: MetBreak, attempts: int) -> None:
        frame, shared, self.has_broken = self.frame, self._shared, True
        shared.breaks.add(met, frame, self._entered_from)
        if attempts == 1 and frame.outcome == "compiled":
            self.frame = replace(frame, abandoned=(Attempt(_RESTARTED),))
        if frame.location:
            for line in (at.line for at in met.stack if at.function == frame.function):
                shared.broken[frame.location.file, frame.function, line] = self

    def _explain_recompile(self) -> None:
        latest = self._shared.latest
        labels = (label for label, _ in self._failures)
        entries = {each: found for each in labels if (found := latest.get((self._process, each)))}
        entries.pop(self.frame.label, None)
        new = recompiles.facts_of(self.frame.guards, self.symbols)
        earlier = {label: each.facts() for label, each in entries.items()}
        label, reasons = recompiles.nearest_entry(self._failures, earlier, new, self._shared.guards)
        nearest = entries[label].frame if label in entries else None
        self.frame = replace(
            self.frame,
            recompile_reasons=tuple(reasons),
            compared_with=nearest.id if nearest else None,
        )
        if nearest and not self.frame.function:  # At the limit, torch logs no start.
            self.frame = replace(
                self.frame,
                function=nearest.function,
                location=nearest.location,
                resumed_at=nearest.resumed_at,
            )
