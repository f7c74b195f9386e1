"""The files and lines that a log mentions. It quotes lines one at a time, without indentation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, islice
from typing import Literal

from jitscope.analysis.edits import SourceLine
from jitscope.report.privacy import without_home
from jitscope.report.record import StackId
from jitscope.report.source import Excerpt, Location, SourceFile, Span, Stack
from jitscope.traces.names import PLUMBING_PATH, RESUME_NAME, given_name
from jitscope.traces.records import StackEntry

FileKind = Literal["user", "library", "torch"]

MAX_STACK = 200
"""The innermost entries that are kept of one stack."""

_MOST_TORCH_FOLDERS = 4
_ENDING, _MOST_ALIKE = 5, 500
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\](\w+)")
_STANDARD = re.compile(r"^<|[/\\][Ll]ib[/\\](?:python\d\.\d+t?[/\\]|(?:runpy|contextlib)\.py)")
_TORCH_FOLDER = re.compile(
    r"torch[/\\](?=(?:_dynamo|_inductor|_export|export|nn[/\\]modules)[/\\])"
)
_TRACEBACK_ENTRY = re.compile(
    r'^ *File "(.+)", line (\d{1,9}), in (.+)(?:\n( {4,}+(?!File ").*)(?:\n( *+[~^]+) *$)?)?',
    re.MULTILINE,
)


class Places:
    def __init__(self, new_id: Callable[[], int]) -> None:
        self._new_id = new_id
        self._torch_folders: list[str] = []
        """A packaged program may see torch under several paths."""
        self._paths: dict[str, dict[str, None]] = defaultdict(dict)
        """By the end of their names."""
        self.lines: dict[str, dict[int, str]] = {}
        """Of each file that has a location."""
        self._locations: dict[tuple[str, int, str, str], Location] = {}
        self._stacks: dict[tuple[StackId | None, Location], Stack] = {}

    def know(self, path: str) -> None:
        if path not in (alike := self._paths[path[-_ENDING:]]):
            alike[path] = None
            found, folders = _TORCH_FOLDER.search(path), self._torch_folders
            if found and path[: found.end()] not in folders and len(folders) < _MOST_TORCH_FOLDERS:
                folders.append(path[: found.end()])

    def kind(self, file: str) -> FileKind:
        if packages := _INSTALLED.findall(file):
            return "torch" if packages[-1] == "torch" else "library"
        if file.startswith(tuple(map(without_home, self._torch_folders))):
            return "torch"
        is_cell = file.startswith("<ipython-input")
        return "library" if _STANDARD.search(file) and not is_cell else "user"

    def is_users(self, at: Location) -> bool:
        return self.kind(at.file) == "user"

    def location(self, path: str, line: int, function: str = "", text: str = "") -> Location:
        key = path, line, function, text
        if found := self._locations.get(key):
            return found
        self.know(path)
        file = without_home(path)
        lines = self.lines.setdefault(file, {})
        if text := text.strip().partition("\n")[0]:
            lines.setdefault(line, text)
        found = Location(file, line, text or lines.get(line, ""), given_name(function))
        if text:  # A line may yet be quoted.
            self._locations[key] = found
        return found

    def long_name(self, short: str) -> str | None:
        """Torch cuts off the folders that a path shares with its own, and one more character."""
        alike = islice(self._paths.get(short[-_ENDING:], ()), _MOST_ALIKE)
        cuts = {path: path.removesuffix(short)[:-1] for path in alike if path.endswith(short)}
        own = self._torch_folders
        found = [path for path, cut in cuts.items() if any(each.startswith(cut) for each in own)]
        return max(found, key=len, default=None)

    def of_entries(self, entries: Sequence[StackEntry], table: dict[int, str]) -> list[Location]:
        """A stack of the log's own, without plumbing."""
        shown = []
        for entry in entries[-MAX_STACK:]:
            path = entry.path(table)
            if path and entry.line and not PLUMBING_PATH.search(path):
                shown.append(self.location(path, entry.line, entry.name, entry.loc or ""))
        return shown

    def of_traceback(self, text: str) -> list[Location]:
        """A stack as Python prints it, without plumbing."""
        entries = _TRACEBACK_ENTRY.findall(text)[-MAX_STACK:]
        shown = []
        for (path, line, function, code, carets), callee in zip(
            entries, [*entries[1:], None], strict=False
        ):
            # A piece that has handed over to its resume function is over, as far as the user knows.
            is_over = callee and RESUME_NAME.fullmatch(callee[2]) and callee[2] != function
            if not is_over and not PLUMBING_PATH.search(path):
                at = self.location(path, int(line), function, code)
                shown.append(_with_span(at, carets, len(code) - len(code.lstrip())))
        return shown

    def stack(self, locations: Iterable[Location]) -> StackId | None:
        """The id of a call stack, given outermost first."""
        caller = None
        for location in locations:
            entry = self._stacks.get((caller, location))
            if entry is None:
                entry = Stack(StackId(self._new_id()), location, caller)
                self._stacks[caller, location] = entry
            caller = entry.id
        return caller

    def stacks(self) -> list[Stack]:
        return list(self._stacks.values())

    def files(self) -> list[SourceFile]:
        """The user's come first, and first of those the one that the log quotes most."""
        order = sorted(self.lines, key=lambda f: (self.kind(f) != "user", -len(self.lines[f])))
        return [SourceFile(file, self.kind(file), _excerpts(self.lines[file])) for file in order]


def _with_span(at: Location, carets: str, indent: int) -> Location:
    start, end = len(carets) - len(carets.lstrip()) - indent, len(carets) - indent
    if not carets or start < 0 or end > len(at.text):
        return at
    marked = Location(at.file, at.line, at.text, at.function, Span(start, at.line, end))
    return marked if SourceLine(marked).expression else at  # Else it runs on over other lines.


def _excerpts(lines: dict[int, str]) -> tuple[Excerpt, ...]:
    runs = groupby(enumerate(sorted(lines)), key=lambda pair: pair[1] - pair[0])
    numbered = ([number for _, number in run] for _, run in runs)
    return tuple(Excerpt(run[0], tuple(lines[number] for number in run)) for run in numbered)
