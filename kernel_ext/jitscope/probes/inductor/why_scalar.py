"""Why Inductor left a loop nest scalar, read from the variables of its `select_tiling`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.report.record import NodeId
from jitscope.sequences import unique

Explanation = tuple[str, str, tuple[NodeId, ...]]
"""The reason, the advice, and the nodes at fault, unless that is all of the loop's."""

_UNKNOWN = "Inductor's reason is not known."
_OVERRULE = (
    "`--option cpp.enable_tiling_heuristics=False` vectorises it anyway, which may well be slower."
)
_INDEX_PLACE = {"load": 2, "store": 2, "index_expr": 1, "value_expr": 1}
"""Which argument of such a step is its index."""


def why_scalar(proxy: Any, choice: Mapping[str, Any], origins: IrOrigins) -> Explanation:
    """`choice` is empty if Inductor did not get as far as choosing."""
    if not proxy.picked_vec_isa:
        return _no_vectors(), "", ()
    if "all_dtypes" not in choice:
        return _UNKNOWN, "", ()
    steps = list(_steps(choice["loop_bodies"]))
    if "tiling_factor" not in choice:
        return _by_dtype(choice, steps, origins)
    total, awkward = choice.get("op_num"), choice.get("non_contig_indexing_op_num")
    share = choice.get("ratio_threshold") or getattr(
        choice.get("stats"), "OVERHEAD_RATIO_THRESHOLD", None
    )
    if not (total and share) or awkward is None:
        return _UNKNOWN, "", ()
    if awkward >= (most := choice["quantity_threshold"]) or awkward / total >= share:
        reason = (
            f"Its loads, stores or indices are not contiguous in {awkward} of {total} operations, "
            f"and Inductor gives up from {share:.0%}, or from {most} of them."
        )
        return reason, _OVERRULE, _nodes(_strided(choice), origins)
    size, factor = choice["call_ranges"][choice["tiling_indices"][0]], choice["tiling_factor"]
    if not choice["reduction_group"] and size.is_number and size < factor / 4:
        reason = f"It has only {size} elements, under a quarter of a vector of {factor}."
        return reason, _OVERRULE, ()
    return _UNKNOWN, "", ()


def _no_vectors() -> str:
    from torch._inductor import config, cpu_vec_isa

    if not cpu_vec_isa.valid_vec_isa_list():
        return "Inductor found no vector instructions that it can use on this machine."
    if config.cpp.simdlen is not None:
        return f"`cpp.simdlen` is {config.cpp.simdlen}, and this CPU has no vectors of that width."
    return "The environment variable `ATEN_CPU_CAPABILITY` turns vectors off."


def _by_dtype(choice: Mapping[str, Any], steps: list[Any], origins: IrOrigins) -> Explanation:
    import torch
    from torch._inductor.codegen.common import OptimizationContext
    from torch._inductor.codegen.cpp import VECTORIZABLE_DTYPES

    dtype = next((each for each in choice["all_dtypes"] if each not in VECTORIZABLE_DTYPES), None)
    if dtype is None:
        return _UNKNOWN, "", ()
    guilty = (step for step in steps if step.meta[OptimizationContext.key].dtype == dtype)
    name = str(dtype).removeprefix("torch.")
    reason = f"Inductor has no vector code for `{name}`, so all that is fused with it is scalar."
    wider = {torch.int16: "int32", torch.uint16: "int32", torch.uint32: "int64"}.get(dtype)
    advice = f"Use `{wider}`, which it has vector code for." if wider else ""
    return reason, advice, _nodes(guilty, origins)


def _blocks(bodies: Iterable[Any]) -> Iterator[Any]:
    return (block for body in bodies for block in (body.root_block, *body.subblocks.values()))


def _steps(bodies: Iterable[Any]) -> Iterator[Any]:
    steps = (step for block in _blocks(bodies) for step in block.graph.nodes)
    return (step for step in steps if step.op == "call_method")


def _strided(choice: Mapping[str, Any]) -> Iterator[Any]:
    """The steps that Inductor counted, by its own measure. A store is known by its value."""
    axes = choice["itervars"], choice["tiling_factor"], choice["tiling_indices"]
    for block in _blocks(choice["loop_bodies"]):
        indices = block.body.indexing_from_args((choice["vars"], choice["reduction_vars"]))
        for step in block.graph.nodes:
            if place := _INDEX_PLACE.get(step.target):
                stride = choice["_try_get_stride"](indices[step.args[place].args[0]], *axes)
                if stride is None or (place == 2 and stride not in (0, 1)):
                    yield step.args[3] if step.target == "store" else step


def _nodes(steps: Iterable[Any], origins: IrOrigins) -> tuple[NodeId, ...]:
    found = (origins.of_step(step) for step in steps if hasattr(step, "meta"))
    return unique(filter(None, found))
