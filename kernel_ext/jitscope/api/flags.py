"""The options as flags, for the magic and the command line."""

import argparse
import ast
from collections.abc import Sequence
from typing import Any, NoReturn

from jitscope.api.options import OptionError, unknown
from jitscope.api.trial_store import BUDGET_SECONDS
from jitscope.codegen import devices

_WORDS = {"true": True, "false": False, "none": None}


class FlagParser(argparse.ArgumentParser):
    """Raises `OptionError` rather than exiting, and names the nearest flag to a mistyped one."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**{**settings, "allow_abbrev": False})

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def error(self, message: str) -> NoReturn:
        raise OptionError(message)

    def parse(self, words: Sequence[str]) -> dict[str, Any]:
        parsed, rest = self.parse_known_args(words)
        if rest:
            word = rest[0].partition("=")[0]
            raise OptionError(unknown("option", word, self.flags))
        return vars(parsed)

    def split(self, words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
        """The leading flags, and the rest. What follows a program's name is the program's own."""
        end = 0
        while end < len(words) and words[end].startswith("-") and words[end] not in ("-m", "--"):
            end += 1 + self.takes_value(words[end], "".join(words[end + 1 : end + 2]))
        return words[:end], words[end + (words[end : end + 1] == ["--"]) :]

    def takes_value(self, flag: str, following: str) -> bool:
        action = self._option_string_actions.get(flag)
        if action is not None and action.nargs == "?":
            return following.lower() in _WORDS
        return action is not None and action.nargs != 0


def add_capture_flags(parser: argparse.ArgumentParser) -> None:
    """Each flag's destination is the `Options` field of the same meaning."""
    add = parser.add_argument
    add("--backend", metavar="NAME", help="torch.compile's backend (default: inductor)")
    add("--mode", metavar="MODE", help="torch.compile's mode, such as max-autotune")
    add(
        "--dynamic",
        nargs="?",
        const=True,
        type=_switch,
        metavar="true|false",
        help="trace with symbolic sizes from the start; false never makes a size symbolic",
    )
    add("--fullgraph", action="store_true", help="make a graph break an error")
    add(
        "--option",
        dest="options",
        action=_KeyValue,
        default={},
        metavar="KEY=VALUE",
        help="an Inductor option; may be repeated",
    )
    add(
        "--backward",
        action="store_true",
        help="also generate the backward code, without running it or touching .grad",
    )
    add(
        "--no-build",
        dest="build",
        action="store_false",
        help="generate every kernel but build none; values come from running the graph eagerly",
    )
    add("--watch", action="store_true", help="wrap nothing; only observe")
    add(
        "--fresh",
        action="store_true",
        help="compile anew the already-compiled functions that are called; they keep their caches",
    )
    add(
        "--target",
        action="append",
        metavar="NAME",
        help=f"also generate for a GPU or CPU that need not be present: {devices.OVERVIEW}; "
        "NAME:N gives a GPU N multiprocessors; may be repeated",
    )
    add(
        "--asm",
        action="store_true",
        help="lower every C++ and Triton kernel to machine code now, and keep it in the report",
    )
    add("--time", action="store_true", help="time each call and its parts against eager mode")
    add(
        "--check",
        action="store_true",
        help="compare each call with eager mode, and locate a difference",
    )
    add(
        "--repro",
        metavar="PATH",
        help="write a short .py script that shows a wrong value or a crash; implies --check",
    )
    add(
        "--try",
        dest="try_fixes",
        action="store_true",
        help="try each fix on the same calls, in a process of its own and with no build",
    )
    add(
        "--try-seconds",
        type=float,
        default=BUDGET_SECONDS,
        metavar="N",
        help=f"the time that all trials may take (default: {BUDGET_SECONDS:g})",
    )
    add("--profile", action="store_true", help="list the compiler's hottest Python functions")
    add(
        "--caches",
        action="store_true",
        help="leave torch's graph caches on, and explain each hit, miss and bypass",
    )
    add(
        "--vs",
        metavar="NAME",
        help="show the difference from an earlier report: a notebook's variable, or a .json file",
    )
    add("--redact", action="store_true", help="leave your strings and comments out of the report")
    add("--save", metavar="PATH", help="write the report to a .json or .html file")


class _KeyValue(argparse.Action):
    def __call__(
        self, parser: Any, namespace: Any, text: Any, option_string: str | None = None
    ) -> None:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise OptionError(f"{option_string} takes KEY=VALUE, not {text}.")
        setattr(namespace, self.dest, {**getattr(namespace, self.dest), key: literal(value)})


def literal(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _switch(text: str) -> bool | None:
    if text.lower() not in _WORDS:
        raise argparse.ArgumentTypeError(f"takes true or false, not {text}")
    return _WORDS[text.lower()]
