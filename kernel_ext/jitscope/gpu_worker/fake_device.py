"""Makes this process believe in one GPU, on which nothing may be allocated, timed or launched."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import torch

from jitscope.codegen.devices import Device

_GUARD_REGISTRY = "_ZN3c104impl26device_guard_impl_registryE"


def install(device: Device) -> None:
    """Dynamo binds `torch.cuda`'s functions when it is imported, so this must come first."""
    _give_cuda_a_device_guard()
    _answer_for_cuda(device)
    _keep_tensors_fake()
    _answer_for_triton(device)
    from jitscope.gpu_worker import autograd, choices, constants

    constants.install()
    autograd.install()
    choices.install(device)


def _constant(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


def _give_cuda_a_device_guard() -> None:
    """A CPU-only build has none, and even indexing needs one. The meta device's does nothing."""
    if torch.cuda._is_compiled():
        return
    kinds = torch._C._autograd.DeviceType
    library = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libc10.so"))
    guards = (ctypes.c_void_p * (int(kinds.Meta) + 1)).in_dll(library, _GUARD_REGISTRY)
    guards[int(kinds.CUDA)] = guards[int(kinds.Meta)]


def _answer_for_cuda(device: Device) -> None:
    major, minor = device.capability
    properties = SimpleNamespace(
        name=device.card,
        gcnArchName=device.architecture if device.is_amd else device.card,
        major=major,
        minor=minor,
        multi_processor_count=device.multiprocessors,
        max_threads_per_multi_processor=device.threads,
        max_threads_per_block=1024,
        regs_per_multiprocessor=device.registers,
        shared_memory_per_block_optin=device.shared_per_block,
        warp_size=device.warp_size,
    )
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_properties": properties,
        "get_rng_state": torch.zeros(16, dtype=torch.uint8),
        "set_rng_state": None,
        "_lazy_init": None,
        "_exchange_device": 0,
        "_maybe_exchange_device": 0,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _constant(answer))
    torch.cuda.is_bf16_supported = lambda including_emulation=True: (
        including_emulation or major >= 8
    )
    if device.is_amd:
        torch.version.cuda, torch.version.hip = None, torch.version.hip or "7.0.0"
    else:
        torch.version.cuda, torch.version.hip = torch.version.cuda or "13.0", None


def _keep_tensors_fake() -> None:
    from torch._subclasses import fake_tensor

    fake_tensor.FakeTensorMode.avoid_device_init = property(_constant(True))
    fake_tensor.init_gpu_context = _constant(None)


def _answer_for_triton(device: Device) -> None:
    import triton
    from triton.backends.compiler import GPUTarget

    if device.is_amd:
        target = GPUTarget("hip", device.architecture, device.warp_size)
    else:
        target = GPUTarget("cuda", int(device.architecture.removeprefix("sm_")), device.warp_size)
    properties = {"max_shared_mem": device.shared_per_block}
    driver = SimpleNamespace(
        get_current_target=_constant(target),
        get_current_device=_constant(0),
        get_current_stream=_constant(0),
        get_active_torch_device=_constant(torch.device("cpu")),
        utils=SimpleNamespace(get_device_properties=_constant(properties)),
    )
    triton.runtime.driver.set_active(driver)
    # Triton's cache ignores a kernel's file name, by which we find the kernel's lines in its code.
    triton.knobs.compilation.always_compile = True
    triton.knobs.compilation.disable_line_info = False

    from torch._inductor.runtime import autotune_cache, triton_helpers

    triton_helpers.set_driver_to_gpu = _constant(None)
    autotune_cache.AutotuneCache.create = staticmethod(_constant(None))
