"""Takes the values of environment variables out of a report.

A copy of a value cannot be told from any other equal string. So the less likely a value is to turn
up by chance, the more widely it is looked for: everywhere, only between quotes, or not at all.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from jitscope.report.data import ReportData
from jitscope.report.hiding import variables
from jitscope.report.hiding.needles import SHORTEST, Needles, folded, spellings
from jitscope.report.hiding.python_source import MASK
from jitscope.report.hiding.quotations import Quotation, Replacement, fitted, quotations, replaced
from jitscope.report.hiding.texts import changes_by, free_text_roles, rewritten, texts_of
from jitscope.report.hiding.vocabulary import Vocabulary
from jitscope.report.source import Location, SourceFile

_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASS(?:WORD|WD)?|KEY|CREDENTIAL|AUTH|_PIN|^PIN)S?(?:_|$)"
)
_URL_WITH_PASSWORD = re.compile(r"[\w+.-]+://[^/@\s:]*:[^/@\s]+@")
_ORDINARY = re.compile(
    r"(?is).{0,3}|[\d.]{4}|true|false|none|null|auto|default|utf-?8|(?:cpu|cuda|meta|xpu)(?::\d+)?"
    r"|(?:torch\.)?(?:b?float|u?int|[bft][fp])\d+"
)
_WORDS = re.compile(r"[A-Za-z]{1,15}(?:[-_,. ][A-Za-z]{1,15}){0,2}")
_EXCEPTION = re.compile(r"(?:Error|Exception|Message|reason): (.+)")
_MENTION = re.compile(r"""['"](\w++)(?=['"])|<env ([^<>\s]+)""")
_SHORTEST_PART = 4
_COMPILERS_PATHS = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CXX")
"""An error about one of these has to name it. They are hidden only if the program reads them."""

Variable = tuple[str, str, str]


def without_environment(report: ReportData) -> ReportData:
    variables.remember()
    texts = texts_of(report)
    roles = free_text_roles(texts)
    compared = {role: changes_by(_without_compared, texts[role]) for role in roles}
    lines = (line for record in texts["source"] for line in _lines(record))
    everything = "\n".join({*lines, *(text for role in roles for text in texts[role])})
    named = {quoted or labelled for quoted, labelled in _MENTION.findall(everything)}
    candidates = list(_candidates(everything, named))
    if not candidates:
        return rewritten(report, compared)
    hider = _Hider(candidates, Vocabulary(report, texts), everything, named)
    changes = {
        role: changes_by(lambda text: hider.text(_without_compared(text)), texts[role])
        for role in roles
    }
    changes["source"] = changes_by(hider.record, texts["source"])
    return rewritten(report, changes)


def _without_compared(text: str) -> str:
    compares = " == " in text or "` equals `" in text
    return variables.without_compared_values(text) if compares else text


def _lines(record: Location | SourceFile) -> Iterable[str]:
    if isinstance(record, Location):
        return (record.text,)
    return (line for excerpt in record.excerpts for line in excerpt.lines)


def _candidates(everything: str, named: set[str]) -> Iterator[Variable]:
    """Few variables have anything to do with a report, and this finds them at the speed of C."""
    # By line, since one character beyond ASCII makes folding slow.
    letters, home = "".join(map(folded, everything.split("\n"))), f"{Path.home()}{os.sep}"
    for name, whole, label in variables.remembered():
        if name in _COMPILERS_PATHS and name not in named:
            continue
        short = f"~/{whole.removeprefix(home)}" if whole.startswith(home) else whole
        for value in dict.fromkeys((whole, short, whole.replace(home, "~/"), whole.strip())):
            if not _ORDINARY.fullmatch(value) and (
                name in named
                or _is_secret(name, value)
                or any(each[:SHORTEST] in letters for each in spellings(value))
            ):
                yield name, value, label


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper()) or _URL_WITH_PASSWORD.match(value))


class _Hider:
    def __init__(
        self, candidates: list[Variable], known: Vocabulary, everything: str, named: set[str]
    ) -> None:
        self._known = known
        self._rare = Needles(known.has_phrase)
        """Values that cannot turn up by chance."""
        self._sliced = Needles(known.has_phrase)
        self._sliceable: dict[str, str] = {}
        """Those of them of which even a part is hidden, if it is between quotes."""
        self._anywhere: dict[str, str] = {}
        self._in_strings: dict[str, str] = {}
        self._whole_strings: dict[str, str] = {}
        # Of two variables with one value, the label goes to the one that the program names.
        for name, value, label in sorted(candidates, key=lambda each: each[0] in named):
            self._sort(name, value, label, is_named=name in named, is_whole=value in everything)
        self._anywhere_pattern = _any_of(self._anywhere)
        self._in_strings_pattern = _any_of(self._in_strings)

    def _sort(self, name: str, value: str, label: str, *, is_named: bool, is_whole: bool) -> None:
        known, is_long = self._known, len(folded(value)) >= SHORTEST
        is_secret, is_telling, is_word = (
            _is_secret(name, value),
            is_named or is_long,
            value.isalpha(),
        )
        is_written = value in known.source.strings or value in known.source.library_strings
        if value in known.names or (not is_secret and not is_long and is_written):
            return
        self._whole_strings[value] = label
        if not is_secret and _is_path(value):
            if is_named or not _leads_to_modules(value):
                self._in_strings[value] = label
        elif is_long and (is_secret or not _WORDS.fullmatch(value)):
            self._rare.add(value, label)
            self._anywhere[value] = label  # With any signs at its ends.
            if is_secret or is_named or is_whole:
                self._sliced.add(value, label)
                self._sliceable[value] = label
        elif (is_secret or (is_telling and not is_word)) and not known.has_phrase(value):
            self._anywhere[value] = label
        elif is_secret or is_telling or not is_word:
            self._in_strings[value] = label

    def text(self, text: str) -> str:
        found = [(a, b, fitted(label, text, a, b)) for a, b, label in self._bare(text)]
        for quotation in quotations(text):
            if quotation.use != "scope":
                found += self._quoted(text, quotation)
        for message in _EXCEPTION.finditer(text) if self._in_strings else ():
            if "/" not in message[1]:  # The path in a compiler's error is its point.
                found += self._in_string(text, *message.span(1))
        labels = [each.span() for each in variables.LABEL.finditer(text)] if found else []
        # A label has the variable's name, which may be a part of its value.
        return replaced(text, [*((a, b, text[a:b]) for a, b in labels), *found])

    def record(self, record: Location | SourceFile) -> Location | SourceFile:
        if isinstance(record, Location):
            return replace(record, text=self._line(record.text))
        excerpts = (replace(e, lines=tuple(map(self._line, e.lines))) for e in record.excerpts)
        return replace(record, excerpts=tuple(excerpts))

    def _line(self, line: str) -> str:
        return replaced(line, self._bare(line), fit=lambda _, length: MASK * length)

    def _bare(self, text: str) -> Iterator[Replacement]:
        for start, end, label in self._rare.find(text):
            yield start, end + text.startswith("…", end), label
        for found in self._anywhere_pattern.finditer(text) if self._anywhere else ():
            yield *found.span(), self._anywhere[found[0]]

    def _in_string(self, text: str, start: int, end: int) -> Iterator[Replacement]:
        for found in self._in_strings_pattern.finditer(text, start, end):
            yield *found.span(), self._in_strings[found[0]]

    def _quoted(self, text: str, quotation: Quotation) -> Iterator[Replacement]:
        start, end, content, use = quotation
        if content in self._whole_strings and use != "member":
            yield start, end, self._whole_strings[content]
        elif content not in self._known.source.strings and not self._known.has_phrase(content):
            yield from self._in_string(text, start, end)
            yield from self._parts(text, quotation)

    def _parts(self, text: str, quotation: Quotation) -> Iterator[Replacement]:
        start, end, content, _ = quotation
        for first, last, label in self._sliced.find_parts(text[start:end]):
            yield start + first, start + last, label
        if len(content) >= _SHORTEST_PART and not _ORDINARY.fullmatch(content):
            yield from ((start, end, it) for v, it in self._sliceable.items() if content in v)
        is_cut = end == len(text) or content.endswith("…")
        if is_cut and (stub := self._sliced.stub(text[start:end])):
            yield start + stub[0], end, stub[1]


def _is_path(value: str) -> bool:
    """Folders such as the working one are all over a report, and no value that the code read."""
    first = value.partition(os.pathsep)[0]
    # `Path.exists` raises for a name that is too long.
    return first.startswith((os.sep, "~/")) and os.path.exists(os.path.expanduser(first))  # noqa: PTH110, PTH111


def _leads_to_modules(folder: str) -> bool:
    """As the working folder often does. Torch quotes the paths of modules, in guards too."""
    start = str(Path(folder).expanduser())
    return any(path.startswith(start) for path in (sys.prefix, *sys.path))


def _any_of(values: Iterable[str]) -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{longest_first})(?![^\W_])")
