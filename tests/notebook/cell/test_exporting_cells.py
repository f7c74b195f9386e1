"""A cell's calls of `torch.export` are left to Python, however they are reached."""

import pytest

EARLIER = """
from torch.export import export as freeze
model, x = torch.nn.Linear(4, 4), torch.ones(2, 4)
def inner(model, x):
    return torch.export.export(model, (x,))
def helper(model, x):
    return inner(model, x)
def local(model, x):
    from torch.export import export
    return export(model, (x,))
"""


@pytest.mark.parametrize(
    "cell",
    [
        "program = torch.export.export(model, (x + 1,))\ny = model(x)",
        "from torch import export\nprogram = export.export(model, (x,), strict=True)",
        "import torch.export as te\nprogram = te.export(model, (x,))",
        "program = freeze(model, (x,))",
        "program = helper(model, x)",
        "program = local(model, x)",
    ],
)
def test_the_export_is_the_only_frame(notebook, cell):
    notebook.run(EARLIER)
    report = notebook.jit(cell, "").report
    assert [frame.exported for frame in report.frames] == [True]
    assert [each.kind for each in report.findings] == ["exported"]
    (node,) = [each for each in report.graphs[0].nodes if each.is_operation]
    assert report.sources(node)[0].file.startswith("In [")


def test_a_cell_that_only_names_the_module_is_still_compiled(notebook):
    notebook.run(EARLIER)
    assert "sin" in notebook.jit("batch = torch.export.Dim('batch')\ny = x.sin()").operations


def test_an_option_that_cannot_apply_says_so(notebook):
    notebook.run(EARLIER)
    said = notebook.jit("program = freeze(model, (x,))", "--check --time --dynamic").said
    assert "left out of `--check` and `--time`" in said and "`--dynamic` had no effect" in said
