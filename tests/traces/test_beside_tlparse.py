"""Checks the manual's table of what tlparse and jitscope show, by running both on one log."""

import json
import shutil
import subprocess

import pytest
from support.logs import job_log

pytestmark = [
    pytest.mark.on_demand,
    pytest.mark.skipif(not shutil.which("tlparse"), reason="pip install tlparse"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tlparse")
    (folder / "job.log").write_text(job_log())
    command = ["tlparse", "job.log", "--no-browser", "--plain-text", "--inductor-provenance"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "tl_out"


def test_the_compiles_and_their_attempts_are_the_same(site, logged):
    listed = set(json.loads((site / "compile_directory.json").read_text())) - {"[-/-]"}
    labels = {frame.id: frame.label for frame in logged.frames}
    attempts = {(labels[each.frame], each.attempt) for each in logged.artifacts if each.frame}
    assert listed == {f"[{label}{f'_{attempt}' * bool(attempt)}]" for label, attempt in attempts}


def test_each_text_of_a_compile_is_an_artifact(site, logged):
    def content(text):
        """tlparse sorts and indents JSON."""
        try:
            return json.dumps(json.loads(text), sort_keys=True)
        except ValueError:
            return text

    kept = {content(each.text) for each in logged.artifacts}
    files = [path for path in site.glob("-_*/*") if path.suffix != ".html"]
    assert len(files) > 50
    assert [path.name for path in files if content(path.read_text()) not in kept] == []


def test_both_have_the_failures_and_the_flame_chart(site, logged):
    failures = (site / "failures_and_restarts.html").read_text()
    assert all(
        f"[{f.label}]" in failures for f in logged.frames if f.outcome in ("failed", "limit")
    )
    events = {each["name"] for each in json.loads((site / "chromium_events.json").read_text())}
    assert {bar.event or bar.name for bar in logged.timeline} <= events


def test_tlparse_gives_no_new_value_nor_a_backwards_links(site, logged):
    reasons = "".join(path.read_text() for path in site.glob("-_7_1_0/recompile_reasons*"))
    (frame,) = (each for each in logged.frames if each.label == "7/1")
    assert (frame.recompile_reasons[0].old, frame.recompile_reasons[0].new) == (
        "'secret-a'",
        "'secret-b'",
    )
    assert "secret-a" in reasons
    assert "secret-b" not in reasons
    mapped = "".join(path.read_text() for path in site.glob("-_0_0_0/*node_mappings*"))
    backward = [each for each in logged.kernels if each.phase == "backward"]
    assert all(each.nodes for each in backward)
    assert not any(f'"{each.name}:' in mapped for each in backward)
