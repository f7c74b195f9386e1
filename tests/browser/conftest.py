import itertools
import os

import pytest
from playwright.sync_api import expect

from browser.chromium import chromium
from browser.explorer import ExplorerView
from browser.firefox import FIREFOX, firefox
from browser.lab import Lab, jupyter_server
from jitscope.export.page import html_page

PATIENCE_MS = int(os.environ.get("JITSCOPE_PATIENCE_MS", "60000"))
expect.set_options(timeout=PATIENCE_MS)

WIDE = {"width": 1300, "height": 1000}
"""Room for the source, the graph and the kernels, with a tab below them."""


@pytest.fixture(scope="package")
def browser():
    """Package-scoped, since Playwright keeps an event loop running that would upset other tests."""
    with firefox() if FIREFOX else chromium() as started:
        yield started


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a report as an exported page, offline. Any error on the page fails the test."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(PATIENCE_MS)
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda said: said.type == "error" and errors.append(said.text))
    numbers = itertools.count()

    def open_page(report, size=WIDE):
        path = tmp_path / f"report-{next(numbers)}.html"
        path.write_text(html_page(report), encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size(size)
        page.goto(path.as_uri())
        view = ExplorerView(page)
        expect(view.root.locator(".frame")).to_be_visible()
        return view

    yield open_page
    context.close()
    assert not errors


@pytest.fixture(scope="package")
def lab(browser, tmp_path_factory):
    """One JupyterLab page for all tests, since loading it is slow."""
    folder = tmp_path_factory.mktemp("lab")
    with jupyter_server(folder) as url, browser.new_page() as page:
        page.set_viewport_size({"width": 1700, "height": 1400})
        page.goto(url("lab"), timeout=0)
        yield Lab(page, folder)
