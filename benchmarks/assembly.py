"""How much of the C++ kernels' assembly is linked to its source, and what `--asm` costs.

python benchmarks/assembly.py [--dynamic] [--target avx512] [MODEL ...]

Set CXX to measure another compiler.
"""

import argparse
import sys
import time

import torch
from coverage import MODELS

import jitscope
from jitscope.report.kernels import Kernel
from jitscope.report.loops import Loop

GOAL = 0.90
DEFAULT_MODELS = ("gpt2", "llama", "resnet18")


def captured(name: str, target: str, dynamic: bool) -> jitscope.Report:
    torch.manual_seed(0)
    torch.compiler.reset()
    model, loss_of = MODELS[name]()
    with jitscope.capture(build=False, target=target) as run:
        loss_of(torch.compile(model.train(), dynamic=dynamic)).backward()
    return run.report


def print_phase(title: str, kernels: list[Kernel]) -> bool:
    lines = (line for kernel in kernels for line in kernel.stages["asm"])
    instructions = [line for line in lines if not line.text.endswith(":")]
    linked = sum(line.source is not None for line in instructions) / len(instructions)
    with_node = sum(bool(line.nodes) for line in instructions) / len(instructions)
    hot = [(kernel, loop) for kernel in kernels for loop in kernel.loops if loop.is_hot]
    found = sum(_is_found(*each) for each in hot)
    print(
        f"{title:20}{len(kernels):8}{len(instructions):14,}{linked:12.1%}{with_node:8.1%}"
        f"{f'{found} of {len(hot)}':>17}"
    )
    return linked >= GOAL


def _is_found(kernel: Kernel, loop: Loop) -> bool:
    return any(each.source == loop.line and not each.is_tail for each in kernel.listings[0].loops)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--dynamic", action="store_true")
    options = parser.parse_args()
    print(f"{'':20} kernels  instructions  a C++ line  a node  hot loops found")
    is_met = True
    for name in options.models or DEFAULT_MODELS:
        report = captured(name, options.target, options.dynamic)
        wanted = [each for each in report.kernels if each.build and each.target == options.target]
        started = time.perf_counter()
        report = report.lower(*wanted)
        seconds = time.perf_counter() - started
        if errors := [
            each.build.error for each in report.kernels if each.build and each.build.error
        ]:
            raise SystemExit(f"{name}: {errors[0]}")
        for phase in ("forward", "backward"):
            lowered = [each for each in report.kernels if each.listings and each.phase == phase]
            is_met &= print_phase(f"{name} {phase}", lowered)
        print(f"{name}: lowered in {seconds:.1f} s", flush=True)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
