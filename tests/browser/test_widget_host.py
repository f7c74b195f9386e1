"""The README's example in a host that has widgets but not our extension, as Colab has.

The matrix runs this on Colab's releases of torch, IPython, ipykernel and ipywidgets.
"""

import ipywidgets
import pytest
from playwright.sync_api import expect
from support.readme import readme_cells

from browser.explorer import ExplorerView
from browser.lab import Lab, jupyter_server, write_notebook
from jitscope.export.payload import MIME_TYPE

WIDGET = "application/vnd.jupyter.widget-view+json"
MANAGER = "https://manager.invalid/manager.js"
# All that anywidget asks of Colab's own module.
COLAB = f"""\
import sys, types
sys.modules["google.colab.output"] = types.SimpleNamespace(
    enable_custom_widget_manager=lambda: None,
    _widgets=types.SimpleNamespace(_installed_url={MANAGER!r}),
)"""

pytestmark = [] if ipywidgets.__version__.startswith("7.") else [pytest.mark.on_demand]


def test_the_readmes_example_is_a_live_widget_that_colab_would_load(browser, tmp_path):
    setup, example = readme_cells()
    cells = [COLAB, setup, example, "import jitscope; jitscope.diff(*[jitscope.last()] * 2)"]
    write_notebook(tmp_path / "host.ipynb", cells)
    with jupyter_server(tmp_path, disabled=["jitscope"]) as url, browser.new_page() as page:
        page.set_viewport_size({"width": 1700, "height": 1400})
        page.goto(url("lab/tree/host.ipynb"), timeout=0)
        notebook = Lab(page, tmp_path).current("host.ipynb")
        assert MIME_TYPE not in notebook.evaluate("panel.content.rendermime.mimeTypes")
        *_, explored, compared = map(notebook.run, range(len(cells)))
        for outputs in (explored, compared):
            (shown,) = (each for each in outputs if WIDGET in each.get("data", {}))
            assert shown["metadata"][WIDGET]["colab"]["custom_widget_manager"]["url"] == MANAGER

        notebook.activate(2)
        view = ExplorerView(notebook.cell(2))
        view.click_text(view.source, "softmax")
        expect(view.lit_statements.filter(has_text="exp")).not_to_have_count(0)
        widget = "jitscope.last().widget()"
        notebook.wait_for(f"'softmax' in getattr({widget}.selection, 'text', '')")
        assert notebook.python(f"{widget}.selection.file") == "'In [3]'"

        notebook.activate(3)
        view = ExplorerView(notebook.cell(3))
        view.root.get_by_label("Sizes to recompile with").select_option(label="Dynamic sizes")
        expect(view.root.get_by_label("Findings")).to_contain_text("Recompiled with dynamic=True")
