"""AOTInductor's stages and code, held against a plain compile's."""

import functools

import pytest
import torch
from support.exports import Scaled, counting, unbuilt

import jitscope
from jitscope.analysis.links import Descent, home
from jitscope.probes.inductor.output_code import is_value_statement


@functools.cache
def compiled():
    """The report, the code that was generated under it, and that of a plain compile."""
    with unbuilt() as sources:
        with jitscope.capture(build=False) as run:
            torch.manual_seed(0)
            torch._inductor.aoti_compile_and_package(counting().run_decompositions())
        torch.manual_seed(0)
        torch._inductor.aoti_compile_and_package(counting().run_decompositions())
    return run.report, *sources


def text_of(lines):
    return "\n".join(line.text for line in lines)


def test_the_code_is_that_of_a_plain_compile():
    report, watched, (wrapper, kernels) = compiled()
    assert watched == (wrapper, kernels)
    assert text_of(report.wrappers[0].lines) in wrapper
    generated = [kernel for kernel in report.kernels if kernel.kind == "cpp"]
    assert all(text_of(kernel.lines) in kernels for kernel in generated)
    assert len(generated) == kernels.count('extern "C"') > 0


def test_each_statement_leads_back_through_every_stage_to_its_expression():
    report, *_ = compiled()
    stages = ["export", "decomposed", "pre_grad", "aot", "post_grad"]
    assert [graph.stage for graph in report.graphs] == stages
    lines = [line for kernel in report.kernels if kernel.kind == "cpp" for line in kernel.lines]
    assert all(line.nodes for line in lines if is_value_statement(line.text))
    (node,) = {node for line in lines if ".cos()" in line.text for node in line.nodes}
    at = home(report, report.node(node))
    assert at.text[at.span.column : at.span.end_column] == "x.cos()"
    stage_of = {each.id: graph.stage for graph in report.all_graphs() for each in graph.nodes}
    assert {stage_of[each] for each in Descent(report).came_from(node)} == set(stages)


def test_the_wrapper_launches_each_kernel_from_a_linked_line():
    report, *_ = compiled()
    launches = {line.kernel: line for line in report.wrappers[0].lines if line.kernel}
    assert set(launches) == {kernel.id for kernel in report.kernels}
    (product,) = [line for line in launches.values() if "addmm_out" in line.text]
    assert any("self.linear(x)" in at.text for at in report.sources(product))


def test_no_build_says_that_it_does_not_apply():
    report, *_ = compiled()
    assert report.built
    assert any("--no-build" in each.text for each in report.findings)


def test_a_module_that_was_exported_earlier_is_followed_from_its_stack_traces():
    x = torch.ones(20)
    module = torch.export.export(Scaled(), (x,)).module()
    with unbuilt(), jitscope.capture() as run:
        torch._inductor.aot_compile(module, (x,))
    (kernel,) = run.report.kernels
    assert run.report.exports[0].earlier
    assert {at.text.strip() for at in run.report.sources(kernel)} == {"return x.sin() * 2"}


def test_a_failure_to_lower_names_the_line_and_still_raises(monkeypatch):
    from torch._inductor import lowering

    def refuse(_):
        raise NotImplementedError("no sine today")

    monkeypatch.setitem(lowering.lowerings, torch.ops.aten.sin.default, refuse)
    with pytest.raises(Exception, match="no sine today"), jitscope.capture():
        torch._inductor.aoti_compile_and_package(torch.export.export(Scaled(), (torch.ones(3),)))
    finding = jitscope.last().findings[0]
    assert "AOTInductor failed on `aten.sin.default`" in finding.text
    assert "x.sin()" in finding.location.text


@pytest.mark.on_demand
def test_the_package_that_is_built_under_no_build_gives_the_models_values(tmp_path):
    x = torch.randn(20)
    with jitscope.capture(build=False) as run:
        program = torch.export.export(Scaled(), (x,))
        path = torch._inductor.aoti_compile_and_package(program, package_path=f"{tmp_path}/m.pt2")
    assert run.report.kernels
    torch.testing.assert_close(torch._inductor.aoti_load_package(path)(x), Scaled()(x))


def test_a_custom_operator_is_launched_through_the_proxy_executor():
    @torch.library.custom_op("jitscope_export::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)

    class Custom(torch.nn.Module):
        def forward(self, x):
            return twice(x)

    with unbuilt(), jitscope.capture() as run:
        torch._inductor.aoti_compile_and_package(torch.export.export(Custom(), (torch.ones(3),)))
    (kernel,) = run.report.kernels
    assert "proxy_executor" in text_of(kernel.lines)
    assert "twice(x)" in run.report.sources(kernel.lines[0])[0].text
