"""Cuts a stream of bytes into records, around whatever else was written into it.

A record is a line with a prefix in glog's style and JSON. If that has `has_payload`, lines that
begin with a tab follow, and its value is their MD5. The checksum is what makes it safe to put a
payload together again from between other output.
"""

import gzip
import hashlib
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BufferedIOBase
from typing import Any

import msgspec

from jitscope.report.integrity import ReportError
from jitscope.report.logs import Damage, Loss

MAX_BYTES = 2000 * 2**20
MAX_RECORD_BYTES = 200 * 2**20
MAX_LEADING_BYTES = 32 * 2**20
"""Of other output before the first record."""
TOO_LARGE = f"it is larger than the limit of {MAX_BYTES // 2**20} MB."

HEADER = re.compile(rb"[VIWEC]\d{4} \d\d:\d\d:\d\d\.\d{6} +(\d{1,20}) [^\s\]]{1,300}:\d+\] (?=\{)")
_TORCH_LOGS = re.compile(rb"\d\.\d{6} +\d+ \S{1,300}\.py:\d+\] \[")
_PIECE_END = re.compile(rb"\n(?!\t)")
_TIME = re.compile(rb"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(?:[.,]\d+)?|^\xef\xbb\xbf")
_NOT_FINITE = re.compile(rb"(?<=[ \[])(?:NaN|-?Infinity)(?=[,\]}])")
_CHUNK = 2**20
_ENVELOPE = msgspec.json.Decoder(dict[str, Any])


@dataclass(slots=True)
class Entry:
    process: bytes
    line: int
    envelope: dict[str, Any]
    payload: bytes = b""
    is_damaged: bool = False


@dataclass
class _Incomplete:
    entry: Entry
    parts: list[bytes]
    is_crlf: bool
    is_trimmed: bool = False
    """Whether an editor may have emptied its lines of spaces, after which no checksum can match."""


@dataclass
class Losses:
    found: dict[Damage, Loss] = field(default_factory=dict)

    def count(self, kind: Damage, line: int, count: int = 1) -> None:
        known = self.found.get(kind, Loss(kind, 0, line))
        self.found[kind] = Loss(kind, known.count + count, min(known.line, line))


class EntryReader:
    def __init__(self, stream: BufferedIOBase) -> None:
        self._stream = stream
        self.losses = Losses()
        self.size = 0
        self.records = 0
        self._line = 1
        self._incomplete: dict[bytes, _Incomplete] = {}
        """By what a launcher puts before each line of that process, without the time."""
        self._prefix_tabs = 0
        self._last_loss = 0
        self._is_cut = self._ends_line = False
        self._has_torch_logs = False

    def __iter__(self) -> Iterator[Entry]:
        for piece in self._pieces():
            yield from self._read(piece)
            self._line += piece.count(b"\n") + 1
        self._is_cut |= not self._ends_line and bool(self._last_loss or self._incomplete)
        if self._last_loss and self._is_cut:
            self._blame_the_end()
        for key in list(self._incomplete):
            yield from self._close(key, "truncated" if self._is_cut else "checksum")
        if self._is_cut and "truncated" not in self.losses.found:
            self.losses.count("truncated", self._line)
        if not self.records:
            raise self._refusal()

    def _refusal(self) -> ReportError:
        if self._has_torch_logs:
            return ReportError(
                "it is the text of `TORCH_LOGS`, and not a trace. Run with `TORCH_TRACE=folder`."
            )
        if self.size > MAX_LEADING_BYTES:
            return ReportError(f"its first {MAX_LEADING_BYTES // 2**20} MB hold no trace record.")
        if "truncated" in self.losses.found:
            return ReportError("it ends before its first whole record.")
        return ReportError("it holds no trace record." if self.size else "it is empty.")

    def _pieces(self) -> Iterator[bytes]:
        """Each is a line with the indented ones after it."""
        held: list[bytes] = []
        while chunk := self._chunk():
            if held and held[-1].endswith(b"\n"):  # Whether it ends a piece shows only now.
                held[-1], chunk = held[-1][:-1], b"\n" + chunk
            first, *others = _PIECE_END.split(chunk.removesuffix(b"\n"))
            held.append(first)
            if others:
                yield b"".join(held)
                yield from others[:-1]
                held = others[-1:]
            elif len(held) * _CHUNK > MAX_RECORD_BYTES:
                limit = MAX_RECORD_BYTES // 2**20
                raise ReportError(
                    f"its record at line {self._line} is over the limit of {limit} MB."
                )
            self._ends_line = chunk.endswith(b"\n")
            held[-1] += b"\n" * self._ends_line
        yield b"".join(held).removesuffix(b"\n")

    def _chunk(self) -> bytes:
        if not self.records and self.size > MAX_LEADING_BYTES:
            raise self._refusal()
        parts, size = [], 0
        try:
            # `read` would throw away what it had when a compressed stream breaks off.
            while size < _CHUNK and not self._is_cut and (part := self._stream.read1(_CHUNK)):
                parts.append(part)
                size += len(part)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._is_cut = True
        self.size += size
        if self.size > MAX_BYTES:
            raise ReportError(TOO_LARGE)
        return b"".join(parts)

    def _read(self, piece: bytes) -> Iterator[Entry]:
        line, has_more, rest = piece.partition(b"\n\t")
        header = HEADER.match(line)
        if header is None and not self._continues(line):
            header = HEADER.search(line)
            if header is None and line.strip():
                self._foreign(line)
        if header is None:
            if has_more and b"" in self._incomplete:
                self._incomplete[b""].is_trimmed |= not line.strip()
                self._append(self._incomplete[b""], rest)
            elif has_more:
                self.losses.count("foreign", self._line + 1, rest.count(b"\n") + 1)
            return
        prefix = _TIME.sub(b"", line[: header.start()]) if header.start() else b""
        self._prefix_tabs = prefix.count(b"\t")
        prefix = b"" if has_more else prefix  # It is other output that had not ended its line.
        if self._incomplete:
            yield from self._close(prefix, "checksum")
        envelope = _decoded(line[header.end() :])
        if envelope is None:
            self.losses.count("unreadable", self._line)
            self._last_loss = self._line
            return
        self._last_loss = 0
        entry = Entry(header[1], self._line, envelope)
        if "has_payload" not in envelope:
            self.records += 1
            yield entry
            if has_more:
                self.losses.count("foreign", self._line + 1, rest.count(b"\n") + 1)
            return
        record = _Incomplete(entry, [], line.endswith(b"\r"))
        if has_more:
            self._append(record, rest)
        if has_more and self._is_whole(record):
            yield entry
        else:
            self._incomplete[prefix] = record

    def _continues(self, line: bytes) -> bool:
        """Takes a payload's line that has a launcher's prefix."""
        *before, text = line.split(b"\t", self._prefix_tabs + 1)
        if len(before) <= self._prefix_tabs or not self._incomplete:
            return False
        record = self._incomplete.get(_TIME.sub(b"", b"\t".join(before)))
        if record:
            self._append(record, text)
        return record is not None

    def _foreign(self, line: bytes) -> None:
        self.losses.count("foreign", self._line)
        self._has_torch_logs |= not self.records and bool(_TORCH_LOGS.search(line[:1000]))

    def _append(self, record: _Incomplete, text: bytes) -> None:
        if record.is_crlf:
            text = text.replace(b"\r\n", b"\n").removesuffix(b"\r")
        record.parts.append(text.replace(b"\n\t", b"\n"))

    def _is_whole(self, record: _Incomplete) -> bool:
        record.entry.payload = payload = b"\n".join(record.parts)
        checksum = hashlib.md5(payload, usedforsecurity=False).hexdigest()
        is_whole: bool = checksum == record.entry.envelope["has_payload"]
        self.records += is_whole
        return is_whole

    def _close(self, prefix: bytes, damage: Damage) -> Iterator[Entry]:
        record = self._incomplete.pop(prefix, None)
        if record and not self._is_whole(record):
            damage = "trimmed" if record.is_trimmed and damage == "checksum" else damage
            self.losses.count(damage, record.entry.line)
            record.entry.is_damaged = damage != "trimmed"
            self.records += damage == "trimmed"
        if record:
            yield record.entry

    def _blame_the_end(self) -> None:
        """JSON that the file's end cut off was counted as unreadable."""
        self.losses.count("unreadable", self._last_loss, -1)
        if not self.losses.found["unreadable"].count:
            del self.losses.found["unreadable"]
        self.losses.count("truncated", self._last_loss)


def _decoded(text: bytes) -> dict[str, Any] | None:
    """Python's `json` writes `NaN`, which is not JSON."""
    try:
        return _ENVELOPE.decode(text)
    except (ValueError, RecursionError):
        finite, count = _NOT_FINITE.subn(b"null", text)
        return _decoded(finite) if count else None
