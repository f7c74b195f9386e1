"""The code panes draw only the rows in view, which nothing that a user does may give away."""

import linecache

import pytest
import torch
from playwright.sync_api import expect

import jitscope
from jitscope.export import payload

pytestmark = pytest.mark.on_demand

STEPS = 120
SOURCE = "".join(
    [
        "def long(x):\n",
        "\t größe字 = '😀字'; x = x.exp() + x.cos().flatten(start_dim=0, end_dim=-1).sigmoid()\n",
        f"\t x = x.neg(); done = '{'✅' * 30}{'😀' * 30}'\n",
        *(f"\t x = x * {number}.5  # step {number} of many\n" for number in range(STEPS)),
        "\t return x.tanh()\n",
    ]
)


@pytest.fixture(scope="module")
def report():
    linecache.cache["<long>"] = (0, None, SOURCE.splitlines(keepends=True), "<long>")
    scope = {}
    exec(compile(SOURCE, "<long>", "exec"), scope)
    return jitscope.capture(build=False).explore(scope["long"], torch.ones(4))


@pytest.fixture
def view(open_report, report):
    return open_report(report)


def every_row_fits(pane):
    expect(pane.locator(".code-line").first).to_be_visible()
    return pane.locator(".code-line:not(.heading)").evaluate_all(
        """(lines) => lines.every((line) =>
            line.scrollHeight <= line.clientHeight && line.scrollWidth <= line.clientWidth)"""
    )


def scroll(view, distance):
    """Not by the wheel: on a busy machine, Chromium drops some synthetic wheel events."""
    expect(view.source.locator(".code-line").first).to_be_visible()
    view.source.get_by_label("Source code").evaluate("(code, y) => code.scrollBy(0, y)", distance)


def copied(view):
    view.page.keyboard.press("Control+c")
    return view.copied()


def drag_from(view, text, down):
    box = view.source.locator(".code-line", has_text=text).bounding_box()
    view.page.mouse.move(box["x"] + 1, box["y"] + 5)
    view.page.mouse.down()
    right = view.source.bounding_box()["width"] - 20
    view.page.mouse.move(right, box["y"] + 5 + down, steps=4)
    view.page.mouse.up()


def wrap(pane):
    pane.get_by_role("button", name="Wrap", exact=True).click()
    expect(pane.locator(".unwrapped")).to_have_count(0)


def test_what_is_lit_or_found_comes_into_view_sideways(view):
    code = view.source.get_by_label("Source code")
    expect(code.get_by_text("sigmoid")).not_to_be_in_viewport()
    code.press("Control+f")
    view.source.get_by_label("Find in the code").fill("sigmoid")
    expect(code.locator(".found.chosen")).to_be_in_viewport(ratio=1)
    expect(code.locator(".code-gutter").first).to_be_in_viewport(ratio=1)
    view.page.keyboard.press("Escape")
    for name in ("neg", "cos", "tanh"):
        view.graph.get_by_role("searchbox").fill(name)
        view.page.keyboard.press("Enter")
        expect(view.expression).to_have_text(f"x.{name}()")
        expect(view.expression).to_be_in_viewport(ratio=1)
        assert view.expression.bounding_box()["x"] > code.locator(".code-gutter").first.evaluate(
            "(gutter) => gutter.getBoundingClientRect().right"
        )


def test_a_click_finds_its_expression_after_wide_characters_and_on_a_wrapped_row(view):
    wrap(view.source)
    for clicked, expression in (("exp", "x.exp()"), ("sigmoid", "x.cos().flatten(")):
        view.click_text(view.source, clicked)
        expect(view.expression).to_contain_text(expression)
    expect(view.expression).to_contain_text(".sigmoid()")


def test_scrolling_reaches_the_end_with_no_row_cut_off_or_overlapping(view):
    code = view.source.get_by_label("Source code")
    expect(code).not_to_contain_text("tanh")
    wrap(view.source)
    view.press("Exact")
    wrap(view.kernels)
    assert every_row_fits(view.source)
    scroll(view, 10**5)
    expect(code.get_by_text("tanh")).to_be_in_viewport()
    assert every_row_fits(view.source)
    assert every_row_fits(view.kernels)


def test_search_reaches_rows_that_are_not_drawn(view):
    code = view.source.get_by_label("Source code")
    view.click_text(view.source, "exp")
    code.press("Control+f")
    box = view.source.get_by_label("Find in the code")
    expect(box).to_be_focused()
    box.fill("0 OF many")
    expect(view.source).to_contain_text(f"1 of {STEPS // 10}")
    box.press("Shift+Enter")
    last = code.locator(".code-line", has_text=f"step {STEPS - 10} ")
    expect(last.locator(".found.chosen")).to_be_in_viewport()
    box.press("Escape")
    expect(box).to_have_count(0)
    expect(view.lit_statements).not_to_have_count(0)


def test_copying_gives_the_text_without_numbers_or_wraps(view):
    code = view.source.get_by_label("Source code")
    wrap(view.source)
    second = code.locator(".code-line").nth(1)
    box = second.bounding_box()
    view.page.mouse.move(box["x"] + 1, box["y"] + 5)
    view.page.mouse.down()
    view.page.mouse.move(box["x"] + box["width"] - 2, box["y"] + box["height"] - 5, steps=3)
    view.page.mouse.up()
    assert view.page.evaluate("String(getSelection())").strip() == SOURCE.split("\n")[1].strip()
    expect(view.expression).to_have_count(0)
    code.press("Control+a")
    scroll(view, 10**5)
    expect(code.get_by_text("tanh")).to_be_in_viewport()
    assert copied(view) == SOURCE.rstrip()


def test_selected_text_survives_scrolling_and_does_not_block_a_click(view):
    scroll(view, 1200)
    expect(view.source).not_to_contain_text("step 1 of")
    drawn = view.source.locator(".code-line")
    middle = drawn.nth(drawn.count() // 2)
    expect(middle).to_be_in_viewport()
    drag_from(view, middle.text_content().partition("#")[2], 3 * middle.bounding_box()["height"])
    before = copied(view)
    assert before.count("step") == 4
    for distance, text in ((-(10**5), "long"), (10**5, "tanh")):
        scroll(view, distance)
        expect(view.source.get_by_text(text).last).to_be_in_viewport()
        assert copied(view) == before
    view.source.locator(".code-gutter").last.click()
    expect(view.source.locator(".code-line.current")).to_contain_text("tanh")


def test_a_drag_out_of_a_pane_selects_only_its_code(view):
    drag_from(view, "step 0 ", view.source.bounding_box()["height"] + 40)
    lines = copied(view).strip().splitlines()
    assert len(lines) > 5
    assert all(line.strip().startswith("x = x * ") for line in lines)


def test_search_and_copy_see_a_kernels_folded_declarations(view, report):
    code = view.kernels.get_by_label("Generated code")
    expect(code).to_contain_text("lines of declarations")
    code.press("Control+a")
    (kernel,) = report.kernels
    assert copied(view).split("\n") == [f"// {kernel.name}", *(line.text for line in kernel.lines)]
    code.press("Control+f")
    view.kernels.get_by_label("Find in the code").fill('extern "C"')
    expect(code.locator(".found.chosen")).to_be_in_viewport()
    expect(view.kernels).to_contain_text("1 of 1")


def test_the_search_box_has_the_focus_before_the_next_frame(view):
    view.page.evaluate("() => { window.requestAnimationFrame = () => 0 }")
    view.source.get_by_label("Source code").press("Control+f")
    view.page.keyboard.type("tanh")
    expect(view.source.get_by_label("Find in the code")).to_have_value("tanh")


def test_the_arrow_keys_start_from_the_rows_in_view(view):
    code = view.source.get_by_label("Source code")
    scroll(view, 1200)
    expect(code).not_to_contain_text("step 1 of")
    code.press("ArrowDown")
    expect(code.locator(".code-line.current")).to_contain_text("step")


def test_a_report_that_opens_in_two_steps_ends_up_whole(open_report, report, monkeypatch):
    monkeypatch.setattr(payload, "OPENING_FROM_BYTES", 0)
    assert "opening" in payload.payload(report)
    view = open_report(report)
    expect(view.root.locator(".counts")).to_contain_text("1 kernel")
    view.click_text(view.source, "exp")
    expect(view.lit_statements.filter(has_text="exp")).not_to_have_count(0)
    expect(view.root).not_to_contain_text("damaged")
