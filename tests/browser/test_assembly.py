"""From the cell to the CPU's instructions and back, live and on a saved page."""

import re

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

import jitscope
from browser.explorer import ExplorerView
from jitscope.api.report import decode
from jitscope.codegen.cpp import binutils

pytestmark = pytest.mark.skipif(bool(binutils.why_unavailable()), reason="no assembly here")

SETUP = """\
%load_ext jitscope
import torch
a, b = torch.rand(96, 1003), torch.rand(1003)"""
CELL = """\
%%jit -o report
total = (a.sqrt() * b).sum(-1)"""
SAVED = """\
%%jit --asm --no-build -q -o saved
total = (a.sqrt() * b).sum(-1)
narrow = b.to(torch.int16) + 1"""


@pytest.fixture(scope="module")
def notebook(lab):
    opened = lab.create("assembly.ipynb", [SETUP, CELL, SAVED])
    for cell in range(3):
        opened.run(cell)
    yield opened
    opened.close()


@pytest.fixture
def live(lab, notebook):
    lab.page.evaluate("id => jupyterapp.shell.activateById(id)", notebook.id)
    view = ExplorerView(notebook.cell(1))
    view.root.scroll_into_view_if_needed()
    return view


@pytest.fixture
def page_of(notebook, open_report):
    def opened(name):
        notebook.python("None", before=f"{name}.save('{name}.json')")
        return open_report(decode(notebook.path.with_name(f"{name}.json").read_bytes()))

    return opened


def show_the_root(view):
    view.click_text(view.source, "sqrt")
    view.press("Assembly")
    root = view.kernels.locator(".asm-hot + .code-line.lit", has_text="vsqrtps").first
    expect(root).to_be_in_viewport()
    expect(view.lit_statements.filter(has_text="vmulps")).to_have_count(0)
    return root


def test_a_click_on_a_live_expression_lights_its_instruction_and_back(live, notebook):
    expect(show_the_root(live)).to_have_attribute("title", re.compile("square root"))
    live.click_text(live.kernels, "vmulps")
    expect(live.expression).to_have_text("a.sqrt() * b")
    expect(live.kernels.locator(".gpu-instruction")).to_contain_text("Multiplies")
    notebook.wait_for("'vmulps' in repr(report.widget().selection)")
    live.press("C++")
    expect(live.lit_statements).to_have_text([re.compile(r"tmp\d+ \* tmp\d+")])


def test_a_saved_page_does_the_same_and_marks_the_hot_loop(page_of):
    view = page_of("saved")
    show_the_root(view)
    row = view.kernels.locator(".code-row:has(.asm-hot)", has_text="vsqrtps").first
    expect(row.locator(".asm-margin .hot")).to_have_count(1)
    expect(view.kernels.locator(".loop-note.hot")).to_contain_text("masked tail of")
    view.click_text(view.kernels, "vsqrtps")
    expect(view.expression).to_have_text("a.sqrt()")


def test_a_scalar_loop_leads_to_its_instructions_and_to_the_line_at_fault(page_of):
    view = page_of("saved")
    view.press("Assembly")
    loop = view.kernels.get_by_label("Loops").locator("tbody", has_text="int16")
    loop.get_by_role("button").first.click()
    expect(view.kernels.locator(".code-line.current")).to_be_in_viewport()
    expect(view.kernels.locator(".loop-note", has_text="scalar")).to_be_visible()
    loop.locator(".location").click()
    expect(view.expression).to_have_text("b.to(torch.int16)")


def test_a_page_without_assembly_says_how_to_get_it(page_of):
    view = page_of("report")
    view.press("Assembly")
    expect(view.kernels).to_contain_text("--asm")


def test_the_other_instruction_set_is_a_click_away_and_keeps_the_selection(live, needs_triton):
    root = show_the_root(live)
    is_wide = "zmm" in root.text_content()
    live.kernels.get_by_role("button", name=re.compile("Compare with")).click()
    expect(live.kernels.get_by_text("not run", exact=True)).to_be_visible()
    expect(root).to_contain_text("ymm" if is_wide else "zmm")
    live.kernels.get_by_role("button", name=re.compile("Show AVX")).click()
    expect(root).to_contain_text("zmm" if is_wide else "ymm")


def test_long_names_lose_their_start_rather_than_pass_the_edge(open_report):
    inner = nn.Sequential(nn.LayerNorm(64), nn.GELU())
    model = nn.Sequential()
    model.add_module("a_module_with_a_name_that_is_far_longer_than_any_pane_is_wide", inner)
    report = jitscope.capture(build=False).explore(model, torch.rand(2, 16, 64))
    view = open_report(report, {"width": 1280, "height": 800})
    edge = (box := view.kernels.bounding_box())["x"] + box["width"]
    parts = view.kernels.locator(".heading .title, .heading .operations, .note > span")
    expect(parts.first).to_be_visible()
    rights = parts.evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
    assert len(rights) > 3 and max(rights) <= edge
