"""The ways around a fault that are worth trying, given where it is."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from jitscope.report.findings import Fix
from jitscope.report.numbers import Fault

EMULATION = {"emulate_precision_casts": True}

_FOR_KERNELS: tuple[tuple[str, object, str], ...] = (
    ("inplace_buffers", False, "so that no kernel overwrites its input"),
    ("max_fusion_size", 1, "so that loops are not fused"),
    ("cpp.simdlen", 1, "so that C++ loops are not vectorised"),
    ("allow_buffer_reuse", False, "so that no memory is used twice"),
)


@dataclass(frozen=True)
class Workaround:
    """It is tried with these Inductor `settings`, those for `autograd`, or another `backend`."""

    fix: Fix
    settings: Mapping[str, Any] = field(default_factory=dict)
    backend: str = ""
    autograd: Mapping[str, Any] = field(default_factory=dict)


def with_settings(backend: Any, settings: Mapping[str, Any]) -> Any:
    """Inductor's backend carries its settings to a backward that is compiled later."""
    if not is_inductor(backend):
        return backend
    varied = copy.copy(backend)
    varied.config = {**backend.config, **settings, "triton.cudagraphs": False}
    return varied


def is_inductor(backend: Any) -> bool:
    return isinstance(backend, torch._TorchCompileInductorWrapper)


def workarounds(
    fault: Fault, settings: Mapping[str, Any], *, has_autocast: bool
) -> Iterator[Workaround]:
    """The narrowest first."""
    if fault.cause in ("undeclared_write", "wrong_fake") or fault.stage == "cache":
        return
    if has_autocast and fault.stage in ("aot", "backend") and not fault.cause:
        code = 'torch._functorch.config.backward_pass_autocast = "off"'
        fix = Fix(f"Set `{code}`, if you call `backward()` outside autocast.", code)
        yield Workaround(fix, autograd={"backward_pass_autocast": "off"})
    if fault.cause == "dropped_cast":
        yield _setting("emulate_precision_casts", True, "so that Inductor keeps such casts")
        return
    if fault.cause == "pass" and settings.get(fault.name):
        own = f"`{fault.detail}`" if fault.detail else "your pass"
        text = f"Correct {own}, or take it out of `{fault.name}`."
        yield Workaround(Fix(text), {fault.name: None})
    elif fault.cause == "pass" and fault.name:
        if "disabled_passes" in torch._inductor.config._config:
            yield _setting("disabled_passes", fault.name, "which skips that pass")
        yield _setting("pattern_matcher", False, "so that no pattern is replaced")
    elif fault.stage == "generated":
        yield from (_setting(*each) for each in _FOR_KERNELS)
    if fault.stage not in ("guards", "trace"):
        text = 'Compile with `backend="aot_eager"`, which gives up Inductor\'s speed.'
        yield Workaround(Fix(text), backend="aot_eager")


def _setting(name: str, value: object, effect: str) -> Workaround:
    code = f"torch._inductor.config.{name} = {value!r}"
    return Workaround(Fix(f"Set `{code}`, {effect}.", code), {name: value})
