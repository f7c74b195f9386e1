"""The code panes draw only the rows in view, which nothing that a user does may give away."""

import linecache

import pytest
import torch
from playwright.sync_api import expect

import jitscope
from jitscope.notebook import payload

STEPS = 120
SOURCE = "".join(
    [
        "def long(x):\n",
        "\t größe字 = '😀字'; x = x.exp() + x.cos().flatten(start_dim=0, end_dim=-1).sigmoid()\n",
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


def test_a_click_finds_its_expression_after_wide_characters_and_on_a_wrapped_row(view):
    for clicked, expression in (("exp", "x.exp()"), ("sigmoid", "x.cos().flatten(")):
        view.click_text(view.source, clicked)
        expect(view.expression).to_contain_text(expression)
    expect(view.expression).to_contain_text(".sigmoid()")


def test_scrolling_reaches_the_end_with_no_row_cut_off_or_overlapping(view):
    code = view.source.get_by_label("Source code")
    expect(code).not_to_contain_text("tanh")
    code.hover()
    view.page.mouse.wheel(0, 10**5)
    expect(code.get_by_text("tanh")).to_be_in_viewport()
    for pane in (view.source, view.kernels):
        assert pane.locator(".code-line:not(.heading)").evaluate_all(
            """(lines) => lines.length && lines.every((line) =>
                line.scrollHeight <= line.clientHeight && line.scrollWidth <= line.clientWidth)"""
        )


def test_search_reaches_rows_that_are_not_drawn(view):
    code = view.source.get_by_label("Source code")
    view.click_text(view.source, "exp")
    code.press("Control+f")
    box = view.source.get_by_label("Find in the code")
    expect(box).to_be_focused()
    box.fill("0 OF many")
    expect(view.source).to_contain_text(f"1 of {STEPS // 10}")
    view.source.get_by_label("Previous match").click()
    last = code.locator(".code-line", has_text=f"step {STEPS - 10} ")
    expect(last.locator(".found")).to_be_in_viewport()
    box.press("Escape")
    expect(box).to_have_count(0)
    expect(view.lit_statements).not_to_have_count(0)


def test_copying_gives_the_text_without_numbers_or_wraps(view):
    view.page.context.grant_permissions(["clipboard-read"])
    code = view.source.get_by_label("Source code")
    second = code.locator(".code-line").nth(1)
    box = second.bounding_box()
    view.page.mouse.move(box["x"] + 1, box["y"] + 5)
    view.page.mouse.down()
    view.page.mouse.move(box["x"] + box["width"] - 2, box["y"] + box["height"] - 5, steps=3)
    view.page.mouse.up()
    assert view.page.evaluate("String(getSelection())").strip() == SOURCE.split("\n")[1].strip()
    expect(view.expression).to_have_count(0)
    code.press("Control+a")
    code.press("Control+c")
    assert view.page.evaluate("navigator.clipboard.readText()") == SOURCE.rstrip()


def test_a_report_that_opens_in_two_steps_ends_up_whole(open_report, report, monkeypatch):
    monkeypatch.setattr(payload, "OPENING_FROM_BYTES", 0)
    assert "opening" in payload.payload(report)
    view = open_report(report)
    expect(view.root.locator(".counts")).to_contain_text("1 kernel")
    view.click_text(view.source, "exp")
    expect(view.lit_statements.filter(has_text="exp")).not_to_have_count(0)
    expect(view.root).not_to_contain_text("damaged")
