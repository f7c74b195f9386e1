"""Trials of fixes: their verdicts against plain torch, and that they leave everything as it was."""

import gc
import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
import threading
import time
import weakref

import psutil
import pytest
import torch
from support.advice import applied, edited, plain_graphs, watched

import jitscope
from jitscope.api.trial_store import TrialError
from jitscope.replay import apart

CELL = textwrap.dedent("""
    def f(x):
        x = x.sin()
        {}
        return x.cos()
    result = torch.compile(f, backend=BACKEND)(torch.rand(4))
""")
SCALED = "x = x / x.sum().item()"


def fixes_of(report):
    return [fix for finding in report.findings for fix in finding.fixes]


def tried(notebook, cell, flags=""):
    return watched(notebook, cell, f"--try {flags}")


def test_each_fix_that_works_has_the_effect_that_plain_torch_shows(notebook):
    cell = CELL.format(SCALED)
    report = tried(notebook, cell).report
    before = len(plain_graphs(notebook, cell)[0])
    assert len(fixes_of(report)) == 2
    for fix in fixes_of(report):
        with applied(fix.code):
            after = len(plain_graphs(notebook, edited(cell, fix) if fix.edit else cell)[0])
        assert (fix.outcome, fix.effect) == (
            "works",
            f"{before} graphs become {after}, same values",
        )
    assert "Tried: 2 graphs become 1" in report.findings[0].advice == report.breaks[0].advice
    assert not torch._dynamo.config.capture_scalar_outputs


def test_a_fix_that_fails_says_why_and_is_not_the_advice(notebook):
    cell = CELL.format("n = (x > 0).sum().item()\n    x = x * [1, 2, 3, 4, 5][n]")
    finding = tried(notebook, cell).report.findings[0]
    (setting,) = [fix for fix in finding.fixes if fix.code]
    assert setting.outcome == "fails"
    assert "another break" in setting.effect
    assert "capture_scalar_outputs" not in finding.advice
    with applied(setting.code):
        assert len(plain_graphs(notebook, cell)[0]) > 1


def test_an_edit_that_changes_the_values_fails(notebook):
    cell = CELL.format("print(x.add_(1))")
    (edit,) = [fix for fix in fixes_of(tried(notebook, cell).report) if fix.edit]
    assert (edit.outcome, edit.effect) == ("fails", "the values change")


@pytest.mark.on_demand
def test_a_fix_for_an_error_and_one_for_a_recompile_are_tried(notebook):
    cell = CELL.format("kept = x[x > 0]\n    if len(kept) == 0:\n        return x").replace(
        "BACKEND", "BACKEND, fullgraph=True"
    )
    fix = fixes_of(watched(notebook, cell, "--try", fails=True).report)[0]
    assert (fix.outcome, fix.effect) == ("works", "it compiles into 1 graph, same values")
    ran = notebook.jit("for n in (2, 3, 4):\n    torch.rand(n).sin()", "--backend eager --try")
    assert {fix.effect for fix in fixes_of(ran.report)} == {"2 graphs become 1, same values"}


def test_no_side_effect_is_repeated(notebook, tmp_path):
    effects = "calls.append(1); norm(x[:, None]); shared.add_(1); log.write('a'); log.flush()"
    cell = f"""
calls, norm = [], torch.nn.BatchNorm1d(1)
shared, log = torch.zeros(1).share_memory_(), open({str(tmp_path / "log")!r}, "w")
{CELL.format(f"{SCALED}; print('once'); {effects}")}
state = torch.get_rng_state()
"""
    ran = tried(notebook, cell)
    notebook["log"].close()
    assert "works" in {fix.outcome for fix in fixes_of(ran.report)}
    assert (notebook["calls"], notebook["norm"].num_batches_tracked, notebook["shared"]) == (
        [1],
        1,
        1,
    )
    assert (ran.stdout, (tmp_path / "log").read_text()) == ("once\n", "a")
    assert torch.equal(notebook["state"], torch.get_rng_state())


@pytest.mark.parametrize(
    "effect",
    [
        "path.write_text(str(os.getpid()))",
        "torch.save(os.getpid(), str(path))",
        "os.system(f'echo {os.getpid()} > {path}')",
    ],
)
def test_a_call_that_would_write_again_is_not_tried(notebook, tmp_path, effect):
    path = notebook.shell.user_ns["path"] = tmp_path / "out"
    report = tried(notebook, f"import os\n{CELL.format(f'{SCALED}; {effect}')}").report
    assert {fix.outcome for fix in fixes_of(report)} == {"untried"}
    assert (
        "Not tried, because the call would" in report.findings[0].advice + report.findings[1].advice
    )
    assert int(torch.load(path) if "save" in effect else path.read_text()) == os.getpid()


SLOW = "import os, time\nparent = os.getpid()\n" + CELL.format(
    f"{SCALED}; time.sleep(60 * (os.getpid() != parent))"
)


def test_the_budget_ends_a_trial(notebook):
    children = psutil.Process().children()
    started = time.monotonic()
    report = tried(notebook, SLOW, "--try-seconds 0.5").report
    assert time.monotonic() - started < 30
    assert {fix.effect for fix in fixes_of(report) if fix.triable} == {
        "the time for trials ran out"
    }
    assert psutil.Process().children() == children


def test_an_interrupt_ends_the_trials_and_keeps_the_report():
    parent, said = os.getpid(), []

    def slow(x):
        time.sleep(60 * (os.getpid() != parent))
        return x / x.sum().item()

    def interrupt_soon(status):
        said.append(status)
        # Not sooner, since Python drops an interrupt that arrives during a fork.
        threading.Timer(2, os.kill, (parent, signal.SIGINT)).start()

    run = jitscope.capture(backend="eager", try_fixes=True)
    run.on_trial.append(interrupt_soon)
    with pytest.raises(KeyboardInterrupt):
        run.explore(slow, torch.ones(2))
    assert said[0].startswith("Trying")
    assert "interrupted" in " ".join(each.advice for each in run.report.findings)


class Scaled(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) / x.sum().item()


def report_of(model):
    torch.compiler.reset()
    with jitscope.capture() as run:
        torch.compile(model, backend="eager")(torch.rand(2))
    return run.report


@pytest.mark.on_demand
def test_a_report_can_be_tried_later_but_keeps_no_model_alive():
    model = Scaled(2, 2)
    report, unused = report_of(model), report_of(model)
    assert {fix.outcome for fix in fixes_of(report)} == {"untried"}
    assert {fix.outcome for fix in fixes_of(report.try_fixes())} == {"works"}
    alive = weakref.ref(model)
    del model
    torch.compiler.reset()
    gc.collect()
    assert alive() is None
    assert "`Scaled` of the call no longer exists" in unused.try_fixes().findings[0].advice


def test_no_code_from_a_file_is_run(tmp_path):
    model, path = Scaled(2, 2), tmp_path / "report.json"
    report_of(model).save(path)
    code = "torch._dynamo.config.capture_scalar_outputs = True"
    path.write_text(path.read_text().replace(f'"code":"{code}"', '"code":"1 / 0"'))
    assert {fix.outcome for fix in fixes_of(jitscope.load(path).try_fixes())} == {"works"}
    path.write_text(path.read_text().replace('"seconds":', '"seconds":1'))
    with pytest.raises(TrialError, match="--try"):
        jitscope.load(path).try_fixes()


TRAINING = """
import sys, torch, jitscope
net = torch.nn.Linear(4, 4)
def step(x):
    y = net(x)
    (y / y.abs().max().item()).sum().backward()
if sys.argv[1] == "after a plain compile":
    torch.compile(net, backend="aot_eager")(torch.rand(4))
with jitscope.capture() as run:
    torch.compile(step, backend="aot_eager")(torch.rand(4))
state = torch.get_rng_state(), net.weight.grad.clone()
print(*(fix.outcome for fix in run.report.try_fixes().findings[0].fixes))
assert all(map(torch.equal, state, (torch.get_rng_state(), net.weight.grad)))
"""


@pytest.mark.parametrize("when", ["first", "after a plain compile"])
@pytest.mark.on_demand
def test_a_training_step_is_tried_in_a_process_that_has_run_no_backward(tmp_path, when):
    """After a plain compile autograd may refuse a fork, which leaves a new interpreter."""
    (script := tmp_path / "train.py").write_text(TRAINING)
    ran = subprocess.run([sys.executable, script, when], capture_output=True, text=True, check=True)
    assert ran.stdout.split() == ["works", "works"]


@pytest.mark.on_demand
def test_a_cell_can_be_copied_to_a_new_interpreter(notebook, monkeypatch):
    monkeypatch.setattr(apart, "can_fork", lambda: False)
    cell = "net = torch.nn.Linear(4, 4)\n" + CELL.format("x = net(x)[x > 0.2]")
    fix = fixes_of(tried(notebook, cell).report)[0]
    assert (fix.outcome, fix.effect) == ("works", "2 graphs become 1, same values")


def test_an_open_database_is_left_alone(notebook, tmp_path):
    notebook.shell.user_ns["db"] = db = sqlite3.connect(tmp_path / "log.db", isolation_level=None)
    db.execute("create table runs (n)")
    ran = tried(notebook, CELL.format(f"{SCALED}; db.execute('insert into runs values (1)')"))
    assert "would use a database" in ran.said
    assert len(db.execute("select * from runs").fetchall()) == len(list(tmp_path.iterdir())) == 1
    db.close()


@pytest.mark.on_demand
def test_a_setting_that_only_leads_to_another_is_tried_with_it(notebook):
    cell = CELL.format("for _ in range(2): x = x / x[x > 0].sum().item()")
    fix = fixes_of(tried(notebook, cell).report)[0]
    assert fix.outcome == "works"
    for code, graphs in ((fix.code, 1), (fix.code.splitlines()[0], 0)):
        with applied(code):
            assert len(plain_graphs(notebook, cell)[0]) == graphs


@pytest.mark.on_demand
def test_fewer_breaks_are_no_gain_if_less_is_compiled(notebook):
    cell = "torch.compile(lambda v: v[v > 0][: (v > 0).sum()], backend=BACKEND)(torch.rand(4))"
    before = len(plain_graphs(notebook, cell)[0])
    for fix in fixes_of(tried(notebook, cell).report):
        with applied(fix.code):
            is_worse = len(plain_graphs(notebook, cell)[0]) < min(before, 1)
        assert not is_worse or "less is compiled" in fix.effect


def test_a_gain_in_another_function_does_not_make_a_fix_work(notebook):
    cell = """
        def limited(x):
            count = x.sum().item()
            return x if count > 2 else -x
        def f(x):
            x = x * x.mean().item()
            x = x + x.max().item()
            return limited(x).cos()
        torch.compile(f, backend=BACKEND)(torch.rand(4))
    """
    outcomes = {
        finding.location.function: fix.outcome
        for finding in tried(notebook, cell).report.findings
        for fix in finding.fixes
        if fix.code.endswith("capture_scalar_outputs = True")
    }
    assert outcomes == {"f": "works", "limited": "fails"}
    torch.compiler.reset()
    with (
        torch._dynamo.config.patch(capture_scalar_outputs=True),
        pytest.raises(Exception, match=r"(?i)data.dependent"),
    ):
        torch.compile(notebook["limited"], backend="eager", fullgraph=True)(torch.rand(4))
