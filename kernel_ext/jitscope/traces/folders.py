"""Tells logs from saved reports, and finds each rank's file in a folder."""

import contextlib
import gzip
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jitscope.report.integrity import ReportError
from jitscope.traces.lines import HEADER
from jitscope.traces.log_file import opened

MAX_FILES = 20_000
MAX_DEPTH = 2
"""Of folders inside the folder, such as one for each node."""

_HEAD_BYTES = 2**18
_REPORT_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]\s*(?:[\"}\]{\[]|$)")
_RANK_IN_NAME = re.compile(r"torch_trace_rank_(\d{1,6})|\.rank(\d{1,6})\.json$")
_RANK = re.compile(rb'^[^\t].*, "rank": (\d{1,6})[,}]', re.MULTILINE)
_TIME = re.compile(rb'"(?:ts|start_time)": (\d{10})')
_WORK = re.compile(rb'"frame_id": \d|"compiled_autograd_id": \d|_graph"|_symbol"|exported_program')


@dataclass(frozen=True)
class RankFile:
    """`earlier` names the other files of that rank, which are taken for other runs'."""

    rank: int | None
    path: Path
    earlier: tuple[str, ...] = ()


class _Dated(NamedTuple):
    """A compile worker, or a launcher, writes a log that has no work."""

    has_work: bool
    time: float
    path: Path


def is_report(path: Path) -> bool:
    """Whether to open it as a saved report, or to say why it is not one."""
    if path.suffix.lower() in (".html", ".ipynb"):
        return True
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if path.suffix.lower() == ".json":
        return bool(_REPORT_START.match(head)) or not HEADER.search(head)
    return bool(_REPORT_START.match(head)) and b'"version"' in head[:200]


def rank_files(folder: Path) -> list[RankFile]:
    """In the order of the ranks. Logs go before reports, which may have been made from them."""
    logs: dict[int | None, list[_Dated]] = {}
    reports: list[RankFile] = []
    for path in _files(folder):
        named = _RANK_IN_NAME.search(path.name)
        if named and named[2]:
            reports.append(RankFile(int(named[2]), path))
        elif path.suffix.lower() not in (".json", ".html") and HEADER.search(head := _head(path)):
            ranked, started = named or _RANK.search(head), _TIME.search(head)
            time = float(started[1]) if started else path.stat().st_mtime
            dated = _Dated(bool(_WORK.search(head)), time, path)
            logs.setdefault(int(ranked[1]) if ranked else None, []).append(dated)
    found = _latest(logs) or list({each.rank: each for each in reports}.values())
    if not found:
        raise ReportError("it holds no trace log, and no report of a rank.")
    return sorted(found, key=lambda each: each.rank or 0)


def _latest(logs: dict[int | None, list[_Dated]]) -> list[RankFile]:
    """The last run is that of the ranks or that of one process, and the others are earlier ones."""
    if not logs:
        return []
    is_ranked = max(logs, key=lambda rank: max(logs[rank])) is not None
    others = [each for rank in logs if (rank is not None) != is_ranked for each in logs[rank]]
    found = []
    for rank in (each for each in logs if (each is not None) == is_ranked):
        *earlier, latest = sorted(logs[rank])
        names = (each.path.name for each in (*others, *earlier) if each.has_work)
        found.append(RankFile(rank, latest.path, tuple(names)))
    return found


def _files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        is_deepest = len(Path(parent).relative_to(folder).parts) >= MAX_DEPTH
        folders[:] = [] if is_deepest else [each for each in folders if not each.startswith(".")]
        found += (path for name in names if (path := Path(parent, name)).is_file())
        if len(found) > MAX_FILES:
            raise ReportError(f"it holds more than the limit of {MAX_FILES} files.")
    return sorted(found)


def _head(path: Path) -> bytes:
    parts: list[bytes] = []
    with opened(path) as stream, contextlib.suppress(EOFError, zlib.error, gzip.BadGzipFile):
        while sum(map(len, parts)) < _HEAD_BYTES and (part := stream.read1(_HEAD_BYTES)):
            parts.append(part)
    return b"".join(parts)
