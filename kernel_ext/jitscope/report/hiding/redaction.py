"""Replaces the user's strings in a report.

In source each character becomes a mark, so that columns stay. Elsewhere each distinct string
becomes a numbered label, so that two can still be told apart.
"""

import functools
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain

from msgspec.structs import replace

from jitscope.report.data import ReportData, each_changed
from jitscope.report.hiding import variables
from jitscope.report.hiding.needles import SHORTEST, SHORTEST_CLIPPED, Needles, folded, spellings
from jitscope.report.hiding.python_source import MASK
from jitscope.report.hiding.quotations import Quotation, Replacement, fitted, quotations, replaced
from jitscope.report.hiding.source import MaskedSource
from jitscope.report.hiding.texts import Role, changes_by, free_text_roles, rewritten, texts_of
from jitscope.report.hiding.vocabulary import WORD, Vocabulary
from jitscope.report.kernels import Kernel

_LABEL = re.compile(r"<(?:str|env)(\d{1,9})>")
_HIDDEN = re.compile(rf"(?:{_LABEL.pattern}|[{MASK}…])+")
# The message of an exception has no quotes, and runs to the end of its paragraph.
_MESSAGE = re.compile(
    r"(?:(?:Error|Exception|Warning|Exit)|(?<=raised:\s)[\w.]++|\bMessage|\(reason)"
    r": (?!\w+(?:Error|Exception): )(?P<message>.+(?:\n(?! *(?:Hint:|File \"|$)).+)*)"
)
_TRACEBACK = re.compile(r'File "[^"\n]*", line \d+, in [^\s"]+\n(?P<line>.+)')
_INPUT_NAME = re.compile(r"(?<![^\W_])(?:[LlGg]|self)_\w+|(?<=\w\.)[\w.-]{1,300}+(?!\()")
_CALLS_WITH_STRINGS = re.compile(r"torch\.ops\.(?!aten\.\w+\.\w+')|throw |raise |print|assert\b")
_COMMENT_OR_PROSE = re.compile(
    r"(?<=# ).+|^\s*+(?!(?:return|import|from|del) )[^\W\d][\w,.'-]*+ [\w ,.'-]*+$"
)
_TORCH_STATE = "___check_global_state"
_CONTINUES = re.compile(r"(?<!\\)\w$")
_TERM = re.compile(r"[^\W_]++(?:[-_./:][^\W_]++)*")
_DIGIT = re.compile(r"\d")
_SHORTEST_WORD = 4
_LONGEST_KEY = 1000


def redacted(report: ReportData) -> ReportData:
    """Redacting a report again changes only what was added to it since."""
    report = each_changed(report, _without_whole_texts)
    texts = texts_of(report)
    roles = free_text_roles(texts)
    known = Vocabulary(report, texts)
    redactor = _Redactor(known, texts)
    changes = {r: changes_by(functools.partial(redactor.text, r), texts[r]) for r in roles}
    changes["source"] = known.source.records
    return each_changed(rewritten(report, changes), lambda it: replace(it, redacted=True))


def _without_whole_texts(report: ReportData) -> ReportData:
    return replace(
        report,
        kernels=tuple(map(_without_written_strings, report.kernels)),
        artifacts=tuple(each.withheld() for each in report.artifacts),
    )


def _without_written_strings(kernel: Kernel) -> Kernel:
    """A hand-written Triton kernel is source, and its file may be in the report only in part."""
    is_stored_copy = kernel.kind == "triton" and not kernel.name.startswith("triton_")
    if not is_stored_copy and all(line.stack is None for line in kernel.lines):
        return kernel
    texts = MaskedSource(()).mask([line.text for line in kernel.lines])
    lines = (replace(line, text=text) for line, text in zip(kernel.lines, texts, strict=True))
    return replace(kernel, lines=tuple(lines))


class _Redactor:
    def __init__(self, known: Vocabulary, texts: Mapping[Role, Collection[str]]) -> None:
        self._known = known
        self._labels: dict[str, str] = {}
        self._names = set(known.names)
        """What may stay between quotes, unless it is also a string of the user's."""
        self._strings = dict(known.source.strings)
        """What is known to be the user's. It is also looked for where it has no quotes."""
        self._keys: dict[str, str] = {}
        """Strings that torch makes into a part of a node's name, by their letters."""
        self._words: dict[str, str] = {}
        self._needles = Needles(known.has_phrase)
        roles: tuple[Role, ...] = ("value", "text", "message", "advice")
        everything = "\n".join(text for role in roles for text in texts[role])
        self._count = max(map(int, _LABEL.findall(everything)), default=0)
        for role in roles:
            for text in texts[role]:
                if not text.startswith(_TORCH_STATE):
                    for quotation in quotations(text):
                        self._learn(quotation, role)
                    self._strings.update(dict.fromkeys(m["message"] for m in _messages(text)))
        for string in self._strings:
            self._look_for(string)
        self._starts = {string[:SHORTEST_CLIPPED] for string in self._strings}
        self._key_starts = {key[:n] for key in self._keys for n in range(1, SHORTEST + 1)}

    def _learn(self, quotation: Quotation, role: Role) -> None:
        content, use = quotation.content, quotation.use
        if _HIDDEN.fullmatch(content):
            return
        if use == "key" or (use == "member" and self._is_only_a_string(content)):
            self._strings[content] = None
            is_name = content in self._known.names or self._known.has_word(content)
            if not is_name and not content.isdecimal():
                self._keys.update(dict.fromkeys(spellings(content), content))
        elif use != "value" or role == "advice":
            self._names.add(content)
        elif role == "value":
            self._strings[content] = None

    def _is_only_a_string(self, name: str) -> bool:
        """The source may have a name only between quotes, as in `getattr` or a `ModuleDict`."""
        is_string = name in self._known.source.strings or self._keys.get(folded(name)) == name
        return is_string and name not in self._known.names and not name.isdecimal()

    def _look_for(self, string: str) -> None:
        for part in dict.fromkeys((string, *string.split("\n"))):
            letters = folded(part)
            is_common = part in self._names or self._known.has_phrase(part)
            is_label = _LABEL.search(part) or variables.LABEL.search(part)
            if is_label or part.startswith("<class ") or (is_common and letters not in self._keys):
                continue
            if len(letters) >= SHORTEST:
                self._needles.add(part, string)
            elif (
                len(letters) >= _SHORTEST_WORD and _TERM.fullmatch(part) and not letters.isdecimal()
            ):
                self._words[part] = string

    def text(self, role: Role, text: str) -> str:
        if text.startswith(_TORCH_STATE):
            return text
        if role == "setting" and text in self._strings and not text.isdecimal():
            return self._label(text)
        text = self._without_source_lines(text)
        quoted = [each for each in quotations(text) if self._is_hidden(each, role, text)]
        found = [(each.start, each.end, self._label(each.content)) for each in quoted]
        if role != "generated":
            found += [(*m.span("message"), self._label(m["message"])) for m in _messages(text)]
        if role == "compared":
            found += [(*each.span(), MASK * 3) for each in _COMMENT_OR_PROSE.finditer(text)]
        text = replaced(text, found)
        if "<env " in text:  # The variable's name is a string of the user's too.
            text = variables.LABEL.sub(lambda label: self._label(label[0]), text)
        bare = [(a, b, fitted(self._label(s), text, a, b)) for a, b, s in self._bare(text, role)]
        return replaced(text, bare)

    def _without_source_lines(self, text: str) -> str:
        """Tracebacks and the comments of generated code quote source, with its comments."""
        source = self._known.source
        if "\n" in text:
            for found in _TRACEBACK.finditer(text):
                if found["line"].strip() not in source.lines:
                    source.mask([found["line"]], [0])
        elif "#" not in text:
            return text
        lines = ((line, line.strip()) for line in text.split("\n"))
        return "\n".join(line.replace(it, source.lines.get(it, it)) for line, it in lines)

    def _is_hidden(self, quotation: Quotation, role: Role, text: str) -> bool:
        content = quotation.content
        if _HIDDEN.fullmatch(content):
            return False
        if quotation.use in ("scope", "member"):
            return self._is_only_a_string(content)
        is_users = content[:SHORTEST_CLIPPED] in self._starts
        if role == "generated":  # Most of its strings are Inductor's own.
            is_argument = _CALLS_WITH_STRINGS.search(text, 0, min(quotation.start, 400))
            return bool(is_argument) or (is_users and not self._known.has_word(content))
        return is_users or content not in self._names

    def _bare(self, text: str, role: Role) -> Iterator[Replacement]:
        """Each known string that stands without quotes, with its extent."""
        for name in _INPUT_NAME.finditer(text) if self._keys else ():
            if name[0] not in self._names:
                yield from self._keys_in(text, *name.span())
        for start, end, string in self._needles.find(text):
            before, after = text[max(0, start - 2) : start], text[end : end + 1]
            if not _CONTINUES.search(before) and not re.match(r"\w", after):
                yield start, end, string
        for word in chain(WORD.finditer(text), _TERM.finditer(text)) if self._words else ():
            # Anywhere else, a short word is far more likely to be our own.
            if word[0] in self._words and (role == "message" or _DIGIT.search(word[0])):
                yield *word.span(), self._words[word[0]]

    def _keys_in(self, text: str, start: int, end: int) -> Iterator[Replacement]:
        words = list(WORD.finditer(text, start, end))
        letters = [word[0].lower() for word in words]
        # The `l` of `l_batch_id_` stands for torch's locals.
        for first in range(text[start - 1 : start] != ".", len(words)):
            joined = ""
            for last in range(first, len(words)):
                joined += letters[last]
                if joined[:SHORTEST] not in self._key_starts or len(joined) > _LONGEST_KEY:
                    break
                if joined in self._keys:
                    yield words[first].start(), words[last].end(), self._keys[joined]

    def _label(self, string: str) -> str:
        if string not in self._labels:
            self._count += 1
            kind = "env" if variables.LABEL.fullmatch(string) else "str"
            self._labels[string] = f"<{kind}{self._count}>"
        return self._labels[string]


def _messages(text: str) -> Iterator[re.Match[str]]:
    for found in _MESSAGE.finditer(text) if ": " in text else ():
        if not _HIDDEN.fullmatch(found["message"]):
            yield found
