"""Which of a recompile's failed guards is its cause, and whether that is an ordinary one."""

import re

from jitscope.analysis.wording import code
from jitscope.report.frames import Frame, RecompileReason

SIZE = re.compile(r"(?P<tensor>.+)\.size\((?P<dimension>\d+)\)")
_SEQUENCE = re.compile(r"(ids|idx|tokens?|embeds)\.size\(1\)")
CACHE = re.compile(r"cache|past_key", re.IGNORECASE)
_PROPERTIES = {
    "dtype": "dtype",
    "stride": "strides",
    "rank": "number of dimensions",
    "device": "device",
    "length": "length",
    "type": "type",
}


def settles(reason: RecompileReason, frame: Frame) -> bool:
    """Whether the new graph takes what changed as a symbol, so that it can change freely now."""
    return any(value.subject == reason.subject for value in frame.dynamic)


def telling_reasons(frame: Frame) -> list[RecompileReason]:
    """The cause first. Torch's first failure may be one that merely comes with it."""
    reasons = frame.recompile_reasons
    if decoding := [each for each in reasons if starts_decoding(each, frame)]:
        return [min(decoding, key=lambda each: not _SEQUENCE.search(each.subject))]
    if shared := [each for each in reasons if is_another_function(each, frame)]:
        return shared[:1]
    switches = [each for each in reasons if is_mode_switch(each)]
    others = [each for each in reasons if each not in switches]
    others.sort(
        key=lambda each: (
            each.aspect == "requires_grad" and _switches_grad(frame),
            # Making a value dynamic saves no compile that another change needs anyway.
            settles(each, frame),
            each.aspect in ("arguments", "keywords", "global_state"),
        )
    )
    return [*switches[:1], *others]


def is_ordinary(reason: RecompileReason, frame: Frame) -> bool:
    """Whether it is a part of how models are used, and happens once."""
    return (
        is_mode_switch(reason)
        or starts_decoding(reason, frame)
        or is_another_function(reason, frame)
        or (is_tiny(reason) and reason.new in ("0", "1"))
        or reason.aspect == "global_state"
        or is_optional(reason)
        or (reason.aspect == "requires_grad" and _switches_grad(frame))
    )


def is_another_function(reason: RecompileReason, frame: Frame) -> bool:
    """All that one decorator wraps share the code of its wrapper, and so one cache."""
    return bool(frame.stands_for) and re.fullmatch(r"\w+\.__code__", reason.subject) is not None


def is_tiny(reason: RecompileReason) -> bool:
    """Whether a size was or became 0 or 1, which are never dynamic."""
    return reason.aspect == "size" and bool({reason.old, reason.new} & {"0", "1"})


def is_optional(reason: RecompileReason) -> bool:
    """Whether a tensor was given in one call and None in the other."""
    kinds = {(each or "").removeprefix("class ") for each in (reason.old, reason.new)}
    return bool(kinds & {"None", "NoneType"} and kinds & {"Tensor", "Tensor object"})


def _switches_grad(frame: Frame) -> bool:
    return any(each.subject == "grad_mode" for each in frame.recompile_reasons)


def is_mode_switch(reason: RecompileReason) -> bool:
    return reason.subject.endswith(".training") and {reason.old, reason.new} == {"True", "False"}


def starts_decoding(reason: RecompileReason, frame: Frame) -> bool:
    size = SIZE.fullmatch(reason.subject)
    if not size or size["dimension"] == "0" or reason.new != "1":
        return False
    has_cache = any(CACHE.search(guard.subject) for guard in frame.guards)
    return has_cache or bool(_SEQUENCE.search(reason.subject))


def summary(reason: RecompileReason, frame: Frame) -> str:
    subject = code(reason.subject)
    if is_another_function(reason, frame):
        return "its decorator had been compiled around another function"
    if is_mode_switch(reason):
        switch = "`eval()`" if reason.new == "False" else "`train()`"
        return f"{switch} changed {subject} from {reason.old} to {reason.new}"
    match reason.aspect:
        case "backend":
            return "the backend or its options differ"
        case "freed":
            return f"{subject} was freed"
        case "missing":
            return f"{subject} no longer exists"
        case "arguments":
            return "it was given another number of arguments"
        case "keywords":
            return "it was given other keyword arguments"
        case "condition":
            return f"{code(reason.old or reason.guard)} no longer holds ({reason.new})"
        case "aliasing":
            return f"{subject} were {reason.old} and are now {reason.new}"
        case "membership":
            return f"an item of {subject} was {reason.old} and is now {reason.new}"
        case "identity" if reason.old is not None and reason.old == reason.new:
            return f"{subject} is a new object, of the same name or type as before"
        case "requires_grad":
            subject = code(f"{reason.subject}.requires_grad")
        case "global_state":
            subject = reason.subject.replace("_", " ")
        case aspect if aspect in _PROPERTIES:
            subject = f"the {_PROPERTIES[aspect]} of {subject}"
    if reason.old is None or reason.new is None:
        return (
            f"{subject} changed" if reason.subject else f"this guard failed: {code(reason.guard)}"
        )
    return f"{subject} changed from {reason.old} to {reason.new}"
