"""What code can be generated for. docs/gpu.md gives the source of each GPU's figures."""

import re
from dataclasses import dataclass

_KIB = 1024


@dataclass(frozen=True)
class Device:
    """What the compiler asks about a GPU. Threads and registers are per multiprocessor."""

    name: str
    card: str
    multiprocessors: int
    threads: int
    shared_per_block: int
    registers: int = 64 * _KIB
    warp_size: int = 32

    @property
    def is_cpu(self) -> bool:
        return not self.multiprocessors

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    @property
    def capability(self) -> tuple[int, int]:
        if self.is_amd:
            return int(self.name[3:-2]), int(self.name[-2], 16)
        return divmod(int(self.name.removeprefix("sm_")), 10)


_BY_CARD = {
    "t4": Device("sm_75", "Tesla T4", 40, 1024, 64 * _KIB),
    "a100": Device("sm_80", "NVIDIA A100", 108, 2048, 163 * _KIB),
    "l4": Device("sm_89", "NVIDIA L4", 58, 1536, 99 * _KIB),
    "h100": Device("sm_90", "NVIDIA H100 SXM", 132, 2048, 227 * _KIB),
    "b200": Device("sm_100", "NVIDIA B200", 148, 2048, 227 * _KIB),
    "mi300x": Device("gfx942", "AMD Instinct MI300X", 304, 2048, 64 * _KIB, 128 * _KIB, 64),
}

DEVICES = {device.name: device for device in _BY_CARD.values()}
INSTRUCTION_SETS = {
    name: Device(name, f"x86 CPU with {title}", 0, 0, 0)
    for name, title in (("avx2", "AVX2"), ("avx512", "AVX-512"))
}
TARGETS = DEVICES | INSTRUCTION_SETS
NAMES = (*TARGETS, *_BY_CARD)
OVERVIEW = ", ".join(
    [*(f"{device.name} ({card})" for card, device in _BY_CARD.items()), *INSTRUCTION_SETS]
)

DEFAULT = DEVICES["sm_90"]
"""For a hand-written Triton kernel, when no target was named and no GPU is in use."""

CPU = Device("cpu", "CPU", 0, 0, 0)
"""Names the worker that recompiles for this machine's CPU, and pretends nothing."""


def named(name: str) -> Device | None:
    """The device for an architecture, a card or an instruction set, in any case."""
    key = re.sub(r"^sm(?=\d)", "sm_", name.lower().replace("avx-", "avx"))
    return TARGETS.get(key) or _BY_CARD.get(key)
