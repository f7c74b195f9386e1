"""`jitscope.load`: a saved report, a `TORCH_TRACE` log, or a folder with one for each rank."""

import os
import tempfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from jitscope.api.explaining import explained
from jitscope.api.options import OptionError
from jitscope.api.ranks import merged
from jitscope.report import file_format
from jitscope.report.data import ReportData
from jitscope.report.integrity import ReportError
from jitscope.traces.folders import RankFile, is_report, rank_files
from jitscope.traces.lines import MAX_BYTES
from jitscope.traces.log_file import read_log
from jitscope.traces.source_folder import with_source

StrPath = str | os.PathLike[str]


def load_data(path: StrPath, source: StrPath | None = None) -> ReportData:
    file = Path(path).expanduser()
    if file.exists() and not (file.is_dir() or file.is_file()):
        return _from_pipe(file, source)
    folder = None if source is None else Path(source).expanduser()
    if folder and not folder.is_dir():
        raise OptionError(f"The source {source} is not a folder.")
    if not file.is_dir() and is_report(file):
        if folder:
            raise OptionError(f"Source is supplied only for a log, and {path} is a report.")
        return file_format.load(path)
    try:
        files = rank_files(file) if file.is_dir() else [RankFile(None, file)]
    except ReportError as error:
        raise ReportError(f"Cannot open the folder {path}: {error}") from None
    reports = (pair for each in files for pair in _reports(each, folder, len(files) == 1))
    first = list(islice(reports, 2))
    return merged(chain(first, reports)) if len(first) > 1 else first[0][1]


def _from_pipe(pipe: Path, source: StrPath | None) -> ReportData:
    """Its start is read twice: to tell what it is, and then for good."""
    with tempfile.TemporaryDirectory() as folder, pipe.open("rb") as stream:
        copy = Path(folder, pipe.name)
        with copy.open("wb") as kept:
            while kept.tell() <= MAX_BYTES and kept.write(stream.read(2**20)):
                pass
        try:
            return load_data(copy, source)
        except ReportError as error:
            raise ReportError(str(error).replace(str(copy), str(pipe))) from None


def _reports(
    file: RankFile, source: Path | None, is_alone: bool
) -> Iterator[tuple[int, ReportData]]:
    if is_report(file.path):
        yield file.rank or 0, file_format.load(file.path)
        return
    try:
        found = read_log(file.path)
    except ReportError as error:
        raise ReportError(
            f"Cannot open {file.path} as a jitscope report or a trace log: {error}"
        ) from None
    for rank in sorted(found, key=lambda each: each or 0):
        report = found.pop(rank)
        # A file's name is what tells the ranks of a folder apart.
        own = rank if is_alone or found or file.rank is None else file.rank
        logs = tuple(replace(log, rank=own, earlier=file.earlier) for log in report.logs)
        report = replace(report, logs=logs)
        yield own or 0, explained(with_source(report, source) if source else report)
