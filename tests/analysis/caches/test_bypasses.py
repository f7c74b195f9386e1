"""Each bypass is told at its line, and its fix makes plain torch hit."""

import contextlib
import textwrap

import pytest
import torch
from support.caches import counts, entries, plainly, restart

X = "x = torch.ones(3, 3)\n"
PASS = """
    def tidy(graph):  # here
        graph.eliminate_dead_code()
"""
SQUARE = """
    def f(x):
        return x @ x
"""
CASES = {
    "function": """
    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x @ x
        @staticmethod
        def backward(ctx, grad):
            return grad @ grad
    x.requires_grad_()
    def f(x):
        y = x @ x
        return Twice.apply(y)  # here
    """,
    "opaque": """
    @torch.compiler.allow_in_graph
    def opaque(x):
        return x @ x
    def f(x):
        y = x @ x
        return opaque(y)  # here
    """,
    "operator": """
    flag = torch.tensor(True)
    def f(x):
        y = x @ x
        return torch.cond(flag, lambda y: y @ y, lambda y: y @ y @ y, (y,))  # here
    """,
    "checkpoint": """
    from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
    def contexts():
        return create_selective_checkpoint_contexts([torch.ops.aten.mm.default])
    x.requires_grad_()
    def f(x):
        return checkpoint(lambda x: x @ x, x, use_reentrant=False, context_fn=contexts)  # here
    """,
    "pass": f"{PASS}    torch._inductor.config.post_grad_custom_post_pass = tidy{SQUARE}",
    "joint": f"{PASS}    torch._inductor.config.joint_custom_pre_pass = tidy{SQUARE}",
    "freezing": f"\n    torch._inductor.config.freezing = True  # here{SQUARE}",
    "graphs off": f"\n    torch._inductor.config.fx_graph_cache = False  # here{SQUARE}",
    "autograd off": f"\n    torch._functorch.config.enable_autograd_cache = False  # here{SQUARE}",
}
CALL = """
y = torch.compile(f)(x)
if y.requires_grad:
    y.backward(torch.ones(3, 3))
"""


@pytest.fixture(autouse=True)
def settings_put_back():
    inductor, autograd = torch._inductor.config, torch._functorch.config
    names = "post_grad_custom_post_pass", "joint_custom_pre_pass", "freezing", "fx_graph_cache"
    switches = "autograd_cache_allow_custom_autograd_functions", "enable_autograd_cache"
    with contextlib.ExitStack() as stack:
        for config, own in ((inductor, names), (autograd, switches)):
            stack.enter_context(config.patch({name: getattr(config, name) for name in own}))
        stack.enter_context(inductor.patch(unsafe_marked_cacheable_functions={}))
        stack.callback(setattr, torch.ops.higher_order.cond, "_cacheable", False)
        yield


def finding_of(report, kind="cache_bypass"):
    (finding,) = [each for each in report.findings if each.kind == kind]
    return finding


@pytest.mark.parametrize("case", CASES)
def test_a_bypass_is_at_its_line_and_its_fix_makes_plain_torch_hit(notebook, cache, case):
    definitions = X + textwrap.dedent(CASES[case])
    report = notebook.jit(definitions + CALL, "--caches --watch").report
    if not any(each.outcome == "bypass" for each in report.caches):
        assert plainly(lambda: notebook.run(CALL))["autograd", "hit"]
        pytest.skip("this torch caches it")
    finding = finding_of(report)
    assert finding.location.text.endswith("# here")
    assert not plainly(lambda: notebook.run(CALL))["autograd", "hit"]
    fix = next(each for each in finding.fixes if each.triable)
    assert fix.outcome == "untried"
    notebook.run(fix.code or fix.setup)
    plainly(lambda: notebook.run(CALL))
    assert plainly(lambda: notebook.run(CALL))["autograd", "hit"] == 1


def test_a_trial_starts_twice_and_leaves_the_users_cache_alone(notebook, cache):
    cell = X + textwrap.dedent(PASS + SQUARE)
    call = "torch.compile(f, options={'post_grad_custom_pre_pass': tidy})(x)"
    report = notebook.jit(cell + call, "--caches --watch --try").report
    assert counts(report) == {("autograd", "bypass"): 1, ("fx_graph", "bypass"): 1}
    (fix,) = finding_of(report).fixes
    assert (fix.outcome, entries(cache)) == ("works", {})
    assert "a second start hits" in fix.effect and "`options`" in fix.text


@pytest.mark.parametrize(
    "entry", ["'fx_graph_cache': False", "'freezing': True", "'joint_custom_pre_pass': tidy"]
)
@pytest.mark.on_demand
def test_the_fix_for_an_option_changes_that_option(notebook, cache, entry):
    call = "torch.compile(f, options=options)(x)"
    cell = f"{X}{textwrap.dedent(PASS + SQUARE)}options = {{{entry}}}\n{call}"
    (fix,) = finding_of(notebook.jit(cell, "--caches --watch").report).fixes
    assert fix.option in entry and fix.option in fix.text and "`options`" in fix.text
    notebook.run(fix.setup)
    plainly(lambda: notebook.run(call))
    assert plainly(lambda: notebook.run(call))["autograd", "hit"] == 1


@pytest.mark.on_demand
def test_a_fix_that_uncovers_another_bypass_fails(notebook, cache):
    cell = X + textwrap.dedent(CASES["opaque"]).replace("y = x @ x", "y = other(x)")
    other = "@torch.compiler.allow_in_graph\ndef other(x):\n    return x.T\n"
    fix = finding_of(notebook.jit(other + cell + CALL, "--caches --watch --try").report).fixes[0]
    assert fix.outcome == "fails" and "`opaque`" in fix.effect


def test_a_forward_whose_backward_never_runs_is_never_stored(notebook, cache):
    cell = f"{X}x.requires_grad_()\ny = torch.compile(lambda x: x @ x)(x)"
    finding = finding_of(notebook.jit(cell, "--caches --watch").report, "cache_unstored")
    assert not plainly(lambda: notebook.run(cell))["autograd", "hit"]
    with torch._functorch.config.patch(force_non_lazy_backward_lowering=False):
        notebook.run(finding.fixes[1].code)
        plainly(lambda: notebook.run(cell))
        assert plainly(lambda: notebook.run(cell))["autograd", "hit"]


def test_an_empty_backward_is_not_taken_for_one_that_never_ran(notebook, cache):
    call = "torch.compile(lambda x: x + x.detach() @ x.detach())(x).backward(x)"
    cell = f"{X}x.requires_grad_()\n{call}"
    restart()
    report = notebook.jit(cell, "--caches --watch").report
    assert "cache_unstored" not in {each.kind for each in report.findings}
    assert report.caches[0].is_stored == bool(
        plainly(lambda: notebook.run(cell))["autograd", "hit"]
    )


def test_a_function_defined_again_is_not_said_to_bypass_caches_that_are_on(notebook, cache):
    defined = "def bump(x):\n    return x + 1\ntorch.compile(bump)(torch.ones(2))\n"
    ran = notebook.run(f"%%jit -q --caches --no-build\n{defined}{defined}")
    assert "was defined again" in ran.said
    assert "bypassed here" not in ran.said
