"""The Caches view."""

import pytest
import torch
from playwright.sync_api import expect
from support.caches import cache_folder, captured, plainly, product

from browser.test_fixes import AXE, LAPTOP


@torch.compiler.allow_in_graph
def opaque(x):
    return x @ x


def hidden(x):
    return opaque(x)


def cube(x):
    return x @ x @ x


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A hit, a miss with its cause, and a bypass."""

    def known():
        torch.compile(cube)(torch.ones(2, 2))

    def program():
        known()
        product(6)()
        torch.compile(hidden)(torch.ones(3, 3))

    with cache_folder(tmp_path_factory.mktemp("cache")):
        plainly(known)
        return captured(program, vs=captured(product()))


def test_a_hit_a_miss_and_a_bypass_each_say_why(open_report, report):
    view = open_report(report, LAPTOP | {"height": 900})
    view.press("Was it cached?")
    caches = view.view("Caches")
    expect(caches).to_contain_text("saved, by torch's record")
    expect(caches).to_contain_text("It skipped post-grad passes")

    caches.get_by_role("option", name="multiply").click()
    changed = caches.get_by_label("Parts of the key that differ").first
    expect(changed.locator("del, ins")).to_have_text(["[4, 8]", "[6, 8]"])

    caches.get_by_role("option", name="hidden").click()
    expect(caches.get_by_label("Fixes")).to_contain_text("unsafe_marked_cacheable_functions")
    view.page.add_script_tag(path=AXE)
    check = "async () => (await axe.run({ runOnly: ['wcag2a', 'wcag2aa'] })).violations"
    assert [(each["id"], each["nodes"][0]["html"]) for each in view.page.evaluate(check)] == []
    caches.get_by_role("button").filter(has_text="return opaque(x)").click()
    expect(view.expression).to_have_text("opaque(x)")

    caches.get_by_role("option", name="cube").click()
    caches.get_by_role("button", name="Show the stored code").click()
    expect(view.view("Kernels")).to_contain_text("mm")
