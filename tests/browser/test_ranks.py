"""The Ranks and Collectives tabs, and the switch between groups' reports."""

from playwright.sync_api import expect
from support.ranks import compiled, job
from support.reports import with_markup


def test_a_group_opens_at_its_divergence_and_a_collective_at_its_line(open_report):
    report = job(compiled(), compiled(quirk="order"), compiled())
    view = open_report(report)
    tab, switch = view.view("Ranks"), view.root.get_by_role("combobox", name="Ranks")
    expect(tab).to_contain_text("Rank 1 differs from ranks 0 and 2")
    expect(tab.get_by_label("All ranks").get_by_role("button")).to_have_text(["0", "1", "2"])
    view.press("Select it")
    expect(switch.locator("option:checked")).to_have_text("Rank 1")
    expect(view.expression).to_contain_text("collectives.broadcast(")
    view.page.reload()
    expect(switch.locator("option:checked")).to_have_text("Rank 1")
    expect(view.expression).to_contain_text("collectives.broadcast(")

    tab = view.open_tab("Collectives")
    view.press("In graphs")
    expect(tab.get_by_role("row").nth(1)).to_contain_text("broadcast(0, '0')")
    switch.select_option(label="Ranks 0 and 2")
    tab.get_by_role("row").nth(1).get_by_role("gridcell").first.click()
    expect(view.expression).to_contain_text("collectives.all_reduce(")

    view = open_report(with_markup(report))
    for title in ("Collectives", "Ranks"):
        expect(view.open_tab(title)).to_contain_text("<img src=x")
    assert view.page.evaluate("window.markupRan") is None
