"""What `--check` compares, and that it leaves the program as plain torch would."""

import contextlib
import sys
import threading
from unittest import mock

import pytest
import torch

import jitscope
from jitscope.replay.numbers import calls


def wrong_values(graph, inputs):
    return lambda *args: [each + 0.01 for each in graph(*args)]


def wrong_gradients(graph, inputs):
    return lambda *args: [2 * each - each.detach() for each in graph(*args)]


def wrong_when_negative(graph, inputs):
    return lambda *args: [each + (args[-1].min() < 0) for each in graph(*args)]


def checked(function, *inputs, backend="eager"):
    report = jitscope.capture(backend=backend, check=True).explore(function, *inputs)
    return report.numbers[0], report


@pytest.mark.parametrize(
    ("backend", "kind"), [(wrong_values, "output"), (wrong_gradients, "gradient")]
)
def test_a_wrong_backend_is_caught(backend, kind):
    _, report = checked(lambda v: v.softmax(0), torch.randn(8, requires_grad=True), backend=backend)
    assert {each.kind for each in report.checks[0].differences if not each.close} == {kind}
    assert report.findings[0].severity == "error"
    assert report.numbers[0].fault.stage == "backend"


def test_an_error_beside_a_mask_is_counted_and_mapped():
    def in_one_row(graph, inputs):
        return lambda *args: [
            each + 0.01 * (torch.arange(8) == 5)[:, None] for each in graph(*args)
        ]

    x, mask = torch.randn(8, 8), torch.ones(8, 8, dtype=torch.bool).triu(1)
    check, _ = checked(lambda v, m: v.masked_fill(m, -1e9), x, mask, backend=in_one_row)
    (found,), (picture,) = check.differences, check.maps
    assert (found.beyond, found.absolute) == (6, pytest.approx(0.01, rel=1e-3))
    assert (picture.first, picture.last) == ((5, 0), (5, 5))
    assert [n for n, share in enumerate(picture.cells) if share] == list(range(40, 46))


STATEFUL = """
    import logging, random, numpy
    random.seed(0), numpy.random.seed(0), torch.manual_seed(0)
    log, table, count, rng = [], {}, 0, numpy.random.default_rng(0)
    class Net(torch.nn.Module):
        made = 0
        def __init__(self):
            super().__init__()
            self.fc, self.norm = torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4)
        def forward(self, x, seen=[]):
            global count
            count += 1
            Net.made += 1
            seen.append(1)
            print("forward", len(seen))
            logging.getLogger("net").error("logged")
            table[count] = x.mul_(2).sum()
            h = self.norm(self.fc(x))
            h.register_hook(lambda g: log.append(g.sum()))
            return h * random.random() * rng.random() + torch.rand(4)
    net = Net()
    fast, opt = torch.compile(net, backend="aot_eager"), torch.optim.Adam(net.parameters())
    data = torch.randn(300_000, 4)
    for step in range(2):
        fast(data[5 * step : 5 * step + 5]).square().mean().backward()
        opt.step()
    state = log, table, count, Net.made, net.state_dict(), net.fc.weight.grad, data[:20]
    draws = random.random(), numpy.random.rand(), rng.random(), torch.rand(())
"""


def test_the_eager_run_leaves_nothing_behind(notebook):
    plain = notebook.run(STATEFUL)
    expected = notebook["state"], notebook["draws"]
    notebook.clear()
    ran = notebook.jit(STATEFUL, "--check")
    torch.testing.assert_close((notebook["state"], notebook["draws"]), expected, rtol=0, atol=0)
    assert (ran.stdout, ran.stderr.count("logged")) == (plain.stdout, plain.stderr.count("logged"))
    (check,) = ran.report.numbers
    assert (check.against, check.verdict, check.checked) == ("function", "close", 2)
    names = {each.name for each in check.differences}
    assert {"result", "x", "table[1]", "net.norm.running_mean", "net.fc.weight"} <= {
        name.replace("[2]", "[1]") for name in names
    }


@pytest.mark.parametrize(
    ("effect", "why"),
    [
        ("file.write('x')", "`file` is a `TextIOWrapper`"),
        ("io.open(path, 'a').write('x')", "it calls `open`"),
        ("next(numbers)", "`numbers` is a `count`"),
        ("work.put(1)", "it calls into `queue`"),
        ("torch.save(v, path + str(len(os.listdir(folder))))", "it saves a file"),
    ],
)
def test_an_effect_that_cannot_be_taken_back_happens_once(notebook, tmp_path, effect, why):
    notebook.shell.user_ns.update(folder=str(tmp_path), path=str(tmp_path / "out"))
    cell = f"""
        import io, itertools, os, queue
        file, numbers, work = open(path, "w"), itertools.count(), queue.Queue()
        @torch.compile(backend="eager")
        def f(v):
            v = v.sin()
            {effect}
            return v
        with file:
            f(torch.ones(2))
    """
    ran = notebook.jit(cell, "--check")
    others = len(list(tmp_path.iterdir())) - 1
    written = len((tmp_path / "out").read_text())
    assert written + others + next(notebook["numbers"]) + notebook["work"].qsize() == 1
    assert {each.against for each in ran.report.numbers} == {"graph"}
    assert why in ran.said and "matches eager" not in ran.said


SHARED = """
    import functools, numpy
    w, stat = torch.nn.Parameter(torch.ones(3)), torch.zeros(())
    array = numpy.zeros(3, dtype=numpy.float32)
    shared, weight = torch.from_numpy(array), functools.cache(lambda: w)
    class Counting(torch.autograd.Function):
        forward = staticmethod(lambda context, v: v * 2)
        @staticmethod
        def backward(context, gradient):
            stat.add_(gradient.abs().sum())
            return gradient * 2
    @torch.compile(backend="aot_eager")
    def f(v):
        return {}
    for _ in range(2):
        y = f(w * 2)
        y.sum().backward()
    state = y, w.grad, stat, shared, weight() is w
"""


@pytest.mark.parametrize(
    "body",
    [
        "v * weight()",
        "v * torch.autograd.grad((v * w).sum(), w, retain_graph=True)[0]",
        "Counting.apply(v).sin()",
        "v * shared.add_(1).sum() + (torch._dynamo.graph_break() or torch.from_numpy(array))",
    ],
)
def test_state_that_is_shared_unseen_is_neither_harmed_nor_a_false_alarm(notebook, body):
    notebook.run(SHARED.format(body))
    expected = notebook["state"]
    notebook.clear()
    report = notebook.jit(SHARED.format(body), "--check").report
    torch.testing.assert_close(notebook["state"], expected, rtol=0, atol=0)
    assert {each.verdict for each in report.numbers} == {"close"}


def test_a_search_leaves_torchs_switches_and_a_kept_stream_as_they_were(notebook):
    cell = """
        import sys
        @torch.compile(backend="eager")
        def f(v):
            torch.set_float32_matmul_precision("medium")
            sys.kept_stream = getattr(sys, "kept_stream", sys.stdout)
            return v * (2 if torch.compiler.is_compiling() else 3)
        f(torch.ones(2))
        torch.set_float32_matmul_precision("highest")
        print("heard", file=vars(sys).pop("kept_stream"))
    """
    ran = notebook.jit(cell, "--check")
    vars(sys).pop("kept_stream", None)
    assert (ran.stdout, torch.get_float32_matmul_precision()) == ("heard\n", "highest")
    assert ran.report.numbers[0].fault.stage == "trace"


def test_a_result_in_its_inputs_memory_is_a_warning():
    x = torch.ones(2)
    with jitscope.capture(check=True) as run:
        y = torch.compile(lambda v: v + 0, backend=lambda graph, _: lambda v: [v.detach()])(x)
    assert y.data_ptr() == x.data_ptr()
    assert run.report.numbers[0].alias.source == "v"
    assert run.report.findings[0].severity == "warning"


def test_a_warning_that_is_given_once_is_still_given(notebook):
    transformers = pytest.importorskip("transformers")
    logger = notebook.shell.user_ns["logger"] = transformers.logging.get_logger("transformers.own")
    cell = """
        @torch.compile(backend="eager")
        def noisy(v):
            v = v + 1
            logger.warning_once("careful")
            return v
        noisy(torch.ones(2))
    """
    with mock.patch.object(logger, "callHandlers") as handled:
        (check,) = notebook.jit(cell, "--check").report.numbers
    assert (handled.call_count, check.against, check.verdict) == (1, "function", "close")


def test_a_call_on_another_thread_is_compared_with_its_graph():
    with jitscope.capture(check=True) as run:
        compiled = torch.compile(lambda v: v.cos(), backend=wrong_values)
        thread = threading.Thread(target=compiled, args=(torch.ones(2),))
        thread.start()
        thread.join()
    (check,) = run.report.numbers
    assert (check.against, check.verdict) == ("graph", "differs")


@pytest.mark.parametrize("bad", [11, 5])
def test_past_the_budget_new_shapes_and_the_latest_calls_are_checked(monkeypatch, bad):
    monkeypatch.setattr(calls, "EVERY_CALL_SECONDS", 0)
    with jitscope.capture(check=True) as run:
        compiled = torch.compile(lambda v: v * 2, backend=wrong_when_negative, dynamic=True)
        for step in range(12):
            batch = torch.full((3 + (step == 5),), -1.0 if step == bad else 1.0)
            compiled(batch).zero_()
            batch.zero_()
    (check,) = run.report.numbers
    assert (check.calls, check.checked, check.wrong) == (12, 4, 1)
    assert f"on call {bad + 1}" in run.report.findings[0].text


def test_dropout_is_compared_under_eager_modes_random_numbers(notebook):
    cell = "y = torch.nn.functional.dropout(torch.ones(64, requires_grad=True))"
    notebook.jit(cell, "--no-build")
    expected = notebook["y"], torch.get_rng_state()
    notebook.clear()
    (check,) = notebook.jit(cell, "--no-build --check").report.numbers
    assert (check.verdict, check.own_compile, check.with_gradients) == ("close", True, 1)
    torch.testing.assert_close((notebook["y"], torch.get_rng_state()), expected, rtol=0, atol=0)


def test_what_eager_mode_does_not_repeat_is_left_out(notebook):
    cell = """
        import time
        @torch.compile(backend="eager")
        def timed(v):
            v = v.cos()
            return v, time.perf_counter_ns()
        timed(torch.ones(2))
    """
    (check,) = notebook.jit(cell, "--check").report.numbers
    assert (check.verdict, check.unsteady) == ("close", ("result[1]",))


def test_a_difference_is_located_though_the_cell_then_raises(notebook):
    notebook.shell.user_ns["wrong"] = wrong_values
    cell = "assert torch.compile(lambda v: v * 1, backend=wrong)(torch.ones(1)) == 1"
    assert notebook.failing(cell, "--check").report.numbers[0].fault.stage == "backend"


def test_comparing_nothing_is_no_match(notebook):
    cell = "def clamp(v):\n    v.clamp_(min=0)\nclamp(torch.ones(2))"
    ran = notebook.jit(cell, "--backend aot_eager --check")
    assert not ran.report.checks
    assert "was not checked" in ran.said
    assert "matches" not in ran.said


def test_views_modes_and_symbolic_sizes_are_replayed(notebook):
    ran = notebook.jit(
        """
        base = torch.randn(4, 6, requires_grad=True) * 2
        def f(a, b, n):
            a.mul_(2)
            return (a[:n] @ b).float().sum()
        with torch.autocast("cpu"):
            f(base, base.detach().t()[:, :2].clone(), 3)
        with torch.inference_mode():
            f(torch.ones(4, 6), torch.ones(6, 2), 2)
        """,
        "--backend aot_eager --dynamic --check",
    )
    assert [check.verdict for check in ran.report.checks] == ["close", "close"]


def test_the_report_holds_no_element_of_a_tensor(tmp_path):
    x = torch.rand(3) + 1
    _, report = checked(lambda v: v * 1, x, backend=wrong_values)
    report.save(tmp_path / "report.json")
    text = (tmp_path / "report.json").read_text()
    assert not any(str(each)[:8] in text for each in x.tolist())


def in_two_graphs(v, w):
    early = v.sin()
    torch._dynamo.graph_break()
    return (early @ w).neg()


@pytest.mark.parametrize("wrong_call", [None, 1, 2])
def test_each_graph_has_its_own_values_and_verdict(wrong_call):
    def second_is_wrong(graph, inputs):
        return wrong_when_negative(graph, inputs) if len(inputs) == 2 else graph

    v = torch.rand(3, 3, requires_grad=True)
    with jitscope.capture(check=True) as run:
        compiled = torch.compile(in_two_graphs, backend=second_is_wrong)
        for call in (1, 2):
            compiled(v, torch.full((3, 3), -1.0 if call == wrong_call else 1.0))
    first, second = run.report.checks
    assert (first.verdict, second.verdict) == ("close", "differs" if wrong_call else "close")
    for check, source in ((first, "v"), (second, "early")):
        (graph,) = [each for each in run.report.graphs if each.frame == check.frame]
        result = graph.nodes[-2].name
        compared = {(each.kind, each.name) for each in check.differences}
        assert compared == {("output", result), ("gradient", source)}
        assert all(each.close for each in check.differences) == (check.verdict == "close")


def test_every_call_with_dropout_is_checked_while_the_copies_are_small():
    with jitscope.capture(check=True) as run:
        compiled = torch.compile(lambda v: torch.nn.functional.dropout(v) + 1)
        for _ in range(8):
            compiled(torch.rand(64))
    (check,) = run.report.numbers
    assert (check.verdict, check.own_compile, check.checked) == ("close", True, 8)


def test_an_operator_whose_fake_lies_is_named():
    @torch.library.custom_op("jitscope_tests::lies", mutates_args=())
    def counts(v: torch.Tensor) -> torch.Tensor:
        return (v > 0).sum(-1)

    def share(v):
        found = counts(v)
        return v.sum(-1) / (found + 1)

    def verdict(dtype):
        counts.register_fake(lambda v: v.new_empty(v.shape[:-1], dtype=dtype))
        with contextlib.suppress(RuntimeError, AssertionError):
            jitscope.capture(check=True).explore(share, torch.randn(8, 8))
        return jitscope.last().findings[0]

    wrong = verdict(torch.float32)
    assert "counts(v)" in wrong.location.text and "int64" in wrong.text
    assert "matches" in verdict(torch.int64).text


def test_a_handler_that_the_graph_skips_is_placed_at_the_operation_that_raises():
    def guarded(a):
        try:
            return torch.linalg.cholesky(a)
        except RuntimeError:
            return a

    with contextlib.suppress(RuntimeError), jitscope.capture(check=True) as run:
        torch.compile(guarded, backend="eager")(-torch.eye(2))
    assert "cholesky" in run.report.findings[0].location.text


def test_a_backward_outside_autocast_gets_the_setting_that_cures_it():
    w = torch.randn(32, 32, requires_grad=True)

    def in_float32(v):
        with torch.autocast("cpu", enabled=False):
            return (v @ w).sin().sum()

    def found():
        torch.compiler.reset()
        with jitscope.capture(check=True) as run:
            with torch.autocast("cpu"):
                loss = torch.compile(in_float32, backend="aot_eager")(torch.randn(32, 32))
            loss.backward()
        return run.report.numbers[0]

    (fix,) = found().fixes
    assert fix.outcome == "works" and "backward_pass_autocast" in fix.code
    with torch._functorch.config.patch(backward_pass_autocast="off"):
        assert found().verdict == "close"
