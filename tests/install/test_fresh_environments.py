"""Pip installs into whole new environments, where the README's example then runs in a browser."""

import os
import sys

import pytest
from browser.chromium import chromium
from browser.explorer import ExplorerView
from browser.lab import Lab, jupyter_server, write_notebook
from matrix import COLAB_PAGE, COLAB_PINS
from playwright.sync_api import expect
from support.installing import repository_of_the_working_tree, run, wheel_of
from support.readme import readme_cells

pytestmark = pytest.mark.on_demand

# What the environment has, the extras that its owner takes, and what its page lacks.
HOSTS = {
    "jupyterlab": (["torch==2.14.1"], "[lab,triton]", []),
    "colab": ([*COLAB_PINS, *COLAB_PAGE, "anywidget==0.9.21", "numpy"], "", ["jitscope"]),
}


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    repository = repository_of_the_working_tree(tmp_path_factory.mktemp("repository"))
    return {"wheel": wheel_of(repository), "git": f"git+{repository.as_uri()}"}


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("host", HOSTS)
def test_nothing_is_replaced_and_the_readmes_example_works(addresses, source, host, tmp_path):
    packages, extras, disabled = HOSTS[host]
    python, work = tmp_path / "environment/bin/python", tmp_path / "work"
    work.mkdir()
    outside = {"cwd": work, "env": os.environ | {"PYTHONPATH": ""}}
    uv, pip = [sys.executable, "-m", "uv"], [python, "-m", "pip"]
    run(*uv, "venv", "--python", sys.executable, python.parents[1])
    run(*uv, "pip", "install", "--python", python, "pip", *packages, **outside)
    before = set(run(*pip, "freeze", **outside).split("\n"))
    run(*pip, "install", f"jitscope{extras} @ {addresses[source]}", **outside)
    assert before - set(run(*pip, "freeze", **outside).split("\n")) <= {"anywidget==0.9.21"}

    write_notebook(work / "readme.ipynb", readme_cells())
    with jupyter_server(work, disabled=disabled, python=python) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1700, "height": 1400})
        page.goto(url("lab/tree/readme.ipynb"), timeout=0)
        notebook = Lab(page, work).current("readme.ipynb")
        notebook.run(0)
        notebook.run(1)
        assert str(tmp_path) in notebook.python("jitscope.__file__", before="import jitscope")
        assert notebook.python("jitscope.last().built, jitscope.last().gaps") == "(True, ())"
        view = ExplorerView(notebook.cell(1))
        view.click_text(view.source, "softmax")
        expect(view.lit_statements.filter(has_text="exp")).not_to_have_count(0, timeout=60_000)
