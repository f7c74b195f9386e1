"""The lessons as nbconvert pages in a real browser, where their "click this" is carried out."""

import re
import subprocess
import sys

import nbformat
import pytest
from browser.chromium import chromium
from browser.explorer import ExplorerView
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from jitscope.export.notebook_pages import Explorers
from jitscope.export.payload import MIME_TYPE, viewer_payload

pytestmark = pytest.mark.on_demand

WIDGET_STATE = {"application/vnd.jupyter.widget-state+json": {"state": {}, "version_major": 2}}
expect.set_options(timeout=60_000)


def notebook_of(*cells, **metadata):
    return nbformat.v4.new_notebook(cells=list(cells), metadata=metadata)


def showing(data):
    output = nbformat.v4.new_output("display_data", data)
    return nbformat.v4.new_code_cell(outputs=[output])


@pytest.fixture(scope="module")
def exporter():
    return HTMLExporter(preprocessors=[Explorers])


@pytest.fixture(scope="module")
def browser(course):
    """It starts after the lessons have run, as its event loop would get in their way."""
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1500, "height": 1200}, offline=True) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


@pytest.fixture
def explore(course, exporter, page, tmp_path):
    def open_cell(lesson, cell):
        html, _ = exporter.from_notebook_node(notebook_of(course[lesson].cells[cell]))
        path = tmp_path / f"{cell}.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return ExplorerView(page)

    return open_cell


def test_the_documented_command_gives_live_explorers_and_one_viewer(course, page, tmp_path):
    cells = course["tour"].cells
    notebook = notebook_of(cells["first-look"], cells["with-print"], widgets=WIDGET_STATE)
    nbformat.write(notebook, tmp_path / "lesson.ipynb")
    command = "nbconvert --to html --HTMLExporter.preprocessors=jitscope.publish.Explorers"
    subprocess.run(
        [sys.executable, "-m", *command.split(), "lesson.ipynb"], cwd=tmp_path, check=True
    )
    html = (tmp_path / "lesson.html").read_text(encoding="utf-8")
    assert html.count(viewer_payload()["gzip"]) == 1
    assert "widget-state+json" not in html
    page.goto((tmp_path / "lesson.html").as_uri())
    first, second = (ExplorerView(page.locator(".jitscope-output").nth(at)) for at in range(2))
    first.click_text(first.source, "sigmoid")
    expect(first.lit_nodes).to_have_text(["sigmoid"])
    expect(first.lit_statements.filter(has_text="exp(").first).to_be_visible()
    expect(second.tab_panel).to_contain_text("breaks the graph")
    expect(second.lit_nodes).to_have_count(0)


def test_a_payload_cannot_close_its_script_and_damage_stays_local(course, exporter, page, tmp_path):
    damaged = showing({MIME_TYPE: {"gzip": "</script><b id='escaped'>"}})
    html, _ = exporter.from_notebook_node(notebook_of(damaged, course["tour"].cells["first-look"]))
    (tmp_path / "page.html").write_text(html, encoding="utf-8")
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.get_by_text("cannot show this report")).to_be_visible()
    expect(page.locator('.box[data-name="sigmoid"]')).to_be_visible()
    expect(page.locator("#escaped")).to_have_count(0)


def test_other_widgets_and_notebooks_without_reports_are_left_alone(course, exporter):
    view = {"application/vnd.jupyter.widget-view+json": {"model_id": "slider"}}
    slider = showing(view | {"text/plain": "IntSlider()"})
    mixed = notebook_of(slider, course["tour"].cells["first-look"], widgets=WIDGET_STATE)
    assert "widget-state+json" in exporter.from_notebook_node(mixed)[0]
    assert "jitscope" not in exporter.from_notebook_node(notebook_of(slider))[0]


def search(view, words):
    view.root.get_by_role("button", name="Search").click()
    view.page.keyboard.type(words)
    return view.root.get_by_role("listbox", name="Results").get_by_role("option")


@pytest.mark.parametrize(
    ("lesson", "cell", "tab"),
    [
        ("tour", "with-print", "Breaks"),
        ("guards", "guards", "Recompiles"),
        ("fusion", "chain", "Time"),
        ("wrong_numbers", "cast", "Numbers"),
        ("logs", "open", "Recompiles"),
        ("export", "static", "Export"),
        ("real_model", "own", "Recompiles"),
        ("real_model", "after", "Time"),
    ],
)
def test_a_tab_that_is_only_to_be_read_is_in_front(explore, lesson, cell, tab):
    expect(explore(lesson, cell).view(tab)).to_be_visible()


def test_the_tours_search_finds_its_word(explore):
    expect(search(explore("tour", "with-print"), "sigmoid").first).to_contain_text("sigmoid")


def test_the_resume_piece_leads_to_the_second_graph(explore):
    view = explore("graph_breaks", "split")
    view.open_tab("Breaks").get_by_text("resume line").click()
    view.open_tab("Graph")
    expect(view.node("exp")).to_be_visible()
    expect(explore("graph_breaks", "trying").view("Breaks")).to_contain_text("2 graphs become 1")


def test_the_filter_finds_the_guards_on_identity(explore):
    guards = explore("guards", "identity").open_tab("Guards")
    guards.get_by_placeholder("Filter guards").fill("ID_MATCH")
    expect(guards).to_contain_text("act.__code__")


def test_erf_leads_back_to_gelu(explore):
    view = explore("passes", "decomposition")
    view.press("Post-grad")
    view.node("erf").click()
    expect(view.open_tab("Provenance")).to_contain_text(re.compile("decomposed from.*from_node"))


def test_cos_is_in_the_joint_graph_and_the_sines_are_recomputed(explore):
    view = explore("backward", "gradient")
    view.press("Joint")
    view.node("cos").click()
    expect(view.open_tab("Provenance")).to_contain_text("gradient of")
    expect(explore("backward", "recompute").open_tab("Autograd")).to_contain_text("Recomputed (2)")


def test_the_fusion_tab_has_the_four_views(explore):
    view = explore("fusion", "scheduler")
    expect(view.open_tab("Fusion")).to_contain_text("2 operations, 1 group")
    for label in ("Before", "After", "Why not fused?", "Memory"):
        expect(view.tab_panel.get_by_role("button", name=label, exact=True)).to_be_visible()


def test_the_selection_follows_exp_down_to_sass(explore):
    view = explore("triton", "stages")
    view.click_text(view.source, "exp")
    for stage in ("Triton", "TTIR", "TTGIR", "LLVM", "PTX", "SASS"):
        view.press(stage)
        expect(view.lit_statements.first).to_be_visible()


def test_four_blocks_fold_into_one_stack(explore):
    expect(explore("transformer", "four-layers").graph).to_contain_text("4 layers")


def test_a_layer_is_found_in_the_tree_and_a_kernel_by_search(explore):
    view = explore("transformer", "training")
    modules = view.open_tab("Modules")
    up = modules.get_by_text("up", exact=True)
    expect(modules.get_by_text("head", exact=True)).to_be_visible()
    if not up.count():
        modules.get_by_text(re.compile(r"^(blocks\.)?0$")).click()
    up.click()
    expect(modules).to_contain_text("linear")
    expect(search(view, "gelu backward").filter(has_text="backward of").first).to_be_visible()


def test_shapes_has_the_ranges_and_the_constants(explore):
    shapes = explore("dynamic_shapes", "branch").open_tab("Shapes")
    shapes.get_by_text("≥ 17").click()
    expect(shapes).to_contain_text("if h.shape[0] > 16:")
    expect(explore("dynamic_shapes", "constant").open_tab("Shapes")).to_contain_text("became 12")


def test_numbers_names_the_line_and_the_stage(explore):
    numbers = explore("wrong_numbers", "cast").view("Numbers")
    expect(numbers).to_contain_text(re.compile(r"x\.half\(\).*The generated code"))
    expect(explore("wrong_numbers", "exercise").view("Numbers")).to_contain_text("AOT")


def test_sqrt_lights_its_instruction_and_the_table_explains_a_scalar_loop(explore):
    view = explore("assembly", "vector")
    view.open_tab("Kernels")
    view.press("Assembly")
    view.click_text(view.source, "sqrt")
    expect(view.lit_statements.filter(has_text="vsqrtps").first).to_be_visible()
    view = explore("assembly", "scalar")
    view.open_tab("Kernels")
    view.press("Assembly")
    expect(view.kernels).to_contain_text("no vector code for int16")


def test_the_log_has_a_layout_for_its_records_and_one_for_its_break(explore):
    view = explore("logs", "open")
    view.ask("What is in the log?")
    expect(view.view("Log")).to_contain_text("compilation_metrics")
    view.ask("Why did it break?")
    expect(view.view("Breaks")).to_contain_text("clip_gradients")


def test_an_export_steps_to_its_decomposition_and_cond_opens(explore):
    view = explore("export", "dynamic")
    view.open_tab("Graph")
    for stage, node in [("Export", "linear"), ("Decomposed", "addmm")]:
        view.press(stage)
        expect(view.node(node)).to_be_visible()
    view = explore("export", "cond")
    view.open_tab("Graph")
    view.node("cond").dblclick()
    expect(view.node("tanh")).to_be_visible()


def test_the_first_finding_leads_into_the_library_and_to_its_module(explore):
    view = explore("real_model", "before")
    view.root.get_by_text("A branch on a tensor's value").first.click()
    expect(view.source).to_contain_text("seq_len > max_seq_len_cached")
    expect(view.open_tab("Modules")).to_contain_text("rotary_emb")
    expect(
        search(explore("real_model", "after"), "silu").filter(has_text="silu, mul")
    ).to_be_visible()
