"""A repro is run as a user would run it: by plain Python, with nothing of ours."""

import os
import subprocess
import sys

import pytest
import torch

import jitscope
from jitscope.replay.repro.script import Script

WRONG_BACKEND = """
    LIMIT = 1.0
    def clipping(graph, inputs):
        for node in graph.graph.nodes:
            if node.target == "exp":
                node.target, node.args = "clamp", (node.args[0], None, LIMIT)
        graph.recompile()
        return graph.forward
    def model(v, w):
        h = (v @ w).relu()
        h = h.exp() + h.sin()
        return h.sum(0)
    y = torch.compile(model, backend=clipping)(torch.randn(4, 4), torch.randn(4, 4))
"""


@pytest.fixture
def unverified(monkeypatch):
    """Starting two interpreters takes longer than all the rest."""
    monkeypatch.setattr(Script, "verify", lambda *_: None)


def fails_in_this_process(path):
    torch.compiler.reset()
    with torch._inductor.config.patch(fx_graph_cache=True), pytest.raises(Exception) as raised:
        exec(compile(path.read_text(), path, "exec"), {"__file__": str(path)})
    return raised.value


@pytest.mark.on_demand
def test_a_script_needs_only_torch_and_fails_only_when_compiled(notebook, tmp_path):
    path = tmp_path / "my repro.py"
    ran = notebook.jit(WRONG_BACKEND, f"--repro '{path}'")
    text = path.read_text()
    assert "1 of its graph's 6 operations" in ran.said
    assert ".exp()" in text and "relu" not in text and text.count("\n") <= 60
    assert torch.__version__ in text and "import jitscope" not in text
    assert list(tmp_path.iterdir()) == [path]
    runs = [
        subprocess.Popen(
            [sys.executable, path],
            env=os.environ | {"TORCHDYNAMO_DISABLE": off},
            stderr=subprocess.PIPE,
        )
        for off in "01"
    ]
    (compiled, eager) = (each.communicate()[1] for each in runs)
    assert [each.returncode for each in runs] == [1, 0], eager
    assert b"not close" in compiled


def test_real_inputs_are_saved_only_where_seeded_ones_do_not_show_it(
    notebook, tmp_path, unverified
):
    cell = """
        def sevens(graph, inputs):
            return lambda v: [each + (v == 7.25).any() for each in graph(v)]
        y = torch.compile(lambda v: v.sin(), backend=sevens)(torch.tensor([1, 7.25, 9]))
    """
    repro = notebook.jit(cell, "--check").report.save_repro(tmp_path / "repro.py")
    assert torch.load(repro.inputs)[0].tolist() == [1, 7.25, 9] and "real inputs" in str(repro)
    assert isinstance(fails_in_this_process(repro.path), AssertionError)


@pytest.mark.on_demand
def test_a_stale_graph_is_shown_by_the_users_own_statements(notebook, tmp_path, unverified):
    notebook.run("net = torch.nn.Sequential(torch.nn.Tanh())\nunused = 1")
    cell = f"""
        open({str(tmp_path / "log")!r}, "a").write("once")
        fast, x = torch.compile(net, backend="eager"), torch.ones(2)
        fast(x)
        net[0].register_forward_hook(lambda module, args, out: out + 1)
        y = fast(x)
    """
    repro = notebook.jit(cell, "--check").report.save_repro(tmp_path / "repro.py")
    text = repro.path.read_text()
    assert "Tanh" in text and "unused" not in text and "open(" not in text
    assert (tmp_path / "log").read_text() == "once"
    assert isinstance(fails_in_this_process(repro.path), AssertionError)


def test_a_crash_needs_no_check(notebook, tmp_path, unverified):
    cell = """
        def picky(graph, inputs):
            assert "cos" not in graph.code
            return graph.forward
        torch.compile(lambda v: v.sin().cos().tan(), backend=picky)(torch.ones(2))
    """
    repro = notebook.failing(cell, "").report.save_repro(tmp_path / "repro.py")
    assert "1 of its graph's 3 operations" in str(repro)
    assert type(fails_in_this_process(repro.path)).__name__ == "BackendCompilerFailed"


def test_a_crash_of_the_backward_is_cut_down_too(notebook, tmp_path, unverified):
    cell = """
        def no_cosine(graph):
            assert torch.ops.aten.cos.default not in [node.target for node in graph.nodes]
        options = {"post_grad_custom_post_pass": no_cosine}
        f = torch.compile(lambda v: v.neg().sin(), options=options)
        f(torch.ones(2, requires_grad=True)).sum().backward()
    """
    repro = notebook.failing(cell, "--check --no-build").report.save_repro(tmp_path / "repro.py")
    assert "1 of its graph's 2 operations" in str(repro)
    assert all(part in repro.path.read_text() for part in ("def no_cosine", ".backward()"))


def test_nothing_is_written_for_a_healthy_run_or_over_a_users_file(tmp_path):
    run = jitscope.capture(backend="eager", repro=tmp_path / "repro.py")
    report = run.explore(torch.sin, torch.ones(2))
    assert "no wrong value" in " ".join(each.text for each in report.findings)
    with pytest.raises(jitscope.ReproError, match="no wrong value"):
        report.save_repro(tmp_path / "repro.py")
    assert not list(tmp_path.iterdir())
    (tmp_path / "train.py").write_text("mine")
    with pytest.raises(jitscope.OptionError, match="is not an earlier repro"):
        jitscope.capture(repro=tmp_path / "train.py")


@pytest.mark.on_demand
@pytest.mark.parametrize(
    ("text", "reason"), [("pass", "did not show"), ("assert False", "fails even with")]
)
def test_a_script_that_does_not_do_both_is_refused(text, reason):
    with pytest.raises(jitscope.ReproError, match=reason):
        Script(text, "", "AssertionError").verify("")
