"""Cards, and their numbers of multiprocessors."""

import dataclasses

import pytest
import torch
from support.gpu_programs import Step, product

import jitscope
from jitscope.analysis.gpu_findings import TUNING_BAR
from jitscope.codegen import client, devices


def tuned(targets, **options):
    """The report, and the targets on which Inductor offered a template for a product."""
    inputs = [torch.randn(64, 64, dtype=torch.float16) for _ in range(2)]
    try:
        report = Step(product, inputs, {"max_autotune": True}).explore(target=targets, **options)
    finally:
        for name in targets:
            client.worker_for(devices.named(name)).stop()
    assert not report.gaps
    return report, {kernel.target for kernel in report.kernels if "_tem_" in kernel.name}


@pytest.mark.usefixtures("needs_triton")
def test_a_4090_gets_a_template_and_an_l4_does_not():
    report, with_template = tuned(["sm_89", "rtx4090", "sm_89:128"])
    assert [(each.name, each.card, each.multiprocessors) for each in report.targets] == [
        ("sm_89", "NVIDIA L4", 58),
        ("sm_89:128", "NVIDIA RTX 4090", 128),
    ]
    assert with_template == {"sm_89:128"}
    (finding,) = (each for each in report.findings if each.kind == "absent_gpu")
    assert "`sm_89` (NVIDIA L4)" in finding.text and "--target sm_89:128" in finding.advice


@pytest.mark.on_demand
@pytest.mark.usefixtures("needs_triton")
def test_the_bar_is_inductors_own():
    below, at = f"sm_89:{TUNING_BAR - 1}", f"sm_89:{TUNING_BAR}"
    assert tuned([below, at])[1] == {at}


@pytest.mark.on_demand
@pytest.mark.usefixtures("needs_triton")
@pytest.mark.parametrize("card", ["rtx3090", "rtx4090", "rtx5090"])
def test_each_rtx_card_is_lowered_for_its_architecture(card):
    (kernel,) = tuned([card], asm=True)[0].kernels
    assert any(
        f".target {devices.named(card).architecture}" in x.text for x in kernel.stages["ptx"]
    )
    assert any("MMA" in line.text for line in kernel.stages["sass"])


@pytest.mark.parametrize(
    ("typed", "name", "count"),
    [
        ("RTX 3090", "sm_86", 82),
        ("sm120", "sm_120", 170),
        ("l4:58", "sm_89", 58),
        ("rtx4090:76", "sm_89:76", 76),
        ("h100:114", "sm_90:114", 114),
        ("mi300x:228", "gfx942:228", 228),
    ],
)
def test_names(typed, name, count):
    device = devices.named(typed)
    assert (device.name, device.multiprocessors) == (name, count)
    assert devices.named(name) == device


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        *(
            (f"sm_89:{n}", "from 1 to 1024. The NVIDIA L4 has 58")
            for n in ("", 0, -1, "x", 1e3, 5000)
        ),
        ("avx2:4", "only a GPU"),
        ("cpu:4", "only a GPU"),
        ("rtx4091:128", r"Did you mean rtx4090\?.*sm_89 \(l4\), sm_89:128 \(rtx4090\)"),
    ],
)
def test_a_bad_target_says_why(typed, said):
    with pytest.raises(jitscope.OptionError, match=said):
        jitscope.capture(target=typed)


def test_an_architecture_means_the_gpu_that_is_present():
    own = dataclasses.replace(devices.named("rtx4090"), name="sm_89", card="as CUDA names it")
    assert devices.beside("sm_89", own) is devices.beside("rtx4090", own) is own
    assert devices.beside("l4", own).name == "sm_89:58"
    assert devices.beside("h100", own) == devices.named("h100")
