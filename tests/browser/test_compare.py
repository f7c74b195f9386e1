"""The Diff tab, its recompile controls and the save menu."""

import re
from xml.etree import ElementTree

import pytest
import torch
from playwright.sync_api import expect
from support.reports import MARKUP, captured, traced, with_markup

import jitscope
from browser.explorer import ExplorerView
from browser.lab import Lab


def before(x):
    y = x.sin() * 2
    print(end="")
    return y.exp()


def after(x):
    y = x.sin() * 3
    return y.exp()


@pytest.fixture(scope="module")
def compared():
    def report_of(function):
        return captured(lambda: [torch.compile(function)(torch.randn(n)) for n in (32, 48)])

    return jitscope.diff(report_of(before), report_of(after)).report


def part(view, title):
    view.tab_panel.get_by_role("button", name=re.compile(f"^{title}")).click()
    return view.tab_panel.get_by_role("row")


def saved(view, item, folder):
    view.press("Save")
    expect(view.root.locator(".save-menu")).to_contain_text("holds source code, file paths")
    with view.page.expect_download() as download:
        view.root.get_by_role("button", name=re.compile(f"^{item}")).click()
    path = folder / download.value.suggested_filename
    download.value.save_as(path)
    return path


def test_changes_are_side_by_side_and_linked_to_the_panes(open_report, compared):
    view = open_report(compared)
    expect(view.tab_panel.get_by_role("row", name=re.compile("^breaks"))).to_have_text("breaks10−1")  # noqa: RUF001
    row = part(view, "Dynamo graph").filter(has_text="arguments").first
    expect(row.locator(".error mark")).to_contain_text("2")
    expect(row.locator(".good mark")).to_contain_text("3")
    row.click()
    expect(view.expression).to_have_text("x.sin() * 3")
    part(view, "Kernels").filter(has=view.page.locator(".good")).filter(
        has_text=re.compile(r"3\.0|\* tmp")
    ).first.click()
    expect(view.expression).to_have_text("x.sin() * 3")
    expect(view.lit_statements.first).to_be_visible()
    expect(view.tab_panel.get_by_label("Sizes to recompile with")).to_have_count(0)


def test_a_graph_saves_as_svg_and_dot_with_its_text_kept_as_text(open_report, tmp_path):
    view = open_report(with_markup(traced()))
    expect(view.graph.locator(".box").first).to_be_visible()
    svg = saved(view, "Graph as SVG", tmp_path).read_text(encoding="utf-8")
    shapes = list(ElementTree.fromstring(svg).iter())
    boxes = [shape for shape in shapes if "data-name" in shape.attrib]
    assert len(boxes) == view.graph.locator(".box").count()
    assert {shape.tag.partition("}")[2] for shape in shapes} <= {
        *("svg", "g", "rect", "path", "text", "tspan", "title")
    }
    fills = {shape.get("fill") for shape in shapes} - {None, "none"}
    assert len(fills) > 4 and all(fill.startswith("rgb(") for fill in fills)

    dot = saved(view, "Graph as DOT", tmp_path).read_text(encoding="utf-8")
    assert MARKUP.replace('"', '\\"') in dot and "subgraph cluster_" in dot


@pytest.mark.on_demand
def test_controls_say_what_is_on_show_after_a_reload_and_a_restart(lab):
    setup = "%load_ext jitscope\nimport torch\nx = torch.randn(40)"
    notebook = lab.create("reload.ipynb", [setup, "%%jit --no-build\ny = x.cos()"])
    for cell in range(2):
        notebook.run(cell)
    view = ExplorerView(notebook.cell(1))
    view.open_tab("Diff")
    view.root.get_by_label("Inductor option").fill("cpp.simdlen=1")
    expect(view.tab_panel).to_contain_text("Enter applies")
    view.root.get_by_label("Inductor option").blur()
    view.root.get_by_label("Sizes to recompile with").select_option(label="Dynamic sizes")
    expect(view.root.get_by_label("Findings")).to_contain_text(re.compile("dynamic=True.*simdlen"))
    notebook.save()

    lab.page.reload()
    notebook = Lab(lab.page, lab.folder).open("reload.ipynb")
    view = ExplorerView(notebook.cell(1))
    findings, tab = view.root.get_by_label("Findings"), view.open_tab("Diff")
    sizes = tab.get_by_label("Sizes to recompile with")
    expect(findings).to_contain_text("Recompiled with")
    expect(sizes.locator("option:checked")).to_have_text("Dynamic sizes")
    expect(tab.get_by_label("Inductor option")).to_have_value("cpp.simdlen=1")
    view.press("Reset")
    expect(findings).not_to_contain_text("Recompiled with")
    expect(tab.get_by_label("Inductor option")).to_have_value("")

    sizes.select_option(label="Dynamic sizes")
    expect(view.kernels).to_contain_text("ks0")
    notebook.evaluate("(await panel.sessionContext.restartKernel(), null)")
    expect(tab).to_contain_text("its kernel has gone")
    expect(sizes).to_have_count(0)
    view.press("Reset")
    expect(view.kernels).not_to_contain_text("ks0")
    expect(tab).to_contain_text("Run the cell again to recompile")
    notebook.close()


@pytest.mark.on_demand
def test_a_restart_by_another_client_is_noticed(lab):
    cells = ["%load_ext jitscope\nimport torch", "%%jit --no-build\ny = torch.ones(4).cos()"]
    notebook = lab.create("restarted.ipynb", cells)
    for cell in range(2):
        notebook.run(cell)
    tab = ExplorerView(notebook.cell(1)).open_tab("Diff")
    sizes = tab.get_by_label("Sizes to recompile with")
    expect(sizes).to_be_visible()
    # The new kernel's `starting` is lost about half the time. Here it always is.
    notebook.evaluate(
        """((kernel, update = kernel._updateStatus.bind(kernel)) => {
            kernel._updateStatus = (status) => status === "starting" || update(status);
        })(panel.sessionContext.session.kernel)"""
    )
    status = notebook.evaluate(
        """(await fetch(`/api/kernels/${panel.sessionContext.session.kernel.id}/restart`, {
            method: "POST",
            headers: { Authorization: `token ${jupyterapp.serviceManager.serverSettings.token}` },
        })).status"""
    )
    assert status == 200
    expect(sizes).to_have_count(0)
    notebook.close()


@pytest.mark.on_demand
def test_controls_recompile_live_and_a_saved_notebook_gives_the_page(lab, browser, tmp_path):
    setup = "%load_ext jitscope\nimport torch\nruns, x = [], torch.randn(40)"
    first = "%%jit --no-build -q -o base\ny = x.sin()"
    second = "%%jit --no-build --vs base\nruns.append(1)\ny = x.cos()"
    notebook = lab.create("compare.ipynb", [setup, first, second])
    for cell in range(3):
        notebook.run(cell)
    view = ExplorerView(notebook.cell(2))
    findings = view.root.get_by_label("Findings")
    expect(findings).to_contain_text("Compared with base")

    view.root.get_by_label("Sizes to recompile with").select_option(label="Dynamic sizes")
    expect(findings).to_contain_text("Recompiled with dynamic=True")
    expect(view.kernels).to_contain_text("ks0")
    expect(view.tab_panel).to_contain_text("Dynamo did not run the Python again")
    option = view.root.get_by_label("Inductor option")
    option.fill("cpp.simdln=1")
    option.press("Enter")
    expect(view.tab_panel.get_by_role("alert")).to_contain_text("Did you mean cpp.simdlen")
    view.press("Reset")
    expect(findings).to_contain_text("Compared with base")
    assert notebook.python("runs") == "[1]"

    notebook.save()
    notebook.close()
    notebook = lab.open("compare.ipynb", kernel=False)
    path = saved(ExplorerView(notebook.cell(2)), "Page", tmp_path)
    notebook.close()
    with browser.new_page(offline=True) as page:
        page.goto(path.as_uri())
        part(ExplorerView(page), "Dynamo graph").filter(has_text="operation").click()
        page.reload()
        expect(ExplorerView(page).expression).to_have_text("x.cos()")
