"""The report of one rank, filled record by record."""

import msgspec
from msgspec.structs import replace

from jitscope.report.builder import ReportBuilder
from jitscope.report.data import ReportData
from jitscope.report.exports import Export
from jitscope.report.frames import Frame
from jitscope.report.logs import Log
from jitscope.report.record import FrameId
from jitscope.traces import artifacts, stages, symbols
from jitscope.traces.breaks import Breaks
from jitscope.traces.compiles import STARTS, Compile, Shared
from jitscope.traces.guards import GuardReader
from jitscope.traces.lines import Entry, Losses
from jitscope.traces.places import Places
from jitscope.traces.records import CONTEXT_KEYS, MALFORMED, Context, LogRecord
from jitscope.traces.timeline import Timeline, decode_event

NO_COMPILE_ID = "-/-"
"""The label of work outside Dynamo, such as an export or AOTInductor."""
CUT_SHORT = "The log ends inside a compile."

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
        envelope = entry.envelope
        key = next((each for each in envelope if each not in CONTEXT_KEYS), "stack")
        body = envelope.get(key)
        record = LogRecord(key, body, "", context.compile_id, context.attempt or 0, entry.line)
        try:
            if key == "chromium_event":
                self._event(record, entry, table)
                return
            if key in ("artifact", "graph_dump"):
                record.kind = msgspec.convert(body["name"], str)  # type: ignore[index]
            elif not artifacts.is_known(key):
                self._losses.count("unknown", entry.line)
            record.payload = entry.payload.decode(errors="replace")
            compile_ = self._compile_of(record, entry.process, table)
            checksum = envelope.get("has_payload", "")
            self._artifacts.add(record, entry.payload, checksum, compile_ and compile_.frame.id)
            if record.kind == "torch_version":
                version = msgspec.json.decode(entry.payload, type=_Version)
                self._report.torch_version = version.pytorch_version
            elif compile_:
                self._last = compile_
                compile_.read(record)
        except MALFORMED:
            self._count_fault(record)

    def finished(self, log: Log) -> ReportData:
        report, last = self._report, self._last
        if last and last.is_started and not last.is_ended:
            report.partial = CUT_SHORT
        for each in self._compiles:
            each.flush() if each.is_ended else each.end(None)
        frames = [self._frame(each) for each in self._compiles]
        report.add(*frames, *(symbol for each in self._compiles for symbol in each.symbols))
        report.add(*(Export(each.id) for each in frames if each.exported))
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
            self._compile_of(record, entry.process, table)
        known = self._shared.latest.get((entry.process, record.compile_id or NO_COMPILE_ID))
        self._timeline.add(event, entry.process, known and known.frame.id)
        if known and event.ph == "i" and "_cache_" in event.name:
            record.payload = entry.payload.decode(errors="replace")
            known.read(record)

    def _forget_ended(self, process: bytes, label: str) -> None:
        known = self._shared.latest.get((process, label))
        if known and known.is_ended:
            del self._shared.latest[process, label]

    def _compile_of(
        self, record: LogRecord, process: bytes, table: dict[int, str]
    ) -> Compile | None:
        label, latest = record.compile_id or NO_COMPILE_ID, self._shared.latest
        if record.kind in STARTS or (not record.compile_id and record.kind in _OUTSIDE_DYNAMO):
            self._forget_ended(process, label)
        elif not record.compile_id and record.kind not in _OUTSIDE_DYNAMO:
            known = latest.get((process, label))
            return None if known is None or known.is_ended else known
        if (process, label) not in latest:
            latest[process, label] = Compile(self._shared, process, label, table)
            self._compiles.append(latest[process, label])
        return latest[process, label]

    def _frame(self, compile_: Compile) -> Frame:
        frame, traced = compile_.frame, compile_.stages.traced
        if frame.function:
            return frame
        if traced and traced.stage == "export":
            return replace(frame, function="<exported program>", exported=True)
        return replace(frame, function="<graph>" if compile_.stages.graphs else "<unknown>")
