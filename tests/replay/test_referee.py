"""Rounding is told from a real difference, and a NaN is traced. Plain float64 is the oracle."""

import pytest
import torch
from torch.fx import Interpreter

import jitscope


def widely(graph, inputs):
    """Computes in float32 and rounds once, as a fused kernel does. It also drops casts."""

    class Wide(Interpreter):
        def call_method(self, target, args, kwargs):
            is_cast = target in ("to", "bfloat16")
            return args[0] if is_cast else super().call_method(target, args, kwargs)

    def run(*given):
        results = Wide(graph).run(*(each.float() for each in given))
        return [each.to(given[0].dtype) for each in results]

    return run


def checked(function, *inputs, backend="aot_eager"):
    report = jitscope.capture(backend=backend, check=True).explore(function, *inputs)
    return report.numbers[0], report


def line_of(place, report):
    return report.stack(place.stack)[-1].text.strip()


def test_rounding_is_information_with_the_true_errors():
    def shift(v):
        return (v * 3 + 256) - 256

    x = torch.rand(64).bfloat16()
    check, report = checked(shift, x, backend=widely)
    exact, (found,) = shift(x.double()), check.differences
    assert check.verdict == "rounding" and report.checks[0].verdict == "close"
    assert {each.severity for each in report.findings} == {"info"}
    assert found.eager_error == pytest.approx(float((shift(x) - exact).abs().max()))
    assert found.compiled_error == pytest.approx(
        float((shift(x.float()).bfloat16() - exact).abs().max())
    )


def test_rounding_in_a_changed_buffer_is_rounding_too():
    def tracking(v, total):
        total.add_((v.detach() * 3 + 256) - 256)
        return v * 2

    def fused(graph, inputs):
        return lambda total, v: (total.add_(v.detach() * 3), v * 2)[1:]

    x = torch.rand(64).bfloat16().requires_grad_()
    assert checked(tracking, x, torch.zeros(64).bfloat16(), backend=fused)[0].verdict == "rounding"


def test_rounding_in_masked_elements_excuses_nothing_in_the_others():
    def off(graph, inputs):
        return lambda *given: [each + 0.01 for each in graph(*given)]

    mask = torch.ones(16, 16).triu(1) * -1e9
    assert checked(lambda v, m: v * 40 + m, torch.randn(16, 16), mask, backend=off)[0].wrong


def test_elements_that_are_only_noise_excuse_nothing_in_the_others():
    def off(graph, inputs):
        return lambda *given: [each * 1.1 for each in graph(*given)]

    def mixed(v):
        return torch.cat([(v - v.mean(0)).sum(0), v.sum(0)])

    assert checked(mixed, torch.randn(50, 16), backend=off)[0].wrong


def test_a_whole_number_that_falls_to_the_one_below_is_no_rounding():
    def low(graph, inputs):
        return lambda given: graph(given - 1e-3)

    assert checked(lambda v: (v * 2).floor(), torch.arange(1.0, 9), backend=low)[0].wrong


def test_of_two_casts_the_dropped_one_that_matters_is_named():
    def quantised(v):
        exact = v.sign().bfloat16().float()
        stored = v.to(torch.bfloat16).float()
        return (v - stored) * exact

    check, report = checked(quantised, torch.randn(64), backend=widely)
    assert check.fault.cause == "dropped_cast"
    assert report.findings[0].location.text.strip().startswith("stored =")


def negative_log(v):
    safe = torch.where(v > 5, (v - 5).sqrt(), 0)
    logged = (v - 1).log()
    return safe + logged


def empty_row(v):
    masked = v.masked_fill(v < 9, -torch.inf)
    weights = masked.softmax(0)
    return weights


def overflow(v):
    grown = (v * 1000).exp()
    share = grown / grown.sum()
    return share


def only_in_the_backward(v):
    root = (v - 5).sqrt()
    return torch.where(v > 5, root, v)


@pytest.mark.parametrize(
    ("function", "line", "is_backward"),
    [
        (negative_log, "logged =", False),
        (empty_row, "weights =", False),
        (overflow, "share =", False),
        (only_in_the_backward, "root =", False),
        (lambda v: (v - v.detach()).sqrt() * 0, "(lambda v:", True),
    ],
)
def test_the_nan_that_reaches_the_results_is_traced_to_its_maker(function, line, is_backward):
    needs_gradient = is_backward or function is only_in_the_backward
    x = torch.tensor([0.25, 0.5]).requires_grad_(needs_gradient)
    check, report = checked(function, x)
    nan = check.nan
    assert line_of(nan.place, report).startswith(line)
    assert (nan.side, nan.place.is_backward, check.verdict) == ("both", is_backward, "close")
    assert bool(nan.overflow) == (function is overflow)
    if function is negative_log:
        assert (nan.inputs[0].low, nan.inputs[0].high) == (-0.75, -0.5)
    if function is overflow:
        assert line_of(nan.overflow, report).startswith("grown =")


@pytest.mark.parametrize(
    "function", [lambda v: v * 2, lambda v: v.nan_to_num().masked_fill(v > 0, torch.nan)]
)
def test_a_nan_that_was_given_or_asked_for_is_no_finding(function):
    assert checked(function, torch.tensor([1, torch.nan]))[0].nan is None


def test_a_bias_before_a_batch_norm_is_noise_also_through_adam():
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.BatchNorm2d(4))
    optimizer = torch.optim.Adam(net.parameters())

    def step(x):
        optimizer.zero_grad()
        net(x).relu().square().mean().backward()
        optimizer.step()

    with jitscope.capture(check=True, build=False) as run:
        torch.compile(step)(torch.randn(8, 1, 6, 6))
        torch.compile(net)(torch.randn(8, 1, 6, 6)).sum().backward()
    assert {each.verdict for each in run.report.numbers} <= {"close", "rounding"}


@pytest.mark.parametrize(("error", "verdict"), [(0, "rounding"), (0.5, "differs")])
def test_a_few_flipped_routes_do_not_excuse_an_error_in_every_row(error, verdict):
    torch.manual_seed(0)
    experts, scores = torch.randn(8, 16).bfloat16() * 3, torch.randn(64, 8).bfloat16() / 2

    def routed(v):
        return experts[(v.sigmoid() + 1.3).argmax(1)]

    def exact_but(graph, inputs):
        return lambda *_: (experts[scores.argmax(1)] + error,)

    report = jitscope.capture(backend=exact_but, check=True).explore(routed, scores)
    assert report.numbers[0].verdict == verdict


@pytest.mark.parametrize(("factor", "verdict"), [(3, "close"), (2, "differs")])
def test_of_a_half_filled_buffer_the_written_half_is_compared(factor, verdict):
    def half_filled(v):
        buffer = torch.empty(8, 16)
        buffer[:4] = v * 3
        return buffer

    def other_garbage(graph, inputs):
        return lambda v: (torch.cat([v * factor, torch.full((4, 16), 7.0)]),)

    run = jitscope.capture(backend=other_garbage, check=True)
    assert run.explore(half_filled, torch.ones(4, 16)).numbers[0].verdict == verdict
