"""The course's notebooks, run in a real kernel. Cells are known by their ids."""

import ast
import base64
import gzip
import os
import re
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import nbformat
import torch
from nbclient import NotebookClient

from jitscope.api.report import decode
from jitscope.export.payload import MIME_TYPE

FOLDER = Path(__file__).parents[2] / "notebooks"
PATHS = {path.stem[3:]: path for path in sorted(FOLDER.glob("*.ipynb"))}
# Otherwise a third of the time goes into collections that walk all of torch's objects.
START = "import gc\ngc.set_threshold(100_000, 50, 100)"
START_AFRESH = "import gc\ngc.freeze()\n%unload_ext jitscope\n%reset -f"


def execute(notebook, **options):
    return NotebookClient(notebook, timeout=900, **options).execute(cwd=FOLDER)


class Lesson:
    """One notebook, followed by its folded solution (`solved`) and its check again (`recheck`)."""

    def __init__(self, path):
        self.cells = {cell.id: cell for cell in nbformat.read(path, 4).cells}
        (solution,) = re.findall(r"```python\n(.*?)```", self.cells["solution"].source, re.DOTALL)
        self.add("solved", solution)
        self.add("recheck", self.cells["check"].source)

    def add(self, name, source):
        assert name not in self.cells
        self.cells[name] = nbformat.v4.new_code_cell(source)

    def edited(self, name, old, new):
        source = self.cells[name].source
        assert old in source
        return source.replace(old, new)

    def defined(self, name, **names):
        """The functions and classes of a cell, in this process, for plain torch to judge."""
        body = ast.parse(re.sub(r"^%.*", "", self.cells[name].source)).body
        kept = [each for each in body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
        scope = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, **names}
        exec(compile(ast.Module(kept, []), name, "exec"), scope)
        return SimpleNamespace(**scope)

    def printed(self, name):
        return "".join(
            each.text for each in self.cells[name].outputs if each.get("name") == "stdout"
        )

    def report(self, name):
        shown = (each.get("data", {}) for each in self.cells[name].outputs)
        (payload,) = (data[MIME_TYPE] for data in shown if MIME_TYPE in data)
        return decode(gzip.decompress(base64.b64decode(payload["gzip"])))


def run_together(lessons):
    """One kernel serves them all, since starting the compiler costs more than most lessons."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(START)])
    for lesson in lessons:
        notebook.cells += [*lesson.cells.values(), nbformat.v4.new_code_cell(START_AFRESH)]
    # Threads that spin while they wait would take the cores of the other tests.
    with mock.patch.dict(os.environ, OMP_WAIT_POLICY="passive"):
        execute(notebook, kernel_name="python3", allow_errors=True, store_widget_state=False)


def plain_graphs(function, calls, **options):
    """The graphs that torch makes for these calls, without jitscope."""
    graphs = []
    torch.compiler.reset()
    compiled = torch.compile(function, backend=lambda g, _: graphs.append(g) or g, **options)
    try:
        for arguments in calls:
            compiled(*arguments)
    finally:
        torch.compiler.reset()
    return graphs


def graph_count(report):
    return sum(graph.stage == "dynamo" for graph in report.graphs)


def operations(report, stage, phase="forward"):
    graphs = [graph for graph in report.graphs if (graph.stage, graph.phase) == (stage, phase)]
    return [node for graph in graphs for node in graph.nodes if node.op.startswith("call")]


def operators(nodes):
    """Short names, such as `mm` for `aten.mm.default` and `sum` for `torch.sum`."""
    return [re.sub(r"^(aten|prims)\.(\w+).*", r"\2", node.target).split(".")[-1] for node in nodes]


def lines(report, item):
    return {at.line for at in report.sources(item)}


def statements(kernel, text):
    return [line for line in kernel.lines if text in line.text]


def activations(report):
    saved = (each for partition in report.partitions for each in partition.saved)
    return [each for each in saved if each.kind == "activation"]
