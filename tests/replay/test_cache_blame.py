"""A wrong value is blamed on a cache only if it vanishes with that cache off."""

import pickle
import shutil
import sys

import pytest
import torch
from support.caches import cache_folder, captured, counts, entries, plainly

X = torch.arange(9.0).view(3, 3)
CHANGES = []
WARM = {("autograd", "hit"): 1, ("fx_graph", "hit"): 1}


@torch.compiler.allow_in_graph
def opaque(x):
    return x @ x.T if CHANGES else x @ x


def square(x):
    return x @ x


def call():
    return torch.compile(square)(X)


def fault_of(report):
    (check,) = report.numbers
    assert check.verdict == "differs"
    return check.fault


def test_a_damaged_graph_entry_is_blamed_on_the_fx_graph_cache(cache):
    plainly(call)
    (file,) = [each for each in entries(cache) if "fxgraph" in each.parts]
    entry = pickle.loads(file.read_bytes())
    entry.source_code = entry.source_code.replace("return (buf0, )", "return (buf0 + 1, )")
    entry.cache_key = entry.cache_key[:-4] + "zzzz"
    file.write_bytes(pickle.dumps(entry))
    before = entries(cache)
    report = captured(call, check=True)
    assert (fault_of(report).stage, fault_of(report).name) == ("cache", "fx_graph")
    assert entries(cache) == before
    (fix,) = report.findings[0].fixes
    assert "The FX graph cache is to blame" in report.findings[0].text
    with torch._inductor.config.patch(fx_graph_cache=True):
        exec(fix.code, {"torch": torch})
        plainly(lambda: torch.testing.assert_close(call(), square(X)))


def test_a_number_that_the_key_leaves_out_is_blamed_on_the_autograd_cache(cache):
    def loss(x, scale):
        return torch.nn.functional.smooth_l1_loss(x * scale, X.T, beta=scale + 9)

    results = []

    def program():
        results[:] = [torch.compile(loss)(X, scale) - loss(X, scale) for scale in (4.0, 2.0, 0.5)]

    plainly(program)
    if max(map(abs, results)) < 1e-4:
        pytest.skip("this torch has the number in its key")
    report = captured(program, check=True)
    assert (fault_of(report).stage, fault_of(report).name) == ("cache", "autograd")
    with torch._functorch.config.patch(enable_autograd_cache=True):
        exec(report.findings[0].fixes[0].code, {"torch": torch})
        plainly(program)
    assert max(map(abs, results)) < 1e-4


@pytest.fixture
def stale(cache):
    """A program, and the switch that changes it without changing its key."""
    CHANGES.clear()
    marked = {f"{__name__}.opaque": "1"}
    with torch._inductor.config.patch(unsafe_marked_cacheable_functions=marked):
        yield lambda: torch.compile(lambda x: opaque(x))(X), lambda: CHANGES.append(True)


def test_with_no_build_a_stale_entry_hits_as_in_a_plain_run(stale):
    program, change = stale
    plainly(program)
    change()
    assert counts(captured(program, build=False)) == plainly(program) == WARM


@pytest.mark.parametrize(
    ("config", "setting", "words"),
    [
        ("compiler", {"cache_key_tag": "job"}, "The AOTAutograd cache is to blame"),
        ("_functorch", {"cse": False}, "Its code came from a cache"),
    ],
)
def test_a_stale_entry_under_a_passing_setting_is_told(stale, config, setting, words):
    program, change = stale

    def patched():
        with getattr(torch, config).config.patch(setting):
            program()

    plainly(patched)
    change()
    found = captured(patched, check=True).findings[0]
    assert words in found.text and "reset()" not in found.advice


def test_a_stale_guard_is_not_blamed_on_a_cache_that_hit(cache):
    def program():
        layer = torch.nn.Linear(3, 3, bias=False).requires_grad_(False)
        compiled = torch.compile(lambda x: layer(x))
        compiled(X)
        layer.register_forward_hook(lambda *given: given[-1].T)
        compiled(X)

    plainly(program)
    report = captured(program, check=True)
    assert report.caches[0].outcome == "hit"
    assert fault_of(report).stage == "guards"


@pytest.mark.on_demand
def test_a_wrong_pass_is_still_found_behind_a_hit(cache):
    class Swapping(torch._inductor.custom_graph_pass.CustomGraphPass):
        def __call__(self, graph):
            for node in graph.find_nodes(op="call_function", target=torch.ops.aten.mm.default):
                node.args = node.args[::-1]

        def uuid(self):
            return "1"

    def program():
        torch.compile(lambda x, y: x @ y)(X, X.T.contiguous())

    with torch._inductor.config.patch(post_grad_custom_post_pass=Swapping()):
        plainly(program)
        report = captured(program, check=True)
    assert report.caches[0].outcome == "hit"
    assert (fault_of(report).cause, fault_of(report).name) == ("pass", "post_grad_custom_post_pass")


@pytest.mark.on_demand
def test_a_wrong_binary_is_blamed_on_the_kernel_cache(cache):
    def program(function):
        return lambda: torch.compile(function)(X)

    plainly(program(lambda x: x.cos()))
    (wrong,) = cache.rglob("*.main.so")
    plainly(program(lambda x: x.sin()))
    (right,) = set(cache.rglob("*.main.so")) - {wrong}
    # Another folder, since the process has loaded the binaries of this one.
    copy = shutil.copytree(cache, cache.with_name("copy"))
    shutil.copy(wrong, copy / right.relative_to(cache))
    torch._inductor.codecache.CppPythonBindingsCodeCache.cache_clear()
    sys.modules.pop(f"{right.name.partition('.')[0]}.kernel", None)
    with cache_folder(copy):
        report = captured(program(lambda x: x.sin()), check=True)
    assert (fault_of(report).stage, fault_of(report).name) == ("cache", "kernel")
