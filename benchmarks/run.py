"""Runs every benchmark, one after another. Each also runs on its own, and has `--help`."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = (
    *("cost.py", "cell_overhead.py", "report_size.py", "repeated_runs.py"),
    *("viewer.py", "coverage.py", "gpu_targets.py", "assembly.py", "checking.py"),
    *("call_times.py", "latency.py", "logs.py", "ranks.py"),
)


def main() -> int:
    failed = False
    for name in BENCHMARKS:
        print(f"\n== {name}", flush=True)
        done = subprocess.run([sys.executable, Path(__file__).with_name(name)], check=False)
        failed |= done.returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
