"""A backward that leaves a result out. The oracle is the gradient that plain torch gives."""

import pytest
import torch

import jitscope


def gradients(function, *, compiles):
    torch.manual_seed(0)
    used, other = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
    step = torch.compile(function, backend="aot_eager") if compiles else function
    for rows in (3, 1):
        step(used, other, torch.randn(rows, 4))[0].backward()
    return used.weight.grad, other.weight.grad


def checked(function):
    with jitscope.capture(check=True) as run:
        found = gradients(function, compiles=True)
    return found, [each for each in run.report.findings if each.kind in ("check", "nan")]


def logs_spread(used, other, x):
    h = used(x)
    spread = (h - h.mean(0)).square().mean(0).sqrt()
    return h.sum(), spread


def logs_it_detached(used, other, x):
    loss, spread = logs_spread(used, other, x)
    return loss, spread.detach()


def test_a_nan_from_a_result_that_is_only_logged_is_the_compilers():
    (weight, _), (finding,) = checked(logs_spread)
    assert weight.isnan().any() and not gradients(logs_spread, compiles=False)[0].isnan().any()
    assert finding.severity == "error" and "sqrt" in finding.location.text
    assert "Detach `result[1]`" in finding.advice

    (weight, _), (finding,) = checked(logs_it_detached)
    assert not weight.isnan().any() and "matches" in finding.text


@pytest.mark.parametrize("is_used", [False, True])
def test_zeros_in_place_of_no_gradient_are_told_only_if_the_result_is_unused(is_used):
    def two_heads(used, other, x):
        first, second = used(x).sum(), other(x).sum()
        return first + second if is_used else first, second

    (_, compiled), findings = checked(two_heads)
    assert compiled is not None
    differs = gradients(two_heads, compiles=False)[1] is None
    assert any("gradient of zeros" in each.text for each in findings) == differs != is_used
