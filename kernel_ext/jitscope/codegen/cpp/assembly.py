"""Gives C++ kernels their `asm` stage. Torch is imported only once there is something to build."""

import functools
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from jitscope.codegen import kernel_store
from jitscope.codegen.client import GpuError, worker_for
from jitscope.codegen.cpp import binutils, building, sources
from jitscope.codegen.cpp.binutils import AssemblyError
from jitscope.codegen.cpp.listing import listing_of
from jitscope.codegen.devices import CPU
from jitscope.report.kernels import Build, Kernel


def lower_each(kernels: Sequence[Kernel]) -> Iterator[Kernel]:
    """Each of the C++ kernels that needed lowering. One that fails has `build.error`."""
    jobs = []
    for kernel in kernels:
        if kernel.build and kernel.build.recipe and not kernel.listings:
            if (source := sources.find(kernel.build.recipe)) is None:
                raise GpuError(f"{kernel.name} {kernel_store.FOREIGN}")
            jobs.append((kernel, kernel.build, source))
    if not jobs:
        return
    if reason := binutils.why_unavailable():
        yield from (_failed(kernel, build, reason) for kernel, build, _ in jobs)
        return
    with building.builder() as start:
        started = []
        for kernel, build, source in jobs:
            try:
                wait = start(source) if source.device == CPU else _in_worker(source)
                started.append((kernel, build, wait))
            except AssemblyError as error:
                yield _failed(kernel, build, str(error))
        for job in started:
            yield _collect(*job)


def _in_worker(source: sources.CppSource) -> Callable[[], building.Binary]:
    return functools.partial(worker_for(source.device).ask, "build", source)


def _collect(kernel: Kernel, build: Build, wait: Callable[[], building.Binary]) -> Kernel:
    try:
        binary = wait()
        listing = listing_of(kernel, binary)
    except (AssemblyError, GpuError) as error:
        return _failed(kernel, build, str(error))
    build = replace(build, compiler=binary.compiler, error="")
    return replace(kernel, listings=(listing,), build=build)


def _failed(kernel: Kernel, build: Build, reason: str) -> Kernel:
    return replace(kernel, build=replace(build, error=reason))
