"""Which of a recompile's changes is told first, and whether the advice for it holds."""

import re

import torch
import torch.fx.experimental._config
from support.advice import applied

import jitscope


def compiles(*jobs):
    """How many graphs plain torch makes of functions, each with its options and calls."""
    graphs = []
    torch.compiler.reset()
    for function, options, calls in jobs:
        compiled = torch.compile(function, backend=lambda g, _: graphs.append(g) or g, **options)
        for arguments in calls:
            compiled(*arguments)
    torch.compiler.reset()
    return len(graphs)


def recompiles(*jobs):
    with jitscope.capture(build=False) as capture:
        compiles(*jobs)
    return [each for each in capture.report.findings if each.kind == "recompile"]


def test_a_change_that_no_symbol_covers_comes_before_the_sizes():
    def add(x, y):
        return x.sum() + y.sum()

    calls = [(torch.ones(4), torch.ones(3)), (torch.ones(5), torch.ones(6).double())]
    (finding,) = recompiles((add, {}, calls))
    assert "dtype" in finding.advice
    assert compiles((add, {"dynamic": True}, calls)) == 2


def test_turning_gradients_off_is_the_cause_and_not_an_input_that_then_needs_none():
    def step(x):
        return x.sin()

    with jitscope.capture(build=False) as capture:
        compiled, w = torch.compile(step, backend="eager"), torch.ones(2, requires_grad=True)
        compiled(w * 2)
        with torch.no_grad():
            compiled(w * 2)
    (finding,) = (each for each in capture.report.findings if each.kind == "recompile")
    assert (finding.severity, finding.fixes) == ("info", ())
    assert "because grad mode changed" in finding.text


def test_equal_changes_with_other_causes_are_told_apart():
    def counted(x):
        return x + sum(range(x.shape[0]))

    def static(x):
        return x + 1

    calls = [(torch.ones(4, dtype=torch.int64),), (torch.ones(5, dtype=torch.int64),)]
    first, second = recompiles((counted, {}, calls), (static, {"dynamic": False}, calls))
    assert "dynamic=False" not in first.advice
    assert "dynamic=False" in second.advice


def test_an_optional_tensor_is_expected_to_take_two_graphs():
    def masked(x, mask):
        return x if mask is None else x * mask

    x, mask = torch.ones(2), torch.ones(2)
    calls = [(x + 1, None), (x, mask), (x, None), (x, mask)]
    for order in (calls, calls[::-1]):
        (finding,) = recompiles((lambda x, mask: masked(x.sin(), mask), {}, order))
        assert (finding.severity, finding.fixes) == ("info", ())


def test_a_square_first_input_is_not_blamed_on_a_branch():
    job = (lambda h: h.sum(0)), {"dynamic": True}, [(torch.ones(4, 4),), (torch.ones(5, 4),)]
    (finding,) = recompiles(job)
    assert "share one symbol" in finding.advice
    with torch.fx.experimental._config.patch(use_duck_shape=True), applied(finding.fixes[0].code):
        assert compiles(job) == 1


def test_sizes_that_were_equal_by_chance_get_their_own_symbols():
    def add(a, b):
        return a.sum() + b.sum()

    job = add, {"dynamic": True}, [(torch.ones(4), torch.ones(4)), (torch.ones(5), torch.ones(7))]
    (finding,) = recompiles(job)
    assert compiles(job) == 2
    with torch.fx.experimental._config.patch(use_duck_shape=True), applied(finding.fixes[0].code):
        assert compiles(job) == 1


def test_sizes_that_change_together_are_marked_together(notebook):
    notebook.run("""
        def step(logits, labels):
            return torch.nn.functional.cross_entropy(logits, labels)
        batches = [(torch.randn(size, 5), torch.randint(5, (size,))) for size in (4, 3)]
        logits, labels = batches[0]
    """)
    ran = notebook.jit("for batch in batches:\n    step(*batch)")
    for call in re.findall(
        r"`(torch._dynamo.mark_dynamic.*?)`", ran.report.findings[0].fixes[0].text
    ):
        notebook.run(call)
    graphs = []
    compiled = torch.compile(
        notebook["step"], backend=lambda graph, _: graphs.append(graph) or graph
    )
    for batch in notebook["batches"]:
        compiled(*batch)
    assert len(graphs) == 1
