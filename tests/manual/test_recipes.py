"""Each recipe runs as it is written and does what it says, and the site shows its report live."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from browser.chromium import chromium
from browser.explorer import ExplorerView
from playwright.sync_api import expect
from recipes import PAGES, cook

import jitscope

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    @functools.cache
    def cooked(name):
        return cook(DOCS / "questions" / f"{name}.md", tmp_path_factory.mktemp(name))

    return cooked


def plain_graphs(function, *calls, **options):
    """How many graphs torch makes by itself."""
    torch.compiler.reset()
    graphs = []
    compiled = torch.compile(
        function, backend=lambda graph, _: graphs.append(graph) or graph, **options
    )
    for arguments in calls:
        compiled(*arguments)
    return len(graphs)


def graphs(report):
    return sum(graph.stage == "dynamo" for graph in report.graphs)


def test_it_recompiles(recipe):
    names = recipe("recompiles").variables
    first = names["before"].findings[0]
    assert graphs(names["before"]) == 4 and "self.step" in first.text
    assert any(fix.outcome == "works" and "step" in fix.code for fix in first.fixes)
    calls = [[each] for each in names["batches"]]
    assert graphs(names["after"]) == plain_graphs(names["model"], *calls, dynamic=True) == 1


def test_it_breaks_the_graph(recipe):
    names = recipe("breaks").variables
    before, after, inputs = names["before"], names["after"], (names["logits"], names["labels"])
    assert len(before.breaks) == 2
    assert graphs(before) == plain_graphs(names["loss_of"], inputs)
    assert {"works", "untried"} <= {fix.outcome for each in before.findings for fix in each.fixes}
    assert graphs(after) == 1 and not after.breaks
    for scale in (1, 100):  # Both sides of the branch.
        scaled = inputs[0] * scale, inputs[1]
        torch.testing.assert_close(names["mended"](*scaled), names["loss_of"](*scaled))


def test_it_compiles_slowly(recipe):
    names = recipe("slow-compile").variables
    before, after = names["before"], names["after"]
    assert any("6 blocks" in each.text for each in before.findings)
    assert [frame.runs for frame in after.frames] == [6]
    assert len(after.kernels) * 3 < len(before.kernels)


def test_it_is_no_faster(recipe, one_thread):
    names = recipe("no-faster").variables
    (eager,) = (each for each in names["before"].findings if "Python that ran eagerly" in each.text)
    assert ".item()" in eager.location.text
    assert not names["after"].breaks and names["after"].call_times
    torch.testing.assert_close(names["y"], names["pool"](names["x"], names["lengths"]))


def test_the_numbers_differ(recipe):
    names = recipe("numbers").variables
    first = names["before"].findings[0]
    assert first.severity == "error" and "bfloat16" in first.location.text
    assert "emulate_precision_casts" in first.advice and first.fixes[0].outcome == "works"
    assert "matches eager mode" in str(names["after"])
    torch.testing.assert_close(names["error"], names["rounding_error"](names["weight"]))


def test_the_compiler_crashed(recipe):
    cooked = recipe("crash")
    names = cooked.variables
    first = names["before"].findings[0]
    assert "aten.where" in first.text and "torch.where" in first.location.text
    script = (cooked.folder / "repro.py").read_text()
    assert "torch.where" in script and "softmax" not in script
    torch.testing.assert_close(names["pooled"], names["embed"](names["ids"], names["unknown"]))


def test_i_only_have_a_log(recipe):
    report = recipe("log").pictured
    said = " ".join(each.text for each in report.findings)
    assert report.logs and "print" in said and "bfloat16" in said


def test_the_site_is_searchable_and_its_explorers_are_live(recipe, tmp_path):
    for page in PAGES:
        recipe(page.stem).pictured.save(tmp_path / f"{page.stem}.json")
    site = tmp_path / "site"
    build = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "-c", DOCS / "site"]
    subprocess.run([*build, "-D", f"recipe_reports={tmp_path}", DOCS, site], check=True)
    reference = (site / "reference.html").read_text()
    assert all(f'id="jitscope.{name}"' in reference for name in jitscope.__all__)
    assert "It is run both ways before it is written" in re.sub(r"\s+", " ", reference)

    patience = int(os.environ.get("JITSCOPE_PATIENCE_MS", "60000"))
    with chromium() as browser, browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((site / "index.html").as_uri())
        page.get_by_role("textbox", name="Search").fill("recompile_limit")
        page.keyboard.press("Enter")
        page.locator("#search-results").get_by_role("link", name="It recompiles").click(
            timeout=patience
        )
        view = ExplorerView(page.frame_locator("iframe"))
        view.click_text(view.source, "tanh")
        expect(view.expression).to_contain_text("tanh", timeout=patience)
