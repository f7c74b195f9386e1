"""The time and memory that a folder of many ranks' logs takes, beside tlparse.

Real logs of one model are written once, and copied with each rank's number. Every 32nd rank has
the log of a run with another batch size. Each tool runs in a fresh process and writes what a
browser opens. Memory is that process's peak resident size. It needs Linux.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = """\
import sys, torch, torch.distributed as dist

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
layers = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(4))

@torch.compile
def step(x):
    for layer in layers:
        x = x + layer(x).relu()
    total = x.detach().sum()
    dist.all_reduce(total)
    return x.sum(), total

for batch in sys.argv[1:]:
    step(torch.ones(int(batch), 32))[0].backward()
dist.destroy_process_group()
"""
ODD_EVERY = 32
_RANK = re.compile(rb'^([^\t].*, "rank": )0\b', re.MULTILINE)


def real_log(folder: Path, *batches: int) -> bytes:
    program, trace = folder / "train.py", Path(tempfile.mkdtemp(dir=folder))
    program.write_text(PROGRAM)
    settings = {"TORCH_TRACE": str(trace), "GLOO_SOCKET_IFNAME": "lo"}
    settings |= dict.fromkeys(("TORCHINDUCTOR_FX_GRAPH_CACHE", "TORCHINDUCTOR_AUTOGRAD_CACHE"), "0")
    command = [sys.executable, str(program), *map(str, batches)]
    subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)
    return max((file.read_bytes() for file in trace.iterdir()), key=len)


def write_job(folder: Path, ranks: int, usual: bytes, odd: bytes) -> None:
    folder.mkdir()
    for rank in range(ranks):
        log = odd if rank % ODD_EVERY == ODD_EVERY - 1 else usual
        file = folder / f"dedicated_log_torch_trace_rank_{rank}_copy.log"
        file.write_bytes(_RANK.sub(rb"\g<1>%d" % rank, log))


def megabytes(path: Path) -> float:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def measured(command: list[str], output: Path) -> str:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed with status {process.returncode}.")
    seconds, busy = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{seconds:7.1f} {busy:7.1f} {usage.ru_maxrss / 1e3:9.0f} {megabytes(output):9.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[32, 64, 256])
    parser.add_argument("--tlparse", default=shutil.which("tlparse"), help="its path")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        usual, odd = real_log(folder, 8), real_log(folder, 8, 12)
        print("ranks  logs MB tool           s   CPU s   peak MB output MB")
        for ranks in arguments.ranks:
            logs, page, site = (folder / each for each in ("logs", "job.html", "site"))
            write_job(logs, ranks, usual, odd)
            start = f"{ranks:5} {megabytes(logs):8.0f}"
            ours = [sys.executable, "-m", "jitscope", "show", str(logs), "--save", str(page)]
            print(f"{start} {'jitscope':9}{measured(ours, page)}", flush=True)
            if arguments.tlparse:
                flags = ["--all-ranks-html", "--no-browser", "-o", str(site)]
                print(
                    f"{start} {'tlparse':9}{measured([arguments.tlparse, str(logs), *flags], site)}"
                )
                shutil.rmtree(site)
            if ranks == arguments.ranks[-1]:
                print(flush=True)
                subprocess.run([sys.executable, "-m", "jitscope", "diff", str(logs)], check=True)
            shutil.rmtree(logs)


if __name__ == "__main__":
    main()
