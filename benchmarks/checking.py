"""What `--check` costs, and what it says of healthy training steps."""

import argparse
import math
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torchvision
import transformers

import jitscope
from jitscope.replay.locating.search import Search
from jitscope.replay.numbers import calls

VOCABULARY = 512
STEPS = 3
MEGABYTES = 128
MEMORY_CASES = {
    "a reduction": lambda x: (x * 2).sum(),
    "a result as large": lambda x: x * 2,
    "a change in place": lambda x: x.mul_(2).sum(),
}


def model_and_loss(
    name: str, dtype: torch.dtype, width: int = 64
) -> tuple[torch.nn.Module, Callable[..., Any]]:
    torch.manual_seed(0)
    if name == "resnet18":

        def classified(model: Any) -> Any:
            logits = model(torch.randn(4, 3, 64, 64, dtype=dtype))
            return torch.nn.functional.cross_entropy(logits, torch.randint(10, (4,)))

        return torchvision.models.resnet18(num_classes=10).to(dtype), classified
    shared = {"vocab_size": VOCABULARY, "use_cache": False, "bos_token_id": 0, "eos_token_id": 0}
    if name == "llama":
        sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
        config = transformers.LlamaConfig(num_hidden_layers=2, **sizes, **shared)
        model = transformers.LlamaForCausalLM(config)
    else:
        config = transformers.GPT2Config(n_layer=2, n_embd=width, n_head=4, **shared)
        model = transformers.GPT2LMHeadModel(config)

    def predicted(model: Any) -> Any:
        tokens = torch.randint(VOCABULARY, (width // 32, width // 2))
        return model(input_ids=tokens, labels=tokens).loss

    return model.to(dtype), predicted


def healthy(names: list[str]) -> None:
    for name in names:
        for dtype in (torch.float32, torch.bfloat16):
            model, loss_of = model_and_loss(name, dtype)
            optimizer = torch.optim.SGD(model.parameters(), 0.01)
            torch.compiler.reset()
            with jitscope.capture(check=True) as run:
                compiled = torch.compile(model)
                for _ in range(STEPS):
                    loss_of(compiled).backward()
                    optimizer.step()
                    optimizer.zero_grad()
            for finding in run.report.findings:
                if finding.kind in ("check", "nan"):
                    print(f"{name}, {dtype}: [{finding.severity}] {finding.text}", flush=True)


def per_call(width: int) -> None:
    """Once it is compiled, so that the difference is the check's alone."""
    model, loss_of = model_and_loss("gpt2", torch.float32, width)
    torch.compiler.reset()
    compiled = torch.compile(model.eval())
    for trains in (False, True):

        def seconds(function: Any, trains: bool = trains) -> float:
            times = []
            for _ in range(11):
                started = time.perf_counter()
                with torch.set_grad_enabled(trains):
                    loss = loss_of(function)
                if trains:
                    loss.backward()
                    model.zero_grad()
                times.append(time.perf_counter() - started)
            return sorted(times)[len(times) // 2]

        eager, plain = seconds(model), seconds(compiled)
        with mock.patch.object(calls, "EVERY_CALL_SECONDS", math.inf), jitscope.capture(check=True):
            checked = seconds(compiled)
        figures = f"eager {eager:.4f} s, compiled {plain:.4f} s, checked {checked:.4f} s"
        print(
            f"a call of GPT-2 of width {width}{' with its backward' * trains}: {figures}",
            flush=True,
        )


def memory(case: str, checks: bool) -> None:
    function, x = torch.compile(MEMORY_CASES[case]), torch.rand(MEGABYTES * 2**18)
    with jitscope.capture(check=checks):
        for _ in range(3):
            function(x)
    status = Path("/proc/self/status").read_text()  # `getrusage` would count the parent's peak.
    print(int(status.partition("VmHWM:")[2].split()[0]) // 1024)


def extra_memory() -> None:
    for case in MEMORY_CASES:
        commands = ([sys.executable, __file__, "memory", case, word] for word in ("", "check"))
        plain, checked = (int(subprocess.check_output(each)) for each in commands)
        print(f"{case} of {MEGABYTES} MB: {checked - plain} MB more at the peak", flush=True)


def locating() -> None:
    """A wrong lowering is the dearest to find, since it takes more compiles."""
    from torch._inductor import lowering

    tanh, search, seconds = torch.ops.aten.tanh.default, Search.run, []

    def timed(self: Search) -> None:
        started = time.perf_counter()
        search(self)
        seconds.append(time.perf_counter() - started)

    model, loss_of = model_and_loss("gpt2", torch.float32)
    torch.compiler.reset()
    with (
        torch._inductor.utils.fresh_cache(),
        mock.patch.dict(lowering.lowerings, {tanh: lowering.lowerings[torch.ops.aten.sin.default]}),
        mock.patch.object(Search, "run", timed),
    ):
        torch.compile(torch.cos)(torch.ones(2))  # The C++ compiler's own start-up is no compile.
        with jitscope.capture(check=True) as run:
            started = time.perf_counter()
            loss_of(torch.compile(model.eval())).backward()
            compiling = time.perf_counter() - started
    print(f"GPT-2: compiling {compiling:.1f} s, locating {sum(seconds):.1f} s")
    print(run.report.findings[0].text, run.report.findings[0].advice)


def main() -> None:
    if sys.argv[1:2] == ["memory"]:
        return memory(sys.argv[2], bool(sys.argv[3]))
    parts: dict[str, Callable[[], None]] = {
        "calls": lambda: per_call(64),
        "larger_calls": lambda: per_call(384),
        "bytes": extra_memory,
        "locating": locating,
        **{name: lambda name=name: healthy([name]) for name in ("gpt2", "llama", "resnet18")},
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().only:
        parts[name]()
    return None


if __name__ == "__main__":
    main()
