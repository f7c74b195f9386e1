"""The save menu's redacted page, which is made in the browser with no kernel."""

import re

import nbformat
import pytest
from playwright.sync_api import expect
from support.planted_secrets import found_in, planted_report, report_in

from browser.explorer import ExplorerView
from jitscope.export.payload import MIME_TYPE, payload
from jitscope.report.privacy import shareable


def choose_redacted(view):
    view.press("Save")
    view.root.get_by_role("button", name=re.compile("^Redacted page")).click()


def saved_redacted(view, folder):
    with view.page.expect_download() as download:
        choose_redacted(view)
    path = folder / download.value.suggested_filename
    download.value.save_as(path)
    text = path.read_text(encoding="utf-8")
    assert found_in(text) == []
    assert report_in(text) == shareable(planted_report(), redact=True)
    return path


def test_a_page_saves_a_redacted_page_whose_links_work(open_report, tmp_path):
    view = open_report(planted_report())
    view.page.goto(saved_redacted(view, tmp_path).as_uri())
    view.click_text(view.source, "exp()")
    expect(view.expression).to_have_text('batch["*************"].exp()')
    expect(view.lit_statements.first).to_be_visible()
    view.press("Save")
    expect(view.root.locator(".save-menu")).to_contain_text("not your strings or comments")


@pytest.mark.on_demand
def test_a_notebook_with_no_kernel_saves_a_redacted_page(lab, tmp_path):
    cell = nbformat.v4.new_code_cell()
    data = {MIME_TYPE: payload(planted_report())}
    cell.outputs.append(nbformat.v4.new_output("display_data", data))
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), lab.folder / "planted.ipynb")
    notebook = lab.open("planted.ipynb", kernel=False)
    saved_redacted(ExplorerView(notebook.cell(0)), tmp_path)
    notebook.close()


def test_an_output_of_an_earlier_release_is_not_saved_as_if_redacted(open_report, monkeypatch):
    monkeypatch.setattr(
        "jitscope.export.page.payload", lambda report: {"gzip": payload(report)["gzip"]}
    )
    view = open_report(planted_report())
    downloads = []
    view.page.on("download", downloads.append)
    choose_redacted(view)
    expect(view.root.locator(".save-menu")).to_contain_text("Not saved. This report cannot be")
    assert downloads == []
