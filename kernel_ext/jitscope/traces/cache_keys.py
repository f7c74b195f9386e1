"""Reads the lines in which torch lists the parts of a cache key."""

import hashlib
import re
from collections.abc import Iterable

from jitscope.report.caches import KeyPart

_DIGEST_LENGTH = 10
_LONGEST_TEXT = 240
_LINE = re.compile(r"\[(\w+)\] ([\w.]+(?:\[[^\]\n]*\])?): (.*)", re.DOTALL)
_CONFIG = re.compile(r"\[\w+\] (?:inductor_config|inductor_config_comms|autograd_config)\[")
_UNREADABLE = (
    "gm",
    "torch_version",
    "autograd_config",
    "aot_config",
    "system_info[hash]",
    "system_info[version]",
    "user_defined_triton_source",
    "triton_kernel_source_codes",
)
"""Whole programs and raw bytes, of which the digest is enough."""
_FIELD = re.compile(r"(\w+)=((?:[^,()\[\]]|\([^()]*\)|\[[^\[\]]*\])+)")
_USUAL = ("None", "False", "0", "torch.strided")
_NO_STRING = re.compile(
    r"None|True|False|-?[\d.]+(?:e[-+]?\d+)?|torch\.\w+|(?:\w*\(|[\[{<]).*[)\]}>]"
)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def split_config(lines: Iterable[str]) -> tuple[list[str], list[str]]:
    """The lines about this one graph, and those about settings."""
    own: list[str] = []
    config: list[str] = []
    for line in lines:
        (config if _CONFIG.match(line) else own).append(line)
    return own, config


def digest_of(texts: Iterable[str]) -> str:
    joined = "\n".join(texts).encode(errors="replace")
    return hashlib.blake2b(joined, digest_size=_DIGEST_LENGTH // 2).hexdigest()


def parts_of(lines: Iterable[str]) -> tuple[KeyPart, ...]:
    found = filter(None, map(_LINE.match, lines))
    return tuple(KeyPart(m[2], m[1][:_DIGEST_LENGTH], _text(m[2], m[3])) for m in found)


def _text(name: str, printed: str) -> str:
    if name in _UNREADABLE or name.partition("[")[0] in _UNREADABLE[-2:]:
        return ""
    if "TensorMetadata(" in printed[:40]:
        return _tensor_text(printed[: _LONGEST_TEXT * 4].rpartition("TensorMetadata(")[2])
    text = _ADDRESS.sub("", printed[: _LONGEST_TEXT * 2])
    if name.startswith("example_inputs["):
        return text.strip("()',")
    # Torch prints a string bare. Between quotes it can be told from code, and so be redacted.
    is_plain = len(text) <= _LONGEST_TEXT and _NO_STRING.fullmatch(text)
    return text if is_plain else repr(text[:_LONGEST_TEXT])


def _tensor_text(printed: str) -> str:
    """Such as `dtype=float32; shape=[4, 8]`, without the fields that have their usual value."""
    fields = ((name, value) for name, value in _FIELD.findall(printed) if value not in _USUAL)
    return "; ".join(f"{name}={_short(name, value)}" for name, value in fields)


def _short(name: str, value: str) -> str:
    if name == "device":
        return ":".join(re.findall(r"(?:type='|index=)(\w+)", value))
    return re.sub(r"^Size\((.*)\)$", r"\1", value.removeprefix("torch."))
