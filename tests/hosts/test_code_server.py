"""VS Code, as real code-server in Chromium: live as a widget, and saved through the renderer."""

import os
import subprocess
import sys
import sysconfig

import nbformat
import pytest
from browser.explorer import ExplorerView
from browser.lab import write_notebook
from playwright.sync_api import expect
from support.installing import repository_of_the_working_tree, wheel_of
from support.readme import readme_cells

from hosts.checks import assert_it_recompiles, assert_panes_are_linked, expect_theme, save_page
from hosts.code_server import CODE_SERVER, Editor
from hosts.kernel import build_controller, running_kernel

pytestmark = [
    pytest.mark.on_demand,
    pytest.mark.skipif(
        CODE_SERVER is None, reason="put code-server on PATH, or name it in JITSCOPE_CODE_SERVER"
    ),
]

SETUP = "%load_ext jitscope\nimport torch\nx = torch.randn(64)"
CELL = "%%jit --no-build -o report\ny = x.exp().tanh().sin()"
CELLS = [SETUP, CELL, "pass"]
IS_DARK = {
    "Dark Modern": True,
    "Light High Contrast": False,
    "Dark High Contrast": True,
    "Light Modern": False,
}
INSTALL = (sys.executable, "-m", "jitscope", "vscode", "--editor", "code-server")


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    return build_controller(tmp_path_factory.mktemp("extension") / "controller")


def assert_it_follows_each_theme(window, view):
    for theme, dark in IS_DARK.items():
        window.set_theme(theme)
        expect_theme(view, dark=dark)
        is_stark = view.root.evaluate("(root) => root.classList.contains('high-contrast')")
        assert is_stark == ("High Contrast" in theme)


@pytest.fixture(scope="class")
def live(browser, controller, tmp_path_factory):
    """A notebook that has run. The renderer is installed, and must leave the widget its place."""
    editor = Editor(tmp_path_factory.mktemp("live"))
    editor.add_extension(controller)
    editor.run(*INSTALL)
    write_notebook(editor.work / "live.ipynb", CELLS)
    with (
        running_kernel(editor.folder) as kernel,
        editor.window(browser, "live.ipynb", kernel) as window,
    ):
        window.run_all()
        kernel.wait_for("'report' in dir()")
        yield editor, window, kernel


class TestWithAKernel:
    def test_the_selection_is_shared_with_python(self, live):
        _, window, kernel = live
        view = window.explorer()
        assert_panes_are_linked(view)
        view.node("tanh").click()
        kernel.wait_for("getattr(report.widget().selection, 'name', '') == 'tanh'")
        kernel.python("None", before="report.widget().selection = report.kernels[0]")
        expect(view.lit_nodes).to_have_text(["exp", "tanh", "sin"])

    def test_it_recompiles(self, live):
        assert_it_recompiles(live[1].explorer())

    def test_it_follows_the_theme_with_no_white_frame(self, live):
        _, window, _ = live
        assert_it_follows_each_theme(window, window.explorer())
        frames = window.outputs.locator(".cell-output-ipywidget-background")
        expect(frames).to_have_count(2)
        for frame in frames.all():
            expect(frame).to_have_css("background-color", "rgba(0, 0, 0, 0)")

    def test_keys_stay_in_the_explorer(self, live):
        _, window, _ = live
        view, keyboard = window.explorer(), window.page.keyboard
        for target in (view.node("tanh"), view.source.locator(".code-line").first):
            target.click()
            keyboard.type("abddxm", delay=100)
            keyboard.press("Delete")
        search = view.graph.get_by_role("searchbox")
        search.press_sequentially("abddx", delay=100)
        keyboard.press("ControlOrMeta+a")
        keyboard.type("m")
        expect(search).to_have_value("m")
        search.clear()
        expect(window.cells.first).to_have_attribute("aria-setsize", str(len(CELLS)))

    def test_the_wheel_scrolls_a_pane_or_the_notebook_but_not_both(self, live):
        _, window, _ = live
        view, mouse = window.explorer(), window.page.mouse
        scroller = view.open_tab("Bytecode").locator(".code-scroller").last
        scroller.hover()
        scroller.evaluate("(element) => element.scrollTo(0, 0)")
        top = view.root.bounding_box()["y"]
        mouse.wheel(0, 40)
        expect(scroller).not_to_have_js_property("scrollTop", 0)
        window.page.wait_for_timeout(1000)
        assert view.root.bounding_box()["y"] == top
        view.root.locator(".counts").hover()
        mouse.wheel(0, 40)
        window.page.wait_for_timeout(1000)
        assert view.root.bounding_box()["y"] < top
        view.open_tab("Provenance")

    def test_a_view_fills_the_explorer_since_it_cannot_fill_the_window(self, live):
        view = live[1].explorer()
        before = view.root.bounding_box()
        expect(view.root.get_by_role("button", name="Fill the window")).to_have_count(0)
        view.press("Fill the explorer with this view")
        expect(view.root.get_by_role("tab")).to_have_count(1)
        assert view.root.bounding_box()["height"] == before["height"]
        view.press("Show the other views")

    def test_shift_enter_runs_the_cell_once_and_its_new_explorer_is_live(self, live):
        _, window, kernel = live
        kernel.python("None", before="before = report")
        window.explorer().node("tanh").click()
        window.page.keyboard.press("Shift+Enter")
        kernel.wait_for("report is not before")
        expect(window.explorer().source).to_contain_text("In [4]")
        window.explorer().node("sin").click()
        kernel.wait_for("getattr(report.widget().selection, 'name', '') == 'sin'")
        assert kernel.python("len(In) - 1") == "4"

    def test_saved_it_is_a_summary_and_with_the_renderer_an_explorer(self, live, browser, tmp_path):
        first, window, _ = live
        window.explorer().node("tanh").click()
        window.page.keyboard.press("ControlOrMeta+s")
        expect(window.page.locator(".tab.dirty")).to_have_count(0)
        saved = nbformat.read(first.work / "live.ipynb", as_version=4)
        assert [cell.source for cell in saved.cells] == CELLS

        editor = Editor(tmp_path)
        nbformat.write(saved, editor.work / "saved.ipynb")
        with editor.window(browser, "saved.ipynb") as window:
            summary = window.outputs.locator(".jitscope-summary")
            expect(summary).to_contain_text("x.exp().tanh().sin()")
            expect(summary).to_contain_text("jitscope vscode")

        editor.run(*INSTALL)
        with editor.window(browser, "saved.ipynb") as window:
            view = window.explorer()
            assert_panes_are_linked(view)
            assert "Diff" not in view.offered()
            assert_it_follows_each_theme(window, view)
            save_page(view)
            window.save_as(editor.work / "page.html")
        with browser.new_page(offline=True) as page:
            page.goto((editor.work / "page.html").as_uri())
            assert_panes_are_linked(ExplorerView(page))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readmes_example_works_from_an_install(browser, controller, tmp_path, source):
    prefix = tmp_path / "environment"
    python = prefix / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    repository = repository_of_the_working_tree(tmp_path / "repository")
    address = wheel_of(repository) if source == "wheel" else f"git+{repository.as_uri()}"
    outside = os.environ | {"PYTHONPATH": "", "JUPYTER_PATH": ""}
    installing = [python, "-m", "pip", "install", "--no-deps", address]
    subprocess.run(installing, env=outside, check=True)
    # The dependencies are gigabytes, so they are borrowed. Their .pth files are not read.
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    editor = Editor(tmp_path)
    editor.add_extension(controller)
    write_notebook(editor.work / "readme.ipynb", readme_cells())
    with (
        running_kernel(tmp_path, python, outside) as kernel,
        editor.window(browser, "readme.ipynb", kernel) as window,
    ):
        window.run_all()
        kernel.wait_for("'w' in dir() and w.grad is not None")
        assert str(packages) in kernel.python("jitscope.__file__", before="import jitscope")
        assert kernel.python("jitscope.last().built, jitscope.last().gaps") == "(True, ())"
        assert_softmax_is_linked(window.explorer())
        window.page.keyboard.press("ControlOrMeta+s")
        expect(window.page.locator(".tab.dirty")).to_have_count(0)

    # A new kernel knows nothing of the saved widget.
    with running_kernel(tmp_path, python, outside) as kernel:
        with editor.window(browser, "readme.ipynb", kernel) as window:
            expect(window.outputs.locator(".jitscope-summary")).to_contain_text("softmax")
        editor.run(prefix / "bin/jitscope", "vscode", "--editor", "code-server", PYTHONPATH="")
        with editor.window(browser, "readme.ipynb", kernel) as window:
            assert_softmax_is_linked(window.explorer())


def assert_softmax_is_linked(view):
    view.press("Post-grad")
    view.node("exp").click()
    expect(view.expression).to_contain_text("softmax(-1)")
    expect(view.lit_statements.filter(has_text="exp")).not_to_have_count(0)
