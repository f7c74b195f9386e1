"""Finds every guard of a cache entry that a frame fails. Torch stops at the first."""

import ast
import json
import os
import re
from collections.abc import Iterator
from typing import Any

import torch
from msgspec.structs import replace

from jitscope.hooks import compat
from jitscope.hooks.naming import describe
from jitscope.hooks.peek import ABSENT, UNKNOWN, is_a, is_known
from jitscope.probes.dynamo.guard_tree import Annotator, checks_of, children_of
from jitscope.probes.dynamo.guard_values import GuardScope
from jitscope.report.frames import RecompileReason
from jitscope.report.hiding import variables
from jitscope.report.privacy import without_home
from jitscope.traces.guard_text import TENSOR, Check, global_settings, subject_of
from jitscope.traces.names import in_user_terms, without_scope

_CONSTANT_KINDS = {"EQUALS_MATCH", "NONE_MATCH", "TRUE_MATCH", "FALSE_MATCH"}
_ASPECTS = {
    "ID_MATCH": "identity",
    "TYPE_MATCH": "type",
    "LENGTH_CHECK": "length",
    "DICT_LENGTH": "length",
    "DICT_CONTAINS": "membership",
    "SET_CONTAINS": "membership",
    "NOT_NONE": "value",
}
"""Kinds whose C++ check is stateless and runs no code of the user's."""


class Comparison:
    def __init__(self, guard_manager: Any, frame: Any, annotator: Annotator) -> None:
        self._root = guard_manager.root
        self._aliasing_sources = compat.distinct_tensor_sources(guard_manager)
        self._scope = GuardScope(guard_manager, frame.f_locals)
        self._annotator = annotator

    def failures(self) -> list[RecompileReason]:
        found = [*self._ambient(), *self._below(self._root), *self._aliasing()]
        reshaped = {r.subject for r in found if r.aspect in ("rank", "type", "missing")}
        for leaf in self._root.get_epilogue_lambda_guards():
            for check in checks_of(leaf):
                if subject_of("", check.code) not in reshaped:
                    found += self._condition(check)
        # Torch 2.11 guards a float twice, as a number and as the tensor that carries it.
        found.sort(key=lambda reason: "___as_tensor" in reason.guard)
        changes: dict[object, RecompileReason] = {}
        for reason in found:
            changes.setdefault((reason.subject, reason.aspect, reason.old, reason.new), reason)
        return list(changes.values())

    def _reason(
        self, check: Check, subject: str, aspect: str, old: object, new: object, text: str = ""
    ) -> RecompileReason:
        return RecompileReason(
            without_home(text or without_scope(check.code)),
            old=None if old is None else str(old),
            new=None if new is None else str(new),
            subject=subject,
            aspect=aspect,
            location=self._annotator.location(check),
        )

    def _ambient(self) -> Iterator[RecompileReason]:
        for leaf in self._root.get_leaf_guards():
            check = checks_of(leaf)[0]
            if check.kind == "GLOBAL_STATE" and "{" in check.code:
                old = global_settings(json.loads(check.code[check.code.index("{") :]))
                state = torch._C._dynamo.guards.GlobalStateGuard()
                new = global_settings(json.loads(state.__getstate__()))
                for name in (name for name in old if old[name] != new.get(name)):
                    text = f"GLOBAL_STATE changed: {name}"
                    yield self._reason(check, name, "global_state", old[name], new.get(name), text)

    def _below(self, parent: Any) -> Iterator[RecompileReason]:
        for manager in children_of(parent):
            source = manager.get_source()
            value = self._scope.value(source)
            leaves = manager.get_leaf_guards()
            if value is ABSENT:
                check = checks_of(leaves[0])[0] if leaves else Check("", source, "")
                yield self._reason(check, in_user_terms(source), "missing", "present", "absent")
                continue
            failed = [r for leaf in leaves for r in self._leaf(leaf, source, value)]
            replaced = [r for r in failed if r.aspect in ("identity", "type")]
            # What lies inside another object differs as a matter of course.
            yield from replaced[:1] or failed
            if not replaced:
                shorter = any(r.aspect == "length" for r in failed)
                yield from (r for r in self._below(manager) if not shorter or r.aspect != "missing")

    def _leaf(self, leaf: Any, source: str, value: Any) -> Iterator[RecompileReason]:
        if value is UNKNOWN:
            return
        check, subject = checks_of(leaf)[0], in_user_terms(source)
        if check.kind == "TENSOR_MATCH":
            yield from self._tensor(check, source, value)
        elif check.kind == "OBJECT_ALIASING":
            first, _, second = check.code.partition(" is ")
            pair = self._scope.value(first), self._scope.value(second)
            if all(map(is_known, pair)) and pair[0] is not pair[1]:
                both = f"{in_user_terms(first)}, {in_user_terms(second)}"
                yield self._reason(check, both, "aliasing", "the same object", "different objects")
        elif check.kind in _CONSTANT_KINDS and not leaf(value):
            old = re.split(" == | is ", check.code.removeprefix(source), maxsplit=1)[-1]
            numeric = type(value) in (int, float) and _type_of_literal(old) is type(value)
            aspect = type(value).__name__ if numeric else "value"
            reason = self._reason(check, subject, aspect, old, _described(source, value))
            yield replace(reason, source=source if numeric else "")
        elif check.kind in _ASPECTS:
            runs_user_code = check.kind == "LENGTH_CHECK" and not _has_length(value)
            if not runs_user_code and not leaf(value):
                aspect = _ASPECTS[check.kind]
                yield self._reason(check, subject, aspect, *self._old_and_new(check, value))

    def _old_and_new(self, check: Check, value: Any) -> tuple[object, object]:
        match _ASPECTS[check.kind]:
            case "identity":
                return self._annotator.expected_object(check), describe(value)
            case "type":
                return self._annotator.expected_object(check), describe(type(value))
            case "length":
                old = 0 if check.code.startswith("not ") else check.code.rpartition(" ")[2]
                return old, len(value) if _has_length(value) else None
            case "membership":
                return (
                    ("absent", "present")
                    if check.code.startswith("not ")
                    else ("present", "absent")
                )
        return "not None", "None"

    def _tensor(self, check: Check, source: str, tensor: Any) -> Iterator[RecompileReason]:
        expected = TENSOR.search(check.code)
        if expected is None:
            return
        subject = in_user_terms(source)

        def differs(aspect: str, old: object, new: object, where: str = "") -> RecompileReason:
            text = f"tensor '{without_scope(source)}' {aspect} mismatch{where}"
            return self._reason(
                check, subject, aspect, old, new, f"{text}. expected {old}, actual {new}"
            )

        if type(tensor).__name__ != expected["type"]:
            yield differs("type", expected["type"], type(tensor).__name__)
            return
        with torch._C.DisableTorchFunction():
            dense = tensor.layout is torch.strided and not tensor.is_nested
            actual = {"dtype": tensor.dtype, "requires_grad": tensor.requires_grad}
            size, stride = (tensor.size(), tensor.stride()) if dense else (None, None)
            device = tensor.device
        for aspect, new in actual.items():
            if str(new) != expected[aspect]:
                yield differs(aspect, expected[aspect], new)
        old_device = expected["keys"].partition(",")[0].lower()
        if old_device in ("cpu", "cuda", "meta", "xpu", "mps") and old_device != device.type:
            yield differs("device", old_device, device.type)
        if size is None or stride is None:
            return
        old_size, old_stride = (ast.literal_eval(expected[key]) for key in ("size", "stride"))
        if len(old_size) != len(size):
            yield differs("rank", len(old_size), len(size))
            return
        resized = _mismatches(old_size, size)
        for index in resized:
            reason = differs("size", old_size[index], size[index], f" at index {index}")
            yield replace(reason, subject=f"{subject}.size({index})", source=source)
        moved = _mismatches(old_stride, stride)
        # Strides follow from sizes, so after a resize only another order of them is news.
        if moved and (not resized or _reordered(old_stride, stride, old_size, size)):
            at = moved[0]
            text = differs("stride", old_stride[at], stride[at], f" at index {at}").guard
            yield self._reason(check, subject, "stride", tuple(old_stride), stride, text)

    def _aliasing(self) -> Iterator[RecompileReason]:
        seen: dict[int, str] = {}
        for source in self._aliasing_sources:
            tensor = self._scope.value(source)
            if is_a(tensor, torch.Tensor) and seen.setdefault(id(tensor), source) != source:
                pair = [seen[id(tensor)], source]
                text = f"Duplicate tensors found: {[without_scope(each) for each in pair]}"
                both = ", ".join(map(in_user_terms, pair))
                check = Check("NO_TENSOR_ALIASING", text, "")
                yield self._reason(check, both, "aliasing", "different tensors", "the same tensor")

    def _condition(self, check: Check) -> Iterator[RecompileReason]:
        if self._scope.holds(check.code) is not False:
            return
        operands = self._scope.operands(check.code)
        source, value = next(iter(operands.items()))
        constant = check.code.removeprefix(f"{source} == ")
        if check.code.startswith(f"2 <= {source}") and ".size()" in source and value in (0, 1):
            yield self._reason(check, in_user_terms(source), "size", "2 or more", value)
        elif len(operands) == 1 and _type_of_literal(constant) in (int, float):
            aspect = "size" if ".size()" in source else type(value).__name__
            yield self._reason(check, in_user_terms(source), aspect, constant, describe(value))
        else:
            new = ", ".join(f"{in_user_terms(s)} = {describe(v)}" for s, v in operands.items())
            old = in_user_terms(check.code)
            yield self._reason(check, in_user_terms(source), "condition", old, new)


def _described(source: str, value: object) -> str | None:
    """A value of the environment's is given as its label, as it is in the guard that it fails."""
    if type(value) is not str and type(value) is not bytes:
        return describe(value)
    label = variables.label_at(source, os.fsdecode(value))
    return f"{'b' * (type(value) is bytes)}{label!r}" if label else describe(value)


def _has_length(value: object) -> bool:
    length = getattr(type(value), "__len__", None)
    return length is not None and not hasattr(length, "__code__")


def _type_of_literal(text: str) -> type | None:
    try:
        return type(ast.literal_eval(text))
    except (ValueError, SyntaxError):
        return None


def _mismatches(expected: list[int | None], actual: tuple[int, ...]) -> list[int]:
    return [at for at, old in enumerate(expected) if old is not None and old != actual[at]]


def _reordered(old: list[Any], new: tuple[int, ...], *sizes: Any) -> bool:
    axes = [a for a in range(len(old)) if old[a] is not None and all(s[a] != 1 for s in sizes)]
    return sorted(axes, key=lambda axis: old[axis]) != sorted(axes, key=lambda axis: new[axis])
