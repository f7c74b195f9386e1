"""A comparison names the part of the key that made a look miss."""

import contextlib
from unittest import mock

import pytest
import torch
from msgspec.structs import replace
from support.caches import cache_folder, captured, entries, forget, product

import jitscope

SECRET = "client-zephyr-4711"


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    with cache_folder(tmp_path_factory.mktemp("cache")):
        return captured(product())


def changes(before, after):
    causes = jitscope.diff(before, after).misses
    return [[(c.what, c.before, c.after) for c in cause.changes] for cause in causes]


@contextlib.contextmanager
def unfilled():
    torch.utils.deterministic.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.utils.deterministic.fill_uninitialized_memory = True


def other_graph():
    def multiply(x, weight):
        return x @ weight @ weight

    torch.compile(multiply)(torch.ones(4, 8), torch.ones(8, 8))


@pytest.mark.parametrize(
    ("program", "context", "expected"),
    [
        (product(6), contextlib.nullcontext, [("the shape of the input `x`", "[4, 8]", "[6, 8]")]),
        (
            product(dtype=torch.float64),
            contextlib.nullcontext,
            [(f"the dtype of the input `{n}`", "float32", "float64") for n in ("x", "weight")],
        ),
        (other_graph, contextlib.nullcontext, [("the graph", "", "")]),
        (
            product(),
            lambda: torch._inductor.config.patch(max_fusion_size=7),
            [("`torch._inductor.config.max_fusion_size`", "64", "7")],
        ),
        (
            product(),
            lambda: torch.compiler.config.patch(cache_key_tag="b"),
            [("`torch.compiler.config.cache_key_tag`", "''", "'b'")],
        ),
        (
            product(),
            lambda: mock.patch("torch._inductor.codecache.torch_key", lambda: b"patched"),
            [("torch's version or source", "", "")],
        ),
        (
            product(),
            unfilled,
            [("`torch.utils.deterministic.fill_uninitialized_memory`", "True", "False")],
        ),
    ],
    ids=("shape", "dtype", "graph", "setting", "tag", "torch", "tuple"),
)
def test_the_one_thing_that_was_changed_is_named(earlier, cache, program, context, expected):
    with context():
        later = captured(program, build=False)
    assert changes(earlier, later) == [expected, expected]


def test_a_setting_of_autograds_misses_only_its_own_cache(cache):
    first = captured(product())
    with torch._functorch.config.patch(cse=False):
        later = captured(product(), vs=first)
    assert [each.outcome for each in later.caches] == ["miss", "hit"]
    assert "`torch._functorch.config.cse` (`True` → `False`)" in later.findings[0].text
    assert "config.cse" in str(later)


def test_with_the_same_key_no_entry_was_there(earlier, cache):
    found = jitscope.diff(earlier, captured(product()))
    assert not found and all("no entry was there" in each.text for each in found.misses)
    forget(cache, "fx_graph")
    assert "is gone" in jitscope.diff(earlier, captured(product())).misses[0].text


def test_a_damaged_entry_is_not_taken_for_a_missing_one(cache):
    first = captured(product())
    for file in entries(cache):
        file.write_bytes(b"junk")
    later = captured(product())
    assert [each.is_damaged for each in later.caches] == [True, True]
    assert all("could not load" in each.text for each in jitscope.diff(first, later).misses)


def test_an_earlier_run_is_not_assumed_to_have_stored(earlier, cache):
    unknown = replace(earlier, caches=tuple(replace(e, is_stored=None) for e in earlier.caches))
    assert "may not have stored" in jitscope.diff(unknown, captured(product(), build=False)).gist


def test_an_earlier_report_without_keys_is_said_to_have_none(earlier, cache):
    later = captured(product(), build=False, vs=replace(earlier, caches=()))
    assert "has no keys" in later.findings[0].text
    assert not any("compare with an earlier" in each.advice for each in later.findings)


def test_an_entry_for_other_sizes_gives_its_guard(cache):
    def branching(x):
        if x.shape[0] > 5:  # A guard, with the same graph on both sides.
            pass
        return x @ x.T

    def program(rows):
        x = torch.ones(rows, 8)
        torch._dynamo.mark_dynamic(x, 0)
        return lambda: torch.compile(branching)(x)

    first, later = captured(program(3)), captured(program(9))
    assert torch._dynamo.utils.counters["aot_autograd"]["autograd_cache_guard_miss"] == 1
    assert "x.size(0) <= 5" in later.caches[0].why
    assert "x.size(0) <= 5" in jitscope.diff(first, later).gist


def test_another_release_is_named_and_not_its_hundreds_of_settings(earlier, cache):
    with mock.patch("torch._inductor.codecache.torch_key", lambda: b"next"):
        later = replace(captured(product(5), build=False), torch_version="3.0.0")
    assert changes(earlier, later)[0] == [("torch's version", earlier.torch_version, "3.0.0")]


def test_redaction_hides_a_string_in_a_key_and_still_names_its_part(earlier, cache, tmp_path):
    with (
        torch.compiler.config.patch(cache_key_tag=SECRET),
        torch._inductor.config.patch({"cpp.cxx": (None, "g++", SECRET), "compile_threads": 1}),
    ):
        later = captured(product(), build=False, vs=earlier)
    assert SECRET in later.diff.gist
    later.save(tmp_path / "r.json", redact=True)
    assert SECRET not in (tmp_path / "r.json").read_text()
    assert "cache_key_tag" in jitscope.diff(earlier, tmp_path / "r.json").gist
