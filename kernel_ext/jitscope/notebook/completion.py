"""Completes the magic's options, and their values, on Tab."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from IPython.core import completer

from jitscope.api.flags import FlagParser
from jitscope.api.report import Report
from jitscope.codegen import devices
from jitscope.overrides.sigint import Held

_MAGIC = re.compile(r"\s*%%?jit\s")


class OptionMatcher:
    """A matcher, since a completion hook cannot keep Jedi's names out."""

    def __init__(self, shell: Any, parser: FlagParser) -> None:
        self._shell = shell
        self._parser = parser
        if hasattr(completer, "context_matcher"):
            self._matchers = shell.Completer.custom_matchers
            self._match = completer.context_matcher()(lambda context: self._in_context(context))
        else:  # Before IPython 8.6, only these shut the others out.
            self._matchers = shell.Completer.magic_arg_matchers
            self._match = self._in_line

    def add(self) -> None:
        self._matchers.append(self._match)

    def remove(self) -> None:
        self._matchers.remove(self._match)

    def _in_context(self, context: Any) -> dict[str, Any]:
        found = [
            completer.SimpleCompletion(each, type="option" if each.startswith("-") else "value")
            for each in self._completions(context.text_until_cursor, context.token)
        ]
        return {"completions": found, "suppress": bool(found)}

    def _in_line(self, _whole_line: str) -> list[str]:
        line = self._shell.Completer.text_until_cursor
        return self._completions(line, self._shell.Completer.splitter.split_line(line))

    def _completions(self, line: str, word: str) -> list[str]:
        choices = self._choices(line.removesuffix(word), word) if _MAGIC.match(line) else ()
        return sorted(each for each in choices if each.startswith(word))

    def _choices(self, start: str, word: str) -> Iterable[str]:
        magic, *before = start.rstrip("=").split()
        flag = before[-1] if before else ""
        is_past_flags = bool(self._parser.split(before)[1]) or "--" in before
        if not is_past_flags:
            if flag == "--dynamic" and not word.startswith("-"):
                return "true", "false"
            if self._parser.takes_value(flag, word):
                return _values_of(flag, self._shell.user_ns)
            if word.startswith("-") or magic == "%%jit":
                return self._parser.flags
        if magic == "%%jit":
            return ()
        # Jedi makes nothing of a line that starts with `%`.
        names = self._shell.Completer
        return list((names.attr_matches if "." in word else names.global_matches)(word))


def _values_of(flag: str, variables: Mapping[str, Any]) -> Iterable[str]:
    if flag == "--target":
        return devices.NAMES
    if flag == "--vs":
        reports = (name for name, value in variables.items() if type(value) is Report)
        return (name for name in reports if not name.startswith("_"))
    if flag not in ("--backend", "--mode", "--option"):
        return ()  # IPython completes a path.
    with Held():  # This may be what first imports torch.
        from jitscope.hooks import machine

        if flag == "--backend":
            return machine.backends()
        if flag == "--mode":
            return machine.inductor_modes()
        return [f"{name}=" for name in machine.inductor_options() if not name.startswith("_")]
