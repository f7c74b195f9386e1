"""How a report's size grows with the breaks in one function, and the memory that loading takes.

Memory is the rise of a fresh process's peak resident size during `jitscope.load`. It needs Linux.
"""

import argparse
import contextlib
import io
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jitscope

BREAKS = (10, 20, 40, 80)


def with_breaks(count: int, folder: Path) -> jitscope.Report:
    import torch

    steps = (f"    x = x.sin() + {n}\n    print({n})\n" for n in range(count))
    file = folder / f"breaks{count}.py"
    file.write_text(f"def f(x):\n{''.join(steps)}    return x\n")
    with contextlib.redirect_stdout(io.StringIO()):
        function = runpy.run_path(str(file))["f"]
        return jitscope.capture(backend="eager").explore(function, torch.ones(4))


def gpt2() -> jitscope.Report:
    import torch
    import transformers

    config = transformers.GPT2Config(n_layer=4, n_embd=64, n_head=2)
    model, tokens = transformers.GPT2LMHeadModel(config), torch.zeros(2, 16, dtype=torch.long)
    with jitscope.capture(build=False) as run:
        run.compile(model)(tokens, labels=tokens).loss.backward()
    return run.report


def resnet() -> jitscope.Report:
    import torch
    import torchvision

    with jitscope.capture(build=False) as run:
        run.compile(torchvision.models.resnet18())(torch.ones(2, 3, 64, 64)).sum().backward()
    return run.report


def status(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def print_load(file: Path) -> None:
    before, started = status("VmRSS"), time.process_time()
    jitscope.load(file)
    seconds, size = time.process_time() - started, file.stat().st_size
    ratio = (status("VmHWM") - before) / size
    print(f"{file.stem:22}{size / 1e6:6.2f} MB, loads in {ratio:.1f}x its size, {seconds:.2f} s")


def measure(report: jitscope.Report, file: Path) -> None:
    report.save(file)
    subprocess.run([sys.executable, __file__, "--load", file], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", type=Path, metavar="REPORT", help="only load this saved report")
    if saved := parser.parse_args().load:
        print_load(saved)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in BREAKS:
            measure(with_breaks(count, folder), folder / f"{count} breaks.json")
        measure(gpt2(), folder / "GPT-2, 4 layers.json")
        measure(resnet(), folder / "ResNet-18.json")


if __name__ == "__main__":
    main()
