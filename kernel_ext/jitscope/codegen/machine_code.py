"""Takes a report's kernels down to machine code. Nothing here imports torch."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from msgspec.structs import replace

from jitscope.codegen import kernel_store
from jitscope.codegen.client import GpuError, Worker, worker_for
from jitscope.codegen.cpp import assembly
from jitscope.report.data import ReportData
from jitscope.report.gpu import Launch
from jitscope.report.kernels import CodeLine, Kernel, Listing

_NO_STAGES = {"extern": "is not a Triton kernel or C++, but a library call with no lower stages."}
_NOT_KEPT = "cannot be lowered, because its source was not kept. Run the cell again."


def lower(report: ReportData, kernels: Sequence[Kernel], config: int | None) -> ReportData:
    """A kernel that Triton rejects has the reason in `launch.error`, and C++ in `build.error`."""
    own = {kernel.id: kernel for kernel in report.kernels}
    for kernel in kernels:
        if not isinstance(kernel, Kernel):
            raise TypeError(f"lower() takes kernels, not {type(kernel).__name__}.")
        if kernel.id not in own or own[kernel.id].lines != kernel.lines:
            raise ValueError(f"{kernel.name} is not one of this report's kernels.")
        if kernel.launch is None and kernel.build is None:
            raise ValueError(f"{kernel.name} {_NO_STAGES.get(kernel.kind, _NOT_KEPT)}")
        if kernel.launch is None and config is not None:
            raise ValueError(f"{kernel.name} is not a Triton kernel, so it has no configs.")
    wanted = [own[kernel.id] for kernel in kernels] or report.kernels
    own |= {kernel.id: kernel for kernel in lower_each(wanted, config)}
    own |= {kernel.id: kernel for kernel in assembly.lower_each(wanted)}
    return replace(report, kernels=tuple(own.values()))


def lower_each(kernels: Sequence[Kernel], config: int | None = None) -> Iterator[Kernel]:
    """Each of the Triton kernels that needed lowering, as its worker finishes it."""
    jobs = []
    for kernel in kernels:
        launch = kernel.launch
        if launch is None or (launch.lowered is not None and config in (None, launch.lowered)):
            continue
        found = kernel_store.find(launch.recipe)
        if found is None:
            raise GpuError(f"{kernel.name} {kernel_store.FOREIGN}")
        jobs.append((kernel, launch, _checked(kernel, launch, config), *found))
    started = []
    for kernel, launch, index, device, source in jobs:
        linked = {at for at, line in enumerate(kernel.lines) if line.nodes or line.stack}
        worker = worker_for(device)
        started.append(
            (kernel, launch, index, worker, worker.submit("lower", source, index, linked))
        )
    try:
        for job in started:
            yield _collect(*job)
    except KeyboardInterrupt:
        for _, _, _, worker, future in started:
            if not future.done():
                worker.stop()
        raise


def _checked(kernel: Kernel, launch: Launch, config: int | None) -> int:
    if config is None:
        return launch.chosen or 0
    if type(config) is not int:
        raise TypeError(f"config is an index into launch.configs, not {type(config).__name__}.")
    if config < 0 or (launch.lowered is not None and config >= len(launch.configs)):
        raise ValueError(f"{kernel.name} has no config {config}: see its launch.configs.")
    return config


def _collect(
    kernel: Kernel,
    launch: Launch,
    index: int,
    worker: Worker,
    answer: "Future[kernel_store.TritonStages]",
) -> Kernel:
    try:
        result: kernel_store.TritonStages = worker.result(answer)
    except GpuError as error:
        return replace(kernel, launch=replace(launch, error=str(error)))
    listings = tuple(
        Listing(stage, tuple(_line(kernel, text, source) for text, source in lines))
        for stage, lines in result.stages.items()
    )
    configs = result.configs or launch.configs
    launch = replace(launch, configs=configs, lowered=index, resources=result.resources, error="")
    return replace(kernel, listings=listings, launch=launch)


def _line(kernel: Kernel, text: str, source: int | None) -> CodeLine:
    if source is None:
        return CodeLine(text)
    origin = kernel.lines[source]
    return CodeLine(text, origin.nodes, stack=origin.stack, source=source)
