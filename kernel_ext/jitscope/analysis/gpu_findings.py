"""Findings about code for a GPU, or for another CPU."""

from collections.abc import Iterator

from jitscope.analysis.wording import code, listed
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.gpu import Target

TUNING_BAR = 68
"""That of Inductor's `is_big_gpu` for NVIDIA's cards."""


def absent_targets(report: ReportData) -> Iterator[Finding]:
    generated = {kernel.target for kernel in report.kernels}
    absent = [each for each in report.targets if not each.present and each.name in generated]
    if cpus := [code(each.name) for each in absent if each.is_cpu]:
        yield Finding(
            "absent_cpu",
            "info",
            f"The code for {listed(cpus)} was not run.",
            "Its assembly is for the first CPU with that instruction set. On a later one, the C++ "
            "compiler may order and choose instructions differently.",
        )
    if gpus := [each for each in absent if not each.is_cpu]:
        names = listed(f"{code(each.name)} ({each.card})" for each in gpus)
        yield Finding(
            "absent_gpu",
            "info",
            f"The code for {names} was not run on a GPU.",
            "A real one settles some things by timing, such as launch configs and the padding of "
            "matrix products, and it may pick another attention backend."
            + "".join(map(_too_small, gpus)),
        )


def _too_small(target: Target) -> str:
    if not (target.name.startswith("sm_") and 0 < target.multiprocessors < TUNING_BAR):
        return ""
    return (
        f" With {target.multiprocessors} multiprocessors, {code(target.name)} is below the "
        f"{TUNING_BAR} at which Inductor tunes matrix products. For a larger card, give its name "
        f"or its count, as in `--target {target.name.partition(':')[0]}:128`."
    )


def direct_launches(report: ReportData) -> Iterator[Finding]:
    launched = [kernel for kernel in report.kernels if kernel.graph is None]
    if not launched:
        return
    names = listed(code(kernel.name) for kernel in launched)
    text = f"Triton compiles {names} by itself, because the launch is outside any compiled graph."
    if not any(target.present for target in report.targets):
        text += " On CPU tensors, the values come from Triton's interpreter."
    site = next(iter(report.sources(launched[0])), None)
    yield Finding("triton_launch", "info", text, "", site, launched[0].id)
