"""Chooses a diagnosis by the break's type in torch's registry."""

import re
from collections.abc import Callable
from itertools import takewhile

from jitscope.analysis.breaks import data_kinds, python_kinds
from jitscope.analysis.breaks.facts import BreakFacts, Diagnosis
from jitscope.analysis.fixes import advise
from jitscope.analysis.wording import first_line

Diagnoser = Callable[[BreakFacts], Diagnosis | None]
"""None means that the facts are not those that the advice was written for."""

_TYPES: dict[Diagnoser, tuple[str, ...]] = {
    data_kinds.branch: ("Data-dependent branching",),
    data_kinds.scalar: (
        "Unsupported Tensor.item() call with capture_scalar_outputs=False",
        "Data dependent operator",
    ),
    data_kinds.float_list: ("Tensor.tolist() with non-integer tensor",),
    data_kinds.one_hot: (
        "Attempted to use `torch.nn.functional.one_hot` with data-dependent output shape",
    ),
    data_kinds.output_size: ("Dynamic shape operator",),
    data_kinds.slice_by_tensor: ("Dynamic slicing with Tensor arguments",),
    python_kinds.untraceable_call: (
        "Failed to trace builtin operator",
        "Attempted to call function marked as skipped",
        "Attempted to inline function marked as skipped",
        "Attempted to inline function marked as skipped (SkipFunctionVariable)",
    ),
    python_kinds.logger: ("logging.Logger method not supported for non-export cases",),
    python_kinds.disabled: (
        "Skip calling `torch.compiler.disable()`d function",
        "Skip inlining `torch.compiler.disable()`d function",
    ),
    python_kinds.explicit: ("Call to `torch._dynamo.graph_break()`",),
    python_kinds.recurrent: ("Attempted to wrap RNN, GRU, or LSTM",),
    python_kinds.new_leaf: (
        "setattr() on Tensor.requires_grad",
        "Unsupported Tensor.requires_grad_() call",
        "Attempted to use tensor creation function with requires_grad=True",
        "Attempted to use `torch.nn.Parameter()` constructor with Dynamo",
    ),
    python_kinds.context_manager: ("Unsupported context manager", "torch.* op returned non-Tensor"),
    python_kinds.deep_copy: ("copy.deepcopy()", "Attempted to copy.deepcopy a tensor"),
    python_kinds.numpy_call: ("attempted to trace numpy function unsupported by PyTorch",),
    python_kinds.sparse: (
        "Attempted to wrap sparse Tensor",
        "Attempted to wrap sparse Tensor with VariableTracker",
    ),
    python_kinds.no_fake: (
        "Operator does not support running with fake tensors",
        "Custom op missing fake impl during tracing",
    ),
    python_kinds.raised: ("Observed exception",),
    python_kinds.comprehension: (
        "C-implemented special method without VariableTracker model",
        "Unsupported method call",
    ),
}
DIAGNOSERS = {name: diagnoser for diagnoser, names in _TYPES.items() for name in names}

_IN_DDP = re.compile(r"torch[/\\]nn[/\\]parallel[/\\]distributed\.py$")
_EMPTY_HINT = re.compile(r"(report|file) an issue|possible to write Dynamo tracing")


def own_diagnosis(facts: BreakFacts) -> Diagnosis | None:
    """A question about a symbol is raised as a plain error, and so has no type."""
    if facts.callee == "deepcopy" and facts.inside_torch:  # It breaks at some call within.
        return python_kinds.deep_copy(facts)
    inner = takewhile(lambda at: at != facts.at, reversed(facts.found.stack))
    if any(_IN_DDP.search(at.file) for at in inner):
        note = "That is in torch, and not in your code."
        return Diagnosis("DDP's own code around the model", advise(note), intended=True)
    diagnoser = DIAGNOSERS.get(facts.found.category, data_kinds.undecided)
    return diagnoser(facts)


def torchs_diagnosis(facts: BreakFacts) -> Diagnosis:
    found = facts.found
    hints = [hint for hint in found.hints if not _EMPTY_HINT.search(hint)][:2]
    _, _, explanation = first_line(found.reason).partition(": ")
    parts = [f"Torch says: “{explanation}”"] if explanation else []
    parts += [f"Torch's hint, not tried: “{' '.join(hint.split())}”" for hint in hints]
    return Diagnosis(f"{facts.what} (“{first_line(found.category)}”)", advise(" ".join(parts)))
