"""A program that asks for CUDA where there is none gets one sentence, which works."""

import re

import pytest
import torch
from support.gpu_programs import triton_kernels

import jitscope

pytestmark = [
    pytest.mark.usefixtures("needs_triton"),
    pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU"),
]

FLAGS = "--target h100 --no-build"


@pytest.mark.parametrize(
    "line",
    [
        "x = torch.ones(8).cuda()",
        'x = torch.ones(8, device="cuda")',
        pytest.param(
            'x = torch.compile(lambda x: x + torch.ones(8, device="cuda"))(torch.ones(8))',
            marks=pytest.mark.on_demand,
        ),
        'torch.set_default_device("cuda"); x = torch.ones(8)',
        pytest.param(
            'x = torch.compile(lambda x: x.to("cuda") * 2)(torch.ones(8, requires_grad=True))',
            marks=pytest.mark.on_demand,
        ),
    ],
)
def test_the_sentence_can_be_followed(notebook, line):
    try:
        ran = notebook.failing(f"{line}\ny = x.sin()", FLAGS)
        (finding,) = (each for each in ran.report.findings if each.kind == "no_gpu")
        assert finding.location.text.strip() == line
        assert f"jitscope: {finding.text}" in ran.error.__notes__
        assert ("set_default_device(device)" in finding.text) == ("default" in line)
        setting = re.search("`(device = .*?)`", finding.text)[1]
        edited = line.replace(".cuda()", ".to(device)").replace('"cuda"', "device")
        assert triton_kernels(notebook.jit(f"{setting}\n{edited}\ny = x.sin()", FLAGS).report)
    finally:
        torch.set_default_device(None)


def test_without_a_target_the_error_is_untouched_and_the_report_offers_one():
    with pytest.raises((RuntimeError, AssertionError)) as raised, jitscope.capture() as run:
        torch.ones(1).cuda()
    assert not hasattr(raised.value, "__notes__")
    assert "add `--target h100`" in run.report.findings[0].text


def test_another_error_gets_no_such_advice():
    with pytest.raises(ValueError, match="cuda"), jitscope.capture(target="sm_90") as run:
        raise ValueError("cuda:0")
    assert not any(finding.kind == "no_gpu" for finding in run.report.findings)
