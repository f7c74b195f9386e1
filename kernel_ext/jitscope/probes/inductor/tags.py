"""Lets a line of generated code carry its nodes through Inductor's buffers, without changing it.

Inductor writes lines into `IndentedBuffer`s, splices those into each other, and at last joins
them. A tagged line is a `str` that remembers its tag through all of that. C++ kernels, Triton
kernels and the wrapper are written in the same way.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

from jitscope.report.loops import Loop
from jitscope.report.record import NodeId

Listing = list[tuple[str, "Tag | None"]]
"""A buffer's lines without their indentation."""


@dataclass(eq=False, slots=True)
class Tag:
    """What a line is for. `nodes` grows when a later node reuses the line's value."""

    nodes: list[NodeId]
    call: str = ""
    """For a wrapper line, the kernel or the extern operation that it calls."""
    loop: Loop | None = None
    """For a C++ `for` line, what Inductor planned."""


class TaggedLine(str):
    """`tags` is by owner, because captures can nest and each has ids of its own."""

    __slots__ = ("tags",)
    tags: dict[object, Tag]

    def __getitem__(self, key: SupportsIndex | slice) -> "TaggedLine":
        return _tagged(str.__getitem__(self, key), self.tags)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str.__str__(self),)


def _tagged(text: str, tags: dict[object, Tag]) -> TaggedLine:
    line = TaggedLine(text)
    line.tags = tags
    return line


def _tags_of(line: Any) -> dict[object, Tag] | None:
    text = line if isinstance(line, str) else getattr(line, "line", None)
    return text.tags if type(text) is TaggedLine else None


def _with_tags(line: Any, tags: dict[object, Tag]) -> Any:
    if isinstance(line, str):
        return _tagged(line, tags)
    if isinstance(getattr(line, "line", None), str):  # A line that may yet be dropped or edited.
        line.line = _tagged(line.line, tags)
    return line


class _Writing(threading.local):
    make_tag: Callable[[], Tag | None] | None = None


class Tagger:
    def __init__(self) -> None:
        self._key = object()
        self._thread = _Writing()

    @contextlib.contextmanager
    def tagging(self, make_tag: Callable[[], Tag | None]) -> Iterator[None]:
        """Tag each new line that is written in the body."""
        outer, self._thread.make_tag = self._thread.make_tag, make_tag
        try:
            yield
        finally:
            self._thread.make_tag = outer

    def tag_of(self, line: Any) -> Tag | None:
        tags = _tags_of(line)
        return tags.get(self._key) if tags else None

    def with_tag(self, line: Any, tag: Tag | None) -> Any:
        return _with_tags(line, {**(_tags_of(line) or {}), self._key: tag}) if tag else line

    def line_written(self, _: None, buffer: Any, line: Any) -> None:
        """Follows `IndentedBuffer.writeline`, which stores a copy of `line` with indentation."""
        make_tag = self._thread.make_tag
        if make_tag is None:
            if type(line) is str:
                return
            if type(line) is TaggedLine and type(stored := buffer._lines[-1]) is str:
                buffer._lines[-1] = _tagged(stored, line.tags)  # A splice, as most lines are.
                return
        tags = _tags_of(line)
        if make_tag and not (tags and self._key in tags) and (tag := make_tag()):
            tags = {**(tags or {}), self._key: tag}
        if tags:
            lines = buffer._lines
            stored = _tags_of(lines[-1])
            lines[-1] = _with_tags(lines[-1], tags | stored if stored else tags)

    def restore(self, tags: Sequence[Tag | None], lines: list[Any], start: int = 0) -> None:
        """For code that rewrites each line of a buffer with a regular expression."""
        for place, tag in enumerate(tags, start):
            lines[place] = self.with_tag(lines[place], tag)

    def listing(self, buffer: Any) -> Listing:
        listing: Listing = []
        for line in buffer._lines:
            text = line() if callable(line) else line
            if isinstance(text, str):
                tag = self.tag_of(line)
                listing += [(part, tag) for raw in text.split("\n") if (part := raw.strip())]
        return listing


def align(lines: Iterable[str], listing: Listing) -> list[Tag | None]:
    """The tag of each final line. A line that was edited after the join gets none."""
    texts = [line.strip() for line in lines]
    tags: list[Tag | None] = [None] * len(texts)
    start = 0
    for text, tag in listing:
        try:
            start = texts.index(text, start) + 1
        except ValueError:
            continue
        tags[start - 1] = tag
    return tags
