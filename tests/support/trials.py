"""Small captures that between them make torch call every hook that it can call on a CPU."""

import importlib.util
import tempfile
from pathlib import Path
from unittest import mock

import torch

import jitscope
from support import caches

SCALE = 3
CALLS = []


def helper(x):
    return x.sin() * len(x)


def frames():
    def no_tensors():
        return 1

    def numbers():
        yield 2

    @torch.compiler.disable(recursive=False)
    def plain():
        return no_tensors() + next(numbers())

    def eventful(x, lazy):
        CALLS.append(1)
        x = lazy(helper(x)) * SCALE
        return x + plain()

    CALLS.clear()
    with jitscope.capture(backend="eager", time=True, build=False) as run:
        compiled = run.compile(eventful)
        for rows in (2, 3):
            compiled(torch.ones(rows, 4), torch.nn.LazyLinear(2))


def rest_in_python():
    def stepped(x):
        x = x.cos()
        x = x.exp()
        try:
            torch._dynamo.graph_break()
        finally:
            x = x + 1
        return x

    jitscope.capture(backend="eager").explore(stepped, torch.ones(3))


def sizes():
    def asking(x):
        x = x + torch.ones(3, 1)
        return x if len(x[x > 0]) > 1 else -x

    with (
        torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True),
        jitscope.capture(backend="eager", dynamic=True) as run,
    ):
        run.compile(lambda x: (x[x > 0], x + torch.ones(3, 1)))(torch.ones(3, 4))
        run.compile(asking)(torch.ones(3, 4))
        torch.compile(torch.nn.Linear(2, 2), backend="eager").reset_parameters()


def subgraphs_inlined():
    if hasattr(torch._dynamo.config, "inline_invoke_subgraph"):
        with torch._dynamo.config.patch(inline_invoke_subgraph=True):
            jitscope.capture(backend="eager").explore(helper, torch.ones(3))


def inference():
    def attend(x, weight):
        y = (x @ weight + x).softmax(-1) @ weight
        return (y.view(-1).view(y.shape) * 1).sum(0), torch.cat([y, y]).cumsum(0)

    jitscope.capture(build=False).explore(attend, torch.ones(20, 20), torch.ones(20, 20))


def training():
    def loss(x):
        return (x.sin() * x.sin()).sum()

    with jitscope.capture(build=False, backward=True) as run:
        run.compile(loss)(torch.ones(4, requires_grad=True)).backward()


def checked():
    run = jitscope.capture(build=False, check=True)
    run.explore(lambda x: x.softmax(0), torch.ones(4))


def scalar_tails():
    def columns(x):
        return x.sum(0), torch.rand_like(x)

    run = jitscope.capture(build=False, options={"cpp.enable_loop_tail_vec": False})
    run.explore(columns, torch.ones(21, 21))


def patterns():
    def rewritten(x):
        query, key, value = x.sin(), x.cos(), x.exp()
        attended = (query @ key.transpose(-2, -1)).div(2.0).softmax(-1) @ value
        return torch.cat(torch.split_with_sizes(x.tan(), [1, 3], 1), 1).cos(), attended

    jitscope.capture(build=False).explore(rewritten, torch.ones(2, 4, 8, 16))


def fallbacks():
    def varied(x, index):
        x = torch.cond(x.sum() > 0, lambda: x.sin(), lambda: x.cos())
        return x.scatter_reduce(0, index, x, "prod"), x.topk(2)

    jitscope.capture(build=False).explore(varied, torch.ones(4), torch.arange(4))


def exported():
    from support.exports import Scaled, unbuilt

    with jitscope.capture(), unbuilt():
        program = torch.export.export(Scaled(), (torch.ones(3),)).run_decompositions({})
        torch._inductor.aoti_compile_and_package(program)


def cpp_build():
    from torch._inductor.async_compile import AsyncCompile
    from torch._inductor.cpp_builder import BuildOptionsBase, CppBuilder

    with (
        tempfile.TemporaryDirectory() as folder,
        torch._inductor.config.patch(compile_threads=2),
        jitscope.capture(caches=True),
    ):
        source = Path(folder, "empty.cpp")
        source.touch()
        options = BuildOptionsBase(compiler="c++", compile_only=True)
        AsyncCompile.submit(CppBuilder("empty", str(source), options, folder).build).result()


def cached():
    with (
        tempfile.TemporaryDirectory() as folder,
        caches.cache_folder(folder),
        jitscope.capture(caches=True),
    ):
        for _ in range(2):
            torch.compiler.reset()
            caches.product()()


def triton_code():
    if importlib.util.find_spec("triton"):
        # Writing a kernel asks Triton for a device only to put its hash into the text.
        with mock.patch("torch.utils._triton.triton_hash_with_backend", str):
            run = jitscope.capture(build=False, options={"cpu_backend": "triton"})
            run.explore(helper, torch.ones(4))


def hand_written():
    if importlib.util.find_spec("triton"):
        from support import triton_kernels

        x = torch.ones(2, 4)
        with jitscope.capture(backend="eager") as run:
            run.compile(triton_kernels.gate)(x)
            triton_kernels.gate(x)
            triton_kernels.tuned_gate(x)
            triton_kernels.softmax_kernel[(2,)](x, 4)


TRIALS = (
    frames,
    rest_in_python,
    sizes,
    subgraphs_inlined,
    inference,
    training,
    checked,
    scalar_tails,
    patterns,
    fallbacks,
    exported,
    cpp_build,
    cached,
    triton_code,
    hand_written,
)
