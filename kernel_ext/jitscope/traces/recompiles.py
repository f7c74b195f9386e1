"""Why a frame was compiled again.

Torch logs only the first guard that failed of each earlier entry, and often not the new value. The
new compile's own guards and symbols tell the values that it was called with. So comparing them with
each entry's gives the other differences, the new values, and the entry that is nearest.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from jitscope.report.frames import Guard, RecompileReason
from jitscope.report.privacy import without_home
from jitscope.report.shapes import SizeSymbol
from jitscope.traces.graph_text import split_list
from jitscope.traces.guard_text import TENSOR, global_settings, split_comment, subject_of
from jitscope.traces.guards import MAX_LINE, GuardReader
from jitscope.traces.names import in_user_terms, without_scope

_ENTRY = re.compile(r"(!?\d+(?:/\d+){0,2}): (.*)", re.DOTALL)
_MISMATCH = re.compile(
    r"tensor '(?P<subject>.+)' (?P<aspect>[a-z_ ]+) mismatch(?: at index (?P<index>\d+))?\. "
    r"expected (?:requires_grad=)?(?P<old>.+?)(?:, actual (?P<new>.+?))?(?:\. .*)?$"
)
_WRONG_TYPE = re.compile(
    r"expected type of '(?P<subject>.+)' to be (?:<class '(?P<old>[\w.]+)'>|a tensor type)"
    r"(?:[, ']+but found <class '(?P<new>[\w.]+)'>)?"
)
_DTYPES = {
    "Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16",
    "Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8",
    "Bool": "bool",
}  # fmt: skip
_PATTERNS = tuple(
    (re.compile(pattern), aspect)
    for pattern, aspect in (
        (r"BACKEND_MATCH", "backend"),
        (r"invalidated because (?P<subject>.+) got deallocated", "freed"),
        (r"^len\((?P<subject>.+)\) [!=]= (?P<old>\d+)$", "length"),
        (r"^___check_obj_id\((?P<subject>.+), \d+\)", "identity"),
        (r"^___check_type_id\((?P<subject>.+), \d+\)", "type"),
        (r"^(?:KeyError|IndexError|getattr failed) on (?:source )?(?P<subject>.+)", "missing"),
        (r"^(?P<subject>\S+\.size\(\)\[\d+\]) == (?P<old>\d+)$", "size"),
        (r"^(?P<subject>\S+) == (?P<old>-?\d+)$", "int"),
        (r"^(?P<subject>\S+) == (?P<old>-?\d[\d.e+-]*)$", "float"),
        (r"""^(?P<subject>\S+) (?:==|is) (?P<old>None|True|False|['"(\[].*)$""", "value"),
    )
)
_CONSTANTS = {"EQUALS_MATCH", "NONE_MATCH", "TRUE_MATCH", "FALSE_MATCH"}
_OBJECT = re.compile(r"___check_(obj|type)_id\(.*?, (\d+)\)")
_SIZE = re.compile(r"[\w.\[\]']+\.size\(\d+\)")


@dataclass(frozen=True, slots=True)
class Fact:
    """What one value was at a compile. `shown` is None for an object that is known by its id."""

    value: str
    shown: str | None
    guard: Guard | None = None


Facts = dict[tuple[str, str], Fact]
"""By subject and aspect. Numbers have the aspect `value`, like other constants."""


def facts_of(guards: Sequence[Guard], symbols: Sequence[SizeSymbol] = ()) -> Facts:
    examples = {name: each.example for each in symbols if each.example for name in each.subjects}
    facts: Facts = {
        (subject, "size" if ".size(" in subject else "value"): Fact(value, value)
        for subject, value in examples.items()
    }
    for guard in guards:
        if not guard.routine:
            for subject, aspect, value, shown in _pinned(guard, examples):
                facts[subject, aspect] = Fact(value, shown, guard)
    return facts


def _pinned(guard: Guard, examples: dict[str, str]) -> Iterator[tuple[str, str, str, str | None]]:
    subject, code = guard.subject, guard.code
    if guard.kind == "TENSOR_MATCH" and (tensor := TENSOR.search(code)):
        sizes = split_list(tensor["size"][1:-1])
        device = tensor["keys"].partition(",")[0].lower()
        plain = {"dtype": tensor["dtype"], "requires_grad": tensor["requires_grad"]}
        for aspect, value in {**plain, "device": device, "rank": str(len(sizes))}.items():
            yield subject, aspect, value, value
        yield subject, "value", tensor["type"], f"{tensor['type']} object"
        steps = enumerate(split_list(tensor["stride"][1:-1]))
        strides = ", ".join(examples.get(f"{subject}.stride({n})", step) for n, step in steps)
        if "None" not in strides:
            yield subject, "stride", strides, f"({strides})"
        for index, size in enumerate(sizes):
            if size != "None":
                yield f"{subject}.size({index})", "size", size, size
    elif guard.kind in _CONSTANTS:
        value = re.split(" == | is ", code, maxsplit=1)[-1]
        yield subject, "value", value, value
    elif guard.kind in ("LENGTH_CHECK", "DICT_LENGTH"):
        length = "0" if code.startswith("not ") else code.rpartition(" ")[2]
        yield subject, "length", length, length
    elif found := _OBJECT.match(code):
        yield (
            subject,
            "type" if found[1] == "type" else "identity",
            found[2],
            guard.expected or None,
        )
    elif guard.kind == "GLOBAL_STATE" and "{" in code:
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            for name, setting in global_settings(json.loads(code[code.index("{") :])).items():
                yield name, "global_state", str(setting), str(setting)
    elif found := re.fullmatch(r"(\S+) == (-?\d[\d.e+-]*)", guard.readable):
        yield found[1], "size" if ".size(" in found[1] else "value", found[2], found[2]


def failures_in(payload: str) -> list[tuple[str, str]]:
    """Each earlier entry's compile id, if it is given, and its first failure."""
    is_list = payload.startswith("[\n")
    texts = msgspec.json.decode(payload, type=list[str]) if is_list else [payload]
    entries = (_ENTRY.fullmatch(text) or ("", "", text) for text in texts)
    return [(each[1], each[2].strip().partition("\n")[0][:MAX_LINE]) for each in entries]


def nearest_entry(
    failures: Sequence[tuple[str, str]],
    earlier: Mapping[str, Facts],
    new: Facts,
    reader: GuardReader,
) -> tuple[str, list[RecompileReason]]:
    """Torch lists the entry that was used last first, which settles a tie."""
    candidates = [
        (label, _reasons(text, earlier.get(label, {}), new, reader)) for label, text in failures
    ]
    return min(
        candidates, key=lambda each: (each[1][0].aspect in ("backend", "freed"), len(each[1]))
    )


def _reasons(text: str, old: Facts, new: Facts, reader: GuardReader) -> list[RecompileReason]:
    check = split_comment("", text)
    said = replace(_from_text(without_home(check.code), new), location=reader.location(check))
    found = _differences(old, new)
    same = next((each for each in found if _is_same(each, said)), None)
    if same is None:
        return [said, *(each for each in found if each.subject != said.subject)]
    found.remove(same)
    return [replace(same, guard=said.guard, location=said.location or same.location), *found]


def _is_same(found: RecompileReason, said: RecompileReason) -> bool:
    if said.aspect == "global_state":
        return found.aspect == said.aspect and found.subject in said.guard
    numbers = {"int", "float", "value"}
    return found.subject == said.subject and (
        found.aspect == said.aspect
        or {found.aspect, said.aspect} <= numbers
        or said.aspect in ("dispatch_keys", "other")
    )


def _differences(old: Facts, new: Facts) -> list[RecompileReason]:
    differing = [(key, fact) for key, fact in old.items() if new.get(key, fact).value != fact.value]
    # What lies inside another object, or a tensor of another rank, differs as a matter of course.
    replaced = [s for (s, aspect), _ in differing if aspect in ("identity", "type", "rank")]
    inside = tuple(subject + joint for subject in replaced for joint in ".[")
    resized = {subject.rpartition(".size(")[0] for (subject, _), _ in differing} | {*replaced}
    return [
        _difference(subject, aspect, fact, new[subject, aspect])
        for (subject, aspect), fact in differing
        if fact.guard and not subject.startswith(inside)
        if aspect != "stride" or subject not in resized
    ]


def _difference(subject: str, aspect: str, old: Fact, new: Fact) -> RecompileReason:
    assert old.guard
    for kind, pattern in (("float", r"-?\d+(\.\d+|(\.\d+)?e[+-]\d+)"), ("int", r"-?\d+")):
        if aspect == "value" and all(re.fullmatch(pattern, each.value) for each in (old, new)):
            aspect = kind
    named = re.search(r"[LG]\['\w+'\][^, ]*", old.guard.code)
    is_source = named and old.guard.kind != "LAMBDA_GUARD" and aspect in ("size", "int", "float")
    return RecompileReason(
        f"GLOBAL_STATE changed: {subject}"
        if aspect == "global_state"
        else without_scope(old.guard.code),
        old.shown,
        new.shown,
        subject=subject,
        aspect=aspect,
        location=old.guard.location,
        source=named[0] if named and is_source else "",
    )


def _from_text(text: str, new: Facts) -> RecompileReason:
    if text.startswith("GLOBAL_STATE changed:"):
        changed = [*text.partition(":")[2].split(), "a global setting"]
        return RecompileReason(text, subject=changed[0], aspect="global_state")
    if found := _MISMATCH.match(text):
        return _of_tensor(text, found)
    if found := _WRONG_TYPE.match(text):
        old, now = (found[name] and found[name].rpartition(".")[2] for name in ("old", "new"))
        return RecompileReason(
            text, old, now, subject=in_user_terms(found["subject"]), aspect="type"
        )
    if text.startswith("Duplicate tensor"):
        names = ", ".join(map(in_user_terms, re.findall(r"""["'](\S+?)["'][,\]]""", text)))
        both = "different tensors", "the same tensor"
        return RecompileReason(text, *both, subject=names or "two inputs", aspect="aliasing")
    for pattern, aspect in _PATTERNS:
        if found := pattern.search(text):
            parts = found.groupdict()
            subject = in_user_terms(parts.get("subject", ""))
            known = new.get((subject, "value" if aspect in ("int", "float") else aspect))
            now = known.shown if known and parts.get("old") else None
            return RecompileReason(text, parts.get("old"), now, subject=subject, aspect=aspect)
    return _of_condition(text, new)


def _of_tensor(text: str, found: re.Match[str]) -> RecompileReason:
    subject, aspect = in_user_terms(found["subject"]), found["aspect"]
    old, new = found["old"], found["new"]
    if aspect == "size":
        subject = f"{subject}.size({found['index']})"
    elif aspect == "dtype":
        old, new = (f"torch.{_DTYPES[each]}" if each in _DTYPES else each for each in (old, new))
    elif aspect == "requires_grad":
        old, new = ("True", "False") if old == "1" else ("False", "True")
    elif aspect == "dispatch key set":
        aspect, old, new = "dispatch_keys", None, None
    elif aspect == "stride":
        old, new = (f"{each} at index {found['index']}" for each in (old, new))
    return RecompileReason(text, old, new, subject=subject, aspect=aspect)


def _of_condition(text: str, new: Facts) -> RecompileReason:
    condition = in_user_terms(text)
    sizes = {name: new.get((name, "size")) for name in _SIZE.findall(condition)}
    values = {name: fact.value for name, fact in sizes.items() if fact}
    if not sizes or len(values) < len(sizes):
        return RecompileReason(text, subject=subject_of("", text), aspect="other")
    subject, value = next(iter(values.items()))
    if condition.startswith(f"2 <= {subject}") and value in ("0", "1"):
        return RecompileReason(text, "2 or more", value, subject=subject, aspect="size")
    now = ", ".join(f"{name} = {each}" for name, each in values.items())
    return RecompileReason(text, condition, now, subject=subject, aspect="condition")
