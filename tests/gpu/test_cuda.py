"""The real compile, on a real GPU. These need no IPython, and are skipped without a GPU.

`JITSCOPE_TEST_DEVICE=cpu` runs those that are not marked `needs_gpu` on the CPU, to rehearse them.
"""

import os
import re
import threading

import pytest
import torch
from support.gpu_programs import (
    GPU_ONLY,
    PROGRAMS,
    expressions,
    product,
    product_dtypes,
    statements,
    step,
    triton_kernels,
)
from torch.utils._pytree import tree_leaves

import jitscope
from jitscope.codegen import devices

DEVICE = os.environ.get("JITSCOPE_TEST_DEVICE", "cuda")
IS_REHEARSAL = DEVICE == "cpu"

pytestmark = pytest.mark.skipif(
    not (IS_REHEARSAL or torch.cuda.is_available()), reason="needs a GPU"
)
needs_gpu = pytest.mark.skipif(IS_REHEARSAL, reason="only a GPU can run it")


@pytest.fixture(autouse=True)
def _afresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def here():
    if IS_REHEARSAL:
        return "sm_90"
    properties = torch.cuda.get_device_properties(0)
    if torch.version.hip:
        return properties.gcnArchName.partition(":")[0]
    return f"sm_{properties.major}{properties.minor}"


def cuda_step(name, device=DEVICE):
    if name == "gpt2":
        pytest.importorskip("transformers")
    with torch.device(device):
        return step(name)


def train(program, **options):
    """In a rehearsal, a worker's code stands in for the GPU's."""
    if IS_REHEARSAL:
        options = {"backend": "eager", "target": here(), **options}
    with torch._inductor.config.patch(program.settings), jitscope.capture(**options) as run:
        results = run.compile(program.function)(*program.inputs)
        if results is not None:
            sum(each.sum() for each in tree_leaves(results)).backward()
    assert not run.report.gaps
    return run.report


def machine_code(kernel):
    return kernel.stages.get("sass") or kernel.stages["amdgcn"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_training_step_gives_linked_triton(name):
    report = train(cuda_step(name))
    assert [(target.name, target.present) for target in report.targets] == [
        (here(), not IS_REHEARSAL)
    ]
    for phase in ("forward", "backward"):
        kernels = triton_kernels(report, phase)
        assert kernels
        assert all(kernel.target == here() and report.sources(kernel) for kernel in kernels)
    linked = [bool(report.sources(line)) for line in statements(report)]
    assert sum(linked) >= 0.95 * len(linked)
    assert any("not run on a GPU" in each.text for each in report.findings) == IS_REHEARSAL


@pytest.mark.parametrize("name", GPU_ONLY)
def test_code_that_only_a_gpu_gets_is_linked(name):
    report = train(cuda_step(name))
    items = (*report.kernels, *statements(report))
    assert triton_kernels(report) and not [item for item in items if not report.sources(item)]


def test_the_values_are_those_of_eager():
    x = torch.randn(64, 96, device=DEVICE)
    run = jitscope.capture()
    run.explore(lambda x: x.exp().softmax(-1), x)
    torch.testing.assert_close(run.result, x.exp().softmax(-1))


@needs_gpu
def test_a_backward_that_compiles_on_autograds_thread():
    program, threads = cuda_step("layer_norm"), []
    program.inputs[0].register_hook(lambda _: threads.append(threading.current_thread()))
    report = train(program)
    assert threads != [threading.main_thread()]
    backward = next(g for g in report.graphs if (g.stage, g.phase) == ("post_grad", "backward"))
    assert backward.frame == report.graphs[0].frame


@needs_gpu
def test_kernels_that_inductors_pool_builds():
    from torch._inductor.async_compile import AsyncCompile, shutdown_compile_workers

    with torch._inductor.config.patch(compile_threads=2):
        try:
            AsyncCompile.warm_pool()
            AsyncCompile.wait_pool_ready()
            assert AsyncCompile.use_process_pool()
            # A size of its own, so that no earlier test has built this kernel.
            report = jitscope.explore(lambda x: x.erf() * 3, torch.randn(4099, device=DEVICE))
        finally:
            shutdown_compile_workers()
    (kernel,) = triton_kernels(report)
    line = next(line for line in kernel.lines if "erf(" in line.text)
    assert expressions(report, line) == ["x.erf()"]
    assert kernel.launch.chosen == 0


@needs_gpu
def test_the_chosen_config_is_lowered_to_what_the_gpu_ran(monkeypatch):
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    tuners, run = [], CachingAutotuner.run
    monkeypatch.setattr(
        CachingAutotuner, "run", lambda tuner, *a, **k: (tuners.append(tuner), run(tuner, *a, **k))
    )
    x = torch.randn(4096, 100, device=DEVICE)
    report = jitscope.capture(asm=True).explore(lambda x: x.exp().sum(-1), x)
    (kernel,), (launcher,) = triton_kernels(report), tuners[-1].launchers
    launch = kernel.launch
    assert launch.lowered == launch.chosen == 0
    config = launch.configs[0]
    assert config.warps == launcher.config.num_warps
    assert dict(config.settings) == {k: str(v) for k, v in launcher.config.kwargs.items()}
    assert launch.resources.registers == launcher.n_regs
    exponential = next(line for line in machine_code(kernel) if re.search("EX2|v_exp", line.text))
    assert expressions(report, exponential) == ["x.exp()"]


@needs_gpu
def test_max_autotune():
    left, right = torch.randn(2, 256, 256, device=DEVICE, dtype=torch.float16)
    only_triton = {"max_autotune_gemm_backends": "TRITON"}
    if not torch._inductor.utils.is_big_gpu(0):
        pytest.skip("Inductor offers no template on a GPU this small")
    run = jitscope.capture(mode="max-autotune", options=only_triton, asm=True)
    report = run.explore(lambda a, b: (a @ b).relu(), left, right)
    torch.testing.assert_close(run.result, (left @ right).relu(), atol=0.1, rtol=0.01)
    assert not report.gaps
    template = next(k for k in triton_kernels(report) if "_tem_" in k.name)
    assert any(re.search("MMA|v_mfma", line.text) for line in machine_code(template))
    assert report.sources(template)
    assert len([g for g in report.graphs if g.stage == "post_grad"]) == 1


@needs_gpu
def test_reduce_overhead():
    x = torch.randn(256, device=DEVICE)
    with jitscope.capture(mode="reduce-overhead") as run:
        compiled = run.compile(lambda x: x.sin() + 1)
        for _ in range(4):  # It warms up, records a CUDA graph, and replays it.
            torch.testing.assert_close(compiled(x), x.sin() + 1)
    (kernel,) = triton_kernels(run.report)
    assert not run.report.gaps
    assert kernel.launch.chosen == 0
    assert run.report.sources(kernel)


@needs_gpu
def test_a_cells_variables_outlive_its_later_statements_under_cuda_graphs(request):
    pytest.importorskip("IPython")
    notebook = request.getfixturevalue("notebook")
    cell = "x = torch.ones(8, device='cuda')\ny = x.sin()\nprint(end='')\nz = y * 2"
    assert "one by one" in notebook.jit(cell, "--mode reduce-overhead").said
    torch.testing.assert_close(notebook["z"], notebook["y"] * 2)


@needs_gpu
def test_a_kernels_time_is_the_gpus_own():
    def seconds(size):
        x = torch.randn(size, device=DEVICE)
        report = jitscope.capture(time=True, check=True).explore(lambda x: x.sin() * 2, x)
        assert [check.verdict for check in report.checks] == ["close"]
        (timing,) = report.timings
        (kernel,) = timing.kernels
        assert kernel.bytes == 2 * x.nbytes
        return kernel.seconds, timing.compiled.median

    (small, whole_call), (large, _) = seconds(1024), seconds(2**27)
    assert small < whole_call / 2, "a launch from Python is no part of it"
    assert large > 10 * small


@needs_gpu
def test_timing_leaves_the_results_of_a_cuda_graph_alone():
    model, x = torch.nn.Linear(64, 64, device=DEVICE), torch.randn(8, 64, device=DEVICE)
    with jitscope.capture(mode="reduce-overhead", time=True, check=True) as run:
        compiled = run.compile(lambda x: model(x).tanh())
        for shift in range(4):
            model.zero_grad()
            y = compiled(x + shift)
            y.sum().backward()
        expected, gradient = y.detach().clone(), model.weight.grad.clone()
    torch.testing.assert_close((y, model.weight.grad), (expected, gradient), atol=0, rtol=0)
    assert [check.verdict for check in run.report.checks] == ["close"]
    assert run.report.timings[0].kernels
    assert any("without its CUDA graph" in finding.text for finding in run.report.findings)


@needs_gpu
def test_no_build_generates_both_phases_and_gives_eagers_values():
    x = torch.randn(64, 100, device=DEVICE, requires_grad=True)
    run = jitscope.capture(build=False, backward=True, asm=True)
    report = run.explore(lambda x: x.exp().softmax(-1), x)
    torch.testing.assert_close(run.result, x.exp().softmax(-1))
    assert x.grad is None
    assert {kernel.phase for kernel in triton_kernels(report)} == {"forward", "backward"}
    assert all(machine_code(k) and k.launch.chosen is None for k in triton_kernels(report))


@needs_gpu
def test_a_pass_in_the_timeline_leads_to_its_edits():
    report = train(cuda_step("mlp"))
    assert {bar.item for bar in report.timeline} & {each.id for each in report.passes}


@needs_gpu
def test_hand_written_kernels_direct_and_compiled():
    kernels = pytest.importorskip("support.triton_kernels")
    x = torch.randn(1000, device=DEVICE)
    with jitscope.capture(asm=True) as run:
        results = [kernels.tuned_gate(x), run.compile(kernels.gate)(x)]
    for result in results:
        torch.testing.assert_close(result, kernels.expected_gate(x))
    direct, compiled = sorted(triton_kernels(run.report), key=lambda k: k.graph is not None)
    best = kernels.tuned_gate_kernel.best_config
    assert direct.launch.configs[direct.launch.chosen].warps == best.num_warps
    for kernel in (direct, compiled):
        root = next(line for line in machine_code(kernel) if re.search("RSQ|v_rsq", line.text))
        assert expressions(run.report, root)[-1] == "root = tl.rsqrt(x * x + 1)"


@needs_gpu
def test_another_target_beside_the_real_one():
    other = "sm_80" if here() != "sm_80" else "sm_90"
    report = train(cuda_step("softmax"), target=other)
    assert {kernel.target for kernel in triton_kernels(report)} == {here(), other}
    assert {t.name: t.present for t in report.targets} == {here(): True, other: False}


def bodies(report):
    """Each launch, with a Triton kernel's statements. Its decorator names the machine."""
    found = []
    for kernel in sorted(report.kernels, key=lambda kernel: kernel.phase):
        if kernel.target != "cpu":
            text = "\n".join(line.text for line in kernel.lines if kernel.kind == "triton")
            found.append((kernel.phase, kernel.name, text.rpartition("@triton.jit")[2]))
    return found


def real_and_absent(name, **settings):
    """`--target` with the architecture's name takes this card's own figures."""
    real, absent = cuda_step(name), cuda_step(name, "cpu")
    # Padding is decided by timing, so it is the one thing that a worker always leaves out.
    real.settings = absent.settings = {**real.settings, "shape_padding": False, **settings}
    return real, absent


@pytest.mark.parametrize("name", [*PROGRAMS, "foreach", "combo", "mixed_order", "flex_attention"])
def test_the_absent_target_agrees_with_the_real_compile(name):
    real, absent = real_and_absent(name)
    assert bodies(absent.explore(target=here())) == bodies(train(real))


@pytest.mark.parametrize("name", ["mlp", "attention"])
def test_it_agrees_under_autocast(name):
    real, absent = real_and_absent(name)
    with torch.autocast("cuda", torch.float16):
        expected = real.explore(backend="inductor", backward=True, build=False, target=here())
        found = absent.explore(target=here())
    assert bodies(found) == bodies(expected)
    assert set(product_dtypes(found, here())) <= {"float16"}


def test_it_agrees_under_freezing():
    def frozen(device):
        model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU()).to(device).eval()
        settings = {"freezing": True, "shape_padding": False}
        with torch.no_grad(), torch._inductor.config.patch(settings):
            run = jitscope.capture(target=here(), build=False)
            return bodies(run.explore(model, torch.randn(16, 32, device=device)))

    assert frozen("cpu") == frozen(DEVICE) != []


def checked(function, *inputs, **options):
    report = jitscope.capture(check=True, **options).explore(function, *inputs)
    assert not report.gaps
    return report.numbers[0].verdict


@pytest.fixture
def tf32():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("rows", [1, 33, 256])
def test_check_takes_tf32_for_rounding(tf32, rows):
    """cuBLAS leaves TF32 out for some shapes, and a template does not."""
    options = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON"}
    if IS_REHEARSAL or not torch._inductor.utils.is_big_gpu(0):
        options = {}
    left, right = torch.randn(rows, 255, device=DEVICE), torch.randn(255, 129, device=DEVICE)
    assert checked(product, left, right, options=options) != "differs"


@pytest.mark.parametrize("name", ["convolution", "attention"])
def test_check_passes_cudnns_tf32_and_fused_attention(name):
    program = cuda_step(name)
    assert checked(program.function, *program.inputs) != "differs"


def test_check_finds_an_error_of_tf32s_size_where_it_is_off():
    def off(graph, _):
        return lambda *inputs: [each * 1.0005 for each in graph(*inputs)]

    assert checked(product, *torch.randn(2, 64, 64, device=DEVICE), backend=off) == "differs"


@pytest.mark.parametrize("option", ["check", "time"])
def test_running_again_leaves_the_random_state_and_the_inputs_alone(option):
    def outcome(**options):
        torch.manual_seed(0)
        x = torch.ones(256, device=DEVICE)
        run = jitscope.capture(**options)
        run.explore(lambda x: torch.nn.functional.dropout(x.add_(1)), x)
        assert not any(finding.severity == "error" for finding in run.report.findings)
        return run.result, x, torch.rand(4, device=DEVICE)

    torch.testing.assert_close(outcome(**{option: True}), outcome(), atol=0, rtol=0)


def test_time_measures_a_whole_call():
    x = torch.randn(2**20, device=DEVICE)
    report = jitscope.capture(time=True).explore(lambda x: x.sin() * 2, x)
    (timing,) = report.timings
    assert report.call_times and timing.eager.median > 0 < timing.kernels[0].seconds


def test_try_runs_a_fix_in_a_process_of_its_own():
    x = torch.ones(8, device=DEVICE)
    run = jitscope.capture(try_fixes=True, try_seconds=300, build=False)
    report = run.explore(lambda x: x / x.sum().item(), x)
    fixes = [fix for finding in report.findings for fix in finding.fixes if fix.triable]
    assert "works" in {fix.outcome for fix in fixes}, [fix.effect for fix in fixes]


@needs_gpu
def test_the_device_table_agrees_with_this_card():
    properties, listed = torch.cuda.get_device_properties(0), devices.DEVICES.get(here())
    if listed is None or torch.version.hip:
        pytest.skip("not an NVIDIA card of the table")
    report = cuda_step("softmax", "cpu").explore(target=here())
    assert report.targets[0].multiprocessors == properties.multi_processor_count
    assert listed.threads == properties.max_threads_per_multi_processor
    assert listed.registers == properties.regs_per_multiprocessor
    assert listed.shared_per_block == properties.shared_memory_per_block_optin
