"""TF32, in which a float32 product keeps only 10 of each operand's 23 bits of mantissa.

Where it is allowed, eager mode and the compiled code each may use it or not, by the kernel that
they pick. So eager mode's own error is no measure of what it can do.
"""

from typing import Any

import torch

_FIRST_FACTOR = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), 0),
    **dict.fromkeys(("addmm", "addmm_", "baddbmm", "addbmm", "addmv", "_addmm_activation"), 1),
}
_CONVOLUTION_FACTORS = {"convolution": 2, "_convolution": 2, "convolution_backward": 3}
_DROPPED_BITS = 13


def factors(operator: Any, args: tuple[Any, ...]) -> range:
    """The places of the arguments that this call may round to TF32."""
    name = operator.overloadpacket.__name__
    if name in _FIRST_FACTOR:
        kind, places = "matmul", range(_FIRST_FACTOR[name], _FIRST_FACTOR[name] + 2)
    elif name in _CONVOLUTION_FACTORS:
        kind, places = "conv", range(_CONVOLUTION_FACTORS[name])
    else:
        return range(0)
    first = args[places[0]]
    return places if first.dtype is torch.float32 and is_allowed(kind, first.device) else range(0)


def is_allowed(kind: str, device: Any) -> bool:
    """By default only for cuDNN's convolutions. NVIDIA's cards have it since Ampere."""
    backends = torch.backends
    if device.type == "cpu":
        return bool(getattr(backends.mkldnn, kind).fp32_precision == "tf32")
    if device.type != "cuda" or torch.cuda.get_device_capability(device)[0] < 8:
        return False
    if kind == "conv":
        return bool(backends.cudnn.enabled and backends.cudnn.conv.fp32_precision == "tf32")
    return bool(backends.cuda.matmul.fp32_precision == "tf32")


def rounded(wide: Any, *, truncates: bool) -> Any:
    """cuBLAS rounds to the nearest. Triton's `dot` cuts the bits off, which errs twice as far."""
    bits = wide.float().view(torch.int32)
    if not truncates:
        bits = bits + (1 << (_DROPPED_BITS - 1))
    short = (bits & -(1 << _DROPPED_BITS)).view(torch.float32).double()
    return torch.where(wide.isfinite() & short.isfinite(), short, wide)
