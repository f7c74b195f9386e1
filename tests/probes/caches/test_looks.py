"""Under `--caches`, the caches do what they do in a plain run, and the report says so."""

import importlib.util
import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import torch
from support.caches import captured, counts, entries, forget, plainly, product

import jitscope
from jitscope.probes.caches.kernels import triton_builds

COLD = {("autograd", "miss"): 1, ("fx_graph", "miss"): 2}
WARM = {("autograd", "hit"): 1, ("fx_graph", "hit"): 2}
SCRIPT = """
import json, sys, torch

torch._inductor.config.cpp.vec_isa_ok = True

@torch.compile
def multiply(x, weight):
    return x @ weight

for rows in map(int, sys.argv[1:]):
    torch.compiler.reset()
    x = torch.ones(rows, 8)
    multiply(x, torch.ones(8, 8, requires_grad=True)).backward(x)
counters = torch._dynamo.utils.counters
print(json.dumps(counters["inductor"] + counters["aot_autograd"]), file=open("counts.json", "w"))
"""


def wave():
    return torch.compile(lambda x: x.sin() * 3)(torch.ones(5))


def lines(item):
    return [line.text for line in item.lines]


@pytest.mark.parametrize("and_back", [False, pytest.param(True, marks=pytest.mark.on_demand)])
def test_entries_pass_from_a_plain_process_to_ours(cache, tmp_path, and_back):
    (tmp_path / "train.py").write_text(SCRIPT)

    def start(*words):
        subprocess.run([sys.executable, *words], cwd=tmp_path, check=True, capture_output=True)
        return json.loads((tmp_path / "counts.json").read_text())

    start("train.py", "2")
    start("-m", "jitscope", "run", "--caches", "--check", "--save", "r.json", "train.py", "2", "3")
    assert counts(jitscope.load(tmp_path / "r.json")) == COLD | WARM
    if and_back:
        plain = start("train.py", "3")
        assert (plain["autograd_cache_hit"], plain["fxgraph_cache_hit"]) == (1, 2)


def test_the_outcomes_are_those_that_torch_counts_in_a_plain_run(cache, tmp_path):
    program = product(trains=True)
    assert counts(captured(program)) == COLD
    assert counts(captured(program)) == plainly(program) == WARM
    forget(cache, "autograd")
    partly = captured(program)
    forget(cache, "autograd")
    assert counts(partly) == plainly(program) == {("autograd", "miss"): 1, ("fx_graph", "hit"): 2}
    assert [each.phase for each in partly.caches] == ["forward", "forward", "backward"]
    assert {"aot", "post_grad"} <= {graph.stage for graph in partly.graphs}


@pytest.mark.parametrize(
    "options",
    [{"check": True}, {"backward": True}, {"build": False}, {"fresh": True, "profile": True}]
    + [pytest.param(each, marks=pytest.mark.on_demand) for each in ({"time": True}, {"asm": True})],
    ids=str,
)
def test_no_option_changes_a_key_or_an_entry(cache, options):
    program = product(trains=True)
    assert plainly(program) == COLD
    before = entries(cache)
    assert counts(captured(program, **options)) == WARM
    assert entries(cache) == before


@pytest.mark.parametrize("options", [{"backward": True}, {"check": True}], ids=str)
def test_a_backward_of_our_own_is_not_stored(cache, options):
    def forward():
        torch.compile(lambda x: x @ x)(torch.ones(3, 3, requires_grad=True))

    assert counts(captured(forward, **options)) == {
        ("autograd", "miss"): 1,
        ("fx_graph", "miss"): 1,
    }
    assert len(entries(cache)) == 1
    assert plainly(forward) == {("autograd", "miss"): 1, ("fx_graph", "hit"): 1}


def test_with_no_build_nothing_is_stored_and_nothing_loaded(cache):
    report = captured(product(trains=True), build=False)
    assert counts(report) == COLD and not entries(cache)
    assert {each.is_stored for each in report.caches} == {False}
    plainly(product(trains=True))
    found = captured(product(trains=True), build=False)
    assert not any(each.skipped for each in found.caches) and found.schedules
    forget(cache, "fx_graph")
    assert captured(product(trains=True), build=False).caches[0].is_orphan


def test_without_the_option_the_caches_are_neither_read_nor_written(cache):
    plainly(product())
    before = entries(cache)
    with jitscope.capture(fresh=True) as run:
        product()()
        product(5)()
    assert not run.report.caches and len(run.report.schedules) == 2
    assert entries(cache) == before


def test_a_hit_shows_the_stored_code_and_links_none_of_it_to_source(cache):
    cold, warm = captured(wave), captured(wave)
    assert [lines(each) for each in warm.kernels] == [lines(each) for each in cold.kernels] != []
    assert [lines(each) for each in warm.wrappers] == [lines(each) for each in cold.wrappers]
    assert cold.sources(cold.kernels[0]) and not warm.sources(warm.kernels[0])
    (stored,) = [graph for graph in warm.graphs if graph.stage == "post_grad"]
    operations = [node for node in stored.nodes if node.is_operation]
    assert operations and all("cache" in each.unlinked and not each.stacks for each in operations)
    assert not warm.vanished and not jitscope.diff(cold, warm)

    (_, miss, built), (whole, hit, found) = cold.caches, warm.caches
    assert hit.seconds == miss.seconds <= whole.seconds
    assert "code generation" in hit.skipped and hit.graph == stored.id
    (binary,) = cache.rglob("*.main.so")
    assert (built.outcome, found.outcome) == ("miss", "hit") and built.seconds > 0

    binary.unlink()
    torch._inductor.codecache.CppPythonBindingsCodeCache.cache_clear()
    torch._inductor.codecache.PyCodeCache.cache_clear()
    assert [each.outcome for each in captured(wave).caches] == ["hit", "hit", "miss"]


def test_the_summary_has_a_line_for_each_graph(cache):
    plainly(product())
    assert "0/0 multiply: AOTAutograd 1 hit; FX graph 1 hit; saves" in str(captured(product()))


def test_another_backend_is_said_to_have_no_caches():
    report = jitscope.capture(caches=True, backend="aot_eager").explore(torch.sin, torch.ones(1))
    assert not report.caches and "Only `torch.compile` with Inductor" in report.findings[0].text


def test_patterns_of_the_first_compile_are_no_gap_on_a_hit(cache):
    def program():
        torch.compile(lambda x: x @ x + x)(torch.ones(3, 3))

    plainly(program)
    assert torch._dynamo.utils.counters["inductor"]["pattern_matcher_count"]
    report = captured(program)
    assert report.caches[0].outcome == "hit" and not report.gaps


def test_a_bundled_entry_shows_its_code_too(cache):
    with torch._functorch.config.patch(bundled_autograd_cache=True):
        cold, warm = captured(product()), captured(product())
    assert warm.caches[0].outcome == "hit"
    assert [each.name for each in warm.kernels] == [each.name for each in cold.kernels] != []
    assert not [each for each in cold.findings if each.severity != "info"]


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
def test_a_triton_kernel_counts_as_built_only_if_triton_built_it(tmp_path, monkeypatch):
    import triton
    from support.triton_kernels import softmax_kernel
    from triton.backends.compiler import GPUTarget

    monkeypatch.setenv("TRITON_CACHE_DIR", os.fspath(tmp_path))
    told = []
    monkeypatch.setattr(
        triton.knobs.compilation, "listener", lambda **k: told.append(k["cache_hit"])
    )
    signature = {"rows": "*fp32", "width": "i32", "WIDTH": "constexpr"}
    source = triton.compiler.ASTSource(softmax_kernel.fn, signature, {"WIDTH": 4})
    for _ in range(2):
        began = time.time()
        binary = triton.compile(source, target=GPUTarget("cuda", 90, 32))
        kernel = type("CachingAutotuner", (SimpleNamespace,), {})(
            compile_results=[SimpleNamespace(kernel=binary)], triton_meta={}
        )
        assert dict(triton_builds([("k", kernel)], began)) == {"k": not told[-1]}
    assert told == [False, True]
