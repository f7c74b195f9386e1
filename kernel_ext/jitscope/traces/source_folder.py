"""Puts whole files in place of the lines that a log quotes, where the two agree."""

import re
import tokenize
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from jitscope.report.data import ReportData
from jitscope.report.hiding.texts import changes_by, rewritten, texts_of
from jitscope.report.logs import SuppliedFile
from jitscope.report.source import Excerpt, Location, SourceFile, Span

MAX_FILE_BYTES = 10 * 2**20
_MAX_FOLDERS = 30


def with_source(report: ReportData, folder: Path) -> ReportData:
    whole: dict[str, list[str]] = {}
    supplied = []
    for file in report.files:
        problems = []
        for path in _candidates(file, folder):
            lines, problem = _checked(path, file)
            problems.append(problem)
            if not problem:
                whole[file.name] = lines
                break
        if problems:
            supplied.append(SuppliedFile(file.name, "" if file.name in whole else problems[0]))
        elif file.kind == "user" and file.excerpts:
            supplied.append(SuppliedFile(file.name, "the folder has no file of that name"))

    def completed(record: Location | SourceFile) -> Location | SourceFile:
        if isinstance(record, Location):
            return _indented(record, whole[record.file]) if record.file in whole else record
        lines = whole.get(record.name)
        return replace(record, excerpts=(Excerpt(1, tuple(lines)),)) if lines else record

    report = rewritten(report, {"source": changes_by(completed, texts_of(report)["source"])})
    return replace(report, logs=tuple(replace(log, supplied=(*supplied,)) for log in report.logs))


def _candidates(file: SourceFile, folder: Path) -> Iterator[Path]:
    """The longest match first. A path of the log's never leads out of the folder."""
    parts = [part for part in re.split(r"[/\\]", file.name) if part][-_MAX_FOLDERS:]
    # By its name alone, a library's `utils.py` would be taken for the user's.
    for count in range(len(parts), 0 if file.kind == "user" else 1, -1):
        path = folder.joinpath(*parts[-count:])
        try:
            if ".." not in parts[-count:] and path.is_relative_to(folder) and path.is_file():
                yield path
        except (OSError, ValueError):  # No file can have that name.
            continue


def _checked(path: Path, file: SourceFile) -> tuple[list[str], str]:
    if path.stat().st_size > MAX_FILE_BYTES:
        return [], f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MB"
    try:
        with tokenize.open(path) as text:
            lines = [line.removesuffix("\n") for line in text]
    except (SyntaxError, UnicodeError):
        return [], "it is not text in the encoding that Python would take"
    if not file.excerpts:
        return [], "the log quotes no line to check it by"
    for excerpt in file.excerpts:
        for number, quoted in enumerate(excerpt.lines, excerpt.first_line):
            if not 0 < number <= len(lines) or lines[number - 1].strip() != quoted:
                return [], f"its line {number} is not the one in the log"
    return lines, ""


def _indented(at: Location, lines: list[str]) -> Location:
    if not 0 < at.line <= len(lines):
        return at
    text = lines[at.line - 1]
    indent = len(text) - len(text.lstrip())
    span = at.span and Span(at.span.column + indent, at.line, at.span.end_column + indent)
    return replace(at, text=text, span=span)
