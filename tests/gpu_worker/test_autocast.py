"""CUDA's autocast with no GPU. Where both have the same rule, the CPU's autocast is the oracle."""

import contextlib
import subprocess
import sys

import pytest
import torch
from support.gpu_programs import for_gpu, operations, product_dtypes

import jitscope
from jitscope.hooks import gpu_autocast

pytestmark = [
    pytest.mark.usefixtures("needs_triton"),
    pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU"),
    pytest.mark.filterwarnings("ignore:.*(Disabling|is deprecated)"),
]

X = torch.randn(8, 8)


def square(x):
    return x @ x


def under(block, function=square):
    """`block` is made and entered inside the capture."""
    with jitscope.capture(target="sm_90", backend="eager") as run, block():
        run.result = run.compile(function)(X)
    assert not run.report.gaps
    return run


def warnings_of(report):
    return [each.text for each in report.findings if each.severity == "warning"]


@pytest.mark.parametrize(
    ("block", "dtype"),
    [
        (lambda: torch.autocast("cuda", torch.bfloat16), "bfloat16"),
        (lambda: torch.amp.autocast(device_type="cuda"), "float16"),
        (lambda: torch.cuda.amp.autocast(dtype=torch.bfloat16), "bfloat16"),
        (lambda: torch.autocast("cuda", torch.bfloat16, enabled=False), "float32"),
    ],
)
def test_the_gpu_follows_it_and_the_cpu_does_not(block, dtype):
    run = under(block, lambda x: (x @ x, torch.is_autocast_enabled()))
    assert product_dtypes(run.report) == [dtype]
    assert torch.equal(run.result[0], X @ X) and run.result[1] is False
    assert gpu_autocast.wanted() is None


@pytest.mark.on_demand
def test_the_rules_are_cudas_and_not_the_cpus():
    """Only CUDA's autocast takes `exp` in float32."""
    run = under(lambda: torch.autocast("cuda", torch.bfloat16), lambda x: (x @ x).exp())
    assert ("aten.exp.default", "float32") in operations(run.report)


def test_each_state_compiles_once_as_on_a_card():
    with jitscope.capture(target="sm_90", backend="eager") as run:
        compiled = run.compile(square)
        with torch.autocast("cuda", torch.bfloat16):
            compiled(X)
            with torch.autocast("cuda", enabled=False):
                compiled(X)
            compiled(X)
    assert product_dtypes(run.report) == ["bfloat16", "float32"]


@pytest.mark.parametrize("is_on", [True, False])
def test_a_block_around_the_capture(is_on):
    with torch.autocast("cuda", torch.float16, enabled=is_on):
        report = for_gpu(square, X)
    assert product_dtypes(report) == ["float16" if is_on else "float32"]
    assert not warnings_of(report)


def test_decorators_from_before_the_capture():
    @torch.autocast("cuda", enabled=False)
    def precise(x):
        return x.float() @ x.float()

    @torch.no_grad()
    @torch.autocast("cuda", torch.bfloat16)
    def quick(x):
        return precise(x @ x) @ x

    report = for_gpu(quick, X)
    assert product_dtypes(report) == ["bfloat16", "float32", "bfloat16"]
    assert not warnings_of(report)


def test_a_context_whose_argument_is_lost_is_taken_to_be_on_and_says_so():
    stored = torch.autocast("cuda", torch.bfloat16)
    with contextlib.ExitStack() as stack:
        stack.enter_context(stored)
        around = for_gpu(square, X)
    for report in (under(lambda: stored).report, around):
        assert product_dtypes(report) == ["bfloat16"]
        assert "takes it to be on" in warnings_of(report)[0]


def test_dtypes_go_through_attributes_and_graph_breaks():
    def masked(x):
        y = x @ x
        torch._dynamo.graph_break()
        z = y.float().tanh().to(y.dtype)
        return z.masked_fill(x > 0, torch.finfo(z.dtype).min) + torch.ones(8, dtype=y.dtype)

    ours = under(lambda: torch.autocast("cuda", torch.bfloat16), masked).report
    oracle = under(lambda: torch.autocast("cpu", torch.bfloat16), masked).report
    assert operations(ours) == operations(oracle)
    assert operations(ours)[-1] == ("aten.add.Tensor", "bfloat16")


@pytest.mark.on_demand
def test_a_branch_on_autocast_is_pointed_out_and_its_advice_works():
    def asking(x):
        return x.sin() if torch.is_autocast_enabled(x.device.type) else x.cos()

    report = under(lambda: torch.autocast("cuda"), asking).report
    (finding,) = (each for each in report.findings if each.severity == "warning")
    assert "is_autocast_enabled" in finding.location.text and '"cpu"' in finding.advice
    followed = under(lambda: torch.autocast("cpu", torch.float16), asking).report
    assert operations(followed) == [("aten.sin.default", "float32")]


def test_in_a_cell(notebook):
    cell = """
        model, x = torch.nn.Linear(8, 8), torch.randn(4, 8)
        with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
            y = model(x)
    """
    assert product_dtypes(notebook.jit(cell, "--target h100 --no-build").report) == ["bfloat16"]
    assert notebook["y"].dtype is torch.float32


@pytest.mark.on_demand
def test_a_hugging_face_model_keeps_its_rotary_angles_in_float32():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "vocab_size": 64}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=1, use_cache=False)
    model, tokens = transformers.LlamaForCausalLM(config), torch.randint(64, (2, 8))
    ours, oracle = (
        under(lambda d=device: torch.autocast(d, torch.bfloat16), lambda _: model(tokens).logits)
        for device in ("cuda", "cpu")
    )
    assert operations(ours.report) == operations(oracle.report)
    assert ("aten.cos.default", "float32") in operations(ours.report)
    assert not warnings_of(ours.report)


@pytest.mark.on_demand
def test_in_a_script(tmp_path):
    script = (
        "import torch\n"
        "with torch.autocast('cuda', torch.bfloat16):\n"
        "    torch.compile(lambda x: x @ x)(torch.ones(8, 8))\n"
    )
    (tmp_path / "train.py").write_text(script)
    flags = ["--target", "sm_89:76", "--no-build", "--save", "report.json"]
    command = [sys.executable, "-m", "jitscope", "run", *flags, "train.py"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert product_dtypes(jitscope.load(tmp_path / "report.json"), "sm_89:76") == ["bfloat16"]
