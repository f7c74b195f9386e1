"""Fixes, the button that tries them, and the Shapes view."""

import re
from pathlib import Path

import pytest
import torch
from playwright.sync_api import expect
from support.reports import captured

from browser.explorer import ExplorerView

AXE = Path(__file__).parents[2] / "extension/node_modules/axe-core/axe.min.js"
LAPTOP = {"width": 880, "height": 660}
CELL = """%%jit --backend eager
def normalise(v):
    runs.append(1)
    return v.exp() / v.sum().item()
y = normalise(torch.rand(8))"""


def weighted(rows, weights):
    if rows.size(1) > 2:
        rows = rows.exp()
    return rows * weights


@pytest.fixture(scope="module")
def violated():
    def run():
        rows = torch.ones(6, 4)
        torch._dynamo.mark_dynamic(rows, 0)
        torch._dynamo.maybe_mark_dynamic(rows, 1)
        with pytest.raises(Exception, match="Constraints violated"):
            torch.compile(weighted, backend="eager")(rows, torch.ones(6, 1))

    return captured(run)


@pytest.mark.on_demand
def test_the_button_tries_the_fixes_on_a_live_kernel(lab):
    notebook = lab.create("fixes.ipynb", ["%load_ext jitscope\nimport torch\nruns = []", CELL])
    for cell in range(2):
        notebook.run(cell)
    view = ExplorerView(notebook.cell(1))
    fixes = view.view("Breaks").get_by_label("Fixes")
    expect(fixes.locator(".chip")).to_have_text(["not tried"] * 2)
    expect(fixes.locator("ins")).to_have_text("return v.exp() / v.sum().detach()")
    view.press("Try it")
    expect(view.root).to_contain_text("Trying fix")
    expect(fixes.locator(".chip")).to_have_text(["works"] * 2)
    expect(view.root.get_by_label("Findings")).to_contain_text(re.compile("Tried: .*same values"))
    expect(view.root.get_by_role("button", name="Try it")).to_have_count(0)
    assert notebook.python("runs") == "[1]"
    notebook.close()


def test_a_page_shows_the_fixes_and_offers_no_trial(open_report, violated):
    view = open_report(violated, LAPTOP)
    view.press("Fixes")
    expect(view.root.get_by_label("Findings").get_by_label("Fixes")).to_contain_text("mark_dynamic")
    expect(view.root.get_by_role("button", name="Try it")).to_have_count(0)


def test_a_symbol_selects_and_is_selected(open_report, violated):
    view = open_report(violated, LAPTOP)
    shapes = view.open_tab("Shapes")
    chosen = shapes.get_by_role("option", selected=True)
    expect(chosen).to_contain_text("rows.size(0)")
    expect(shapes).to_contain_text("the constant 6")
    chosen.click()
    expect(view.expression).to_have_text("rows * weights")
    view.click_text(view.source, "if rows")
    expect(chosen).to_contain_text("rows.size(1)")
    expect(shapes.get_by_label("Conditions")).to_contain_text("> 2")
    view.press("Fixes")
    view.page.add_script_tag(path=AXE)
    check = "async () => (await axe.run({ runOnly: ['wcag2a', 'wcag2aa'] })).violations"
    for scheme in ("light", "dark"):
        view.page.emulate_media(color_scheme=scheme)
        view.page.wait_for_timeout(300)
        assert view.page.evaluate(check) == []
