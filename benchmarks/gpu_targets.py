"""How much of an absent GPU's code is linked, and what `--target` costs.

python benchmarks/gpu_targets.py [--target sm_90] [--dynamic] [links | cost]
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jitscope
from jitscope.codegen import client, devices

# The programs are those of the tests.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import gpu_programs as programs

STATEMENT_GOAL, INSTRUCTION_GOAL, COST_GOAL = 0.95, 0.90, 1.5
SMALL_PROGRAMS = ("softmax", "layer_norm", "mlp")
REPEATS = 5


def links(target: str, dynamic: bool) -> bool:
    print("program        kernels (forward+backward)  statements     SASS instructions")
    all_statements: list[bool] = []
    all_instructions: list[bool] = []
    for name in (*programs.PROGRAMS, *programs.GPU_ONLY):
        report = programs.step(name).explore(target=target, dynamic=dynamic or None, asm=True)
        if report.gaps:
            raise SystemExit(f"{name}: {report.gaps[0]}")
        statements = [bool(report.sources(line)) for line in programs.statements(report)]
        if unlinked := [each.name for each in report.kernels if not report.sources(each)]:
            raise SystemExit(f"{name}: {unlinked[0]} reaches no source line")
        instructions = [line.source is not None for line in programs.instructions(report)]
        counts = [len(programs.triton_kernels(report, p)) for p in ("forward", "backward")]
        kernels = "+".join(map(str, counts))
        print(f"{name:15}{kernels:28}{_share(statements):15}{_share(instructions)}", flush=True)
        all_statements += statements
        all_instructions += instructions
    print(f"{'all':43}{_share(all_statements):15}{_share(all_instructions)}")
    return statistics.mean(all_statements) >= STATEMENT_GOAL and (
        statistics.mean(all_instructions or [True]) >= INSTRUCTION_GOAL
    )


def _share(linked: list[bool]) -> str:
    return f"{statistics.mean(linked):.1%} of {len(linked)}" if linked else "-"


def cost(target: str, dynamic: bool) -> bool:
    """In CPU seconds of both processes, which other load on the machine disturbs least."""
    print("program      backward  --no-build  extra with --target  ratio  wall-clock ratio")
    worst = 0.0
    for name in SMALL_PROGRAMS:
        for backward in (False, True):
            program = programs.step(name)

            def run(gpus: list[str], program: programs.Step = program, b: bool = backward) -> None:
                options = {"build": False, "backward": b, "dynamic": dynamic or None}
                jitscope.capture(target=gpus, **options).explore(program.function, *program.inputs)

            run([target])
            pairs = [
                (_timed(lambda: run([]), target), _timed(lambda: run([target]), target))
                for _ in range(REPEATS)
            ]
            plain, extra, plain_wall, extra_wall = (
                statistics.median(column)
                for column in zip(
                    *((a[0], b[0] - a[0], a[1], b[1] - a[1]) for a, b in pairs), strict=True
                )
            )
            worst = max(worst, extra / plain)
            print(
                f"{name:13}{backward!s:10}{plain:8.2f} s{extra:17.2f} s{extra / plain:9.2f}"
                f"{extra_wall / plain_wall:12.2f}",
                flush=True,
            )
    return worst <= COST_GOAL


def _timed(action: Callable[[], None], target: str) -> tuple[float, float]:
    def cpu_seconds() -> float:
        pid = client.worker_for(devices.DEVICES[target]).pid
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return time.process_time() + sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    cpu, wall = cpu_seconds(), time.perf_counter()
    action()
    return cpu_seconds() - cpu, time.perf_counter() - wall


def main() -> None:
    parts = {"links": links, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--target", default="sm_90", choices=devices.DEVICES)
    parser.add_argument("--dynamic", action="store_true")
    given = parser.parse_args()
    chosen = [parts[given.part]] if given.part else parts.values()
    met = [part(given.target, given.dynamic) for part in chosen]
    sys.exit(0 if all(met) else "A goal was missed.")


if __name__ == "__main__":
    main()
