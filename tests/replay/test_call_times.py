"""`--time` on whole calls. The oracles are waits of known length, and sizes worked out by hand."""

import os
import random
import sys
import textwrap
import time
import timeit

import numpy
import pytest
import torch
from torch._inductor import lowering

import jitscope
from jitscope.replay.speed import calls, race
from jitscope.replay.speed.rehearsal import Lap

MS = 1e-3

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(calls, "SECONDS_PER_CALL", 0.2)


def timed(function, *inputs, backend="eager"):
    with jitscope.capture(time=True) as run:
        compiled = torch.compile(function, backend=backend)
        if (result := compiled(*inputs)).requires_grad:
            result.backward()
    return run.report


def parts(call):
    found = {each.part: each.seconds for each in call.parts}
    assert sum(found.values()) == pytest.approx(call.whole.compiled.median)
    return found


def by_text(report, lines, *, backward=False):
    found = {}
    for each in (each for each in lines if each.is_backward == backward):
        for text in {at.text.strip() for at in report.stack(each.stack)}:
            found[text] = found.get(text, 0) + each.seconds
    return found


def test_eager_python_is_timed_by_line_and_leads_the_findings():
    def mostly_eager(x):
        x = x.sin()
        time.sleep(0.06)
        for _ in range(2):
            time.sleep(0.015)
        return x.cos()

    report = timed(mostly_eager, torch.ones(4))
    (call,) = report.call_times
    assert call.whole.eager.median == pytest.approx(90 * MS, rel=0.25)
    assert parts(call)["python"] > 0.9 * call.whole.compiled.median
    for lines in (call.python, call.eager_lines):
        spent = by_text(report, lines)
        assert spent["time.sleep(0.06)"] == pytest.approx(60 * MS, rel=0.3)
        assert spent["time.sleep(0.015)"] == pytest.approx(30 * MS, rel=0.4)
    whole, share = [each for each in report.findings if each.kind == "time"]
    assert "as fast" not in whole.text
    assert "ran eagerly" in share.text and "0.06" in share.location.text


def test_the_time_in_a_graph_is_told_from_the_python_around_it():
    def slow_backend(graph, inputs):
        def run(*args):
            time.sleep(0.04)
            return graph(*args)

        return run

    def step(x):
        x = x.sin()
        time.sleep(0.02)
        return x

    (call,) = timed(step, torch.ones(4), backend=slow_backend).call_times
    assert call.whole.verdict == "slower"
    assert parts(call)["library"] == pytest.approx(40 * MS, rel=0.3)
    assert parts(call)["python"] == pytest.approx(20 * MS, rel=0.3)


def test_the_time_of_the_guards_is_what_skipping_them_saves():
    table = [[str(number)] for number in range(1500)]

    def totals(x):
        return x * len([each[0] + "" for each in table][:1])

    report = timed(totals, torch.ones(4))
    (call,) = report.call_times
    assert parts(call)["guards"] > 0.3 * call.whole.compiled.median

    assert any(each.text.startswith("Guards ") for each in report.findings)

    compiled = torch.compile(totals, backend="eager")

    def least():
        x = torch.ones(4)
        return min(timeit.repeat(lambda: compiled(x), number=20, repeat=20)) / 20

    guarded = least()
    with torch.compiler.set_stance(skip_guard_eval_unsafe=True):
        assert guarded / 3 < parts(call)["guards"] < 3 * (guarded - least())


def test_peak_memory_is_what_the_tensors_take():
    def chain(x):
        return (x + 1).mul(2).sub(3)

    def in_place(graph, inputs):
        return lambda x: ((x + 1).mul_(2).sub_(3),)

    x = torch.ones(2**20)
    report = timed(chain, x, backend=in_place)
    (call,) = report.call_times
    assert call.eager_peak == pytest.approx(2 * x.nbytes, abs=1024)
    assert call.compiled_peak == pytest.approx(x.nbytes, abs=1024)


def test_a_slow_backward_is_traced_to_its_line(monkeypatch):
    cos = torch.ops.aten.cos.default
    plain = lowering.lowerings[cos]

    def laboured(x):
        value = plain(x)
        for _ in range(20):
            value = lowering.lowerings[torch.ops.aten.lgamma.default](value)
        return value

    monkeypatch.setitem(lowering.lowerings, cos, laboured)

    def loss(x):
        return x.sin().sum()

    report = timed(loss, torch.rand(20_000, requires_grad=True), backend="inductor")
    (call,) = report.call_times
    assert call.backward.verdict == "slower"
    assert by_text(report, call.eager_lines, backward=True)["return x.sin().sum()"] > 0
    (finding,) = [each for each in report.findings if "the backward is" in each.text]
    assert "x.sin()" in finding.location.text
    (slow,) = [each for each in call.kernels if each.kernel == finding.item]
    assert slow.bytes == pytest.approx(2 * 80_000, abs=16)
    assert slow.of_bandwidth < 0.1 and "not its limit" in finding.advice


def test_a_matrix_product_is_near_the_machines_peak():
    left = torch.randn(512, 512)
    report = timed(lambda x: x @ x, left, backend="inductor")
    ((product,),) = [each.kernels for each in report.call_times]
    assert (product.flops, product.bytes) == (2 * 512**3, 2 * left.nbytes)
    assert 0.1 < product.of_arithmetic < 4
    assert any("is matrix multiplication" in each.text for each in report.findings)


def test_the_bandwidth_is_numpys_and_limits_a_kernel_that_only_scales():
    report = timed(lambda x: x.mul_(1.5), torch.ones(2**24), backend="inductor")
    source = numpy.ones(2**25, numpy.float32)
    target = source.copy()
    seconds = min(timeit.repeat(lambda: numpy.negative(source, out=target), number=1, repeat=5))
    (machine,) = report.machines
    assert 1 / 4 < machine.bandwidths[-1].per_second / (2 * source.nbytes / seconds) < 4
    (kernel,) = report.call_times[0].kernels
    assert kernel.of_bandwidth > 5 * kernel.of_arithmetic


TRAINING = """
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())
    opt, log = torch.optim.AdamW(net.parameters()), []
    def step(x):
        loss = net(x).square().sum()
        loss.backward()
        opt.step()
        log.append(1)
        print("step")
        return loss.detach()
    compiled = torch.compile(step, backend="aot_eager")
    losses = [compiled(torch.randn(8, 4)) for _ in range(3)]
    pending = net[0].weight.square().sum()
"""


def test_a_step_with_an_optimizer_is_timed_whole_and_leaves_nothing(notebook):
    def state():
        net, optimizer = notebook["net"], notebook["opt"]
        tensors = net.state_dict(), optimizer.state_dict()["state"], notebook["losses"]
        gradients = [each.grad for each in net.parameters()]
        return tensors, gradients, notebook["log"], torch.get_rng_state()

    notebook.run(textwrap.dedent(TRAINING))
    expected = state()
    ran = notebook.jit(TRAINING, "--time")
    torch.testing.assert_close(state(), expected, rtol=0, atol=0)
    assert ran.stdout == "step\n" * 3 and sys.gettrace() is None
    assert [each.function for each in ran.report.call_times] == ["step"]
    notebook.run("pending.backward()")


def test_a_function_of_an_earlier_cell_is_timed_with_the_backward_that_was_run():
    compiled = torch.compile(lambda x: x.sin().sum(), backend="aot_eager")
    x = torch.ones(4, requires_grad=True)
    compiled(x).backward()
    for runs_backward in (False, True):
        with jitscope.capture(time=True) as run:
            loss = compiled(x)
            if runs_backward:
                loss.backward()
        (call,) = run.report.call_times
        assert bool(call.backward) == runs_backward


def test_each_set_of_graphs_is_timed_with_its_own_call():
    def generate(x):
        return x.sin() if len(x) > 1 else x.cos()

    with jitscope.capture(time=True) as run:
        compiled = torch.compile(generate, backend="eager")
        for size in (8, 1, 1, 1, 8):
            compiled(torch.ones(size))
    frames = [each.frames for each in run.report.call_times]
    assert frames == [(frame.id,) for frame in run.report.frames]


def test_a_call_with_effects_is_not_repeated_and_its_graph_is_named_as_such(tmp_path):
    def logs(x):
        y = x.sin()
        os.write(descriptor, b"once")
        return y

    with (tmp_path / "log").open("wb") as file:
        descriptor = file.fileno()
        report = timed(logs, torch.ones(4))
    assert (tmp_path / "log").read_text() == "once"
    assert not report.call_times
    why, graph = [each.text for each in report.findings if each.kind == "time"]
    assert "not timed as a whole" in why and graph.startswith("The graph of")


@pytest.mark.parametrize(("gain", "verdict"), [(1, "same"), (1.3, "faster"), (0.7, "slower")])
def test_verdicts_hold_under_noise(gain, verdict):
    noise = random.Random(0)

    def turns(seconds):
        return [[Lap(seconds * noise.lognormvariate(0, 0.1), 0)] for _ in range(15)]

    found = [race.result_of(turns(gain), turns(1), None, sum) for _ in range(200)]
    assert sum(each.verdict == verdict for each in found) >= 190
    assert sum(each.least <= gain <= each.most for each in found) >= 186


def test_two_reports_compare_their_times_with_the_spread():
    def waits(seconds):
        def step(x):
            time.sleep(seconds)
            return x.sin()

        torch.compiler.reset()
        return timed(step, torch.ones(4))

    before, after = waits(0.06), waits(0.02)
    comparison = jitscope.diff(before, after)
    (change,) = comparison.speeds
    assert change.before.median / change.after.median == pytest.approx(3, rel=0.3)
    assert "as fast" in change.verdict and change.verdict in comparison.gist


def test_with_dynamic_shapes_the_most_common_call_is_timed_and_named():
    with jitscope.capture(time=True) as run:
        compiled = torch.compile(lambda x: x.sin(), backend="eager")
        for rows in (4, 8, 512, 512, 512, 16):
            compiled(torch.ones(rows, 64))
    assert not run.report.untimed
    common = max(run.report.call_times, key=lambda each: each.calls)
    assert (common.shapes, common.calls) == (((512, 64),), 3)
    assert any("on [512, 64] takes" in each.text for each in run.report.findings)


def test_a_small_write_to_a_large_cache_is_put_back_without_slowing_the_call():
    cache, place = torch.zeros(4096, 2048), torch.tensor([0])

    def append(row):
        cache[place] = row
        place.add_(2000)  # A third run without a rewind would be out of bounds.
        return row

    (call,) = timed(append, torch.ones(2048)).call_times
    assert place.item() == 2000
    row = torch.ones(2048)
    plain = min(timeit.repeat(lambda: append(row), place.zero_, number=1, repeat=200))
    assert call.whole.eager.median < 3 * plain + 0.05 * MS


def test_a_call_that_runs_no_graph_is_timed_too():
    def branches(x):
        for _ in range(2):
            if x.sum() > 0:
                x = x - 1
        return x

    (call,) = timed(branches, torch.ones(4)).call_times
    assert parts(call)["python"] > 0 and call.whole.verdict != "faster"


def test_a_break_inside_a_comprehension_is_timed():
    capture = jitscope.capture(time=True, backend="eager")
    (timed,) = capture.explore(
        lambda sizes: [n.item() for n in sizes + 1], torch.ones(4)
    ).call_times
    assert timed.whole.compiled.median > 0
