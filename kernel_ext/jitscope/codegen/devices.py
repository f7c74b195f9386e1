"""What code can be generated for. docs/gpu.md gives the source of each GPU's figures."""

import re
from dataclasses import dataclass, replace

_KIB = 1024
MOST_MULTIPROCESSORS = 1024


@dataclass(frozen=True)
class Device:
    """What the compiler asks about a GPU. Threads and registers are per multiprocessor.

    `name` is its architecture, and then its multiprocessors if the architecture's own card has
    another number: `sm_89` is an L4, and `sm_89:128` an RTX 4090.
    """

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
    def architecture(self) -> str:
        return self.name.partition(":")[0]

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    @property
    def capability(self) -> tuple[int, int]:
        if self.is_amd:
            return int(self.architecture[3:-2]), int(self.architecture[-2], 16)
        return divmod(int(self.architecture.removeprefix("sm_")), 10)

    def with_count_in_name(self) -> "Device":
        return replace(self, name=f"{self.architecture}:{self.multiprocessors}")

    def compiles_like(self, other: "Device") -> bool:
        return self.with_count_in_name().name == other.with_count_in_name().name


_BY_CARD = {
    "t4": Device("sm_75", "Tesla T4", 40, 1024, 64 * _KIB),
    "a100": Device("sm_80", "NVIDIA A100", 108, 2048, 163 * _KIB),
    "rtx3090": Device("sm_86", "NVIDIA RTX 3090", 82, 1536, 99 * _KIB),
    "l4": Device("sm_89", "NVIDIA L4", 58, 1536, 99 * _KIB),
    "rtx4090": Device("sm_89:128", "NVIDIA RTX 4090", 128, 1536, 99 * _KIB),
    "h100": Device("sm_90", "NVIDIA H100 SXM", 132, 2048, 227 * _KIB),
    "b200": Device("sm_100", "NVIDIA B200", 148, 2048, 227 * _KIB),
    "rtx5090": Device("sm_120", "NVIDIA RTX 5090", 170, 1536, 99 * _KIB),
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
    """The device for an architecture, a card or an instruction set, in any case.

    A GPU's name may end in a number of multiprocessors, as `sm_89:76` does.
    """
    key, colon, count = _key(name).partition(":")
    device = TARGETS.get(key) or _BY_CARD.get(key)
    if device is None or not colon:
        return device
    is_count = re.fullmatch("[0-9]{1,4}", count) and 0 < int(count) <= MOST_MULTIPROCESSORS
    if device.is_cpu or not is_count:
        return None
    card = f"{device.architecture} GPU with {int(count)} multiprocessor{'s' * (int(count) > 1)}"
    counted = replace(device, card=card, multiprocessors=int(count)).with_count_in_name()
    return next((each for each in DEVICES.values() if each.compiles_like(counted)), counted)


def beside(name: str, own: Device | None) -> Device | None:
    """What `name` means on a machine whose GPU is `own`.

    An architecture alone means that GPU. Another card of the same one keeps a name of its own.
    """
    device = named(name)
    if device is None or own is None or device.architecture != own.architecture:
        return device
    is_own = _key(name) == own.architecture or device.compiles_like(own)
    return own if is_own else device.with_count_in_name()


def _key(name: str) -> str:
    key = re.sub(r"^(avx|rtx)[-_ ]", r"\1", name.lower())
    return re.sub(r"^sm(?=\d)", "sm_", key)
