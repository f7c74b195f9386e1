"""TF32's error is rounding where TF32 is allowed, and only there. Plain torch emulates it."""

import contextlib
from unittest import mock

import pytest
import torch
from torch.fx import Interpreter
from torch.nn import functional

import jitscope
from jitscope.replay.numbers import referee, tf32


def in_tf32(cut, scale=1.0):
    """A backend whose products see 11 significant bits of each factor."""

    def short(x):
        mantissa, exponent = torch.frexp(x.detach())
        return x + (torch.ldexp(cut(mantissa * 2048) / 2048, exponent) - x.detach())

    class Rounding(Interpreter):
        def call_function(self, target, args, kwargs):
            if target in (torch.mm, functional.conv2d):
                return target(*map(short, args)) * scale
            return super().call_function(target, args, kwargs)

    return lambda graph, _: Rounding(graph).run


@contextlib.contextmanager
def allowed(kind):
    flags = getattr(torch.backends.mkldnn, kind)
    before, flags.fp32_precision = flags.fp32_precision, "tf32"
    try:
        yield
    finally:
        flags.fp32_precision = before


PROGRAMS = {
    "matmul": (lambda a, b: torch.mm(a, b).relu(), (32, 64), (64, 32)),
    "conv": (lambda a, b: functional.conv2d(a, b).relu(), (1, 8, 12, 12), (8, 8, 3, 3)),
}


def checked(kind, backend, function=None):
    torch.manual_seed(0)
    own, *shapes = PROGRAMS[kind]
    inputs = [torch.randn(shape) for shape in shapes]
    report = jitscope.capture(backend=backend, check=True).explore(function or own, *inputs)
    return report.numbers[0]


@pytest.mark.parametrize("cut", [torch.round, torch.trunc])
@pytest.mark.parametrize("kind", PROGRAMS)
def test_it_is_rounding_where_allowed(kind, cut):
    with allowed(kind):
        check = checked(kind, in_tf32(cut))
    assert check.verdict == "rounding"
    assert 1e-4 < check.differences[0].relative < 2e-3


@pytest.mark.parametrize(("kind", "other"), [("matmul", "conv"), ("conv", "matmul")])
def test_the_other_operators_flag_excuses_nothing(kind, other):
    with allowed(other):
        assert checked(kind, in_tf32(torch.round)).verdict == "differs"


def test_it_excuses_no_larger_error_and_none_without_a_product():
    def off(graph, _):
        return lambda *inputs: [each * 1.0005 for each in graph(*inputs)]

    with allowed("matmul"):
        assert checked("matmul", in_tf32(torch.round, scale=1.02)).verdict == "differs"
        assert checked("matmul", off, lambda a, b: a.exp()).verdict == "differs"


@pytest.mark.parametrize(("major", "expected"), [(7, [False] * 3), (8, [True, False, True])])
def test_a_gpu_has_it_for_convolutions_by_default_and_for_products_on_request(major, expected):
    gpu, flags = torch.device("cuda"), torch.backends.cuda.matmul
    before = flags.fp32_precision
    with mock.patch.object(torch.cuda, "get_device_capability", return_value=(major, 0)):
        found = [tf32.is_allowed("conv", gpu), tf32.is_allowed("matmul", gpu)]
        flags.fp32_precision = "tf32"
        try:
            found.append(tf32.is_allowed("matmul", gpu))
        finally:
            flags.fp32_precision = before
    assert found == expected


def test_attention_with_no_float64_kernel_passes_on_the_rounding_of_its_operands(monkeypatch):
    """The CPU's fused attention stands in for a GPU's."""
    monkeypatch.setattr(referee, "_is_gpu_attention", lambda op: "flash_attention" in str(op))

    def attend(x):
        return functional.scaled_dot_product_attention(x, x, (x + 4096) - 4096)

    x = torch.randn(1, 2, 16, 16)
    with referee.Referee() as watching:
        eager = attend(x)
    truth = attend(x.double())
    assert (watching.exact(eager) - truth).abs().max() < (eager - truth).abs().max() / 20
