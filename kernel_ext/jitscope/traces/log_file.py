"""Opens one log, and hands each record to the report of the rank that wrote it."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import msgspec

from jitscope.report.data import ReportData
from jitscope.report.integrity import ReportError
from jitscope.report.logs import Log
from jitscope.traces.lines import MAX_BYTES, TOO_LARGE, Entry, EntryReader
from jitscope.traces.log_report import LogReport
from jitscope.traces.records import MALFORMED, Context

MAX_RANKS = 4096
_GZIP_START = b"\x1f\x8b"


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_START) else file


def read_log(path: Path) -> dict[int | None, ReportData]:
    """A report for each rank in the file, with no findings yet. A launcher's output has several."""
    if path.stat().st_size > MAX_BYTES:
        raise ReportError(TOO_LARGE)
    with opened(path) as stream:
        reader = EntryReader(stream)
        ranks = _Ranks(reader)
        for entry in reader:
            try:
                ranks.read(entry)
            except MALFORMED:
                reader.losses.count("unreadable", entry.line)
    return {
        rank: report.finished(Log(path.name, reader.size, reader.records, rank))
        for rank, report in (ranks.reports or {None: LogReport(reader.losses)}).items()
    }


class _Process:
    def __init__(self) -> None:
        self.table: dict[int, str] = {}
        self.rank: int | None = None
        self.early: list[tuple[Entry, Context]] = []
        """Records that torch writes with no rank, until it shows whose they are."""


class _Ranks:
    def __init__(self, reader: EntryReader) -> None:
        self._reader = reader
        self._processes: dict[bytes, _Process] = defaultdict(_Process)
        self.reports: dict[int | None, LogReport] = {}

    def read(self, entry: Entry) -> None:
        process = self._processes[entry.process]
        context = msgspec.convert(entry.envelope, Context)
        if "str" in entry.envelope:
            path, index = msgspec.convert(entry.envelope["str"], tuple[str, int])
            process.table[index] = path
        if "str" in entry.envelope or _is_version(entry):
            process.early.append((entry, context))
            return
        process.rank = process.rank if context.rank is None else context.rank
        report = self.reports.get(process.rank) or self._report_for(process.rank)
        for early, own in process.early:
            if "str" in early.envelope:
                report.places.know(early.envelope["str"][0])
            report.read(early, own, process.table)
        process.early.clear()
        report.read(entry, context, process.table)

    def _report_for(self, rank: int | None) -> LogReport:
        """A process has no rank until its group is set up."""
        if rank is None and self.reports:
            return next(iter(self.reports.values()))
        if len(self.reports) >= MAX_RANKS:
            raise ValueError("too many ranks")
        report = self.reports.pop(None, None) or LogReport(self._reader.losses)
        return self.reports.setdefault(rank, report)


def _is_version(entry: Entry) -> bool:
    artifact = entry.envelope.get("artifact")
    return isinstance(artifact, dict) and artifact.get("name") == "torch_version"
