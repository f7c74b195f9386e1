"""Runs a cell with and without `%%jit`, and lists every difference that a user could see."""

import itertools
import math
import re
import textwrap
import traceback
import types

import numpy
import torch

_SKIPPED = (types.ModuleType, types.FunctionType, type)
_PRINTED_TRACEBACK = re.compile(r"(\x1b\[[\d;]*m)?-{20,}.*", re.DOTALL)


def differences(notebook, cell, flags, prelude=""):
    """The differences, and the run under the magic."""
    cell = textwrap.dedent(cell).strip("\n")
    expected, _ = _outcome(notebook, prelude, f"# The magic's line.\n{cell}")
    observed, ran = _outcome(notebook, prelude, f"%%jit -q {flags}\n{cell}")
    found = [
        f"{key}: {observed.get(key, 'absent')}, not {expected.get(key, 'absent')}"
        for key in {**expected, **observed}
        if key not in expected or key not in observed or not _same(expected[key], observed[key])
    ]
    return found + [f"gap: {gap}" for gap in (ran.report.gaps if ran.report else ())], ran


def _outcome(notebook, prelude, cell):
    notebook.clear()
    notebook.run(prelude)
    ran = notebook.attempt(cell)
    shell, facts, tensors = notebook.shell, {}, {}
    for name, value in shell.user_ns.items():
        if not name.startswith("_") and name not in shell.user_ns_hidden:
            _describe(name, value, facts, tensors)
    facts["aliases"] = [
        (a, b, first is second)
        for (a, first), (b, second) in itertools.combinations(sorted(tensors.items()), 2)
        if first.untyped_storage()._cdata == second.untyped_storage()._cdata
    ]
    facts["next random number"] = torch.rand(()).item()
    facts["grad mode"] = torch.is_grad_enabled()
    facts["printed"] = _PRINTED_TRACEBACK.sub("", ran.stdout).split("Out[")[0]
    facts["exception"] = type(ran.error)
    if ran.error:
        frames = traceback.extract_tb(ran.error.__traceback__)
        lines = [(f.lineno, f.line, f.name) for f in frames if f.filename.startswith("<ipython-in")]
        facts["traceback"] = [each for each in lines if "run_cell_magic" not in each[1]]
    return facts, ran


def _describe(path, value, facts, tensors):
    if isinstance(value, numpy.ndarray):
        value = value.tolist()
    if isinstance(value, torch.Tensor):
        tensors[path] = dense = value.to_dense() if value.is_sparse else value
        facts[path] = dense.detach().as_subclass(torch.Tensor).clone()
        facts[f"{path} (type, requires_grad, is_leaf)"] = (
            type(value).__name__,
            value.requires_grad,
            value.is_leaf,
        )
        if value.is_leaf or value.retains_grad:
            facts[f"{path}.grad"] = None if value.grad is None else value.grad.detach().clone()
        return
    if isinstance(value, torch.nn.Module):
        public = {name: each for name, each in vars(value).items() if name[0] != "_"}
        value = public | value._parameters | value._buffers | value._modules
    elif isinstance(value, torch.optim.Optimizer):
        value = value.state_dict()["state"]
    if isinstance(value, dict | list | tuple):
        facts[f"len({path})"] = len(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _describe(f"{path}[{key}]", item, facts, tensors)
    elif (
        isinstance(value, int | float | str | None) or value is IndexError or value is RuntimeError
    ):
        facts[path] = value
    elif not isinstance(value, _SKIPPED):
        facts[path] = type(value).__name__


def _same(expected, observed):
    if isinstance(expected, torch.Tensor) and isinstance(observed, torch.Tensor):
        if (expected.shape, expected.dtype) != (observed.shape, observed.dtype):
            return False
        scale = float(expected.double().nan_to_num(0, 0, 0).abs().max()) if expected.numel() else 0
        margin = 1e-4 * max(scale, 1)
        return torch.allclose(observed, expected, rtol=1e-4, atol=margin, equal_nan=True)
    if type(expected) is not type(observed):
        return False
    if isinstance(expected, float):
        return math.isclose(expected, observed, rel_tol=1e-4, abs_tol=1e-4)
    return expected == observed
