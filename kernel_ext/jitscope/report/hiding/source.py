"""A report's source with its strings and comments masked, and what was learnt on the way."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from jitscope.report.hiding.python_source import masked, scan, scan_excerpt
from jitscope.report.hiding.quotations import unescaped
from jitscope.report.source import Excerpt, Location, SourceFile

_NAME = re.compile(r"[^\W\d]\w*")


class MaskedSource:
    def __init__(self, records: Collection[Location | SourceFile]) -> None:
        self.strings: dict[str, None] = {}
        """The user's literals. An f-string has one for each part between its expressions."""
        self.names: set[str] = set()
        """The identifiers of the code."""
        self.library_strings: dict[str, None] = {}
        self.lines: dict[str, str] = {}
        """Each line that changed, without its indentation, as a traceback quotes it."""
        self.records: dict[Location | SourceFile, Location | SourceFile] = {}
        self._placed: dict[tuple[str, int, str], str] = {}
        self._located: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        locations = [each for each in records if isinstance(each, Location)]
        for at in locations:
            self._located[at.file][at.line].add(at.text)
        for file in (each for each in records if isinstance(each, SourceFile)):
            excerpts = tuple(self._excerpt(file, excerpt) for excerpt in file.excerpts)
            if excerpts != file.excerpts:
                self.records[file] = replace(file, excerpts=excerpts)
        for at in locations:
            key = at.file, at.line, at.text
            if key not in self._placed:  # It is a line of the earlier side of a comparison.
                (self._placed[key],) = self.mask([at.text], None if at.line == 1 else [0])
            if self._placed[key] != at.text:
                self.records[at] = replace(at, text=self._placed[key])

    def mask(
        self,
        lines: Sequence[str],
        code_lines: Collection[int] | None = None,
        *,
        is_own: bool = True,
    ) -> list[str]:
        """Without `code_lines`, the lines are known to start outside any string."""
        text = "\n".join(lines)
        if text.count("\n") >= len(lines):
            return [re.sub(r"\S", "*", line) for line in lines]
        found = scan(text) if code_lines is None else scan_excerpt(lines, code_lines)
        strings = self.strings if is_own else self.library_strings
        strings.update(dict.fromkeys(_contents(text, found.strings)))
        text = masked(text, found.strings + found.comments)
        self.names.update(_NAME.findall(text))
        after = text.split("\n")
        for old, new in zip(lines, after, strict=True):
            if old != new:
                self.lines[old.strip()] = new.strip()
        return after

    def _excerpt(self, file: SourceFile, excerpt: Excerpt) -> Excerpt:
        first, lines = excerpt.first_line, excerpt.lines
        if file.kind == "torch":
            text = "\n".join(lines)
            found = scan(text)
            self.library_strings.update(dict.fromkeys(_contents(text, found.strings)))
            self.names.update(_NAME.findall(masked(text, found.strings + found.comments)))
            after = list(lines)
        else:
            located = self._located[file.name]
            code_lines = [n for n, line in enumerate(lines) if line in located.get(first + n, ())]
            after = self.mask(
                lines, None if first == 1 else code_lines, is_own=file.kind != "library"
            )
        for number, (old, new) in enumerate(zip(lines, after, strict=True), first):
            self._placed[file.name, number, old] = new
        return replace(excerpt, lines=tuple(after))


def _contents(text: str, extents: Iterable[tuple[int, int]]) -> Iterable[str]:
    return (unescaped(text[start:end]) for start, end in extents if end > start)
