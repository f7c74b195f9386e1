"""Kernels that Inductor writes only for a GPU keep their links, each to its own expression."""

import pytest
import torch
from support.gpu_programs import (
    Step,
    expressions,
    for_gpu,
    statements,
    step,
    triton_kernels,
)

pytestmark = pytest.mark.usefixtures("needs_triton")


def homes(report, text, phase=None):
    """The innermost expression of each place that the statements with `text` lead to."""
    lines = (line for kernel in triton_kernels(report, phase) for line in kernel.lines)
    return {expressions(report, line)[-1] for line in lines if text in line.text and line.nodes}


def assert_all_linked(report):
    assert not report.gaps
    items = (*report.kernels, *statements(report))
    assert statements(report) and not [item for item in items if not report.sources(item)]


def test_a_library_call_that_wins_an_autotune(generated):
    report = generated("library_wins")
    assert_all_linked(report)
    operations = (each for schedule in report.schedules for each in schedule.operations)
    assert any(each.title == "MultiTemplateBuffer" for each in operations)
    (call,) = (k for k in report.kernels if (k.kind, k.phase) == ("extern", "forward"))
    assert expressions(report, call) == expressions(report, call.lines[0]) == ["left @ right"]


def test_each_member_of_a_combo_kernel(generated):
    report = generated("combo")
    assert_all_linked(report)
    assert len(triton_kernels(report, "forward")) < 4
    assert homes(report, "tl.sum(", "forward") == {"third.exp().sum(-1)"}
    assert homes(report, "tanh(", "forward") == {"fourth.tanh()"}
    assert homes(report, "cos(", "forward") == {"second.cos()"}


def test_a_foreach_statement_serves_each_of_its_tensors():
    report = for_gpu(lambda xs: torch._foreach_add(xs, 1), [torch.randn(n) for n in (9, 10, 11)])
    assert_all_linked(report)
    assert [kernel.name for kernel in report.kernels] == ["triton_for_fused_0"]


@pytest.mark.on_demand
def test_a_foreach_that_takes_several_kernels():
    report = for_gpu(lambda xs: torch._foreach_add(xs, 1), [torch.randn(9 + n) for n in range(150)])
    assert_all_linked(report)
    assert len(report.kernels) > 1


@pytest.mark.on_demand
def test_members_that_call_one_function_are_all_linked():
    if not hasattr(torch._inductor.config, "combo_kernel_per_subkernel_blocks"):
        pytest.skip("this torch has no such option")
    settings = {"combo_kernels": True, "combo_kernel_per_subkernel_blocks": True}
    report = Step(
        lambda x, y: (x.sin(), y.sin()), [torch.ones(99), torch.ones(99)], settings
    ).explore()
    sines = (line for line in statements(report) if "sin(" in line.text)
    assert {each for line in sines for each in expressions(report, line)} == {"x.sin()", "y.sin()"}


def test_each_accumulator_of_a_mixed_order_reduction_leads_to_its_own_sum(generated):
    report = generated("mixed_order")
    assert_all_linked(report)
    (kernel,) = triton_kernels(report, "backward")
    sums = [
        {node for line in kernel.lines if name in line.text for node in line.nodes}
        for name in ("accum0", "accum1")
    ]
    assert [len(nodes) for nodes in sums] == [1, 1] and sums[0] != sums[1]
    assert all("sum" in report.node(node).target for nodes in sums for node in nodes)
    finals = (line for each in report.wrappers for line in each.lines if ".sum(dim=0)" in line.text)
    assert [set(line.nodes) for line in finals] == sums


@pytest.mark.on_demand
def test_a_mixed_order_reduction_under_max_autotune_times_nothing():
    program = step("mixed_order")
    program.settings = {"max_autotune": True}
    assert_all_linked(program.explore())


@pytest.fixture(scope="module")
def flex():
    return step("flex_attention").explore(backend="inductor")


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_flex_attentions_template_leads_to_the_users_functions(flex, phase):
    assert_all_linked(flex)
    assert homes(flex, "libdevice.tanh(", phase) == {"torch.tanh(score / 30)"}
    assert homes(flex, "sin(", phase) == {"(key - query).float().sin()"}
    assert homes(flex, "mask_mod_output = tmp", phase) == {"query >= key"}


def test_the_gradient_of_a_score_mod_leads_to_what_it_differentiates(flex):
    assert homes(flex, "grad_scores = tmp") == {"score / 30"}
    assert any("no backward on a CPU" in finding.text for finding in flex.findings)


@pytest.mark.on_demand
def test_flex_attention_is_refused_a_backward_again_after_the_capture(flex):
    program = step("flex_attention")
    with pytest.raises(Exception, match="does not support backward on CPU"):
        torch.compile(program.function, backend="eager")(*program.inputs)


@pytest.mark.on_demand
def test_flex_attention_beside_the_cpus_own_template():
    program = step("flex_attention")
    program.inputs = [each.detach() for each in program.inputs]
    report = program.explore(backend="inductor", build=False)
    assert not report.gaps
    assert {kernel.target for kernel in report.kernels} == {"cpu", "sm_90"}
    assert homes(report, "libdevice.tanh(") == {"torch.tanh(score / 30)"}
