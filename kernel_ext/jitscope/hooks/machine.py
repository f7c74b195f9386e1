"""What the installed torch and this machine offer: options, a C++ compiler and GPUs."""

import re
from typing import Any

import torch
import torch._inductor

NO_GPU_ERROR = re.compile(
    r"no NVIDIA driver|No \w+ GPUs|not (compiled|linked) with (CUDA|support for cuda)"
    r"|'CUDA' backend|hasPrimaryContext expects a valid device"
)
"""What torch's CUDA and CPU-only builds say when they are asked for a GPU."""


def backends() -> list[str]:
    return list(torch.compiler.list_backends(exclude_tags=()))


def inductor_modes() -> dict[str, dict[str, Any]]:
    """Each mode is a named set of options."""
    return dict(torch._inductor.list_mode_options())


def inductor_options() -> list[str]:
    return list(torch._inductor.list_options())


def cpp_compiler() -> str | None:
    from torch._inductor.cpp_builder import get_cpp_compiler
    from torch._inductor.exc import InvalidCxxCompiler

    try:
        return str(get_cpp_compiler())
    except InvalidCxxCompiler:
        return None


def has_gpu() -> bool:
    return bool(torch.cuda.is_available())


def architecture(device: Any) -> str:
    """Such as `sm_90` or `gfx942`, for a GPU that is present."""
    properties = torch.cuda.get_device_properties(device)
    if torch.version.hip:
        return str(properties.gcnArchName).partition(":")[0]
    return f"sm_{properties.major}{properties.minor}"


def changed_inductor_settings() -> dict[str, Any]:
    from torch._inductor import config

    return {name: getattr(config, name) for name, entry in config._config.items() if is_set(entry)}


def is_set(entry: Any) -> bool:
    """Whether the program gave one of torch's settings a value other than its default."""
    from torch.utils._config_module import _UNSET_SENTINEL

    override = entry.user_override
    value = override.get() if type(override).__name__ == "ContextVar" else override
    return value is not _UNSET_SENTINEL and not entry.hide and bool(value != entry.default)
