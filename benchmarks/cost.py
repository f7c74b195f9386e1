"""What a capture costs, beside plain torch.compile, tlparse's trace and depyf.

Each figure comes from fresh processes that take turns, with equal caches. A ratio is the median of
the ratios within each round, and its range follows in brackets. All but `stock` get the speed-up of
deep calls that a capture brings along.
"""

import argparse
import compileall
import importlib.util
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

Figures = dict[str, float]
Rounds = list[dict[str, Figures]]

_ENVIRONMENT = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
    # Idle OpenMP threads spin, which would count as CPU time.
    "OMP_WAIT_POLICY": "passive",
}
_TLPARSE = shutil.which("tlparse", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")


def compile_once(tool: str, layers: int, cache: Path | None) -> Figures | None:
    """With no `cache`, nothing is cached. None if a peer cannot compile this model."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "output")
        environment = os.environ | _ENVIRONMENT
        # Precompiled headers go under the temporary folder, whatever the cache folder is.
        environment["TMPDIR"] = environment["TORCHINDUCTOR_CACHE_DIR"] = str(cache or scratch)
        if tool == "tlparse":
            environment |= {"TORCH_TRACE": str(folder), "INDUCTOR_PROVENANCE": "1"}
        script = Path(__file__).with_name("one_compile.py")
        command = [sys.executable, "-P", str(script), tool, str(layers), str(folder)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=scratch)
        if done.returncode:
            if tool != "depyf":
                raise SystemExit(f"{tool} failed:\n{done.stderr[-3000:]}")
            return None
        figures: Figures = json.loads(done.stdout.splitlines()[-1])
        if tool == "tlparse" and _TLPARSE:
            log, folder = next(folder.glob("*.log")), Path(scratch, "site")
            command = [
                _TLPARSE,
                str(log),
                "-o",
                str(folder),
                "--no-browser",
                "--inductor-provenance",
            ]
            subprocess.run(command, check=True, capture_output=True)
        if tool == "depyf" or (tool == "tlparse" and _TLPARSE):
            figures["bytes"] = sum(f.stat().st_size for f in folder.rglob("*") if f.is_file())
        return figures


def take_turns(tools: Sequence[str], layers: int, cache: Path | None, count: int) -> Rounds:
    rounds = []
    for number in range(count):
        order = tools if number % 2 == 0 else tools[::-1]
        results = {tool: compile_once(tool, layers, cache) for tool in order}
        rounds.append({tool: figures for tool, figures in results.items() if figures})
    return rounds


def spread(values: Sequence[float], unit: str, digits: int = 2) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f}{unit} [{low:.{digits}f}, {high:.{digits}f}]"


def values(rounds: Rounds, tool: str, figure: str) -> list[float]:
    return [each[tool][figure] for each in rounds if figure in each.get(tool, {})]


def ratio(rounds: Rounds, tool: str, figure: str = "cpu") -> str:
    found = [each[tool][figure] / each["plain"][figure] for each in rounds if tool in each]
    return spread(found, "x") if found else "did not run"


def row(measure: str, value: str, target: str = "") -> None:
    print(f"{measure:58}{value:28}{target}", flush=True)


def shares(rounds: Rounds) -> None:
    for figure, target in (("probes", "at most 0.03"), ("previews", "")):
        share = spread(values(rounds, "jitscope", figure), "", 3)
        row(f"  jitscope: share of the compile in {figure}", share, target)


def warm(rounds: Rounds, tools: Sequence[str]) -> None:
    row("Plain compile, C++ binaries cached", spread(values(rounds, "plain", "cpu"), " s", 1))
    for tool in tools[1:]:
        row(f"  {tool}: CPU time", ratio(rounds, tool), "at most 1.10x" * (tool == "jitscope"))
    shares(rounds)
    row("  jitscope: peak memory", ratio(rounds, "jitscope", "memory"), "at most 1.15x")
    row("  jitscope: memory that the compile adds", ratio(rounds, "jitscope", "growth"))
    for tool in tools[1:]:
        if sizes := values(rounds, tool, "bytes"):
            target = "at most 0.5 MB" * (tool == "jitscope")
            row(f"  {tool}: output", f"{statistics.median(sizes) / 1e6:.2f} MB", target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=("warm", "cold", "deep"), action="append")
    parser.add_argument("--cache", type=Path, help="keep built kernels here between runs")
    options = parser.parse_args()
    parts = options.only or ("warm", "cold", "deep")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    # As pip does for every other package. A checkout may have no bytecode.
    compileall.compile_dir(Path(__file__).parents[1] / "kernel_ext", quiet=1)
    tools = ["plain", "jitscope", "stock", "tlparse"]
    tools += ["depyf"] * bool(importlib.util.find_spec("depyf"))
    with tempfile.TemporaryDirectory() as scratch:
        cache = (options.cache or Path(scratch)).resolve()
        cache.mkdir(exist_ok=True)
        if "warm" in parts:
            compile_once("plain", 2, cache)
            warm(take_turns(tools, 2, cache, options.rounds), tools)
        if "cold" in parts:
            rounds = take_turns(["plain", "first-view", "no-build"], 2, None, options.rounds)
            row("Plain compile, nothing cached", spread(values(rounds, "plain", "cpu"), " s", 1))
            row("  first useful view", ratio(rounds, "first-view"), "at most 0.15x")
            row("  whole report with --no-build", ratio(rounds, "no-build"), "at most 0.25x")
        if "deep" in parts:
            compile_once("plain", 20, cache)
            peers = [each for each in tools if each != "stock"]
            rounds = take_turns(peers, 20, cache, options.rounds)
            shallow = compile_once("jitscope", 2, cache)
            assert shallow
            growth = statistics.median(values(rounds, "jitscope", "bytes")) / shallow["bytes"]
            row("20 layers, C++ binaries cached", spread(values(rounds, "plain", "cpu"), " s", 1))
            for tool in peers[1:]:
                row(f"  {tool}: CPU time", ratio(rounds, tool))
            shares(rounds)
            row("  jitscope: peak memory", ratio(rounds, "jitscope", "memory"), "as for 2 layers")
            row("  jitscope: memory that the compile adds", ratio(rounds, "jitscope", "growth"))
            row("  jitscope: output against 2 layers", f"{growth:.1f}x", "at most 11x")


if __name__ == "__main__":
    main()
