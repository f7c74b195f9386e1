"""The GPUs that one capture has met, and what went wrong for each."""

import sys
from typing import Any

import torch

from jitscope.codegen import devices
from jitscope.codegen.devices import Device
from jitscope.hooks.machine import architecture, has_gpu
from jitscope.probes.recorder import Recorder
from jitscope.report.gpu import Target
from jitscope.report.privacy import without_home
from jitscope.sequences import unique


class TargetLog:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.requested = _requested(recorder.settings.gpus)
        gpus = tuple(device for device in self.requested if not device.is_cpu)
        self.wants_gpu = bool(gpus)
        self.for_hand_written = gpus or (devices.DEFAULT,)
        self.absent = {device.name: device for device in self.requested}
        self.present: dict[str, Device] = {}
        self._failures: dict[str, list[str]] = {}
        self._interrupted = False

    def use_present(self, device: Any) -> Device:
        """`device` is a `torch.device` of type `cuda`."""
        found = _measured(device)
        self.present[found.name] = found
        return found

    def fail(self, target: str, reason: str) -> None:
        reason = without_home(reason)
        self._failures.setdefault(target, []).append(reason)
        self._recorder.gap(f"the code for {target}", reason)

    def interrupt(self) -> None:
        self._interrupted = True

    @property
    def interrupted(self) -> bool:
        """Whether the user has asked to stop, in the captured code or while we were waiting."""
        return self._interrupted or isinstance(sys.exception(), KeyboardInterrupt)

    def targets(self) -> list[Target]:
        return [
            Target(
                name,
                device.card,
                present=name not in self.absent,
                failures=tuple(dict.fromkeys(self._failures.get(name, ()))),
                is_cpu=device.is_cpu,
                multiprocessors=device.multiprocessors,
            )
            for name, device in (self.present | self.absent).items()
        ]


def _requested(names: tuple[str, ...]) -> tuple[Device, ...]:
    """To ask for a GPU's figures starts CUDA, so that waits until one is named."""
    names_a_gpu = any(not each.is_cpu for each in map(devices.named, names) if each)
    own = _measured(torch.cuda.current_device()) if names_a_gpu and has_gpu() else None
    return unique(each for name in names if (each := devices.beside(name, own)))


def _measured(device: Any) -> Device:
    properties = torch.cuda.get_device_properties(device)
    shared = getattr(properties, "shared_memory_per_block_optin", 0)
    return Device(
        architecture(device),
        properties.name,
        properties.multi_processor_count,
        properties.max_threads_per_multi_processor,
        shared or properties.shared_memory_per_block,
        properties.regs_per_multiprocessor,
        properties.warp_size,
    )
