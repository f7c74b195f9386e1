"""Each guard in plain words."""

import re

from jitscope.analysis.wording import code, with_article
from jitscope.report.frames import Guard

_TENSOR = re.compile(
    r", (?P<type>\w+), DispatchKeySet\((?P<device>\w+)[^)]*\), torch\.(?P<dtype>\w+), .*"
    r"requires_grad=(?P<grad>\w+), size=(?P<size>\[.*?\]), stride=(?P<stride>\[.*?\])"
)
_FIXED = (
    (
        "___check_global_state",
        "Grad mode, autocast, the default dtype and like settings are as before.",
    ),
    ("___check_torch_function_mode_stack", "The same torch function modes are active."),
    ("utils_device.CURRENT_DEVICE", "The default device is as before."),
    ("top_saved_tensors_hooks", "The same saved-tensor hooks are active."),
    ("_get_current_annotation", "The same FX annotation is active."),
    ("check_no_aliasing", "No two input tensors are the same object."),
    ("check_overlapping", "The same inputs share memory as before."),
)
_MARKING = re.compile(r"_dynamo_(\w+)_indices")
_CONTAINS = re.compile(r"(not )?___\w+_contains\((.+?), [LG]\[")
_HASATTR = re.compile(r"hasattr\(.*, '(\w+)'\)")
_TYPE_TEXT = re.compile(r"type=<class '(?:[\w.<>]*\.)?(\w+)'>")


def meaning(guard: Guard) -> str:
    text, subject = guard.code, code(guard.subject)
    if fixed := next((words for mark, words in _FIXED if mark in text), None):
        return fixed
    if marking := _MARKING.search(text):
        kind = marking[1].replace("_", " ")
        if text.startswith("hasattr"):
            return f"No dimension of {subject} is marked {kind}."
        return f"No other dimension of {subject} is marked {kind}."
    match guard.kind:
        case "TENSOR_MATCH" if tensor := _TENSOR.search(text):
            return _tensor_meaning(subject, tensor)
        case "ID_MATCH":
            return _identity_meaning(guard)
        case "TYPE_MATCH":
            named = _TYPE_TEXT.search(text)
            kind = guard.expected.removeprefix("class ") or (named[1] if named else "")
            return _type_meaning(subject, kind)
        case "EQUALS_MATCH" | "TRUE_MATCH" | "FALSE_MATCH":
            return f"{subject} equals {code(re.split(' == | is ', text, maxsplit=1)[-1])}."
        case "NONE_MATCH":
            return f"{subject} is None."
        case "NOT_NONE":
            return f"{subject} is not None."
        case "LENGTH_CHECK" | "DICT_LENGTH" | "TUPLE_ITERATOR_LEN":
            length = "0" if text.startswith("not ") else text.rpartition(" ")[2]
            return f"{subject} is empty." if length == "0" else f"{subject} has length {length}."
        case "DICT_CONTAINS" | "SET_CONTAINS" if found := _CONTAINS.match(text):
            verb = "does not contain" if found[1] else "contains"
            return f"{subject} {verb} {code(found[2])}."
        case "DICT_VERSION":
            return f"{subject} has not been modified."
        case "OBJECT_ALIASING":
            return f"These are one object: {code(guard.readable)}."
    if found := _HASATTR.search(text):
        lacks = text.startswith("not ") or text.endswith("False")
        return f"{subject} has {'no' if lacks else 'an'} attribute {code(found[1])}."
    if ".size(" in text or ".stride(" in text:
        return f"The sizes satisfy {code(guard.readable)}."
    return f"{code(guard.readable)} holds."


def _tensor_meaning(subject: str, tensor: re.Match[str]) -> str:
    noun = "tensor" if tensor["type"] == "Tensor" else tensor["type"]
    size, stride = (tensor[part].replace("None", "any") for part in ("size", "stride"))
    grad = "needs gradients" if tensor["grad"] == "True" else "needs no gradient"
    return (
        f"{subject} is {with_article(tensor['dtype'])} {noun} on {tensor['device']} with size "
        f"{size} and strides {stride}, and {grad}."
    )


def _identity_meaning(guard: Guard) -> str:
    if guard.subject.endswith(".__code__"):
        holder = guard.subject.removesuffix(".__code__")
        whose = guard.expected or "same code as before"
        if holder.endswith(".__func__"):
            return (
                f"The function behind the bound method {code(holder.removesuffix('.__func__'))} "
                f"runs the {whose}. The method object itself is not compared."
            )
        return f"{code(holder)} runs the {whose}. Another function object with that code passes."
    if guard.expected.startswith("bound method"):
        return (
            f"{code(guard.subject)} is the very same {guard.expected} object. Python makes a new "
            "one at each attribute access, so only a stored one passes."
        )
    return f"{code(guard.subject)} is the very same {guard.expected or 'object'}, by identity."


def _type_meaning(subject: str, kind: str) -> str:
    if kind == "method":
        return f"{subject} is a bound method. Python makes a new one at each attribute access."
    return f"{subject} has exactly the type {code(kind)}." if kind else f"{subject} keeps its type."
