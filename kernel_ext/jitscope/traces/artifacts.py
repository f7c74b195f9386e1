"""Keeps each record as torch wrote it, so that nothing in a log is out of reach."""

import base64
import re
import zlib

import msgspec

from jitscope.report.logs import Artifact
from jitscope.report.record import FrameId
from jitscope.traces.lines import Entry
from jitscope.traces.records import LogRecord

LONGEST_PLAIN = 2000
_GZIP_WINDOW = 31
_KNOWN = re.compile(
    r"str|stack|link|dump_file|exported_program|expression_created|(?:bwd_)?compilation_metrics\w*"
    r"|(?:dynamo|aot|inductor|describe|optimize_ddp|compiled_autograd|create|guard_added)_?\w*"
    r"|symbolic_shape_specialization|propagate_real_tensors\w*|(?:missing|mismatched)_fake_kernel"
)


def is_known(key: str) -> bool:
    """`artifact` and `graph_dump` are for anything, and give their own names."""
    return key in ("artifact", "graph_dump") or bool(_KNOWN.fullmatch(key))


class Artifacts:
    def __init__(self) -> None:
        self._all: list[Artifact | tuple[str, FrameId | None, int]] = []
        self._lines: dict[tuple[str, FrameId | None, int], list[bytes]] = {}
        """Records with no payload are small and many, so those of one kind go together."""
        self._packed: dict[str, tuple[str, str]] = {}

    def add(self, record: LogRecord, entry: Entry, frame: FrameId | None) -> None:
        if "has_payload" in entry.envelope:
            checksum = str(entry.line if entry.is_damaged else entry.envelope["has_payload"])
            if checksum not in self._packed:
                self._packed[checksum] = _packed(entry.payload)
            texts, where = self._packed[checksum], (frame, record.attempt)
            size = len(entry.payload)
            self._all.append(Artifact(record.kind, *texts, size, *where, entry.is_damaged))
            return
        body = record.body
        if record.kind.endswith("compilation_metrics") and isinstance(body, dict):
            told = {name: value for name, value in body.items() if value is not None}
            self._all.append(
                _artifact([msgspec.json.encode(told)], record.kind, frame, record.attempt)
            )
            return
        key = record.kind, frame, record.attempt
        if key not in self._lines:
            self._all.append(key)
        self._lines.setdefault(key, []).append(msgspec.json.encode(body))

    def finished(self) -> list[Artifact]:
        return [
            each if isinstance(each, Artifact) else _artifact(self._lines.pop(each), *each)
            for each in self._all
        ]


def _artifact(lines: list[bytes], name: str, frame: FrameId | None, attempt: int) -> Artifact:
    text = b"\n".join(lines)
    return Artifact(name, *_packed(text), len(text), frame, attempt)


def _packed(text: bytes) -> tuple[str, str]:
    if len(text) <= LONGEST_PLAIN:
        return text.decode(errors="replace"), ""
    return "", base64.b64encode(zlib.compress(text, 1, _GZIP_WINDOW)).decode()
