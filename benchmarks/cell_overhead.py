"""What `%%jit` costs once everything is compiled: for a step, a plain statement and a long cell."""

import argparse
import itertools
import statistics
import time

import torch
from IPython.core.interactiveshell import InteractiveShell

ROUNDS = 8
STEPS = 400

SETUP = """
import time, torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = {model}
optimizer = torch.optim.AdamW(model.parameters())
x, labels = {batch}, torch.randint(0, 10, (32,))
def forward(x, labels):
    return F.cross_entropy(model(x), labels)
"""
MODELS = {
    "MLP of 2 layers, width 64": (
        "nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))",
        "torch.randn(32, 64)",
    ),
    "Transformer layer, width 64": (
        "nn.Sequential(nn.TransformerEncoderLayer(64, 4, 128, 0.0, batch_first=True), "
        "nn.Flatten(), nn.Linear(512, 10))",
        "torch.randn(32, 8, 64)",
    ),
}
FORWARDS = {
    "two statements": "logits = model(x)\n    loss = F.cross_entropy(logits, labels)",
    "one call": "loss = forward(x, labels)",
}
LOOP = f"""
stamps = []
for step in range({STEPS}):
    optimizer.zero_grad()
    {{}}
    loss.backward()
    optimizer.step()
    stamps.append(time.perf_counter())
"""
PLAIN_LOOP = """
import time
log, started = [], time.perf_counter()
for i in range(200_000):
    log.append(len(str(i)))
each = (time.perf_counter() - started) / 200_000
"""
LONG_CELLS = {
    "plain statements": "v{n} = len(str({n})) + 1",
    "calls of a compiled function": "v{n} = forward(x, labels)",
    "calls, each with its backward": "v{n} = forward(x, labels)\nv{n}.backward()",
}


def run(shell: InteractiveShell, cell: str) -> float:
    started = time.perf_counter()
    shell.run_cell(cell).raise_error()
    return time.perf_counter() - started


def step_seconds(shell: InteractiveShell, cell: str) -> float:
    """The lowest decile. A shared machine slows down for seconds at a time, and never speeds up."""
    run(shell, cell)
    stamps = shell.user_ns["stamps"]
    return statistics.quantiles((b - a for a, b in itertools.pairwise(stamps)), n=10)[0]


def training_steps(shell: InteractiveShell) -> None:
    print("| Model | Forward | Own `torch.compile` | `%%jit` | Ratio |")
    for name, (model, batch) in MODELS.items():
        run(shell, SETUP.format(model=model, batch=batch) + "mine = torch.compile(forward)")
        for form, forward in FORWARDS.items():
            cells = LOOP.format("loss = mine(x, labels)"), f"%%jit -q\n{LOOP.format(forward)}"
            pairs = [[step_seconds(shell, cell) for cell in cells] for _ in range(ROUNDS)]
            own, wrapped = (min(times) * 1e6 for times in zip(*pairs, strict=True))
            figures = f"{own:.0f} µs | {wrapped:.0f} µs | {wrapped / own:.2f}x"
            print(f"| {name} | {form} | {figures} |", flush=True)


def plain_statement(shell: InteractiveShell) -> None:
    for name, header in (("Python", ""), ("%%jit", "%%jit -q")):
        times = []
        for _ in range(ROUNDS):
            run(shell, header + PLAIN_LOOP)
            times.append(shell.user_ns["each"])
        print(f"A plain statement in a loop, {name}: {statistics.median(times) * 1e6:.2f} µs")


def long_cells(shell: InteractiveShell) -> None:
    model, batch = next(iter(MODELS.values()))
    run(shell, SETUP.format(model=model, batch=batch))
    for name, line in LONG_CELLS.items():
        figures = []
        for count in (500, 1000, 2000, 4000):
            body = "\n".join(line.format(n=n) for n in range(count))
            seconds = min(run(shell, f"%%jit -q --backend eager\n{body}") for _ in range(2))
            figures.append(f"{count}: {seconds:.2f} s")
        print(f"A cell of {name}: {', '.join(figures)}", flush=True)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    shell = InteractiveShell.instance()
    shell.run_cell("%load_ext jitscope").raise_error()
    for measure in (training_steps, plain_statement, long_cells):
        measure(shell)


if __name__ == "__main__":
    main()
