"""One check for each exercise."""

from exercises.compilers import (
    few_compiles,
    little_saved,
    matched_attention,
    one_block,
    one_loop,
    single_precision,
    small_graph,
    two_kernels,
    unbroken_clip,
)
from exercises.real_work import alarm, any_length, honest_operator, no_call, one_graph, ships

__all__ = [
    "alarm",
    "any_length",
    "few_compiles",
    "honest_operator",
    "little_saved",
    "matched_attention",
    "no_call",
    "one_block",
    "one_graph",
    "one_loop",
    "ships",
    "single_precision",
    "small_graph",
    "two_kernels",
    "unbroken_clip",
]
