"""The Time tab, and an explorer that fills in while its cell runs."""

import json
import re

import pytest
import torch
from playwright.sync_api import expect

import jitscope
from browser.explorer import ExplorerView


def gate(h):
    return h * torch.sigmoid(h)


def layer(x, w):
    h = x @ w
    return gate(h)


@pytest.fixture(scope="module")
def report(one_thread):
    run = jitscope.capture(time=True, profile=True)
    return run.explore(layer, torch.randn(64, 64), torch.randn(64, 64))


def test_kernel_times_are_heat_on_the_source_and_select_their_kernel(open_report, report):
    view = open_report(report)
    view.open_tab("Time")
    hot = view.source.locator("[data-heat]").filter(has_text="x @ w")
    expect(hot).to_have_attribute("data-heat", re.compile(r"^[\d.]+ [µm]s$"))
    view.tab_panel.get_by_role("row").filter(has_text=re.compile(r"\bmm|matmul")).click()
    expect(view.expression).to_have_text("x @ w")
    view.press("Profile")
    expect(view.tab_panel).to_contain_text(report.profile[0].function)


def seconds_in(labels):
    units = {"µs": 1e-6, "ms": 1e-3, "s": 1}
    figures = (re.match(r"([\d.]+) (µs|ms|s)", each) for each in labels)
    return sum(float(found[1]) * units[found[2]] for found in figures)


def heat_of(pane):
    return pane.locator("[data-heat]").evaluate_all("all => all.map(each => each.dataset.heat)")


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.wide = torch.nn.Linear(256, 256)

    def forward(self, x):
        h = self.wide(x).tanh()
        return gate(h).sum()


def test_heat_follows_the_phase_and_adds_up_on_lines_nodes_and_modules(open_report, one_thread):
    with jitscope.capture(time=True) as run:
        run.compile(Block())(torch.randn(256, 256)).backward()
    (call,), kernels = run.report.call_times, {each.id: each for each in run.report.kernels}
    view = open_report(run.report)
    view.open_tab("Time")
    for phase in ("forward", "backward"):
        view.press(phase.title())
        spent = sum(each.seconds for each in call.kernels if kernels[each.kernel].phase == phase)
        labels = heat_of(view.open_tab("Source"))
        assert any(each.endswith("shared") for each in labels)
        assert seconds_in(labels) == pytest.approx(spent, rel=0.03)
        assert spent < call.whole.compiled.median
        root = view.open_tab("Modules").locator(".heat").first
        assert seconds_in([root.inner_text()]) == pytest.approx(spent, rel=0.03)
    expect(view.open_tab("Graph").locator("[data-heat]").first).to_be_visible()
    assert spent / 2 < seconds_in(heat_of(view.view("Graph"))) < spent * 1.03

    slowest = kernels[max(call.kernels, key=lambda each: each.seconds).kernel]
    view.root.get_by_role("button", name=re.compile("^slowest")).click()
    lines = {at.text.strip() for at in run.report.sources(slowest)}
    assert any(view.expression.first.inner_text() in each for each in lines)


def test_a_dot_on_the_roofline_selects_its_kernel(open_report, report):
    view = open_report(report)
    view.open_tab("Time")
    view.press("Roofline")
    dots = view.tab_panel.locator("circle")
    expect(dots).to_have_count(len(report.kernels))
    dots.filter(has_text="sigmoid").click()
    expect(view.expression.filter(has_text="sigmoid")).not_to_have_count(0)


def test_the_flame_chart_is_linked_zooms_and_exports(open_report, report):
    view = open_report(report)
    view.open_tab("Time")
    view.press("Compiling")
    view.tab_panel.get_by_role("button", name=re.compile("^Dynamo tracing")).click()
    call = view.tab_panel.get_by_role("button", name=re.compile("^gate,"))
    view.click_text(view.source, "sigmoid")
    expect(call).to_have_class(re.compile(r"\blit\b"))
    call.click()
    expect(view.expression).to_have_text("gate(h)")
    with view.root.page.expect_download() as saved:
        view.press("Save for Perfetto")
    events = json.loads(saved.value.path().read_text())["traceEvents"]
    assert len(events) == len(report.timeline)


PAUSING = """\
%load_ext jitscope
import pathlib, time, torch
def pause(graph):
    while not pathlib.Path("go on").exists():
        time.sleep(0.05)
torch._inductor.config.post_grad_custom_pre_pass = pause
x = torch.randn(8)"""


@pytest.mark.on_demand
def test_the_graph_shows_while_inductor_works_and_the_selection_survives(lab):
    notebook = lab.create("live.ipynb", [PAUSING, "%%jit --no-build\ny = x.sin().cos()"])
    notebook.run(0)
    notebook.start(1)
    view = ExplorerView(notebook.cell(1))
    try:
        expect(view.root.locator(".progress")).to_contain_text("Inductor")
        view.click_text(view.source, "sin")
        expect(view.lit_nodes.filter(has_text="sin")).to_have_count(1)
        expect(view.root).to_contain_text("still running")
    finally:
        (lab.folder / "go on").touch()
    expect(view.root.locator(".counts")).to_contain_text("1 kernel")
    expect(view.expression).to_have_text("x.sin()")
    expect(view.lit_statements.filter(has_text="sin()")).not_to_have_count(0)
    notebook.python("None")
    (output,) = [each for each in notebook.save().cells[1].outputs if "data" in each]
    assert "cpp_fused" in output.data["text/plain"]
    notebook.close()
