"""A function is placed in the cell that defined it, on every supported IPython."""

import pytest


@pytest.mark.parametrize("header", ["", "%%jit -q\n", "%time None\n"])
@pytest.mark.parametrize("ending", ["", "\n\n"])
def test_a_function_of_an_earlier_cell_has_that_cells_number(notebook, header, ending):
    number = notebook.shell.execution_count
    notebook.run(f"{header}def wave(t):\n    return t.sin(){ending}")
    ran = notebook.jit("y = wave(torch.ones(2))")
    (sin,) = (node for node in ran.graphs[0].nodes if node.name == "sin")
    places = {(at.file, at.line) for at in ran.report.sources(sin)}
    assert (f"In [{number}]", 2 + bool(header)) in places


def test_a_magic_in_an_earlier_cell_is_shown_as_it_was_typed(notebook):
    cell = "%time None\ndef wave(t):\n    return t.sin()"
    notebook.run(cell)
    ran = notebook.jit("y = wave(torch.ones(2))")
    assert cell in ["\n".join(file.excerpts[0].lines) for file in ran.report.files]
