"""The explorer's panes and tabs, on an exported page with the network off."""

import re
from pathlib import Path

import msgspec
import pytest
import torch
from playwright.sync_api import expect
from support.reports import MARKUP, broken, captured, deep, traced, with_markup

EXTENSION = Path(__file__).parents[2] / "extension"


def colour(locator):
    return re.search(r"\bc\d+\b", locator.get_attribute("class")).group()


def test_a_source_line_has_one_colour_in_every_pane(open_report):
    view = open_report(traced())
    view.node("sigmoid").click()
    gate = colour(view.source.locator(".code-line", has_text="torch.sigmoid"))
    assert colour(view.node("sigmoid")) == colour(view.lit_statements.first) == gate
    assert len({gate, colour(view.node("mm")), colour(view.node("cos"))}) == 3


def test_expressions_on_one_line_are_told_apart_after_non_ascii_names(open_report):
    view = open_report(traced())
    view.node("tanh").click()
    expect(view.expression).to_have_text("größe.tanh()")
    view.click_text(view.source, "cos() +")
    expect(view.expression).to_have_text("größe.cos()")
    expect(view.lit_nodes).to_have_text(["cos"])


def test_a_forward_expression_lights_up_its_gradient(open_report):
    view = open_report(traced())
    view.click_text(view.source, "cos() +")
    view.press("Backward")
    expect(view.lit_nodes.filter(has_text="sin")).to_have_count(1)
    expect(view.lit_statements.filter(has_text="sin()")).not_to_have_count(0)


def test_every_step_of_a_chain_can_be_followed(open_report):
    view = open_report(traced())
    view.node("sigmoid").click()
    view.tab_panel.get_by_role("button", name="from_node chain").click()
    expect(view.tab_panel.get_by_label("from_node chain")).to_contain_text("sigmoid")
    view.tab_panel.get_by_label("Path").get_by_role("button", name="Dynamo").click()
    expect(view.graph.get_by_role("button", pressed=True).first).to_have_text("Dynamo")
    expect(view.lit_nodes).to_have_text(["sigmoid"])
    view.press("Call stack")
    view.tab_panel.get_by_role("button", name="größe = gate").click()
    expect(view.expression).to_have_text("gate(x @ w, bias)")
    expect(view.lit_nodes.filter(has_text="mul")).to_have_count(1)


def test_a_call_selects_the_nodes_that_it_made(open_report):
    view = open_report(traced())
    view.open_tab("Inlining").get_by_role("row", name=re.compile("^gate inlined")).click()
    expect(view.lit_nodes.filter(has_text=re.compile("^(add|sigmoid|mul)"))).to_have_count(3)
    expect(view.lit_nodes.filter(has_text=re.compile("^(mm|cos|tanh)"))).to_have_count(0)
    expect(view.source.locator(".underlined.good")).to_have_text("gate")


def test_a_wrapper_line_selects_the_kernel_that_it_launches(open_report):
    view = open_report(traced())
    view.press("Wrapper")
    view.click_text(view.kernels, "mm(")
    expect(view.lit_nodes).to_have_text(["mm"])
    expect(view.expression).to_have_text("x @ w")


def test_the_keyboard_alone_selects_in_each_pane(open_report):
    view = open_report(traced())
    keyboard = view.page.keyboard
    for pane, name in [(view.source, "Source code"), (view.kernels, "Generated code")]:
        keyboard.press("Escape")
        expect(view.lit_nodes).to_have_count(0)
        pane.get_by_label(name).focus()
        keyboard.press("ArrowDown")
        expect(view.lit_nodes).not_to_have_count(0)
    view.graph.get_by_role("searchbox").fill("cos")
    keyboard.press("Enter")
    expect(view.lit_nodes).to_have_text(["cos"])
    view.graph.get_by_role("application").focus()
    keyboard.press("ArrowDown")
    expect(view.lit_nodes).to_have_text(["tanh"])


def test_the_drawing_zooms_pans_and_turns_into_text(open_report):
    view = open_report(traced())
    node = view.node("sigmoid")
    width = node.bounding_box()["width"]
    for _ in range(3):
        view.press("Zoom in")
    assert node.bounding_box()["width"] > 1.5 * width
    top = node.bounding_box()["y"]
    view.graph.get_by_role("application").hover(position={"x": 150, "y": 200})
    view.page.mouse.down()
    view.graph.get_by_role("application").hover(position={"x": 150, "y": 150})
    view.page.mouse.up()
    assert node.bounding_box()["y"] == pytest.approx(top - 50, abs=2)
    expect(view.lit_nodes).to_have_count(0)

    view.press("Text")
    view.click_text(view.graph, "aten.sigmoid")
    expect(view.graph.locator(".code-line.lit")).to_contain_text("f32[8, 32]")
    expect(view.expression).to_have_text("torch.sigmoid(h + bias)")


def test_the_url_keeps_the_selection(open_report):
    view = open_report(traced())
    view.node("tanh").click()
    view.page.reload()
    expect(view.lit_nodes).to_have_text(["tanh"])
    view.page.evaluate("""location.hash = '{"kind":"code","owner":1e9,"stage":"","index":-4}'""")
    expect(view.lit_nodes).to_have_count(0)


def test_repeated_layers_fold_open_and_reveal_a_selection(open_report):
    view = open_report(deep())
    view.press("AOT")
    expect(view.node("layers.0\N{EN DASH}11")).to_contain_text("12 layers")
    view.node("layers.0\N{EN DASH}11").click()
    expect(view.graph.locator(".box.fold")).to_have_count(12)
    view.press("Fold the modules again")
    view.graph.get_by_role("searchbox").fill("relu_7")
    view.page.keyboard.press("Enter")
    expect(view.node("relu_7")).to_be_in_viewport()
    expect(view.node("relu_6")).to_have_count(0)

    view.press("Nearby")
    expect(view.graph.locator(".box.fold")).to_have_count(0)
    expect(view.node("relu_7")).to_be_in_viewport()


def test_library_source_opens_in_the_source_pane(open_report):
    view = open_report(deep())
    view.graph.get_by_role("searchbox").fill("layer_norm")
    view.page.keyboard.press("Enter")
    expect(view.expression).to_have_text("self.norm(x)")
    view.press("normalization.py")
    expect(view.expression.first).to_contain_text("F.layer_norm(")


def test_a_finding_leads_to_its_evidence_and_source_leads_to_its_frame(open_report):
    view = open_report(broken())
    expect(view.view("Breaks")).to_be_visible()
    view.root.get_by_label("Findings").get_by_role("button", name="print").first.click()
    expect(view.source.locator(".code-line.lit")).to_contain_text("print(")
    expect(view.source.locator(".code-gutter.has-break")).to_have_count(1)
    view.click_text(view.source, "exp()")
    expect(view.lit_nodes.filter(has_text="exp")).to_have_count(1)


def test_subgraphs_open_and_link(open_report):
    view = open_report(broken())
    view.press("Dynamo")
    view.double_click(view.node("cond"))
    view.node("sin").click()
    expect(view.expression).to_have_text("t.sin()")
    view.press("Dynamo graph")
    expect(view.node("cond")).to_be_visible()


def test_empty_panes_say_why(open_report):
    view = open_report(deep())
    expect(view.kernels).to_contain_text("did not reach it")
    view = open_report(captured(lambda: torch.ones(1)))
    expect(view.graph.locator(".empty p")).to_contain_text(re.compile("compile", re.I))


def test_a_dangling_id_is_named_and_the_rest_still_works(open_report):
    report = traced()
    kernel = msgspec.structs.replace(report.kernels[0], graph=10**6)
    view = open_report(msgspec.structs.replace(report, kernels=(kernel, *report.kernels[1:])))
    expect(view.root.get_by_label("Findings")).to_contain_text(
        re.compile("report-0.html.*refers to Graph 1000000")
    )
    view.node("tanh").click()
    expect(view.expression).to_have_text("größe.tanh()")


def test_markup_stays_text_on_the_page(open_report):
    view = open_report(with_markup(traced()))
    expect(view.source).to_contain_text(MARKUP)
    expect(view.page.locator("img")).to_have_count(0)
    assert view.page.evaluate("window.markupRan") is None


@pytest.mark.parametrize("scheme", ["light", pytest.param("dark", marks=pytest.mark.on_demand)])
def test_no_view_fails_an_accessibility_check(open_report, scheme):
    view = open_report(broken())
    view.page.emulate_media(color_scheme=scheme)
    view.page.add_script_tag(path=EXTENSION / "node_modules/axe-core/axe.min.js")
    view.node("sum_1").click()
    check = """async () => (await axe.run({ runOnly: ["wcag2a", "wcag2aa"], preload: false }))
        .violations.flatMap(({ id, nodes }) => nodes.map((n) => [id, n.html, n.failureSummary]))"""
    violations = []
    for title in view.offered():
        view.open_tab(title)
        violations += view.page.evaluate(check)
    for menu in ("Views", "Save"):
        view.press(menu)
        violations += view.page.evaluate(check)
    assert not violations, "\n".join(map(str, violations))
