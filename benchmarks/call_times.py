"""Holds the totals of `--time` against `torch.utils.benchmark`, on the same calls."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from checking import model_and_loss
from cost import spread
from torch.utils.benchmark import Timer

import jitscope

Case = tuple[Callable[..., Any], Callable[[Any], object]]
"""What is compiled, and the user's statement that calls it."""


def pointwise(size: int) -> Case:
    x = torch.randn(size)
    return lambda v: torch.relu(v * 2 + 1) * 0.5, lambda f: f(x)


def experts() -> Case:
    weights, x = torch.randn(4, 256, 256), torch.randn(512, 256)

    def routed(v: Any) -> Any:
        choice, out = v[:, :4].argmax(-1), torch.zeros_like(v)
        for number, weight in enumerate(weights):
            (rows,) = torch.where(choice == number)
            out[rows] = v[rows] @ weight
        return out

    return lambda v: routed(v.tanh() * 2), lambda f: f(x)


def optimizer_step() -> Case:
    net, x = torch.nn.TransformerEncoderLayer(128, 4, 256), torch.randn(64, 4, 128)
    optimizer = torch.optim.AdamW(net.parameters())

    def step(v: Any) -> None:
        net(v).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step, lambda f: f(x)


def model(name: str, *, trains: bool) -> Case:
    net, loss_of = model_and_loss(name, torch.float32)
    given: list[Any] = []
    loss_of(lambda *args, **kwargs: given.extend((args, kwargs)) or net(*args, **kwargs))

    def statement(f: Any) -> None:
        with torch.set_grad_enabled(trains):
            result = f(*given[0], **given[1])
        if trains:
            torch.autograd.grad(getattr(result, "loss", result).sum(), parameters)

    parameters = list(net.parameters())
    return net.train(trains), statement


CASES: dict[str, Callable[[], Case]] = {
    "pointwise, 8 elements": lambda: pointwise(8),
    "pointwise, 4 MB": lambda: pointwise(2**20),
    "experts in an eager loop": experts,
    "step with AdamW": optimizer_step,
    "GPT-2 inference": lambda: model("gpt2", trains=False),
    "Llama training": lambda: model("llama", trains=True),
    "ResNet-18 training": lambda: model("resnet18", trains=True),
}


def ratios(case: Case) -> tuple[float, float, float, float]:
    """Of ours to torch's, eager and compiled. Then the compiled time, and what timing it took.

    Torch's come first: afterwards the allocator would have our freed copies to draw on.
    """
    function, statement = case
    compiled, threads = torch.compile(function), torch.get_num_threads()
    statement(compiled)
    timers = (
        Timer("statement(f)", globals={"statement": statement, "f": f}, num_threads=threads)
        for f in (function, compiled)
    )
    theirs = [each.blocked_autorange(min_run_time=1).median for each in timers]
    with jitscope.capture(time=True) as run:
        statement(compiled)
        statement(compiled)
        started = time.perf_counter()
    cost, whole = time.perf_counter() - started, run.report.call_times[-1].whole
    return whole.eager.median / theirs[0], whole.compiled.median / theirs[1], theirs[1], cost


def in_a_new_process(name: str) -> list[float]:
    output = subprocess.check_output([sys.executable, __file__, "--once", name])
    return json.loads(output.splitlines()[-1])  # type: ignore[no-any-return]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--once", choices=CASES, help="one round, in this process")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.once:
        return print(json.dumps(ratios(CASES[options.once]())))
    for name in options.only:
        rounds = (in_a_new_process(name) for _ in range(options.rounds))
        eager, compiled, seconds, cost = zip(*rounds, strict=True)
        print(
            f"{name} ({statistics.median(seconds) * 1e3:.3g} ms): eager {spread(eager, 'x')}, "
            f"compiled {spread(compiled, 'x')}; timing took {statistics.median(cost):.1f} s",
            flush=True,
        )
    return None


if __name__ == "__main__":
    main()
