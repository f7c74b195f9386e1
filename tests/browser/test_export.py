"""An exported program's signature, stages and failures, as the explorer shows them."""

import contextlib

import torch
from playwright.sync_api import expect
from support.exports import BATCH, counting, unbuilt

import jitscope


class Flat(torch.nn.Module):
    def forward(self, x):
        return x.reshape(len(x), -1)


def test_from_the_signature_to_the_wrapper_and_from_a_failure_to_its_size(open_report):
    with unbuilt(), jitscope.capture() as run:
        torch._inductor.aoti_compile_and_package(counting().run_decompositions())
    view = open_report(run.report)
    table = view.open_tab("Export")
    expect(table.get_by_role("row").filter(has_text="≤ 64")).to_contain_text("x.size(0)")
    table.get_by_role("row").filter(has_text="gets the value of").click(position={"x": 60, "y": 9})
    expect(view.expression).to_have_text("self.calls.add_(1)")
    view.open_tab("Kernels")
    view.press("Wrapper")
    view.click_text(view.kernels, "addmm_out")
    expect(view.expression).to_have_text("self.linear(x)")

    with jitscope.capture() as run, contextlib.suppress(Exception):
        torch.export.export(Flat(), (torch.ones(6, 3, 5),), dynamic_shapes=({0: BATCH},))
    shapes = open_report(run.report).view("Shapes")
    expect(shapes).to_contain_text("Dim('batch', max=64)")
    expect(shapes).to_contain_text("x.reshape(len(x), -1)")
