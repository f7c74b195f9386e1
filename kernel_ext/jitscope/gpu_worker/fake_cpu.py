"""Makes this worker's Inductor generate and build for an x86 CPU with one instruction set."""

import os
import platform
from collections.abc import Mapping
from typing import Any, NoReturn

from jitscope.codegen.client import GpuError
from jitscope.codegen.cpp import building
from jitscope.codegen.cpp.binutils import AssemblyError
from jitscope.codegen.cpp.sources import CppSource
from jitscope.codegen.devices import Device

_CPUS = {"avx2": ("haswell", ["avx2"]), "avx512": ("skylake-avx512", ["avx2", "avx512"])}
"""The first CPU with each instruction set, and all that Inductor would find on it."""


def install(device: Device) -> None:
    from torch._inductor import codecache, cpp_builder, cpu_vec_isa

    model, supported = _CPUS[device.name]
    os.environ.pop("ATEN_CPU_CAPABILITY", None)
    # Inductor tests an instruction set by loading a library that uses it.
    for kind in (cpu_vec_isa.VecAVX2, cpu_vec_isa.VecAVX512):
        kind.__bool__ = lambda _: True
    cpu_vec_isa.x86_isa_checker = lambda: supported
    cpu_vec_isa.valid_vec_isa_list.cache_clear()
    codecache.CppCodeCache._load_library = _refuse
    command = cpp_builder.CppBuilder.get_command_line

    def for_that_cpu(builder: Any) -> Any:
        return command(builder).replace("-march=native", f"-march={model}")

    cpp_builder.CppBuilder.get_command_line = for_that_cpu


def check(options: Mapping[str, Any]) -> None:
    if platform.machine() != "x86_64":
        raise GpuError(f"Code for an x86 CPU needs an x86 machine, not {platform.machine()}.")
    if options.get("max_autotune") or options.get("max_autotune_gemm"):
        raise GpuError("`max-autotune` chooses code by timing it, and this code is never run.")


def build(_: Device, source: CppSource) -> building.Binary:
    try:
        with building.builder() as start:
            return start(source)()
    except AssemblyError as error:
        raise GpuError(str(error)) from None


def _refuse(*_: object) -> NoReturn:
    raise GpuError("Inductor wanted to run code for another CPU, which is never done.")
