"""Shows in plain torch and Triton each fault that jitscope works around.

The ranges here and in the workarounds' comments are measured on torch 2.11, 2.14 and 2.16, with
Triton 3.6, 3.8 and 3.9. A failure on a newer release means that the fault is gone: give the test a
`last`, and correct the comment. The workaround can go once no supported release is in its range.
"""

import contextlib
import dis
import functools
import io
import re
import signal
import subprocess
import sys
from concurrent.futures import Future

import cloudpickle
import numpy
import pytest
import torch
from torch import nn
from torch._inductor import codecache, compile_fx, config, cpp_builder, cpu_vec_isa, inductor_prims

with contextlib.suppress(ImportError):
    import triton.language as tl


def serves(workaround, *, first="0.0", last="99.0", library="torch"):
    """Makes a test of a function that returns whether the fault shows."""

    def decorate(shows):
        @functools.wraps(shows)
        def test(**fixtures):
            version = pytest.importorskip(library).__version__
            if not release(first) <= release(version) <= release(last):
                pytest.skip(f"The fault is not known on {library} {version}")
            assert shows(**fixtures), f"{library} {version} does not need {workaround}"

        return test

    return decorate


def release(version):
    return tuple(map(int, version.split(".")[:2]))


@pytest.fixture(autouse=True)
def empty_caches():
    torch.compiler.reset()
    with config.patch(fx_graph_cache=False):
        yield
    torch.compiler.reset()


def traced(function):
    return torch.compile(function, backend="eager")


def differentiated(function):
    return torch.compile(function, backend="aot_eager")


def rewritten(function):
    """With Inductor's passes over the joint graph. No code is generated."""

    def interpret(module, *_, **__):
        return torch._functorch.aot_autograd.make_boxed_func(module)

    backend = functools.partial(compile_fx.compile_fx, inner_compile=interpret)
    return torch.compile(function, backend=backend)


def raises(pattern, function, *args):
    try:
        function(*args)
    except Exception as error:
        if not re.search(pattern, str(error)):
            raise
        return True
    return False


# Dynamo


@serves("overrides/line_numbers.py")
def test_lines_drift_after_a_long_instruction():
    from torch._dynamo.bytecode_transformation import linetable_311_writer

    table, add = linetable_311_writer(1)
    add(dis.Positions(2, 2, 0, 1), 11)
    code = compile("0", "", "eval").replace(co_firstlineno=1, co_linetable=bytes(table))
    return {line for _, _, line in code.co_lines()} != {2}


@serves("_load_new_global in overrides/wrapping/compiler.py", last="2.14")
def test_a_new_global_is_taken_for_a_builtin():
    def step(x):
        global hidden
        hidden = x.sin()
        return hidden * 2

    globals().pop("hidden", None)
    compiled = torch.compile(step, backend="eager", fullgraph=True)
    return raises("builtin|'hidden' is not defined", compiled, torch.ones(2))


@serves("_initialise in overrides/wrapping/compiler.py")
def test_the_seed_is_rewound_after_a_lazy_module_has_drawn():
    model = nn.Sequential(nn.LazyLinear(4))
    before = torch.get_rng_state()
    traced(lambda x: model(x))(torch.ones(2))
    return torch.equal(before, torch.get_rng_state())


@serves("_is_constant in overrides/wrapping/compiler.py")
def test_each_value_of_a_global_integer_recompiles():
    global count
    graphs = []
    step = torch.compile(lambda x: x * count, backend=lambda gm, _: graphs.append(gm) or gm)
    for value in (2, 3, 4):
        count = value
        step(torch.ones(2))
    return len(graphs) == 3


@serves("_compile_frame in overrides/wrapping/compiler.py")
def test_a_hook_that_is_added_later_goes_unnoticed():
    model = nn.ReLU()
    step = traced(lambda x: model(x))
    step(torch.ones(1))
    model.register_forward_hook(lambda module, inputs, result: result + 1)
    return step(torch.ones(1)) == 1


@serves("WrappedCompiler.call in overrides/wrapping/compiler.py")
def test_a_hook_on_every_module_goes_unnoticed():
    model = nn.ReLU()
    step = traced(lambda x: model(x))
    with torch._dynamo.config.patch(skip_nnmodule_hook_guards=False):
        step(torch.ones(1))
        with nn.modules.module.register_module_forward_hook(lambda _, __, result: result + 1):
            return step(torch.ones(1)) == 1


@serves("overrides/wrapping/failures.py")
def test_a_graph_that_raises_loses_the_effects_before_the_error():
    log = []

    def step(x, index):
        log.append("reached")
        return x[index]

    return raises("out of bounds", traced(step), torch.ones(2), torch.tensor([2])) and not log


@serves("Judge._attribute in notebook/cell/judge.py", first="2.14", last="2.14")
def test_a_tensor_that_the_graph_updates_loses_its_gradient():
    def step(w):
        w -= 1
        return w.grad

    weight = torch.ones(2, requires_grad=True)
    weight.grad = torch.ones(2)
    with torch.no_grad():
        return traced(step)(weight) is None


@serves("_ended in cli/runner/recording.py")
def test_nothing_compiles_while_stdout_is_closed():
    closed = io.TextIOWrapper(io.BytesIO())
    closed.close()
    with contextlib.redirect_stdout(closed):
        return raises("closed file", rewritten(lambda x: x.sin()), torch.ones(2))


@serves("the tests for NumPy in showing.py, calls.py and piece.py of notebook/cell")
def test_numpy_gives_an_array_in_place_of_a_number():
    return isinstance(traced(lambda x: numpy.mean(x.numpy()))(torch.ones(2)), numpy.ndarray)


@serves("Isolation._close in overrides/isolation.py", last="2.11")
def test_cleaning_up_a_global_that_is_gone_raises():
    scope = {}
    clean_up = torch._dynamo.utils.CleanupHook.create(scope, "compiled", None)
    scope.clear()
    return raises("compiled", clean_up)


# AOTAutograd


@serves("keep_gradients_absent in overrides/wrapping/autograd.py")
def test_an_input_that_no_gradient_reaches_gets_zeros():
    used, unused = (torch.ones(2, requires_grad=True) for _ in range(2))
    differentiated(lambda a, b: (a.sin(), b.sin()))(used, unused)[0].sum().backward()
    return unused.grad is not None


@serves("the test of `twice` in overrides/wrapping/autograd.py")
def test_a_compiled_graph_has_no_second_derivative():
    x = torch.ones(2, requires_grad=True)
    (slope,) = torch.autograd.grad(differentiated(lambda x: x.sin().sum())(x), x, create_graph=True)
    return raises("double backward", slope.sum().backward)


@serves("the test of `observed` in overrides/wrapping/autograd.py")
def test_the_backward_passes_an_inner_result_by():
    step = differentiated(lambda x: (inner := x.sin(), inner.sum()))
    inner, loss = step(torch.ones(2, requires_grad=True))
    return torch.autograd.grad(loss, inner, allow_unused=True) == (None,)


@serves("the test of `again` in overrides/wrapping/autograd.py")
def test_one_backward_frees_the_graph_of_every_result():
    inputs = (torch.ones(2, requires_grad=True) for _ in range(2))
    one, other = differentiated(lambda a, b: (a.sin().sum(), b.sin().sum()))(*inputs)
    one.backward()
    return raises("a second time", other.backward)


@serves("_choose_by_overlap in overrides/wrapping/graph_call.py")
def test_inputs_that_come_to_overlap_go_unnoticed():
    step = differentiated(lambda a, b: a.add_(1) + b)
    step(torch.zeros(2), torch.zeros(2))
    shared = torch.zeros(2)
    return step(shared[:], shared[:]).tolist() != [2, 2]


@serves("_without_aliasing_check in overrides/wrapping/graph_call.py", last="2.14")
def test_the_check_of_a_first_run_refuses_a_subclass():
    class Marked(torch.Tensor):
        pass

    marked = torch.ones(2).as_subclass(Marked)
    return raises("Multiple dispatch failed", differentiated(lambda x: x.sin()), marked)


@serves("_compile_frame in overrides/wrapping/compiler.py")
def test_a_backward_that_is_never_run_is_refused():
    step = differentiated(lambda x: x.exp().add_(1))
    return raises("modified by an inplace operation", step, torch.ones(2, requires_grad=True))


@serves("_donated_buffers in overrides/wrapping/compiler.py")
def test_a_backward_that_has_run_refuses_to_retain_its_graph():
    step = differentiated(lambda x: (x @ x @ x).sum())
    x = torch.ones(2, 2, requires_grad=True)
    step(x).backward()
    return raises("donated buffer", lambda: step(x).backward(retain_graph=True))


@serves("overrides/early_backward.py")
def test_an_early_backward_refuses_to_retain_its_graph():
    with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
        loss = differentiated(lambda x: (x @ x @ x).sum())(torch.ones(2, 2, requires_grad=True))
    return raises("donated buffer", lambda: loss.backward(retain_graph=True))


@serves("written_inputs in overrides/wrapping/graph_facts.py")
def test_batch_norm_changes_its_statistics_unannounced():
    with torch._subclasses.FakeTensorMode():
        mean, variance = torch.zeros(2), torch.ones(2)
        nn.functional.batch_norm(torch.ones(3, 2), mean, variance, training=True)
    return mean._version == 0


# Inductor


@serves("_separated in overrides/wrapping/graph_call.py")
def test_adding_zero_returns_the_input():
    x = torch.ones(2)
    return rewritten(lambda x: torch.zeros(2) + x)(x).data_ptr() == x.data_ptr()


@serves("_remove_no_ops in overrides/wrapping/compiler.py", last="2.14")
def test_dividing_by_one_gives_the_input_as_it_is_changed_later():
    def step(x, w):
        y = x / torch.ones(2)
        x[1] = w.sum()
        return y

    return rewritten(step)(torch.ones(2), torch.ones(2, requires_grad=True)).tolist() != [1, 1]


USES_OF_ONE_KERNEL = """
import contextlib, resource, torch
from torch.autograd import forward_ad
from torch.nn.functional import nll_loss

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
torch.set_num_threads(2)
options = {"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False, "cpp.min_chunk_size": 1}
# Two functions, because Dynamo may give up on the one that meets a tangent. They share a kernel.
loss = torch.compile(lambda x, labels: nll_loss(x, labels, reduction="none"), options=options)
twin = torch.compile(lambda x, labels: nll_loss(x, labels, reduction="none"), options=options)
scores, labels = -torch.arange(8.0).repeat(8, 1), torch.arange(8)
twin(scores, labels)
with forward_ad.dual_level():
    result = twin(forward_ad.make_dual(scores, scores), labels)
    print("tangent:", forward_ad.unpack_dual(result).tangent, flush=True)
with contextlib.suppress(IndexError, RuntimeError):
    print("label -1:", loss(scores, torch.full([8], -1))[0].item(), flush=True)
loss(scores, torch.full([8], 8))
"""


@pytest.fixture(scope="module")
def built():
    """The only C++ build here, in a process of its own because that may abort."""
    command = [sys.executable, "-c", USES_OF_ONE_KERNEL]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "tangent" in done.stdout, done.stderr
    return done


@serves("_FORWARD_MODE in overrides/wrapping/compiler.py")
def test_a_kernel_drops_tangents(built):
    return "tangent: None" in built.stdout


@serves("the test for negative labels in overrides/wrapping/indices.py", last="2.11")
def test_a_negative_label_counts_from_the_end(built):
    return "label -1: 7" in built.stdout


@serves("overrides/wrapping/indices.py")
def test_a_bad_index_on_an_openmp_thread_ends_the_process(built):
    return built.returncode == -signal.SIGABRT


@serves("_Interpreter in overrides/eager_graph.py")
def test_random_operators_ignore_their_seed():
    seed = torch.tensor(1)
    first, second = (inductor_prims.random([8], seed, "rand") for _ in range(2))
    return not torch.equal(first, second)


@serves("build_then_rename in hooks/whole_builds.py")
def test_what_a_killed_build_leaves_is_taken_for_finished(tmp_path, monkeypatch):
    def killed(command, cwd):
        commands.append(words := command.split())
        (tmp_path / words[words.index("-o") + 1]).touch()
        raise KeyboardInterrupt

    commands = []
    monkeypatch.setattr(cpp_builder, "run_compile_cmd", killed)
    builder = cpp_builder.CppBuilder(
        "kernel", "kernel.cpp", cpp_builder.CppOptions(), str(tmp_path)
    )
    for _ in range(2):
        with contextlib.suppress(KeyboardInterrupt):
            codecache._worker_compile_cpp(str(tmp_path / "lock"), [builder])
    return len(commands) == 1


@serves("_forget_builds in overrides/interrupted_builds.py")
def test_a_killed_build_is_not_tried_again(monkeypatch):
    def submit(_build):
        builds.append(Future())
        builds[-1].set_exception(RuntimeError("killed"))
        return builds[-1]

    builds = []
    monkeypatch.setattr(codecache.CppCodeCache, "cache", {})
    # Spares the trial builds. Torch would cache the effect of its own option, for later tests too.
    monkeypatch.setattr(cpu_vec_isa, "valid_vec_isa_list", list)
    with config.patch(cpp_cache_precompile_headers=False):
        for _ in range(2):
            assert raises("killed", codecache.CppCodeCache.load_async("int x;", submit_fn=submit))
    return len(builds) == 1


@serves("overrides/sigint.py")
def test_registering_patterns_cannot_be_started_again():
    from torch._inductor import pattern_matcher

    patterns = pattern_matcher.PatternMatcherPass()

    @pattern_matcher.init_once_fakemode
    def lazy_init(*_):
        pattern_matcher.register_replacement(
            lambda x: x.sin(),
            lambda x: x.cos(),
            [torch.ones(2)],
            pattern_matcher.fwd_only,
            patterns,
        )
        raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        lazy_init()
    with contextlib.suppress(KeyboardInterrupt):
        return raises("Duplicate pattern", lazy_init)


@serves("_reduce_code in codegen/transport/pickling.py")
def test_a_function_from_a_factory_is_pickled_as_a_copy():
    pool = nn.functional.max_pool2d
    return cloudpickle.loads(cloudpickle.dumps(pool)) is not pool


# Triton


def interpret(kernel, *tensors):
    from triton.runtime.interpreter import InterpretedFunction

    InterpretedFunction(kernel)[1,](*tensors)


@serves("gpu_worker/libdevice.py", library="triton")
def test_libdevice_gives_none():
    from triton.language.extra import libdevice

    return libdevice.asin(0.5) is None


@serves("_dense in gpu_worker/interpreter.py", library="triton", last="3.8")
def test_atomics_misread_a_broadcast_operand():
    def kernel(totals, value):
        tl.atomic_add(totals + tl.arange(0, 4), tl.load(value + tl.arange(0, 1)))

    totals = torch.zeros(4)
    interpret(kernel, totals, torch.tensor([7.0]))
    return totals.tolist() != [7] * 4


@serves("_refuse_bfloat16_arithmetic in gpu_worker/interpreter.py", library="triton")
def test_bfloat16_is_added_as_integers():
    def kernel(x):
        tl.store(x, tl.load(x) + tl.load(x))

    x = torch.ones(1, dtype=torch.bfloat16)
    interpret(kernel, x)
    return x != 2


@serves("_wrap in overrides/triton_on_cpu.py")
def test_dynamo_recognises_no_kernel_without_a_device():
    triton = pytest.importorskip("triton")
    if torch.cuda.is_available():
        pytest.skip("There is a device")

    @triton.jit
    def kernel(x):
        tl.store(x, 1.0)

    launch = torch.compile(lambda x: kernel[1,](x), backend="eager", fullgraph=True)
    return raises("marked as skipped", launch, torch.ones(1))


@serves("overrides/autograd_start.py", first="2.14", last="2.14")
def test_a_compile_keeps_autograd_from_running_in_a_fork():
    if not torch.version.cuda or torch.cuda.is_available():
        pytest.skip("It takes a CUDA build with no device")
    program = (
        "import os, torch; x = torch.ones((), requires_grad=True)\n"
        "torch.compile(torch.sin, backend='aot_eager')(x)\n"
        "os.wait() if os.fork() else x.neg().backward()"
    )
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    return "fork-based multiprocessing" in said
