"""The report of one rank, filled record by record."""

from typing import Any

import msgspec
from msgspec.structs import replace

from jitscope.report.builder import ReportBuilder
from jitscope.report.data import ReportData
from jitscope.report.exports import Export
from jitscope.report.frames import Frame
from jitscope.report.logs import Log
from jitscope.report.record import FrameId
from jitscope.traces import artifacts, outside, stages, symbols
from jitscope.traces.breaks import Breaks
from jitscope.traces.compiles import STARTS, Compile, Shared
from jitscope.traces.guards import GuardReader
from jitscope.traces.lines import Entry, Losses
from jitscope.traces.outside import outside_call
from jitscope.traces.places import Places
from jitscope.traces.records import CONTEXT_KEYS, Context, LogRecord
from jitscope.traces.timeline import Timeline, decode_event

_OUTSIDE_DYNAMO = {*stages.KINDS, *symbols.KINDS, "describe_source"}


class _Version(msgspec.Struct):
    pytorch_version: str


class LogReport:
    def __init__(self, losses: Losses) -> None:
        self._losses = losses
        self._report = report = ReportBuilder("")
        self.places = places = Places(report.new_id)
        helpers = Breaks(places, report.new_id), GuardReader(places, report.new_id)
        self._shared = Shared(report, places, *helpers, self._count_fault)
        self._compiles: list[Compile] = []
        self._artifacts = artifacts.Artifacts()
        self._timeline = Timeline()
        self._last: Compile | None = None

    def read(self, entry: Entry, context: Context, table: dict[int, str]) -> None:
        key = next((each for each in entry.envelope if each not in CONTEXT_KEYS), "stack")
        body: Any = entry.envelope.get(key)
        record = LogRecord(key, body, "", context.compile_id, context.attempt or 0, entry.line)
        if key in ("artifact", "graph_dump"):
            record.kind = msgspec.convert(body["name"], str)
        if key != "chromium_event":
            self._record(record, entry, table)
            if not artifacts.is_known(key):
                self._losses.count("unknown", entry.line)
        elif not entry.is_damaged:
            self._event(record, entry, table)

    def _record(self, record: LogRecord, entry: Entry, table: dict[int, str]) -> None:
        owner = self._compile_of(record, entry, table)
        is_nameless = owner and not (owner.is_started or owner.call or record.kind in STARTS)
        if owner and is_nameless and (call := outside_call(entry.envelope, record.body, table)):
            owner.called_by(call)
        self._last = owner or self._last
        self._artifacts.add(record, entry, owner.frame.id if owner else None)
        if entry.is_damaged:
            if owner:
                owner.has_lost_a_record = True
        elif record.kind == "torch_version":
            version = msgspec.json.decode(entry.payload, type=_Version)
            self._report.torch_version = version.pytorch_version
        elif owner:
            record.payload = entry.payload.decode(errors="replace")
            owner.read(record)

    def finished(self, log: Log) -> ReportData:
        report, last = self._report, self._last
        running = last if last and last.is_started and not last.is_ended else None
        for each in self._compiles:
            each.flush() if each.is_ended else each.end(None)
        if running:
            frame = _frame(running)
            report.partial = f"The log ends inside compile {frame.label}, of `{frame.function}`."
        elif "truncated" in self._losses.found:
            report.partial = "The log is cut short."
        frames = [_frame(each) for each in self._compiles]
        report.add(*frames, *(symbol for each in self._compiles for symbol in each.symbols))
        for each, frame in zip(self._compiles, frames, strict=True):
            if frame.exported:
                report.add(Export(frame.id, steps=each.stages.export_steps or ("export",)))
        report.add(*self._shared.breaks.found.values(), *self._shared.breaks.regions)
        names: dict[FrameId | None, str] = {each.id: each.function for each in frames}
        report.add(*self._timeline.intervals(names), *self._artifacts.finished())
        report.add(*self.places.stacks(), *self.places.files())
        report.add(replace(log, losses=tuple(self._losses.found.values())))
        report.seconds = round(report.seconds, 3)
        return report.build()

    def _count_fault(self, record: LogRecord) -> None:
        self._losses.count("unreadable", record.line)

    def _event(self, record: LogRecord, entry: Entry, table: dict[int, str]) -> None:
        event = decode_event(entry.payload)
        if event.name == "dynamo" and event.ph == "B" and record.compile_id:
            self._forget_ended(entry.process, record.compile_id)
            self._compile_of(record, entry, table)
        known = self._shared.latest.get((entry.process, record.compile_id or outside.LABEL))
        self._timeline.add(event, entry.process, known.frame.id if known else None)
        if known and event.ph == "i" and "_cache_" in event.name:
            record.payload = entry.payload.decode(errors="replace")
            known.read(record)

    def _forget_ended(self, process: bytes, label: str) -> None:
        known = self._shared.latest.get((process, label))
        if known and known.is_ended:
            del self._shared.latest[process, label]

    def _compile_of(self, record: LogRecord, entry: Entry, table: dict[int, str]) -> Compile | None:
        if not record.compile_id:
            return self._outside_dynamo(record, entry, table)
        if record.kind in STARTS:
            self._forget_ended(entry.process, record.compile_id)
        known = self._shared.latest.get((entry.process, record.compile_id))
        return known or self._open(entry.process, record.compile_id, table)

    def _outside_dynamo(
        self, record: LogRecord, entry: Entry, table: dict[int, str]
    ) -> Compile | None:
        last = self._last if self._last and not self._last.is_ended else None
        if record.kind not in _OUTSIDE_DYNAMO:
            # A strict export has a compile id only while Dynamo traces it.
            return last if last and not last.is_started and record.kind != "str" else None
        call = outside_call(entry.envelope, record.body, table)
        known = self._shared.latest.get((entry.process, outside.LABEL))
        if (
            known is None
            or known.is_ended
            or (call and known.call and call.site != known.call.site)
        ):
            known = self._open(entry.process, outside.LABEL, table)
        return known

    def _open(self, process: bytes, label: str, table: dict[int, str]) -> Compile:
        opened = self._shared.latest[process, label] = Compile(self._shared, process, label, table)
        self._compiles.append(opened)
        return opened


def _frame(compiled: Compile) -> Frame:
    frame = compiled.frame
    unnamed = "<compiled autograd>" if frame.label.startswith("!") else "<unnamed>"
    is_export = frame.exported or bool(compiled.stages.export_steps)
    return replace(frame, function=frame.function or unnamed, exported=is_export)
