"""The values that environment variables have had in this process, and the labels for them.

They are kept for the life of the process, because a guard, or a copy in one of the user's objects,
outlives a change to the variable and the capture that saw it.
"""

import os
import re

from jitscope.report.hiding.quotations import unescaped

LABEL = re.compile(r"<env ([^<>\s]+)(?: \(\d+\))?>")

_COMPARISON = re.compile(
    r"""(?P<joint> == |` equals `)b?(?P<quote>['"])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n])*+)"""
)
_LOOKUP = re.compile(
    r"""(?:\._data\[b|environb?(?:\._data)?\[b?|(?:environb?\.get|getenvb?)\(b?)"""
    r"""['"]([^'"]+)['"](?:\]|(?:, [^()]*)?\))$"""
)
_ITEM_IN_ORDER = re.compile(r"environb?\._data.*list\(dict\.keys\(.*\)\)\[\d+\][])]$")
_LAST_NAME = re.compile(r"(\w+)(?:'\])?$")
_LOOK_BACK = 400

_labels: dict[str, dict[str, str]] = {}


def remember() -> None:
    for name in os.environ:
        if (value := os.environ.get(name)) is not None:
            label(name, value)


def label(name: str, value: str) -> str:
    """Another value gets the next number. A digest would let a short value be guessed."""
    known = _labels.setdefault(name, {})
    word = re.sub(r"[^\w.-]", "_", name)
    return known.setdefault(value, f"<env {word}{f' ({len(known) + 1})' if known else ''}>")


def remembered() -> list[tuple[str, str, str]]:
    """Each name with each of its values, and the label."""
    return [
        (name, *pair) for name, known in _labels.copy().items() for pair in known.copy().items()
    ]


def label_at(path: str, value: str) -> str | None:
    """The label for the value at a guard's path, if the path shows it to be the environment's."""
    if lookup := _LOOKUP.search(path):
        return label(lookup[1], value)
    last = _LAST_NAME.search(path)
    name = last[1].strip("_").upper() if last else ""
    # `___stack0` is a value that was in use at a graph break, such as one just looked up.
    if _ITEM_IN_ORDER.search(path) or re.fullmatch(r"STACK\d+", name):
        found = next((known[value] for known in _labels.copy().values() if value in known), None)
        return found or (None if name else label("variable", value))
    return _labels.get(name, {}).get(value)


def without_compared_values(text: str) -> str:
    """`os.environ['MODE'] == 'cpu'` becomes `os.environ['MODE'] == '<env MODE>'`."""

    def hidden(found: re.Match[str]) -> str:
        if LABEL.fullmatch(found["value"]) or re.fullmatch(r"<(?:str|env)\d+>", found["value"]):
            return found[0]
        value = unescaped(found["value"])
        if found[0].startswith("b", len(found["joint"])):
            value = os.fsdecode(value.encode("latin-1", "replace"))
        new = label_at(text[max(0, found.start() - _LOOK_BACK) : found.start()], value)
        return found[0] if new is None else found[0][: found.start("value") - found.start()] + new

    return _COMPARISON.sub(hidden, text)


remember()
