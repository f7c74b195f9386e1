"""The time and memory that opening a large log takes, beside tlparse.

A real log is repeated to each size. Each repeat gets its own compile ids, and its own text in every
payload, so that nothing can be reused from the one before. Both tools run as commands, in turns,
and each writes all its output: tlparse its site, and jitscope a saved report.
"""

import argparse
import hashlib
import itertools
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_PROGRAMS = {
    "one GPT-2 of 12 layers": """
import torch
from transformers import GPT2Config, GPT2Model
model = GPT2Model(GPT2Config(n_layer=12, n_embd=64, n_head=2, vocab_size=100, use_cache=False))
torch.compile(model)(torch.randint(0, 100, (2, 16))).last_hidden_state.sum().backward()
""",
    "small graphs, breaks and recompiles": """
import torch
layer = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8))
@torch.compile
def step(x, name):
    y = layer(x).relu()
    print(name)
    return y.tanh() if y.sum() > 0 else y
for size, name in enumerate("abc", 2):
    step(torch.ones(size, 8), name).sum().backward()
""",
}
_TLPARSE = shutil.which("tlparse", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
_FRAME_ID = re.compile(r'(?<="frame_id": )\d+')
_ENTRY = re.compile(r'(?m)(?:^|(?<=^"))(\d+)(?=/\d+: )')
_CHECKSUM = re.compile(r'(?<="has_payload": ")\w+')
_SIZE = re.compile(r"\b(?:8|16|64)\b")


def written_log(program: str, folder: Path) -> str:
    (folder / "job.py").write_text(program)
    environment = os.environ | {"TORCH_TRACE": str(folder / "trace"), "INDUCTOR_PROVENANCE": "1"}
    environment |= {"TORCHINDUCTOR_CACHE_DIR": str(folder)}
    subprocess.run(
        [sys.executable, folder / "job.py"], env=environment, capture_output=True, check=True
    )
    return max((folder / "trace").iterdir(), key=lambda path: path.stat().st_size).read_text()


def repeat(log: str, megabytes: int, path: Path) -> None:
    records = re.split(r"\n(?!\t)", log.rstrip("\n"))
    frames = 1 + max(map(int, _FRAME_ID.findall(log)))
    with path.open("w") as file:
        for turn in itertools.count():
            file.writelines(f"{_varied(each, turn, turn * frames)}\n" for each in records)
            if file.tell() >= megabytes * 10**6:
                return


def _varied(record: str, turn: int, first_frame: int) -> str:
    head, has_payload, payload = record.partition("\n\t")
    head = _FRAME_ID.sub(lambda found: str(int(found[0]) + first_frame), head)
    if not has_payload:
        return head
    payload = payload.replace("\n\t", "\n")
    payload = _ENTRY.sub(lambda found: str(int(found[1]) + first_frame), payload)
    payload = re.sub(r'(?<="ts": )\d+', lambda found: str(int(found[0]) + turn * 10**9), payload)
    payload = _SIZE.sub(lambda found: str(int(found[0]) + turn), payload) + " " * turn
    head = _CHECKSUM.sub(hashlib.md5(payload.encode(), usedforsecurity=False).hexdigest(), head)
    return head + "\n\t" + payload.replace("\n", "\n\t")


def measured(*command: str | Path) -> tuple[float, float]:
    """Seconds, and the most megabytes in memory."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def row(name: str, log: Path, rounds: int) -> str:
    show = sys.executable, "-m", "jitscope", "show", log, "--save", log.with_name("report.json")
    site = "--no-browser", "--overwrite", "-o", log.with_name("site")
    runs = [
        (measured(*show), measured(_TLPARSE, log, *site) if _TLPARSE else None)
        for _ in range(rounds)
    ]
    size = log.stat().st_size / 10**6
    seconds, memory = (statistics.median(ours[n] for ours, _ in runs) for n in (0, 1))
    cells = [name, f"{size:.0f} MB", f"{seconds:.1f} s", f"{memory / size:.1f}x"]
    if peers := [(ours, peer) for ours, peer in runs if peer]:
        cells += [
            f"{statistics.median(peer[0] for _, peer in peers):.1f} s",
            f"{statistics.median(peer[1] for _, peer in peers) / size:.1f}x",
            f"{statistics.median(ours[0] / peer[0] for ours, peer in peers):.2f}x",
        ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, help="to repeat, in place of new ones")
    parser.add_argument("--megabytes", nargs="+", type=int, default=[100, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Log | Size | jitscope | Its memory | tlparse | Its memory | Time against tlparse |")
    print("| --- " * 7 + "|")
    for name in arguments.logs or _PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            log = (
                name.read_text() if arguments.logs else written_log(_PROGRAMS[name], Path(scratch))
            )
            for megabytes in arguments.megabytes:
                repeat(log, megabytes, Path(scratch, "large.log"))
                print(row(str(name), Path(scratch, "large.log"), arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
