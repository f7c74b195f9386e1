"""A kernel finds a traceback's lines in another way than a terminal does, so this runs one."""

import re

import pytest

nbclient = pytest.importorskip("nbclient")  # The environments of other torch releases lack it.
nbformat = pytest.importorskip("nbformat")

SETUP = """\
%load_ext jitscope
import torch
x, bad = torch.randn(4, 4), torch.tensor([0, 1, 2, 7])
def judged(v):
    v = v.sin()
    print(end="")
    v = v.cos()
    return v[bad]"""
CELLS = [
    "h = x * 2\ny = h[bad]\nafter = 1",
    "k = 1\nh = x * 2\n\ny = h @ bad.new_ones(3)",
    "for i in range(2):\n    h = x * 2\n    y = judged(h + 1)",
    "k = 1\nprint(judged(x))",
]


def arrows(cell):
    (error,) = (output for output in cell.outputs if output.output_type == "error")
    # IPython 7 shows its own way into any magic.
    frames = [each for each in error.traceback if not re.search("/IPython/|/decorator", each)]
    text = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(frames))
    found = re.findall(r"^-+> (\d+) (.*)", text, re.MULTILINE)
    return error.ename, [each for each in found if "run_cell_magic" not in each[1]]


def test_each_arrow_is_where_it_is_without_the_magic():
    headers = ("# The magic's line.", "%%jit -q --backend aot_eager")
    sources = [SETUP, *(f"{header}\n{cell}" for cell in CELLS for header in headers)]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.NotebookClient(notebook, allow_errors=True).execute()
    plain, wrapped = (list(map(arrows, notebook.cells[first::2])) for first in (1, 2))
    assert wrapped == plain
    assert plain[0] == ("IndexError", [("3", "y = h[bad]")])
