"""One training step of GPT-2 in a fresh process, under one tool. Prints its figures as JSON.

`cost.py` runs this. It sets the cache folder, and the environment that tlparse needs. `plain` is
the baseline: `torch.compile` with the one speed-up that a capture has. `stock` goes without it.
"""

import argparse
import contextlib
import functools
import json
import os
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import torch._inductor.compile_fx
import transformers

TOOLS = ("stock", "plain", "jitscope", "no-build", "first-view", "tlparse", "depyf")
VOCABULARY = 256

Figures = dict[str, float]


def cpu_seconds() -> float:
    """With the C++ compiler's, and unaffected by other work on the machine."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def gpt2(layers: int) -> torch.nn.Module:
    config = transformers.GPT2Config(
        n_layer=layers, n_embd=64, n_head=4, vocab_size=VOCABULARY, bos_token_id=0, eos_token_id=0
    )
    config.use_cache = False
    model = transformers.GPT2LMHeadModel(config).train()
    model.loss_type = "ForCausalLM"  # Left unset, it logs a warning, which breaks the graph.
    return model


def give_stack_room() -> None:
    """The speed-up of `overrides/stack_room.py`, so that it cannot hide what the probes cost.

    It is written out, since importing jitscope would add to the baseline's memory.
    """

    def with_room(function: Callable[..., object]) -> Callable[..., object]:
        def call(*args: object, **kwargs: object) -> object:
            return function(*args, **kwargs)

        call.__code__ = call.__code__.replace(co_stacksize=2**15)
        return functools.wraps(function)(call)

    convert_frame, compile_fx = torch._dynamo.convert_frame, torch._inductor.compile_fx
    convert_frame._compile = with_room(convert_frame._compile)
    compile_fx._compile_fx_inner = with_room(compile_fx._compile_fx_inner)


@contextlib.contextmanager
def under_jitscope(tool: str, figures: Figures, started: float) -> Iterator[None]:
    """All the work of `%%jit`: the probes, the previews, and packing each for the browser."""
    import jitscope
    from jitscope.export.html_summary import html_summary
    from jitscope.export.payload import payload
    from jitscope.export.summary import text_summary
    from jitscope.session.progress import report_progress

    previews: list[float] = []

    def progress(status: str, *, has_news: bool) -> None:
        if has_news:
            began = time.perf_counter()
            json.dumps(payload(run.preview(), quickly=True))
            previews.append(time.perf_counter() - began)
            if tool == "first-view":
                print(json.dumps({"cpu": cpu_seconds() - started}), flush=True)
                os._exit(0)

    with jitscope.capture(build=tool != "no-build") as run:
        report_progress(run.recorder, progress)
        yield
    assert not run.report.gaps, run.report.gaps
    figures["bytes"] = len(
        json.dumps([f(run.report) for f in (payload, html_summary, text_summary)])
    )
    watched = sum(each.seconds for each in run.report.overhead)  # A preview is made in a probe.
    figures["previews"] = sum(previews) / run.report.seconds
    figures["probes"] = watched / run.report.seconds - figures["previews"]


def watching(
    tool: str, folder: Path, figures: Figures, started: float
) -> contextlib.AbstractContextManager[object]:
    if tool in ("plain", "tlparse", "depyf"):
        give_stack_room()
    if tool == "depyf":
        import depyf

        return depyf.prepare_debug(str(folder))  # type: ignore[no-any-return]
    if tool in ("stock", "plain", "tlparse"):
        return contextlib.nullcontext()
    return under_jitscope(tool, figures, started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    parser.add_argument("layers", type=int)
    parser.add_argument("folder", type=Path, help="where the tool may write")
    options = parser.parse_args()
    torch.manual_seed(0)
    model, tokens = gpt2(options.layers), torch.randint(VOCABULARY, (2, 16))
    figures: Figures = {}
    started, wall, loaded = cpu_seconds(), time.perf_counter(), peak_bytes()
    with watching(options.tool, options.folder, figures, started):
        torch.compile(model)(input_ids=tokens, labels=tokens).loss.backward()
    figures["cpu"] = cpu_seconds() - started
    figures["wall"] = time.perf_counter() - wall
    figures["memory"] = peak_bytes()
    figures["growth"] = figures["memory"] - loaded
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
