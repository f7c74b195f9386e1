"""Cache folders for tests, and what torch itself counts."""

import contextlib
import os
import shutil
from collections import Counter
from unittest import mock

import torch

import jitscope

_COUNTERS = {"autograd": ("aot_autograd", "autograd"), "fx_graph": ("inductor", "fxgraph")}


@contextlib.contextmanager
def cache_folder(folder):
    """A folder for the graph caches, in which torch need not test the compiler again."""
    torch._inductor.cpu_vec_isa.pick_vec_isa()
    with mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=str(folder)):
        yield folder


def restart():
    """Forgets all that a new process would not know about graphs."""
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()


def forget(folder, cache):
    shutil.rmtree(folder / {"autograd": "aotautograd", "fx_graph": "fxgraph"}[cache])


def plainly(program):
    """Torch's own counts for a run without jitscope."""
    restart()
    program()
    counters = torch._dynamo.utils.counters
    return +Counter(
        {
            (cache, outcome): counters[group][f"{name}_cache_{outcome}"]
            for cache, (group, name) in _COUNTERS.items()
            for outcome in ("hit", "miss", "bypass")
        }
    )


def captured(program, **options):
    restart()
    with jitscope.capture(caches=True, **options) as run:
        program()
    return run.report


def counts(report):
    return Counter((each.cache, each.outcome) for each in report.caches if each.cache != "kernel")


def entries(folder):
    files = (file for name in ("aotautograd", "fxgraph") for file in (folder / name).rglob("*"))
    return {file: file.read_bytes() for file in files if file.is_file()}


def product(rows=4, dtype=torch.float32, *, trains=False, dynamic=None):
    """A program that needs no C++ build."""

    def multiply(x, weight):
        return x @ weight

    def program():
        weight = torch.ones(8, 8, dtype=dtype, requires_grad=trains)
        result = torch.compile(multiply, dynamic=dynamic)(torch.ones(rows, 8, dtype=dtype), weight)
        if trains:
            result.backward(torch.ones_like(result))

    return program
