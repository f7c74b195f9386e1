"""Checks single operators: a decomposition against ATen, a custom one against its schema."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import sympy
import torch
from torch.utils._pytree import tree_leaves, tree_map

from jitscope.hooks.callables import is_operator
from jitscope.probes.graphs.describe import example_value, target_text
from jitscope.replay.builds import Build, Decomposition
from jitscope.replay.copies.collecting import is_equal
from jitscope.replay.locating.values import Bench
from jitscope.replay.numbers import tolerance
from jitscope.replay.numbers.judge import Judge
from jitscope.replay.numbers.referee import Referee
from jitscope.replay.numbers.watching import is_dense, is_random, tensors_in
from jitscope.replay.programs import Program
from jitscope.report.numbers import Fault, NodeError

_MOST_CONFIRMED = 12


def undeclared_write(bench: Bench, program: Program) -> Fault | None:
    """A custom operator that changes an argument, though its schema says that it does not."""
    given: list[tuple[Any, Any]] = []
    culprits: list[Any] = []

    def before(node: Any, operands: list[Any]) -> None:
        is_watched = _claims_to_be_pure(program.forms[node][0])
        given[:] = [(each, each.clone()) for each in tensors_in(operands) if is_watched]

    def after(node: Any, _value: Any) -> None:
        if any(not is_equal(now.nan_to_num(), then.nan_to_num()) for now, then in given):
            culprits.append(node)

    bench.run(program, before=before, after=after)
    for node in culprits[:1]:
        name = _schemas(program.forms[node][0])[0].name
        return Fault("aot", "undeclared_write", name, places=(program.place(node),), is_exact=True)
    return None


def wrong_fake(bench: Bench, program: Program) -> Fault | None:
    """A custom operator whose results are not of the kind that its fake implementation gave."""
    faults: list[Fault] = []

    def after(node: Any, value: Any) -> None:
        if _is_custom(target := program.forms[node][0]):
            fakes = tree_leaves(example_value(node))
            pairs = zip(fakes, tree_leaves(value), strict=False)
            for detail in filter(None, (_unlike(*each) for each in pairs if is_dense(each[1]))):
                name, places = _schemas(target)[0].name, (program.place(node),)
                faults.append(Fault("aot", "wrong_fake", name, detail, places, is_exact=True))

    bench.run(program, after=after)
    return next(iter(faults), None)


def _unlike(fake: Any, real: Any) -> str:
    if not isinstance(fake, torch.Tensor):
        return ""
    if fake.dtype != real.dtype:
        return f"dtype {real.dtype}, but its fake implementation says {fake.dtype}".replace(
            "torch.", ""
        )
    if not all(type(each) is int for each in (*fake.shape, *fake.stride())):
        return ""
    if fake.shape != real.shape:
        return f"shape {list(real.shape)}, but its fake implementation says {list(fake.shape)}"
    steps = zip(real.shape, real.stride(), fake.stride(), strict=True)
    if any(size > 1 and own != told for size, own, told in steps):
        return (
            f"strides {list(real.stride())}, but its fake implementation says {list(fake.stride())}"
        )
    return ""


def _is_custom(target: Any) -> bool:
    schemas = _schemas(target)
    return bool(schemas) and not schemas[0].name.startswith(("aten::", "prims::"))


def _claims_to_be_pure(target: Any) -> bool:
    return _is_custom(target) and not any(each.is_mutable for each in _schemas(target))


def _schemas(target: Any) -> list[Any]:
    if not is_operator(target):
        return []
    target = (
        getattr(target, "_opoverload", target)
        if isinstance(target, torch.library.CustomOpDef)
        else target
    )
    if isinstance(target, torch._ops.OpOverloadPacket):
        return list(target._schemas.values())
    return [target._schema] if isinstance(target, torch._ops.OpOverload) else []


def wrong_decomposition(bench: Bench, build: Build) -> tuple[Fault, NodeError] | None:
    """Each is given the very values that it had, so an earlier error cannot blame a later one."""
    joint, whole = build.joint[0], build.with_dead_code
    if whole is None or len(whole.inputs) != len(bench.inputs):
        return None
    values: dict[Any, Any] = {}
    bench.run(whole, after=lambda node, value: values.update({node: _snapshot(value)}))
    sizes = _sizes(whole, bench)

    def resolved(value: Any) -> Any:
        if isinstance(value, sympy.Expr):
            return (
                int(number) if (number := value.xreplace(sizes)) == int(number) else float(number)
            )
        return values[value] if isinstance(value, torch.fx.Node) else value

    judge = Judge(functools.partial(bench.run, joint))
    suspects = (
        (each, *found)
        for each in build.decompositions
        for found in _wrong_results(bench, each, resolved)
        if found[0] in joint.forms
    )
    for _, (each, node, right) in zip(range(_MOST_CONFIRMED), suspects, strict=False):
        # Some leave a result that nobody reads, such as a statistic in inference, unlike ATen's.
        cured = bench.run(joint, after=_substitute(node, right))
        if judge.glance(cured).differs:
            place = joint.place(node)
            name = target_text(each.operator)
            fault = Fault("aot", "decomposition", name, places=(place,), is_exact=True)
            gap = tolerance.gap(right, values[node], tolerance.usual(right))
            return fault, NodeError(place, gap.relative)
    return None


def _substitute(node: Any, value: Any) -> Callable[[Any, Any], Any]:
    return lambda each, own: torch.empty_like(own).copy_(value) if each is node else None


def _snapshot(value: Any) -> Any:
    """A graph's last nodes write into its inputs."""
    return value.clone() if is_dense(value) and value._base is None else value


def _wrong_results(
    bench: Bench, call: Decomposition, resolved: Callable[[Any], Any]
) -> Iterator[tuple[Any, Any]]:
    """Each result's node, with ATen's value for it."""
    operator = call.operator
    if "empty" in str(operator) or operator._schema.is_mutable:
        return
    try:
        args, kwargs, results = tree_map(resolved, (call.args, call.kwargs, call.result))
        with bench.surroundings():
            state = torch.get_rng_state()
            right = tree_leaves(operator(*args, **kwargs))
            if is_random(operator) and not torch.equal(state, torch.get_rng_state()):
                return
    except (KeyError, TypeError, RuntimeError):  # Not all of it is in the graph.
        return
    for place, (node, own, want) in enumerate(
        zip(tree_leaves(call.result), tree_leaves(results), right, strict=False)
    ):
        if not (is_dense(own) and is_dense(want)) or tolerance.mismatch(want, own):
            continue
        if not tolerance.gap(want, own, tolerance.strict(want)).beyond:
            continue
        referee = Referee(jitter=1)
        with bench.surroundings(), referee, contextlib.suppress(RuntimeError):
            want = tree_leaves(operator(*args, **kwargs))[place]
        exact = referee.exact(want)
        if not tolerance.is_rounding(want, own, exact, tolerance.noise(want, exact)):
            yield node, want


def _sizes(program: Program, bench: Bench) -> dict[Any, int]:
    sizes: dict[Any, int] = {}
    for node, value in zip(program.inputs, bench.inputs, strict=True):
        example = node.meta.get("val")
        pairs = (
            zip(example.shape, value.shape, strict=True) if is_dense(value) else [(example, value)]
        )
        sizes |= {a.node.expr: b for a, b in pairs if isinstance(a, torch.SymInt)}
    return sizes
