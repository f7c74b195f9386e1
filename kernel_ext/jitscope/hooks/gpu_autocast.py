"""Holds the state of `torch.autocast("cuda")` on a machine with no GPU, where torch turns it off.

The state is kept in the switch of a device that no tensor is on. That switch is per thread, and
Dynamo guards on it as on CUDA's, but no operator and no `torch.is_autocast_enabled()` sees it.
"""

from typing import Any

import torch

STAND_IN = "ipu"


def wanted() -> Any:
    """The dtype that autocast would give on a GPU, or None where it would be off."""
    devices = filter(torch.is_autocast_enabled, ("cuda", STAND_IN))
    return next(map(torch.get_autocast_dtype, devices), None)


def state() -> tuple[bool, Any]:
    return torch.is_autocast_enabled(STAND_IN), torch.get_autocast_dtype(STAND_IN)


def put(is_on: bool, dtype: Any) -> None:
    torch.set_autocast_enabled(STAND_IN, is_on)
    torch.set_autocast_dtype(STAND_IN, dtype)
