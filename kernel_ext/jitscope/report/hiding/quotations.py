"""Finds the quoted strings in a text that may be code, prose or both, and may be cut short."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

# An apostrophe follows a word, and a quote that a word follows cannot be the closing one.
_QUOTED = re.compile(
    r"""(?:(?<!\w)|(?<=\b[bfruBFRU])|(?<=\b[bfr][bfr]))(?!(?<=[\w)\]]`)'s\b)"""
    r"""(?P<quote>'''|\"\"\"|['"])"""
    r"""(?P<content>(?:\\.?|(?!(?P=quote)(?!\w))[^\\\n])*+)(?P=quote)?"""
)
# Torch puts quotes around a path to a value, whatever quotes the path has itself.
_QUOTED_PATH = re.compile(
    r"(?<=tensor )'(\w.{0,400}?)'(?= \w+ mismatch| dispatch)"
    r"|(?<=expected type of )'(\w.{0,400}?)'(?= to be)"
)
_LIST_OF_PATHS = re.compile(r'"([\w.]++\[[^"\n]{0,400})"')
_SCOPE = re.compile(
    r"(?:\b[LG]\[|__(?:builtins_dict|unnamed_scope)_\w+(?:'\])?\["
    r"|<(?:class|module|enum) |\bFile |\bTORCH_LOGS=)$"
)
_MEMBER = re.compile(r"(?:\._(?:modules|parameters|buffers)\[|__dict__\)?\[)$")
_ATTRIBUTE = re.compile(r"\b(?:has|get)attr\([^,]*, $")
_IN_NAMESPACE = re.compile(r", [^,\n]{0,300}?(?:__dict__\)?|\._modules|\._parameters|\._buffers)\)")
_DEVICE = re.compile(r"""\b(?:device=|device\(|type=)['"](?:cpu|cuda|meta|xpu|mps)(?::\d+)?$""")
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|.)", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_LOOK_BACK = 300

Replacement = tuple[int, int, str]
Use = Literal["scope", "member", "key", "value"]


class Quotation(NamedTuple):
    """`start` and `end` leave out the quotes.

    A `scope` is torch's way to write a variable, class, file or device, and a `member` its way to
    write an attribute. A `key` is in square brackets.
    """

    start: int
    end: int
    content: str
    use: Use


def quotations(text: str) -> Iterator[Quotation]:
    if "'" not in text and '"' not in text:
        return
    paths = _LIST_OF_PATHS if "Duplicate tensors found" in text else _QUOTED_PATH
    for found in _QUOTED.finditer(paths.sub(lambda path: f" {path[0][1:-1]} ", text)):
        start, end = found.span("content")
        if end > start:
            use = _use(text, found.start(), end, found.end())
            yield Quotation(start, end, unescaped(text[start:end]), use)


def unescaped(text: str) -> str:
    """One spelling for a string, however it was quoted."""

    def character(found: re.Match[str]) -> str:
        code = found[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)

    return _ESCAPE.sub(character, text) if "\\" in text else text


def replaced(
    text: str, replacements: Iterable[Replacement], fit: Callable[[str, int], str] | None = None
) -> str:
    """Where two overlap, the first stands for both. `fit` gets each with the length it replaces."""
    parts: list[str] = []
    at = 0
    for start, end, new in sorted(replacements, key=lambda each: (each[0], -each[1])):
        if start >= at:
            parts += text[at:start], fit(new, end - start) if fit else new
        elif fit and end > at:
            parts.append(fit(new, end - at))
        at = max(at, end)
    return "".join(parts) + text[at:]


def fitted(label: str, text: str, start: int, end: int) -> str:
    """Inside an identifier or a dotted path, a label must leave it one."""
    joined = text[start - 1 : start] in ("_", ".") or text[end : end + 1] == "_"
    return re.sub(r"\W+", "_", label).strip("_") if joined else label


def _use(text: str, opening: int, end: int, after: int) -> Use:
    if text.endswith(("._modules[", "._parameters["), 0, opening):  # Most quotations of a report.
        return "member"
    near = max(0, opening - 50)
    if _SCOPE.search(text, near, opening) or _DEVICE.search(text, near, end):
        return "scope"
    if (
        _MEMBER.search(text, near, opening)
        or (text.endswith("___dict_contains(", 0, opening) and _IN_NAMESPACE.match(text, after))
        or _ATTRIBUTE.search(text, max(0, opening - _LOOK_BACK), opening)
    ):
        return "member"
    return "key" if text.endswith("[", 0, opening) and text.startswith("]", after) else "value"
