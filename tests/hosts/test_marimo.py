"""A real marimo server in Chromium. Its editor has a kernel process, and its apps a thread each."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from browser.explorer import ExplorerView
from playwright.sync_api import expect

from hosts.checks import assert_it_recompiles, assert_panes_are_linked, expect_theme, save_page
from hosts.servers import free_port, serving

MARIMO = shutil.which(os.environ.get("JITSCOPE_MARIMO", "marimo"))
SLOW_MS = 400_000
SETTINGS = """\
[runtime]
auto_instantiate = true
[display]
theme = "dark"
"""
REPORT, WIDGET, FOR_A_GPU = range(3)

pytestmark = [
    pytest.mark.on_demand,
    pytest.mark.skipif(MARIMO is None, reason="put marimo on PATH, or name it in JITSCOPE_MARIMO"),
]


@contextmanager
def visit(browser, url):
    with browser.new_page(viewport={"width": 1500, "height": 1300}) as page:
        page.set_default_timeout(120_000)
        page.goto(url)
        expect(page.locator(".explorer .frame")).to_have_count(3, timeout=SLOW_MS)
        yield page


@pytest.fixture(scope="module", params=["edit", "run"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def page(browser, mode, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("marimo"), free_port()
    shutil.copy(Path(__file__).with_name("marimo_notebook.py"), folder / "notebook.py")
    (folder / ".marimo.toml").write_text(SETTINGS)
    private = dict.fromkeys(["XDG_CONFIG_HOME", "XDG_STATE_HOME"], str(folder))
    environment = os.environ | private | {"MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
    command = [MARIMO, mode, "notebook.py", "--headless", "--no-token", f"--port={port}"]
    with serving(command, port, folder, environment) as url, visit(browser, url) as opened:
        yield opened


def explorer(page, index):
    return ExplorerView(page.locator("marimo-anywidget").nth(index))


def test_a_report_is_an_explorer_that_recompiles_and_saves(page):
    view = explorer(page, REPORT)
    assert_panes_are_linked(view)
    assert_it_recompiles(view)
    with page.expect_download() as download:
        save_page(view)
    assert download.value.suggested_filename == "jitscope-report.html"


def test_cells_read_and_set_the_selection(page):
    view = explorer(page, WIDGET)
    view.node("tanh").click()
    expect(page.get_by_text("Selected: tanh")).to_be_visible()
    page.get_by_role("button", name="Select the kernel").click()
    expect(view.lit_nodes).to_have_text(["exp", "tanh", "sin"])


def test_it_lowers_a_kernel_and_tries_a_fix(page):
    view = explorer(page, FOR_A_GPU)
    view.press("SASS")
    expect(view.kernels.locator(".gpu-figures")).to_be_visible(timeout=SLOW_MS)
    view.press("Try it")
    findings = view.root.get_by_label("Findings")
    expect(findings).to_contain_text(re.compile("Tried|Not tried, because"), timeout=SLOW_MS)
    expect(findings).to_contain_text("2 graphs become 1, same values")


def test_it_has_marimos_theme_and_not_the_systems(page, mode):
    assert page.evaluate("matchMedia('(prefers-color-scheme: light)').matches")
    expect_theme(explorer(page, REPORT), dark=True)
    if mode == "edit":
        page.keyboard.press("ControlOrMeta+k")
        page.get_by_placeholder("Type to search").fill("Set theme: light")
        page.keyboard.press("Enter")
        expect_theme(explorer(page, REPORT), dark=False)


def test_the_editor_neither_cuts_it_off_nor_takes_its_keys(page, mode):
    if mode == "run":
        pytest.skip("an app has no cells to edit")
    view, cells = explorer(page, REPORT), page.locator(".marimo-cell")
    output = page.locator(".output-area", has=page.locator(".explorer")).first
    assert output.evaluate("(area) => area.scrollHeight <= area.clientHeight")
    before = cells.count()
    view.node("tanh").click()
    page.keyboard.type("abddxm", delay=100)
    view.graph.get_by_role("searchbox").press_sequentially("abddx")
    expect(view.graph.get_by_role("searchbox")).to_have_value("abddx")
    view.graph.get_by_role("searchbox").clear()
    assert cells.count() == before


def test_every_explorer_outlives_the_first_one_and_a_reload(page):
    """The first explorer's cell runs again, which closes each widget that it made."""
    first = explorer(page, REPORT)
    first.node("tanh").click()
    page.get_by_role("button", name="Show it again").click()
    expect(first.lit_nodes).to_have_count(0)
    assert_it_recompiles(first)
    page.reload()  # An app starts a second session, in the same process.
    expect(page.locator(".explorer .frame")).to_have_count(3, timeout=SLOW_MS)
    explorer(page, WIDGET).node("sin").click()
    expect(page.get_by_text("Selected: sin")).to_be_visible()
