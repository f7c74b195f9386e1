"""What a user can do about a break in a library's code, which is not theirs to edit."""

import re

from jitscope.analysis.breaks.facts import BreakFacts
from jitscope.analysis.fixes import Advice, advise, by_code
from jitscope.analysis.wording import code, short_path, short_place
from jitscope.report.findings import Fix
from jitscope.report.frames import Break, ModuleCall

_ROPE = (
    "Choose a `rope_type` that does not change with the length, such as `linear` or `yarn`, "
    "which changes the model's values."
)
_DYNAMIC_ROPE = (
    "If no input is longer than `max_position_embeddings`, set the `rope_type` to `default`, which "
    "gives the same values there. Otherwise `linear` or `yarn` has no branch, but other values."
)
_EXPERTS = "Set the config's `experts_implementation` to `batched_mm`, which has no loop on data."


def place_in_library(facts: BreakFacts) -> str:
    where = f"{code(facts.at.function)} at {short_place(facts.at)}"
    module = _own_module(facts.found)
    if module is None:
        return where
    return f"{code(module.path)} ({code(module.module_class)}, {where})"


def for_library(facts: BreakFacts, advice: Advice) -> Advice:
    """Of the fixes for this kind of break, only the settings are left."""
    settings = [fix for fix in advice.fixes if fix.code]
    fixes = advise("", *settings, _option(facts), _disabling(facts)).fixes
    note = f"The line is in {code(_package(facts))}."
    return Advice(note if fixes else f"{note} No setting is known to remove this break.", fixes)


def _package(facts: BreakFacts) -> str:
    return short_path(facts.at.file).replace("\\", "/").partition("/")[0].removesuffix(".py")


def _option(facts: BreakFacts) -> str | None:
    if _package(facts) != "transformers":
        return None
    if facts.at.function in ("dynamic_frequency_update", "longrope_frequency_update"):
        return _DYNAMIC_ROPE if facts.at.function.startswith("dynamic") else _ROPE
    # The decorator that swaps the implementation is on the stack only if the model has one.
    is_swappable = any(re.search(r"integrations.moe\.py$", at.file) for at in facts.found.stack)
    return _EXPERTS if is_swappable else None


def _own_module(found: Break) -> ModuleCall | None:
    """The innermost module around it, unless that is the whole model."""
    return found.modules[-1] if len(found.modules) > 1 else None


def _disabling(facts: BreakFacts) -> Fix | None:
    """It leaves one break, so it pays only if the module has several."""
    module = _own_module(facts.found)
    if module is None or facts.found.effect == "error":
        return None
    if module.home.partition(".")[0] != _package(facts):
        return None
    kind = module.module_class
    inside = [b for b in facts.report.breaks if any(m.module_class == kind for m in b.modules)]
    if len(inside) < 2 or not all(map(str.isidentifier, (kind, *module.home.split(".")))):
        return None
    python = f"{kind}.forward = torch.compiler.disable({kind}.forward)"
    text = f"Leave that module to Python, for one break in place of {len(inside)}: {code(python)}."
    return by_code(text, f"from {module.home} import {python.partition('.')[0]}\n{python}")
