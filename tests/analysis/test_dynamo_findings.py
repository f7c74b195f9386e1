"""The wording of findings, where it rests on more than one record."""

import pytest
import torch


def test_one_change_that_recompiles_several_pieces_is_one_finding(notebook):
    ran = notebook.jit("""
        def f(v):
            v = v.exp()
            torch._dynamo.graph_break()
            return v * 2
        for n in (4, 8):
            f(torch.ones(n))
    """)
    assert len(ran.reasons) == 2
    (finding,) = [each for each in ran.report.findings if each.kind == "recompile"]
    assert "from 4 to 8" in finding.text
    assert "`f` (from line 4) recompiled over the same values" in finding.text


def test_a_value_that_keeps_changing_is_followed(notebook):
    ran = notebook.jit("""
        def f(v, mode):
            return v + len(mode)
        for mode in ("a", "b", "c"):
            f(torch.ones(2), mode)
    """)
    assert "changed from 'a' to 'b', then 'c'." in ran.said


def test_a_clean_compile_names_what_it_inlined(notebook):
    ran = notebook.jit("""
        def helper(v):
            return v.exp()
        def f(v):
            return helper(v) * len([1])
        f(torch.ones(2))
    """)
    assert ran.report.findings[0].text.endswith("It inlined `helper`.")


def test_a_new_definition_says_whether_its_graph_is_the_same(notebook):
    cell = """
        def f(v): return v + 1
        f(torch.ones(2))
        def f(v): return v + {}
        f(torch.ones(2))
    """
    assert "the same graph" in notebook.jit(cell.format(1)).said
    said = notebook.jit(cell.format(2)).said
    assert "defined again" in said
    assert "the same graph" not in said


@pytest.mark.skipif(torch.__version__ < "2.14", reason="Torch 2.11 skips its own modules here")
def test_blocks_that_are_compiled_one_by_one_go_by_their_own_names(notebook):
    ran = notebook.jit(
        """
        blocks = [torch.nn.Linear(4, 4) for _ in range(3)]
        for block in blocks:
            block.compile(backend="eager")
        y = torch.nn.Sequential(*blocks)(torch.ones(4))
        """,
        "",
    )
    assert "`Linear.forward` recompiled" in ran.said and "`input.requires_grad`" in ran.said
    assert "expected once" in ran.said
