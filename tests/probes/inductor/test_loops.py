"""What a report says of each C++ loop, held to the generated text and to torch's own counters."""

import math
import re

import pytest
import torch
from torch._inductor import metrics
from torch._inductor.cpu_vec_isa import pick_vec_isa

import jitscope
from jitscope.analysis.scalar_loops import scalar_loops
from jitscope.codegen.cpp import binutils

pytestmark = pytest.mark.skipif(not pick_vec_isa(), reason="this CPU has no vectors")


def explored(function, *given, options=(), **more):
    metrics.reset()
    run = jitscope.capture(build=False, options={"cpp.threads": 2, **dict(options)}, **more)
    report = run.explore(function, *given)
    (kernel,) = report.kernels
    return report, kernel, [loop for loop in kernel.loops if loop.kind == "elements"]


def blamed(report, loop):
    places = (at for node in loop.nodes for at in report.sources(report.node(node)))
    return {at.text[at.span.column : at.span.end_column] for at in places}


def mixed(a, b):
    return a.softmax(-1), b.sin(), a.t().contiguous().cos()


def test_steps_trips_and_threads_are_those_of_the_text():
    _, kernel, loops = explored(mixed, torch.rand(300, 203), torch.rand(64))
    headers = [at for at, line in enumerate(kernel.lines) if re.match(r"\s*for ?\(", line.text)]
    assert [loop.line for loop in kernel.loops] == headers

    def figures(loop):
        return [int(each) for each in re.findall(r"\((\d+)L\)", kernel.lines[loop.line].text)]

    for loop in loops:
        assert figures(loop) == [0, loop.elements, loop.step]
        around = [each for each in loops if each.line <= loop.line <= each.last]
        assert loop.runs == math.prod(len(range(*figures(each))) for each in around)
        assert (loop.tail != "none") == bool(loop.elements % loop.step)
        has_pragma = ["omp for" in kernel.lines[each.line - 1].text for each in around]
        assert loop.threads == (2 if any(has_pragma) else 1)
        indent = kernel.lines[loop.line].text.index("for")
        assert kernel.lines[loop.last].text == " " * indent + "}"
    assert {loop.threads for loop in loops} == {1, 2}
    hot = [loop for loop in loops if loop.is_hot]
    assert hot and {loop.runs for loop in hot} == {max(loop.runs for loop in loops)}


@pytest.mark.parametrize("tail", ["masked", "scalar"])
def test_the_kind_of_tail(tail):
    options = {"cpp.enable_loop_tail_vec": tail == "masked"}
    _, kernel, (loop,) = explored(lambda x: x.sin(), torch.rand(67), options=options)
    assert (loop.tail, loop.width) == (tail, pick_vec_isa().nelements())
    assert any(each.kind == "tail" for each in kernel.loops) == (tail == "scalar")


def test_a_reduction_over_threads_has_a_hot_loop():
    _, _, (loop,) = explored(lambda x: x.sum(), torch.rand(100_000))
    assert loop.is_hot and loop.is_split


def test_a_dynamic_size_counts_as_traced_and_one_from_data_as_unknown():
    _, _, (loop,) = explored(lambda x: x.sin(), torch.rand(70), dynamic=True)
    assert (loop.elements, loop.is_dynamic, loop.is_hot) == (70, True, True)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        report = jitscope.capture(build=False).explore(lambda x: x.nonzero() * 3, torch.rand(70))
    (loop,) = (
        loop for kernel in report.kernels for loop in kernel.loops if loop.kind == "elements"
    )
    assert (loop.elements, loop.runs, loop.is_hot) == (None, None, False)


@pytest.mark.parametrize("dtype", [torch.int16, torch.uint16, torch.uint32])
def test_a_dtype_with_no_vectors_is_blamed_and_its_advice_works(dtype):
    def narrowed(x, dtype):
        y = x.sin()
        return y.to(dtype)

    report, _, (loop,) = explored(narrowed, torch.rand(256), dtype)
    if metrics.generated_cpp_vec_kernel_count:
        pytest.skip("this torch has vector code for it")
    assert loop.width == 1 and str(dtype).removeprefix("torch.") in loop.why_scalar
    assert blamed(report, loop) == {"y.to(dtype)"}
    advised = getattr(torch, re.search(r"`(\w+)`", loop.advice)[1])
    _, _, (loop,) = explored(narrowed, torch.rand(256), advised)
    assert metrics.generated_cpp_vec_kernel_count and loop.width > 1 and not loop.why_scalar


def strided(x):
    return x[::3].neg()


def short(x):
    return x[:3].to(torch.bfloat16).neg()


@pytest.mark.parametrize(
    ("function", "given", "words"),
    [
        (strided, torch.rand(3000), "not contiguous"),
        (short, torch.rand(9, dtype=torch.bfloat16), "only 3 elements"),
    ],
    ids=["strided", "short"],
)
def test_a_heuristic_is_named_and_turning_it_off_vectorises(function, given, words):
    report, _, (loop,) = explored(function, given)
    assert not metrics.generated_cpp_vec_kernel_count and words in loop.why_scalar
    assert any(".neg()" in each for each in blamed(report, loop))
    name, value = re.search(r"--option (\S+)=(\w+)", loop.advice).groups()
    _, _, (loop,) = explored(function, given, options={name: value == "True"})
    assert metrics.generated_cpp_vec_kernel_count and loop.width > 1


def test_vectors_that_were_turned_off():
    _, _, (loop,) = explored(lambda x: x.sin(), torch.rand(64), options={"cpp.simdlen": 1})
    assert loop.width == 1 and "cpp.simdlen" in loop.why_scalar


def test_a_statement_that_runs_a_lane_at_a_time_names_its_operation():
    def gathered(x, index):
        return x[index].sin().cos().exp() * 2 + 1

    report, kernel, _ = explored(gathered, torch.rand(99), torch.arange(64))
    lanes = [loop for loop in kernel.loops if loop.kind == "lanes"]
    assert lanes and all(blamed(report, loop) == {"x[index]"} for loop in lanes)


@pytest.mark.skipif(bool(binutils.why_unavailable()), reason="assembly cannot be read here")
def test_a_scalar_loop_is_a_finding_at_the_users_line_only_with_asm():
    report, _, (loop,) = explored(strided, torch.rand(3000))
    assert not list(scalar_loops(report))
    report, _, _ = explored(strided, torch.rand(3000), asm=True)
    (finding,) = (each for each in report.findings if each.kind == "scalar_loop")
    assert loop.why_scalar in finding.text and "x[::3].neg()" in finding.location.text
