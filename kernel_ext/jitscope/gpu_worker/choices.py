"""The choices that torch makes by asking or timing a real device, made here by rule."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from jitscope.codegen.devices import Device
from jitscope.hooks import compat

aten = torch.ops.aten

UNTIMED = {
    "shape_padding": False,
    "benchmark_fusion": False,
    "benchmark_epilogue_fusion": False,
    "benchmark_combo_kernel": False,
    "triton.autotune_at_compile_time": False,
}
"""Inductor's options, set so that it launches nothing while it compiles."""
_BACKEND_OPTIONS = ("max_autotune_gemm_backends", "max_autotune_conv_backends")
_BACKENDS = ("ATEN", "TRITON")
"""The others, such as CUTLASS, build their candidates with the card's own tools."""


def untimed(options: dict[str, Any]) -> dict[str, Any]:
    """The user's options, as far as they can be followed without a card."""
    backends = {}
    for name in _BACKEND_OPTIONS:
        allowed = [each for each in _BACKENDS if each in options.get(name, "").upper()]
        backends[name] = ",".join(allowed or _BACKENDS)
    return options | UNTIMED | backends


def install(device: Device) -> None:
    from torch._inductor import config
    from torch._inductor.runtime.coordinate_descent_tuner import CoordescTuner
    from torch._inductor.scheduler import Scheduler
    from torch._inductor.select_algorithm import AlgorithmSelectorCache

    # It loads each compiled kernel onto the device.
    config.use_static_cuda_launcher = False
    config.use_static_triton_launcher = False
    AlgorithmSelectorCache.__call__ = _first_template
    Scheduler.speedup_by_fusion = _unless_undecided(Scheduler.speedup_by_fusion)
    # It times the split of a mixed-order reduction, starting from the heuristic's.
    CoordescTuner.autotune_single_field = staticmethod(lambda measure, start, *_, **__: start)
    torch._C._conv_determine_backend_memory_format = _convolution_layout
    # Without a device, torch would silently fall back to the unfused formula.
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    rule = functools.partial(_attention, device)
    aten.scaled_dot_product_attention.default.py_impl(composite)(rule)


def _first_template(
    selector: Any, name: str, choices: list[Any], input_nodes: Any, layout: Any, *_: Any, **__: Any
) -> Any:
    """Templates are on offer only under `max-autotune`, and they are what there is to see."""
    from torch._inductor import config, ir
    from torch._inductor.select_algorithm import NoValidChoicesError

    offered = [choice for choice in choices if choice is not None]
    if not offered:
        raise NoValidChoicesError(f"Inductor has no implementation of {name} for this GPU.")
    templates = [choice for choice in offered if isinstance(choice, ir.TritonTemplateCallerBase)]
    library = [choice for choice in offered if choice not in templates]
    library_wins = config.test_configs.force_extern_kernel_in_multi_template
    if library_wins and templates and library:
        # As on a card, the scheduler then replaces the undecided node with the library's call.
        ranks = {choice: float(rank) for rank, choice in enumerate((*library, *templates))}
        node = compat.undecided_template(layout, input_nodes, ranks)
        return compat.selected_algorithm(ir.TensorBox.create(node), None)
    first = (templates or offered)[0]
    return compat.selected_algorithm(first.output_node(), first)


def _unless_undecided(speedup_by_fusion: Callable[..., Any]) -> Callable[..., Any]:
    """A node that the library is to win takes no epilogue, which a card finds out by timing."""
    from torch._inductor.ir import MultiTemplateBuffer
    from torch._inductor.scheduler import FusionResult

    def untimed_speedup(scheduler: Any, *pair: Any) -> Any:
        if any(isinstance(each.get_template_node(), MultiTemplateBuffer) for each in pair):
            return FusionResult.fuse(False)
        return speedup_by_fusion(scheduler, *pair)

    return untimed_speedup


def _convolution_layout(inputs: Any, weight: Any, backend: Any) -> Any:
    """cuDNN keeps channels last if either operand has them there."""
    from torch._prims_common import suggest_memory_format

    layouts = {suggest_memory_format(inputs), suggest_memory_format(weight)}
    layouts.discard(torch.contiguous_format)
    return layouts.pop() if layouts and inputs.dtype != torch.float64 else torch.contiguous_format


def _attention(
    device: Device,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    operands, mask = (query, key, value), attn_mask
    backend = _attention_backend(device, query, key, value, mask)
    if mask is not None and mask.dtype == torch.bool:
        scalar = functools.partial(torch.scalar_tensor, dtype=query.dtype, device=query.device)
        mask = torch.where(mask, scalar(0.0), scalar(-math.inf))
    for_backward = torch.is_grad_enabled() and any(each.requires_grad for each in operands)
    if backend == "cudnn":
        return aten._scaled_dot_product_cudnn_attention(
            *operands, mask, for_backward, dropout_p, is_causal, scale=scale
        )[0]
    if backend == "flash":
        width = query.shape[-1]
        padded = [_padded(each) for each in operands]
        scale = 1 / torch.sym_sqrt(width) if scale is None else scale
        result = aten._scaled_dot_product_flash_attention(
            *padded, dropout_p, is_causal, scale=scale
        )[0]
        return result if width % 8 == 0 else result[..., :width]
    if backend == "efficient":
        if mask is not None:
            if mask.stride(-1) != 1 or any(stride % 8 for stride in mask.stride()[:-1]):
                mask = _padded(mask, always=True)[..., : mask.shape[-1]]
            mask = mask.expand(*query.shape[:3], key.shape[2])
        return aten._scaled_dot_product_efficient_attention(
            *operands, mask, for_backward, dropout_p, is_causal, scale=scale
        )[0]
    return aten._scaled_dot_product_attention_math(
        *operands, mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )[0]


def _attention_backend(device: Device, query: Any, key: Any, value: Any, mask: Any) -> str:
    """An outline of torch's own rule, which is in C++. It obeys `sdpa_kernel`."""
    operands, allowed = (query, key, value), torch.backends.cuda
    dense = all(each.dim() == 4 and each.stride(-1) == 1 for each in operands)
    if not (dense and query.is_cuda and query.shape[0] == key.shape[0] == value.shape[0]):
        return "math"
    major, width = device.capability[0], query.shape[-1]
    half = query.dtype == torch.float16 or (query.dtype == torch.bfloat16 and major >= 8)
    modern = half and major >= 8 and value.shape[-1] == width
    plain_mask = mask is None or not mask.requires_grad
    cudnn_first = not device.is_amd and major in (9, 10) and allowed.cudnn_sdp_enabled()
    if modern and cudnn_first and plain_mask and width <= 128 and width % 8 == 0:
        return "cudnn"
    if modern and allowed.flash_sdp_enabled() and mask is None and width <= 256:
        return "flash"
    alignment = 8 if half else 4
    if (
        (half or query.dtype == torch.float32)
        and allowed.mem_efficient_sdp_enabled()
        and width % alignment == value.shape[-1] % alignment == 0
        and query.shape[1] == key.shape[1]
    ):
        return "efficient"
    return "math"


def _padded(tensor: Any, always: bool = False) -> Any:
    """With rows whose length is a multiple of eight."""
    excess = tensor.shape[-1] % 8
    return torch.nn.functional.pad(tensor, (0, 8 - excess)) if always or excess else tensor
