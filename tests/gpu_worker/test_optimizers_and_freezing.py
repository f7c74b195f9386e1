"""Graphs whose tensors are attributes, and not inputs."""

import copy

import pytest
import torch
from support.gpu_programs import calls, for_gpu, operations, statements, triton_kernels
from torch import nn

import jitscope

pytestmark = pytest.mark.usefixtures("needs_triton")


def stepped(kind, steps=1, target="sm_90", **settings):
    """The report, and the optimizer. Its weights are held to eager mode's."""
    torch.manual_seed(0)
    weights = [nn.Parameter(torch.randn(size)) for size in (24, 40)]
    twins = copy.deepcopy(weights)
    for weight, twin in zip(weights, twins, strict=True):
        weight.grad = twin.grad = torch.randn_like(weight)
    optimizer, eager = (kind(each, lr=0.1, **settings) for each in (weights, twins))
    torch.compiler.reset()
    with jitscope.capture(target=target, backend="eager") as run:
        step = torch.compile(optimizer.step, backend="eager")
        for _ in range(steps):
            step()
    for _ in range(steps):
        eager.step()
    torch.testing.assert_close(weights, twins, atol=1e-4, rtol=1e-4)
    assert not run.report.gaps
    return run.report, optimizer


def kinds(report):
    return {kernel.name.split("_")[1] for kernel in triton_kernels(report)}


def test_a_step_is_a_foreach_kernel_as_on_a_card(generated):
    report = generated("foreach")
    assert not report.gaps
    assert kinds(report) == {"for"}
    assert all(report.sources(line) for line in statements(report))
    assert any("`AdamW` was traced with `foreach=True`" in each.text for each in report.findings)


@pytest.mark.on_demand
def test_the_default_is_what_asking_for_foreach_gives_and_the_optimizer_keeps_its_settings():
    default, optimizer = stepped(torch.optim.SGD, momentum=0.9)
    asked, _ = stepped(torch.optim.SGD, momentum=0.9, foreach=True)
    looped, _ = stepped(torch.optim.SGD, momentum=0.9, foreach=False)
    assert operations(default) == operations(asked) != operations(looped)
    assert kinds(looped) == {"poi"}
    assert optimizer.param_groups[0]["foreach"] is None


@pytest.mark.on_demand
@pytest.mark.parametrize("foreach", [None, False])
@pytest.mark.parametrize("name", ["Adam", "AdamW", "RMSprop", "Adagrad", "NAdam"])
def test_other_optimizers(name, foreach):
    report, _ = stepped(getattr(torch.optim, name), steps=2, foreach=foreach)
    assert ("for" in kinds(report)) == (foreach is None)
    assert all(report.sources(line) for line in statements(report))


@pytest.mark.on_demand
def test_without_a_gpu_target_the_step_is_traced_as_ever():
    report, _ = stepped(torch.optim.SGD, target=None)
    assert not any("foreach" in node.target for node in report.graphs[0].nodes)


@pytest.mark.on_demand
def test_a_training_function_in_a_cell(notebook):
    cell = """
        model = torch.nn.Linear(8, 8)
        optimizer = torch.optim.Adam(model.parameters())
        def train(x):
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
        train(torch.randn(4, 8))
    """
    assert "for" in kinds(notebook.jit(cell, "--target h100 --no-build").report)


def test_a_step_that_a_cell_compiles(notebook):
    cell = """
        weight = torch.ones(8, requires_grad=True)
        weight.sum().backward()
        torch.compile(torch.optim.SGD([weight], lr=0.5).step)()
    """
    assert triton_kernels(notebook.jit(cell, "--target h100 --no-build").report)
    assert notebook["weight"].tolist() == [0.5] * 8


def test_freezing_folds_a_batch_norm_and_keeps_equal_shaped_weights_apart():
    layers = nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 4, 3)
    model, image = nn.Sequential(*layers).eval(), torch.randn(1, 4, 8, 8)
    with torch.no_grad(), torch._inductor.config.patch(freezing=True):
        report = for_gpu(model, image)
    assert not any("sqrt" in line.text for line in statements(report))
    assert calls(report).count("convolution") == 2
    launches = (k.lines[0].text for k in report.kernels if k.kind == "extern")
    weights = {text.split(", ")[1] for text in launches}
    assert len(weights) == 2 and all("frozen" in name for name in weights)


@pytest.mark.on_demand
def test_weights_larger_than_the_limit_of_a_request_stay_behind():
    with torch.no_grad(), torch._inductor.config.patch(freezing=True):
        assert "mm" in calls(for_gpu(nn.Linear(5000, 5000), torch.randn(2, 5000)))
