"""Small pieces of English."""

# Twin of report/wording.ts, held to tests/twins/wording.json.

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from jitscope.report.data import ReportData
from jitscope.report.frames import Call, Frame, ReusedFrame
from jitscope.report.graphs import Value
from jitscope.report.source import Location

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], most: int = 6) -> str:
    """`a, b and c`, with the tail of a long list counted rather than named."""
    names = list(dict.fromkeys(items))
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def code(text: str) -> str:
    return f"`{text}`"


def function_name(item: Frame | ReusedFrame | Call) -> str:
    if item.function == "<cell>":
        return "the cell"
    if isinstance(item, Frame) and item.stands_for:
        return code(item.stands_for)
    return code(f"{item.owner}.{item.function}" if item.owner else item.function)


def called_name(function: str, frames: Sequence[Frame]) -> str:
    """`frames` ran in the call. The first has a better name than a module or a wrapper."""
    if function == "<cell>":
        return "the cell"
    is_vague = not function.isidentifier() or function == "method"
    return (
        function_name(frames[0])
        if frames and (is_vague or frames[0].stands_for)
        else code(function)
    )


def plain_name(item: Frame | ReusedFrame | Call) -> str:
    return function_name(item).strip("`")


def short_time(seconds: float) -> str:
    """To three digits."""
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    rounded = float(f"{seconds * scale:.3g}")  # Shown as it is, a thousand would read 1e+03.
    return f"{rounded:g} {unit}"


def short_size(size: float) -> str:
    """To four digits."""
    power = min((int(max(size, 1)).bit_length() - 1) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.4g} {_UNITS[power]}"


def percent(share: float) -> str:
    return f"{share:.0%}"


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def split_at_code(text: str) -> list[str]:
    """Plain text and the `code` in it, by turns."""
    return re.split(r"`([^`]+)`", text)


def value_text(value: Value) -> str:
    return value.text if value.shape is None else f"{value.dtype}[{', '.join(value.shape)}]"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def short_path(file: str) -> str:
    return re.split(r"(?:site|dist)-packages[/\\]", file)[-1]


def short_place(at: Location) -> str:
    return f"{short_path(at.file)}, line {at.line}"


def shortest_place(at: Location) -> str:
    """With no folder at all."""
    return f"{PurePath(at.file).name}, line {at.line}"


def is_first_file(name: str, report: ReportData) -> bool:
    return bool(report.files) and name == report.files[0].name


def with_article(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeio' else 'a'} {noun}"


def place(at: Location, report: ReportData) -> str:
    """`line 7` in the file that the user ran, and the file's name too anywhere else."""
    return f"line {at.line}" if is_first_file(at.file, report) else short_place(at)


def contents(*, redacted: bool) -> str:
    """The end of a sentence about what a file holds."""
    if redacted:
        return "holds source code, file paths, names and numbers, but not your strings or comments."
    return (
        "holds source code, file paths, error messages, and the numbers and strings that the code "
        "used, with small constant tensors."
    )


def saved_notice(path: object, *, redacted: bool = False) -> str:
    return f"Saved {path}. It {contents(redacted=redacted)}"
