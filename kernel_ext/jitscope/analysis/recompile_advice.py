"""What to do about a recompile, from the kind of guard that failed."""

import re

from msgspec.structs import replace

from jitscope.analysis import symbols
from jitscope.analysis.fixes import (
    Advice,
    advise,
    by_code,
    by_dynamic_source,
    by_dynamic_sources,
    by_setting,
)
from jitscope.analysis.links import files_of_kind
from jitscope.analysis.recompile_causes import (
    CACHE,
    SIZE,
    is_another_function,
    is_mode_switch,
    is_optional,
    is_tiny,
    settles,
    starts_decoding,
    summary,
)
from jitscope.analysis.wording import code, listed, place
from jitscope.report.data import ReportData
from jitscope.report.findings import Fix
from jitscope.report.frames import Frame, RecompileReason

_LEARNING_RATE = re.compile(r"param_groups\[\d+\]\['lr'\]")
_NOTES_AND_FIXES = {
    "dtype": (
        "Each dtype needs its own graph.",
        "Convert {it} before the call, as with `.float()`.",
    ),
    "stride": (
        "Kernels are generated for one memory layout, and this one differs, as after a transpose "
        "or a slice.",
        "Call `.contiguous()` on {it} before the call.",
    ),
    "rank": (
        "The number of dimensions is never dynamic.",
        "Reshape {it} to one rank before the call.",
    ),
    "device": ("Each device needs its own graph.", "Move {it} to one device before the call."),
    "requires_grad": (
        "An input that needs gradients has a graph of its own. Both stay cached, so this is "
        "expected once, as when blocks are compiled one by one.",
        "Only if no gradient should reach what made {it}, call `.detach()` on it before the call.",
    ),
    "dispatch_keys": (
        "{it} is another kind of tensor, as under `inference_mode` or on another device.",
        "Make the inputs of every call the same way.",
    ),
    "length": (
        "Dynamo unrolls containers, so each length needs its own graph.",
        "Keep the length of {it} fixed, or stack its items into one tensor.",
    ),
    "type": ("Dynamo specialises on types.", "Pass {it} as the same type each time."),
    "value": (
        "Dynamo treats {it} as a constant, so each value needs its own graph. That is fine for a "
        "few values.",
        "For many, decide outside the compiled function, and pass in a tensor.",
    ),
    "identity": (
        "The graph is tied to the identity of {it}, so each object needs its own. That is fine "
        "for a few.",
        "For many, pass the same object each time, or call it outside the compiled function.",
    ),
    "membership": (
        "Dynamo specialises on what {it} contains.",
        "Give it the same keys on every call.",
    ),
    "missing": ("The earlier graph read {it}.", "Give it the same structure on every call."),
    **dict.fromkeys(
        ("arguments", "keywords"),
        ("Each set of arguments needs its own graph.", "Pass the same ones on every call."),
    ),
    "aliasing": (
        "Dynamo specialises on which inputs are one object.",
        "Pass a `.clone()` in place of the second use.",
    ),
    "condition": (
        "The traced code depended on this condition, through a branch or a kernel choice. Each "
        "side of it needs one graph.",
        "Keep sizes on one side, or remove the branch on the size.",
    ),
    "backend": (
        "The function was compiled with another backend or other options, which never share "
        "graphs.",
        "Call `torch.compile` once and keep the result.",
    ),
    "freed": (
        "The earlier graph was tied to an object that no longer exists.",
        "Make that object once, outside the loop, and keep it.",
    ),
    "global_state": (
        "Each setting needs its own graph, as training and `no_grad` evaluation do. Both stay "
        "cached, so this is expected and does not repeat.",
        "",
    ),
    "other": ("Compare the guard with the values of this call. The Guards tab shows its line.", ""),
}
_EQUAL_SIZES = re.compile(r"\S+\.size\(\d+\) == \S+\.size\(\d+\)")
_NO_DUCK_SIZING = "torch.fx.experimental._config.use_duck_shape = False"
_OWN_SYMBOLS = by_code(
    f"If it does not, set {code(_NO_DUCK_SIZING)}.",
    f"import torch.fx.experimental._config\n{_NO_DUCK_SIZING}",
)
_NEVER_DYNAMIC = "With `dynamic=False` nothing becomes a symbol, so every new value recompiles."
_DROP_STATIC = "Leave out `dynamic=False`."
_ONLY_ONE = "A fix saves only this one compile."
_ALL_DYNAMIC = replace(
    by_setting("assume_static_by_default", "", value=False),
    text="Compile with `dynamic=True`, which makes every size dynamic.",
)


def explained(reason: RecompileReason, frame: Frame, report: ReportData) -> RecompileReason:
    return replace(
        reason, summary=summary(reason, frame), advice=str(advice_for(reason, frame, report))
    )


def advice_for(reason: RecompileReason, frame: Frame, report: ReportData) -> Advice:
    advice = _for_own_values(reason, frame, report)
    if advice.fixes and _is_dispatch(frame, report):
        return Advice("That is torch's own code around a call, and has no graph to compile again.")
    if not advice.fixes or not _is_inside_a_library(frame, report):
        return advice
    note = (
        "This library function is compiled on its own only because of a graph break, so mend the "
        "breaks first."
    )
    return Advice(note, (_ALL_DYNAMIC,) if _ALL_DYNAMIC in advice.fixes else ())


def _is_dispatch(frame: Frame, report: ReportData) -> bool:
    is_torchs = frame.location is None or frame.location.file in files_of_kind(report, "torch")
    return (
        frame.function.endswith("call_impl")
        and is_torchs
        and frame.outcome == "compiled"
        and (not any(graph.frame == frame.id for graph in report.graphs))
    )


def _is_inside_a_library(frame: Frame, report: ReportData) -> bool:
    """Whether its arguments come from a library, and so are not the user's to change."""
    is_entry = not frame.resumed_at and any(
        entry.location == frame.location and (frame.label.startswith("0/") or not frame.stands_for)
        for entry in report.entry_points
    )
    is_entry |= bool(report.logs) and frame.label.startswith("0/")  # It names no entry point.
    libraries = files_of_kind(report, "library")
    is_librarys = frame.location is not None and frame.location.file in libraries
    return is_librarys and bool(report.breaks) and not is_entry


def _for_own_values(reason: RecompileReason, frame: Frame, report: ReportData) -> Advice:
    it = code(reason.subject) if reason.subject else "the value"
    if is_mode_switch(reason):
        return advise(
            "One graph for training and one for evaluation is expected. Both stay cached."
        )
    if is_optional(reason):
        return advise("One graph with that tensor and one without is expected. Both stay cached.")
    if _shared_a_symbol(reason, frame):
        note = (
            "Sizes that are equal when they become dynamic share one symbol, whether or not the "
            "code needs them to be equal."
        )
        return advise(note, _OWN_SYMBOLS)
    if is_another_function(reason, frame):
        return advise(
            "These functions have one decorator, whose wrapper Dynamo takes for one function. They "
            "all count toward one recompile limit."
        )
    if starts_decoding(reason, frame):
        return advise(
            "That is a prompt followed by single tokens. One graph for each is expected, since a "
            "size of 1 always gets its own, and both stay cached."
        )
    if _LEARNING_RATE.search(reason.subject):
        note = "A scheduler's step changes it. As a Python float it is a constant of the graph."
        if settles(reason, frame):
            note = (
                "A scheduler's step changes it. It is now a graph input, so this is expected once."
            )
        return advise(note, "Give the optimizer `lr=torch.tensor(...)`, which is changed in place.")
    if reason.aspect == "size":
        return _for_size(reason, frame, report)
    if reason.aspect == "int":
        return _for_int(reason, frame, it, report)
    if reason.aspect == "float":
        return _for_float(reason, frame, it)
    note, fix = _NOTES_AND_FIXES.get(reason.aspect, _NOTES_AND_FIXES["other"])
    return advise(note.format(it=it), fix.format(it=it))


def _shared_a_symbol(reason: RecompileReason, frame: Frame) -> bool:
    """A stride follows from the sizes, so its guard fails with theirs, and may come first."""
    reasons = frame.recompile_reasons if ".stride(" in (reason.old or "") else (reason,)
    return reason.aspect == "condition" and any(
        _EQUAL_SIZES.fullmatch(each.old or "") for each in reasons
    )


def made_constant(reason: RecompileReason, frame: Frame, report: ReportData) -> str:
    """The line that did so, if Dynamo began with a symbol."""
    symbol = symbols.symbol_of(reason.subject, frame, report)
    at = symbols.users_line(symbol.replaced_at, report) if symbol and symbol.is_constant else None
    return place(at, report) if at else ""


def _for_size(reason: RecompileReason, frame: Frame, report: ReportData) -> Advice:
    size = SIZE.fullmatch(reason.subject)
    if not size:
        return advise("", "Keep this size fixed.", _ALL_DYNAMIC)
    tensor = size["tensor"]
    if is_tiny(reason):
        covers = " This graph covers every size from 2 up." if settles(reason, frame) else ""
        note = f"Sizes 0 and 1 always get a graph of their own, even with `dynamic=True`.{covers}"
        if reason.new in ("0", "1"):
            return advise(f"{note} It stays cached.", "To save it, pad or drop such an input.")
        return advise(note, "Warm up with a size of at least 2, and pad smaller inputs.")
    if CACHE.search(tensor) and settles(reason, frame):
        return advise(
            "A cache grows with each token. Its size is now dynamic, so this is expected once."
        )
    mark = _marking(reason, frame, report)
    pad = f"Pad {code(tensor)} to a few fixed sizes."
    if settles(reason, frame):
        note = f"That size is now dynamic, so other sizes reuse this graph. {_ONLY_ONE}"
        return advise(note, mark, _ALL_DYNAMIC)
    if line := made_constant(reason, frame, report):
        note = f"Dynamo made that size a symbol, but {line} needs the exact number."
        return advise(note, "Change that line to work for any size.", pad)
    if frame.never_dynamic:
        return advise(_NEVER_DYNAMIC, _DROP_STATIC, mark, pad)
    return advise(
        "That size stays static, as a parameter's does, so every new size recompiles.", mark, pad
    )


def _marking(reason: RecompileReason, frame: Frame, report: ReportData) -> Fix:
    """Sizes that changed alike are marked together: torch raises if one meets a static twin."""
    alike = (e for e in frame.recompile_reasons if (e.old, e.new) == (reason.old, reason.new))
    sizes = {
        (size["tensor"], size["dimension"]): each.source
        for each in (reason, *alike)
        if each.aspect == "size" and (size := SIZE.fullmatch(each.subject))
    }
    calls = listed((code(f"torch._dynamo.mark_dynamic({name}, {at})") for name, at in sizes), 4)
    sources = [(source, at) for (_, at), source in sizes.items()]
    return by_dynamic_sources(f"Call {calls} before the first call.", sources, report)


def _for_int(reason: RecompileReason, frame: Frame, it: str, report: ReportData) -> Advice:
    if settles(reason, frame):
        note = f"{it} is now a symbolic int, so other values reuse this graph. {_ONLY_ONE}"
        return advise(note, _ALL_DYNAMIC)
    if line := made_constant(reason, frame, report):
        note = f"Dynamo made {it} a symbol, but {line} needs the exact number."
        return advise(note, "Change that line, or move it outside the compiled function.")
    if frame.never_dynamic:
        return advise(_NEVER_DYNAMIC, _DROP_STATIC)
    if "." in reason.subject or reason.guard.startswith("G["):
        note = (
            "An int that is a module's attribute or a global is a constant to Dynamo, so every "
            "new value recompiles."
        )
        keep = f"Keep {it} in a tensor, or update and use it outside the compiled function."
        symbolic = by_dynamic_source("", reason.source, "", report)
        text = f"Make it a symbol, with {code(symbolic.code)}."
        return advise(note, keep, replace(symbolic, text=text) if symbolic.code else None)
    return advise(f"{it} stays a constant, so every new value recompiles.", _ALL_DYNAMIC)


def _for_float(reason: RecompileReason, frame: Frame, it: str) -> Advice:
    if settles(reason, frame):
        note = f"{it} is now a graph input, so other values reuse this graph. {_ONLY_ONE}"
        return advise(note, "Pass it as a 0-dimensional tensor.")
    note = (
        f"{it} stays a constant, so every new value recompiles: it is used where an operator needs "
        "a Python number, such as `alpha=`, or in a branch."
    )
    plain = "Use it in plain tensor arithmetic, such as `a + b * value`."
    return advise(note, plain, "Pass a 0-dimensional tensor.")
