"""How a check speaks. An unsolved exercise prints a hint, so that Run All never stops at one."""

import functools
from collections.abc import Callable

import torch

from jitscope import Report


class NotYet(Exception):
    """The next thing for the student to look at."""


def require(condition: object, hint: str) -> None:
    if not condition:
        raise NotYet(hint)


def attempt(function: object, *inputs: object, on: str) -> object:
    """Calls the student's function. An error of theirs becomes the hint."""
    if not callable(function):
        raise NotYet(f"The check needs your function, and got {type(function).__name__}.")
    try:
        return function(*inputs)
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0].rstrip(".")
        raise NotYet(f"On {on}, your code raises {type(error).__name__}: {first_line}.") from None


def require_same(
    result: object, expected: torch.Tensor, what: str = "The result", hint: str = ""
) -> None:
    if difference := _difference(result, expected):
        hint = hint or "Your version has to compute what the original did."
        raise NotYet(f"{what} comes out differently: {difference}. {hint}")


def _difference(result: object, expected: torch.Tensor) -> str:
    if not isinstance(result, torch.Tensor):
        return f"it is a {type(result).__name__}, and not a tensor"
    if result.shape != expected.shape:
        return f"its shape is {list(result.shape)}, and should be {list(expected.shape)}"
    if result.dtype != expected.dtype:
        return f"it is {result.dtype}, and should be {expected.dtype}"
    if result.isnan().any():
        return "it holds a NaN"
    # Rounding errors follow the largest values, so they cannot be judged element by element.
    error = (result - expected).detach().abs().max()
    return f"it is off by up to {error:.2g}" if error > 1e-4 * expected.abs().max() else ""


def verdict(judge: Callable[..., str]) -> Callable[..., None]:
    """`judge` returns its praise or raises `NotYet`."""

    @functools.wraps(judge)
    def check(*values: object, **named: object) -> None:
        try:
            print("✓ Solved.", judge(*values, **named))
        except NotYet as hint:
            print("Not yet.", hint)

    return check


def exercise(judge: Callable[..., str]) -> Callable[..., None]:
    """A verdict on the report of the student's `%%jit` cell, which comes first."""

    @functools.wraps(judge)
    def check(report: Report, *values: object, **named: object) -> str:
        require(isinstance(report, Report), "Keep `-o mine` on the %%jit line, and run it.")
        require(not report.partial, "Your cell did not run to its end. Mend that first.")
        require(report.graphs, "Nothing was compiled. The top of the explorer says why.")
        return judge(report, *values, **named)

    return verdict(check)
