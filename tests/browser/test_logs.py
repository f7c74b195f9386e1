"""A log in the explorer."""

import re

import pytest
from playwright.sync_api import expect
from support.logs import job_log, joined, record

import jitscope

UNFOUNDED = re.compile(r"0 runs|--fresh|--backward|No calls|Nothing vanished|undefined|NaN\b(?!:)")
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def view(open_report, tmp_path):
    where = {"frame_id": 0, "frame_compile_id": 0}
    extra = record({"artifact": {"name": MARKUP}, **where}, f"{MARKUP}\n" * 200, job_log())
    (tmp_path / "job.log").write_text(job_log() + joined([extra, "epoch 1"]))
    return open_report(jitscope.load(tmp_path / "job.log"))


def test_a_line_reaches_its_kernel_and_every_view_says_what_a_log_lacks(view):
    view.click_text(view.source, "hidden.sin()")
    path = view.open_tab("Provenance")
    expect(path).to_contain_text("Links are derived from the log's text")
    expect(path.locator(".became")).to_contain_text("sin")
    expect(view.source).to_contain_text("quoted lines only")
    assert {"Inlining", "Fusion", "Passes"}.isdisjoint(view.offered())
    for title in view.offered():
        expect(view.open_tab(title)).not_to_be_empty()
        assert not UNFOUNDED.findall(view.root.inner_text()), title


def test_a_record_is_found_and_read_as_text(view):
    log = view.open_tab("Log")
    expect(log).to_contain_text('"compile_id": "0/0"')
    expect(log).to_contain_text("1 line of other output")
    log.get_by_role("searchbox", name="Find a record").fill("img")
    expect(log.locator(".log-records > div").last).to_contain_text(MARKUP)
    expect(log.locator("img")).to_have_count(0)
