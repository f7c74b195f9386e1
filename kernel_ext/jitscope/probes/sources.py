"""Turns file names and positions into the report's locations, and keeps the text they point at."""

import contextlib
import linecache
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType

from jitscope.hooks.marimo_cells import lost_indent
from jitscope.hooks.paths import FileKind, kind_of_path
from jitscope.report.privacy import without_home
from jitscope.report.record import StackId
from jitscope.report.source import Excerpt, Location, SourceFile, Span, Stack

CellFinder = Callable[[str, list[str]], tuple[str, list[str]] | None]
"""From a file's name and lines to those of the notebook's cell that it stands for, if any."""

Extent = tuple[int | None, int | None, int | None]

CONTEXT_LINES = 3

_IN_TORCH = re.compile(r"-packages[/\\]torch[/\\]")


@dataclass
class _File:
    name: str
    kind: FileKind
    lines: list[str]
    wanted: set[int] = field(default_factory=set)
    is_quoted: bool = False
    """Only the lines that are not empty are known."""

    def excerpts(self) -> tuple[Excerpt, ...]:
        if self.is_quoted:
            return tuple(Excerpt(n, (text,)) for n, text in enumerate(self.lines, 1) if text)
        if self.kind == "cell":
            return (Excerpt(1, tuple(self.lines)),)
        runs: list[list[int]] = []
        for line in sorted(n for n in self.wanted.copy() if 1 <= n <= len(self.lines)):
            if runs and line - runs[-1][1] <= CONTEXT_LINES:
                runs[-1][1] = line
            else:
                runs.append([line, line])
        return tuple(Excerpt(first, tuple(self.lines[first - 1 : last])) for first, last in runs)


class Sources:
    def __init__(self, new_id: Callable[[], int], find_cell: CellFinder | None) -> None:
        self._new_id = new_id
        self._find_cell = find_cell
        self._files: dict[str, _File] = {}
        self._kinds: dict[str, FileKind] = {}
        self._locations: dict[object, Location] = {}
        # By id, because hashing a code object goes through all of its constants each time.
        self._included: dict[int, CodeType] = {}
        self._stacks: dict[tuple[StackId | None, Location], Stack] = {}
        self._stacks_by_id: dict[StackId | None, Stack] = {}
        self.call_site: tuple[Location, ...] = ()
        """The cell's call of the function that is being compiled, which Dynamo cannot see."""

    def add_cell(self, filename: str, name: str, text: str) -> None:
        """Show `text`, as the user typed it, for code compiled under `filename`."""
        self._files[filename] = _File(name, "cell", text.removesuffix("\n").split("\n"))

    def add_quoted(self, filename: str, quoted: Mapping[int, str]) -> str:
        """The name under which to locate lines that a stack trace quotes from `filename`.

        If the file is gone or has changed, that is a stand-in which holds only those lines.
        """
        file = self._file(filename)
        if all(text and _line(file, n).strip() == text for n, text in quoted.items()):
            return filename
        name = f"{file.name} (as exported)"
        lines = [quoted.get(n, "") for n in range(1, max(quoted) + 1)]
        while name in self._files and self._files[name].lines != lines:
            name += "'"
        kind: FileKind = "library" if "-packages" in filename else "user"
        self._files.setdefault(
            name,
            _File(name, "torch" if _IN_TORCH.search(filename) else kind, lines, is_quoted=True),
        )
        return name

    def filenames(self) -> dict[str, str]:
        """Python's name for each file, by the report's. A magic's body goes before its cell."""
        return {file.name: filename for filename, file in reversed(self._files.items())}

    def kind(self, filename: str) -> FileKind:
        return self._file(filename).kind

    @contextlib.contextmanager
    def called_from(self, site: Location | None) -> Iterator[None]:
        outer = self.call_site
        self.call_site = (site,) if site else outer
        try:
            yield
        finally:
            self.call_site = outer

    def kind_at(self, location: Location) -> FileKind:
        return self._kinds[location.file]

    def is_users(self, location: Location) -> bool:
        return self.kind_at(location) in ("cell", "user")

    def location(
        self,
        filename: str,
        line: int,
        function: str = "",
        extent: Extent = (None, None, None),
    ) -> Location:
        """`extent` is (column, end line, end column) as Python gives them, in UTF-8 bytes."""
        key = (filename, line, function, extent)
        if key not in self._locations:
            column, end_line, end_column = extent
            if column is not None and end_column and (indent := lost_indent(filename, line)):
                extent = (column + indent, end_line, end_column + indent)
            self._locations[key] = self._locate(self._file(filename), line, function, extent)
        return self._locations[key]

    def _locate(self, file: _File, line: int, function: str, extent: Extent) -> Location:
        self._kinds[file.name] = file.kind
        file.wanted.update(range(line - CONTEXT_LINES, line + CONTEXT_LINES + 1))
        column, end_line, end_column = extent
        text, span = _line(file, line), None
        if text and column is not None and end_line is not None and end_column is not None:
            file.wanted.update(range(line, end_line + 1))
            end = _code_points(_line(file, end_line), end_column)
            span = Span(_code_points(text, column), end_line, end)
        return Location(file.name, line, text, function, span)

    def include(self, code: CodeType) -> None:
        """Keep the whole text of a function."""
        if id(code) not in self._included:
            self._included[id(code)] = code
            lines = range(code.co_firstlineno, last_line(code) + 1)
            self._file(code.co_filename).wanted.update(lines)

    def stack(self, locations: Iterable[Location]) -> StackId | None:
        """The id of a call stack, given outermost first."""
        caller = None
        for location in locations:
            entry = self._stacks.get((caller, location))
            if entry is None:
                entry = Stack(StackId(self._new_id()), location, caller)
                self._stacks[caller, location] = self._stacks_by_id[entry.id] = entry
            caller = entry.id
        return caller

    def locations(self, innermost: StackId | None) -> tuple[Location, ...]:
        """The call stack with this id, outermost first."""
        entry = self._stacks_by_id.get(innermost)
        return (*self.locations(entry.caller), entry.location) if entry else ()

    def stacks(self) -> tuple[Stack, ...]:
        return tuple(self._stacks.values())

    def files(self) -> tuple[SourceFile, ...]:
        by_name: dict[str, SourceFile] = {}
        for file in self._files.copy().values():  # A preview may be on another thread.
            if (file.wanted or file.kind == "cell") and file.name not in by_name:
                by_name[file.name] = SourceFile(file.name, file.kind, file.excerpts())
        return tuple(file for file in by_name.values() if file.excerpts)

    def _file(self, filename: str) -> _File:
        if filename not in self._files:
            lines = [line.rstrip("\r\n") for line in linecache.getlines(filename)]
            cell = self._find_cell(filename, lines) if self._find_cell else None
            self._files[filename] = (
                _File(cell[0], "cell", cell[1])
                if cell
                # Code with no text was generated, as the methods of a dataclass are.
                else _File(
                    without_home(filename), kind_of_path(filename) if lines else "library", lines
                )
            )
        return self._files[filename]


def last_line(code: CodeType) -> int:
    return max((end or 0 for _, end, _, _ in code.co_positions()), default=code.co_firstlineno)


def _line(file: _File, line: int) -> str:
    return file.lines[line - 1] if 1 <= line <= len(file.lines) else ""


def _code_points(text: str, byte_offset: int) -> int:
    return len(text.encode()[:byte_offset].decode(errors="ignore"))
