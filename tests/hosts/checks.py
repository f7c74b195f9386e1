"""What the explorer must do in any host, for the report of `x.exp().tanh().sin()`."""

import re

from playwright.sync_api import expect


def assert_panes_are_linked(view):
    view.press("Post-grad")
    view.node("sin").click()
    expect(view.expression).to_have_text("x.exp().tanh().sin()")
    expect(view.lit_statements.filter(has_text="sin()")).not_to_have_count(0)
    view.click_text(view.source, "exp")
    expect(view.lit_nodes).to_have_text(["exp"])


def assert_it_recompiles(view):
    view.open_tab("Diff").get_by_label("Sizes to recompile with").select_option(
        label="Dynamic sizes"
    )
    findings = view.root.get_by_label("Findings")
    expect(findings).to_contain_text("Recompiled with dynamic=True", timeout=240_000)
    expect(view.kernels).to_contain_text("ks0")
    view.press("Reset")
    expect(findings).not_to_contain_text("Recompiled")
    view.ask("What was traced?")


def expect_theme(view, *, dark):
    expect(view.root).to_have_css("color-scheme", "dark" if dark else "light")


def save_page(view):
    view.press("Save")
    view.root.get_by_role("button", name=re.compile("^Page")).click()
