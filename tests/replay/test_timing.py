"""`--time`, alone and with `--check`. These build kernels, so the cells share one computation."""

import pytest
import torch

import jitscope

STEP = """
    torch.manual_seed(0)
    calls = []
    net = torch.nn.Linear(64, 64)
    x, total = torch.randn(32, 64), torch.zeros(())
    def step(v):
        calls.append(1)
        print("step")
        total.add_(1)
        return net(v).tanh().square().sum()
    loss = step(x)
    loss.backward(retain_graph=True)
"""


def state(notebook):
    net = notebook["net"]
    tensors = [notebook["x"], notebook["total"], net.weight, net.weight.grad, net.bias.grad]
    return [each.clone() for each in tensors], torch.get_rng_state(), notebook["calls"]


def test_timing_and_checking_repeat_nothing_and_change_nothing(notebook):
    notebook.jit(STEP, flags="")
    expected = state(notebook)
    ran = notebook.jit(STEP, "--time --check")
    torch.testing.assert_close(state(notebook), expected, rtol=0, atol=0)
    assert ran.stdout == "step\n"
    notebook.run("loss.backward()")

    (timing,) = ran.report.timings
    assert timing.backward
    assert 0 < timing.compiled.low <= timing.compiled.median <= timing.compiled.high
    assert {each.kernel for each in timing.kernels} == {kernel.id for kernel in ran.report.kernels}
    assert all(each.seconds > 0 and each.bytes for each in timing.kernels)
    (call,) = ran.report.call_times
    assert call.backward and call.backward.compiled.median < call.whole.compiled.median
    assert {each.kernel for each in call.kernels} == {kernel.id for kernel in ran.report.kernels}
    (check,) = ran.report.checks
    assert check.verdict == "close"
    compared = {(each.kind, each.name) for each in check.differences}
    assert {("gradient", "net.weight"), ("gradient", "net.bias"), ("input", "total")} <= compared
    assert "matches eager mode" in ran.said


def test_the_calls_to_repay_follow_from_the_times():
    def instant(graph, inputs):
        result = graph(*inputs)
        return lambda *_: result

    run = jitscope.capture(backend=instant, time=True)
    (timing,) = run.explore(lambda v: v.sort().values, torch.randn(200_000)).timings
    saved = timing.eager.median - timing.compiled.median
    assert timing.calls_to_repay == pytest.approx(timing.compile_seconds / saved, abs=2)
    (call,) = run.report.call_times
    saved = call.whole.eager.median - call.whole.compiled.median
    assert call.calls_to_repay == pytest.approx(call.compile_seconds / saved, abs=2)
    assert f"{call.calls_to_repay:,} calls to repay" in run.report.findings[0].advice


def test_time_says_that_unbuilt_kernels_cannot_be_timed(notebook):
    ran = notebook.jit("y = torch.ones(3).sin()", "--no-build --time")
    assert not ran.report.timings
    assert "no kernel was built" in ran.said


def test_an_operator_with_effects_is_not_run_again(notebook):
    ran = notebook.jit(
        """
        seen = []
        @torch.library.custom_op("jitscope_tests::counted", mutates_args=())
        def counted(v: torch.Tensor) -> torch.Tensor:
            seen.append(1)
            return v + 1
        @torch.library.custom_op("jitscope_tests::pure", mutates_args=())
        def pure(v: torch.Tensor) -> torch.Tensor:
            return v + 1
        counted.register_fake(torch.empty_like)
        pure.register_fake(torch.empty_like)
        print(end="")
        y = counted(torch.ones(2))
        print(end="")
        y = pure(y)
        """,
        "--backend aot_eager --time --check",
    )
    assert notebook["seen"] == [1]
    assert len(ran.report.timings) == 1
    assert "was not timed" in ran.said
