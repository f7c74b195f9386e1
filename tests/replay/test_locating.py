"""A fault that is put in a known place is found there, and its workarounds work in plain torch."""

from unittest import mock

import pytest
import torch
from support import planting
from torch._inductor import compile_fx, lowering

import jitscope

aten = torch.ops.aten


def chain(v):
    scaled = v * 3
    squashed = scaled.tanh()
    return squashed + 1


def located(function, *inputs, **options):
    torch.compiler.reset()
    with jitscope.capture(check=True, **options) as run:
        torch.compile(function)(*inputs)
    finding = run.report.findings[0]
    return run.report.numbers[0], finding.location.text.strip(), finding


def tanh_to_sigmoid(graph):
    for node in graph.nodes:
        if node.target in ("tanh", aten.tanh.default):
            node.target = "sigmoid" if node.op == "call_method" else aten.sigmoid.default


@pytest.mark.parametrize(
    ("setting", "stage"),
    [
        ("pre_grad_custom_pass", "pre_grad"),
        ("joint_custom_post_pass", "aot"),
        ("post_grad_custom_pre_pass", "post_grad"),
    ],
)
def test_a_custom_pass_is_named_with_its_line(setting, stage):
    with torch._inductor.config.patch({setting: tanh_to_sigmoid}):
        check, line, finding = located(chain, torch.randn(8), build=stage == "post_grad")
    assert (check.fault.stage, check.fault.name) == (stage, setting)
    assert line.startswith("squashed") and "tanh_to_sigmoid" in finding.text
    verdicts = {rung.stage: rung.verdict for rung in check.rungs}
    assert next(name for name, verdict in verdicts.items() if verdict == "differs") == stage
    assert [fix.outcome for fix in finding.fixes] == ["works"]


def test_a_wrong_decomposition_of_a_gradient_is_found_in_the_backward():
    table = compile_fx.select_decomp_table() | {
        aten.tanh_backward.default: lambda g, y: g * (1 - y)
    }
    with mock.patch.object(compile_fx, "select_decomp_table", lambda: table):
        check, line, _ = located(chain, torch.randn(8, requires_grad=True), build=False)
    assert (check.fault.cause, check.fault.name) == ("decomposition", "aten.tanh_backward.default")
    assert line.startswith("squashed") and check.fault.places[0].is_backward


@pytest.fixture
def wrong_lowering():
    sigmoid = lowering.lowerings[aten.sigmoid.default]
    with mock.patch.dict(lowering.lowerings, {aten.tanh.default: sigmoid}):
        yield


def test_a_wrong_lowering_is_found_inside_its_fused_kernel(wrong_lowering):
    with mock.patch("jitscope.replay.locating.workarounds._FOR_KERNELS", ()):  # Each is a build.
        check, line, finding = located(chain, torch.randn(8))
    fault, report = check.fault, jitscope.last()
    assert (fault.cause, fault.kernel, fault.buffer) == ("lowering", report.kernels[0].id, "buf0")
    assert line.startswith("squashed") and report.node(fault.places[0].node).name == "tanh"
    assert "aot_eager" in finding.fixes[0].text and finding.fixes[0].outcome == "works"


def test_an_interrupt_keeps_what_was_found_and_picks_no_line(wrong_lowering):
    stop = mock.patch(
        "jitscope.replay.locating.pieces.Pieces.wrong_alone", side_effect=KeyboardInterrupt
    )
    with stop, pytest.raises(KeyboardInterrupt):
        located(chain, torch.randn(8))
    report = jitscope.last()
    finding = report.findings[0]
    assert report.numbers[0].fault.buffer == "buf0"
    assert "narrowed it only to" in finding.text and "interrupted" in finding.text
    assert "torch.compile(function)" in finding.location.text


def test_a_stale_graph_is_told_from_a_wrong_one_and_its_setting_mends_it(notebook):
    start = """
        net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 2))
        fast, x = torch.compile(net, backend="aot_eager"), torch.randn(3, 4)
        fast(x)
        net[1].register_forward_hook(lambda module, args, out: out + 1)
        y = fast(x)
    """
    finding = notebook.jit(start, "--check").report.findings[0]
    assert finding.location.line == 5 and "`net.1`" in finding.text
    assert not torch.allclose(notebook["y"], notebook["net"](notebook["x"]))
    notebook.run("torch.compiler.reset()\ny = fast(x)")
    assert torch.allclose(notebook["y"], notebook["net"](notebook["x"]))
    with torch._dynamo.config.patch(skip_nnmodule_hook_guards=True):
        notebook.run(f"torch.compiler.reset()\n{finding.fixes[1].code}")
        notebook.run(start)
    assert torch.allclose(notebook["y"], notebook["net"](notebook["x"]))


def test_a_function_from_an_earlier_cell_is_checked_and_located(notebook):
    notebook.run("""
        @torch.compile(backend="eager")
        def f(v):
            v = v.exp()
            if torch.compiler.is_compiling():
                v = v.clamp(max=1)
            return v.sum(0) * 2
        f(torch.ones(2, 2))
    """)
    report = notebook.jit("f(torch.ones(2, 2))", "--check").report
    assert report.numbers[0].fault.stage == "trace"
    assert "clamp" in report.findings[0].location.text


def test_an_undeclared_write_is_found_and_declaring_it_mends_it(notebook):
    cell = """
        @torch.library.custom_op("jitscope_tests::halve{0}", mutates_args={1})
        def halve(v: torch.Tensor) -> torch.Tensor:
            return v.div_(2).sum()
        halve.register_fake(lambda v: v.new_empty(()))
        def step(v):
            h = v + 1
            halve(h)
            return h
        y = torch.compile(step, backend="aot_eager")(torch.ones(2))
    """
    finding = notebook.jit(cell.format(1, "()"), "--check").report.findings[0]
    assert finding.location.text.strip() == "halve(h)" and "mutates_args" in finding.advice
    notebook.run(cell.format(2, "('v',)"))
    assert notebook["y"].tolist() == [1, 1]


@pytest.mark.on_demand
def test_a_planted_decomposition_is_found_in_a_real_model():
    pytest.importorskip("transformers")
    grade, details, _ = planting.trial(16, "gpt2", "decomposition", build=False)
    assert grade == "found", details


@pytest.mark.on_demand
@pytest.mark.parametrize("kind", planting.KINDS)
@pytest.mark.parametrize("in_backward", [False, True])
def test_each_kind_of_planted_fault_is_found(kind, in_backward):
    outcomes = (planting.trial(seed, None, kind, in_backward) for seed in range(1000, 1020))
    grade, details, _ = next(filter(None, outcomes))
    assert grade == "found", details
