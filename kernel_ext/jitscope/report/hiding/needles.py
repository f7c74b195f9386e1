"""Finds any of many known strings in a text, in time linear in the text.

Only letters and digits are compared, without case. So a string is also found when it was escaped,
wrapped, or made into the name of a node.
"""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterator

from jitscope.report.hiding.quotations import Replacement

SHORTEST = 8
"""A needle has at least this many letters and digits, and is looked up by each run of as many."""
SHORTEST_CLIPPED = 60
"""A string that was cut short still has this many characters."""

_SEPARATORS = re.compile(r"[\W_]+")
_ASCII_SEPARATORS = bytes(set(range(128)) - set((string.ascii_letters + string.digits).encode()))
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_ELLIPSIS = re.compile(r"[\W_]{0,3}?(?:…|\.\.\.)")
_END = re.compile(r"[\W_]{0,3}?(?:$|`)")
_SHORTEST_STUB = 4
_FEW = 200
"""So many searches in C take less time than cutting a text into runs."""


def folded(text: str) -> str:
    if text.isascii():
        return text.encode().translate(None, _ASCII_SEPARATORS).decode().lower()
    # The dotted capital I is the one letter whose lower case is two characters.
    return _SEPARATORS.sub("", text).replace("İ", "i").lower()


def spellings(text: str) -> set[str]:
    """As it is, escaped, as bytes, and as torch has it in a name, which keeps only ASCII."""
    as_bytes = repr(text.encode(errors="backslashreplace"))[1:]
    in_name = repr(text).encode("ascii", "ignore").decode()
    return {folded(each) for each in {text, repr(text), ascii(text), as_bytes, in_name}}


class Needles:
    """`is_common` says whether a text that is only a part of a needle may well be chance."""

    def __init__(self, is_common: Callable[[str], bool]) -> None:
        self._is_common = is_common
        self._whole: dict[str, str] = {}
        self._runs: dict[str, str] = {}
        self._starts: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)
        """Of the needles that end in each run."""
        self._stubs: dict[str, str] = {}

    def add(self, needle: str, label: str) -> None:
        for letters in spellings(needle):
            if runs := _runs(letters):
                self._whole[letters] = label
                self._runs.update(dict.fromkeys(runs, label))
                self._starts.add(runs[0])
                self._lengths[runs[-1]].add(len(letters))
                self._stubs.update({letters[:n]: label for n in range(_SHORTEST_STUB, SHORTEST)})

    def find(self, text: str) -> Iterator[Replacement]:
        """Whole needles, and their starts where the text was cut short."""
        letters = folded(text) if self._runs else ""
        if len(self._starts) < _FEW and not any(map(letters.__contains__, self._starts)):
            return
        runs = _runs(letters)
        if self._starts.isdisjoint(runs):
            return
        places = [each.start() for each in _LETTER_OR_DIGIT.finditer(text)]
        for first, stop in self._stretches(runs):
            starts = [at for at in range(first, stop) if runs[at] in self._starts]
            done = first
            for end in range(starts[0] + SHORTEST, stop + SHORTEST) if starts else ():
                for length in self._lengths.get(runs[end - SHORTEST], ()):
                    start = end - length
                    is_start = start >= first and runs[start] in self._starts
                    if is_start and (label := self._whole.get(letters[start:end])):
                        done = end
                        yield places[start], places[end - 1] + 1, label
            if rest := [at for at in starts if at >= done]:
                start, end = places[rest[0]], places[stop + SHORTEST - 2] + 1
                if _is_cut(text, end) and not self._is_common(text[start:end]):
                    yield start, end, self._runs[runs[stop - 1]]

    def find_parts(self, text: str) -> Iterator[Replacement]:
        """Any long enough part of a needle."""
        runs = _runs(folded(text)) if self._runs else []
        if self._runs.keys().isdisjoint(runs):
            return
        places = [each.start() for each in _LETTER_OR_DIGIT.finditer(text)]
        for first, stop in self._stretches(runs):
            start, end = places[first], places[stop + SHORTEST - 2] + 1
            if not self._is_common(text[start:end]):
                yield start, end, self._runs[runs[stop - 1]]

    def stub(self, text: str) -> tuple[int, str] | None:
        """Where a text ends in the first few characters of a needle, too few for `find`."""
        for start in range(max(0, len(text) - 2 * SHORTEST), len(text)):
            if text[start].isalnum() and (tail := folded(text[start:])) in self._stubs:
                return start, self._stubs[tail]
        return None

    def _stretches(self, runs: list[str]) -> Iterator[tuple[int, int]]:
        """The ranges in which every run is some needle's."""
        known = bytes(map(self._runs.__contains__, runs))
        return (found.span() for found in re.finditer(b"\1+", known))


def _runs(letters: str) -> list[str]:
    return [letters[at : at + SHORTEST] for at in range(len(letters) - SHORTEST + 1)]


def _is_cut(text: str, end: int) -> bool:
    is_long = len(text) >= SHORTEST_CLIPPED
    return bool(_ELLIPSIS.match(text, end) or (is_long and _END.match(text, end)))
