"""A failed compile has the user's line and its cause, and its fix gets plain torch through."""

import textwrap

import pytest
import torch
from support.advice import applied, edited, plain_graphs, watched

MASKED = textwrap.dedent("""
    def f(v):
        picked = v[v > 0] * 2
        {}
            return v.sum()
        return picked.max()
    torch.compile(f, backend=BACKEND, fullgraph=True)(torch.ones(8))
""")


def failure(notebook, cell, **settings):
    finding = watched(notebook, cell, fails=True, **settings).report.findings[0]
    assert finding.severity == "error"
    assert "TORCH_LOGS" not in finding.text + finding.advice
    return finding


@pytest.mark.parametrize("test", ["if picked.numel() == 0:", "if len(picked) > 1:"])
def test_a_question_about_data_names_the_line_that_made_the_symbol(notebook, test):
    cell = MASKED.format(test)
    finding = failure(notebook, cell)
    assert finding.location.text.strip() == test
    assert "`u0` is a size of `v[v > 0]` on line 3" in finding.advice
    assert len(plain_graphs(notebook, edited(cell, finding.fixes[0]))[0]) == 1


def test_both_sides_of_such_a_question_compile_with_cond(notebook):
    cell = """
        def f(v):
            picked = v[v > 0]
            return torch.cond(picked.numel() == 0, lambda: v.sum(), lambda: picked.sum())
        torch.compile(f, backend=BACKEND, fullgraph=True)(torch.ones(8))
    """
    assert len(plain_graphs(notebook, cell)[0]) == 1


def test_a_check_inside_torch_is_not_blamed_on_a_size(notebook):
    loss = "lambda v: torch.nn.functional.gaussian_nll_loss(v, v, v)"
    cell = f"torch.compile({loss}, backend=BACKEND, fullgraph=True)(torch.ones(2))"
    finding = failure(notebook, cell)
    assert "inside torch" in finding.text
    assert "without `fullgraph=True`" in finding.advice
    plain_graphs(notebook, cell.replace("fullgraph=True", ""))


def test_a_loop_over_a_value_from_data_needs_the_exact_number(notebook):
    cell = """
        def f(v, n):
            count = n.sum().item()
            {}
            return v
        torch.compile(f, backend=BACKEND, fullgraph=True)(torch.ones(8), torch.tensor([2, 1]))
    """
    finding = failure(notebook, cell.format("for _ in range(count): v = v + 1"))
    assert finding.location.line == 4
    assert "`u0` is the value of `n.sum().item()` on line 3" in finding.advice
    assert len(plain_graphs(notebook, cell.format("v = v + count"))[0]) == 1


MARKED = textwrap.dedent("""
    linear = torch.nn.Linear(6, 2)
    def f(rows, scale):
        rows = rows.exp()
        {}
        return rows
    rows, scale = torch.ones(6, 6), torch.ones(6, 1)
    torch._dynamo.mark_dynamic(rows, {})
    torch.compile(f, backend=BACKEND)(rows, scale)
""")


def test_a_marked_size_that_meets_a_static_one_names_it(notebook):
    cell = MARKED.format("rows = rows * scale.abs()", 0)
    finding = failure(notebook, cell)
    assert finding.location.line == 5
    assert "`scale.size(0)`" in finding.text
    (fix,) = finding.fixes
    by_hand = fix.text.split("`")[-2]
    assert plain_graphs(notebook, cell.replace("torch.compile", f"{by_hand}\ntorch.compile"))[0]
    with applied(fix.code):
        assert plain_graphs(notebook, cell)[0]


@pytest.mark.parametrize(
    ("line", "mark", "words", "mends"),
    [
        ("rows = linear(rows)", "1", "buffer fixes it", [("(rows, 1)", "(rows, 0)")]),
        (
            "rows = rows + linear.weight[0]",
            "1",
            "slice `linear.weight`",
            [("(rows, 1)", "(rows, 0)")],
        ),
        (
            "rows = rows.view(6, 2, 3)",
            "0",
            "the constant 6",
            [("view(6,", "view(rows.shape[0],"), ("mark_dynamic", "maybe_mark_dynamic")],
        ),
        (
            "rows = -rows if len(rows) > 4 else rows",
            "0, min=2, max=9",
            "> 4",
            [
                ("min=2", "min=5"),
                ("mark_dynamic(rows, 0, min=2, max=9", "maybe_mark_dynamic(rows, 0"),
            ],
        ),
    ],
)
def test_a_violated_mark_has_its_line(notebook, line, mark, words, mends):
    cell = MARKED.format(line, mark)
    finding = failure(notebook, cell)
    assert finding.location.text.strip() == line
    assert words in finding.text + finding.advice
    assert len(finding.fixes) == len(mends)
    for old, new in mends:
        assert plain_graphs(notebook, cell.replace(old, new))[0]


BROKEN = """
    {}
    def risky(x):
        return x.erf()
    def f(x):
        x = x.sin()
        return risky(x).cos()
    torch.compile(f, backend=BACKEND)(torch.ones(4, requires_grad=True)).sum().backward()
"""


@pytest.mark.parametrize(("operator", "phase"), [("erf", "Dynamo traced"), ("exp", "backward")])
def test_a_failed_lowering_has_its_line_and_operator(notebook, monkeypatch, operator, phase):
    from torch._inductor import lowering

    def refuse(*_):
        raise NotImplementedError("no such loop")

    monkeypatch.setitem(lowering.lowerings, getattr(torch.ops.aten, operator).default, refuse)
    finding = failure(notebook, BROKEN.format(""), flags="--no-build", backend="inductor")
    assert finding.location.text.strip() == "return x.erf()"
    assert phase in finding.text
    assert f"lower `aten.{operator}.default`" in finding.text
    assert "no such loop" in finding.text
    assert "disable" in finding.advice
    watched(notebook, BROKEN.format("@torch.compiler.disable"), "--no-build", "inductor")


def test_a_cpp_error_is_followed_to_the_line_of_its_statement(notebook, monkeypatch):
    from torch._inductor.codegen.cpp import CppOverrides, CppVecOverrides

    for overrides in (CppOverrides, CppVecOverrides):
        monkeypatch.setattr(overrides, "erf", staticmethod(lambda x: f"undeclared({x})"))
    cell = BROKEN.format("").replace(", requires_grad=True)).sum().backward()", "))")
    finding = failure(notebook, cell, backend="inductor")
    assert finding.location.text.strip() == "return x.erf()"
    assert "undeclared" in finding.text
    assert "`x.erf()`" in finding.text


def test_only_a_write_to_an_input_is_told_as_one(notebook):
    cell = """
        def f(x):
            {}
            return x * 2
        x = torch.ones(3, 3)
        before = x.clone()
        torch.compile({}, backend=BACKEND)(x)
    """
    for line, function in (("x.add_(1)", "f"), ("x = x.prod() + x", "torch.func.jacfwd(f)")):
        ran = watched(notebook, cell.format(line, function), "--no-build", "inductor")
        assert ("in place" in ran.said) is not torch.equal(notebook["x"], notebook["before"])


@pytest.mark.on_demand
def test_the_fixes_for_a_variable_that_inductor_declares_twice(notebook):
    cell = """
        def f(m):
            first = m + m.prod()
            total = m.sum()
            return first.mm(m + total).mm({} + m).sum()
        torch.compile(torch.func.jacfwd(f), backend=BACKEND)(torch.rand(3, 3).to(torch.{}))
    """
    notebook.shell.user_ns["BACKEND"] = "inductor"
    ran = notebook.attempt(f"%%jit -q\n{textwrap.dedent(cell).format('m.sum()', 'half')}")
    if ran.error is None:
        pytest.skip("This torch compiles it")
    assert "Compute `m.sum()` once" in ran.said
    assert "float32" in ran.said
    notebook.run(cell.format("total", "half"))
    notebook.run(cell.format("m.sum()", "float"))


def test_a_mark_that_a_library_undoes_names_the_librarys_line(notebook):
    pytest.importorskip("transformers")
    cell = """
        from transformers.models.vit.modeling_vit import ViTConfig, ViTPatchEmbeddings
        embed = ViTPatchEmbeddings(ViTConfig(image_size=8, patch_size=4, hidden_size=4))
        x = torch.ones(2, 3, 8, 8)
        torch._dynamo.mark_dynamic(x, 1)
        torch.compile(lambda x: embed(x), backend=BACKEND)(x)
    """
    notebook.shell.user_ns["BACKEND"] = "eager"
    said = notebook.failing(cell, "").said
    assert "modeling_vit.py" in said and "Do not mark that dimension" in said
    assert watched(notebook, cell.replace("torch._dynamo.mark_dynamic(x, 1)", "")).error is None
