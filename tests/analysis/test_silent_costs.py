"""Costs that torch does not report: each count is plain torch's, and each fix is followed."""

import re

import pytest
import torch
from support.advice import plain_graphs, watched

LOOP = """
    mix = torch.nn.Linear(4, 4)
    def step(h, x):
        return (mix(h) + x).tanh()
    def run(xs):
        h = xs[0]
        {loop}
            {body}
        return h
    {call}(torch.ones(40, 4))
"""
WHOLE = "torch.compile(run, backend=BACKEND)"


def operations(graphs):
    return [sum(node.op.startswith("call_") for node in each.graph.nodes) for each in graphs]


def of_kind(ran, kind):
    return [each for each in ran.report.findings if each.kind == kind]


@pytest.mark.parametrize(
    ("loop", "body", "advice"),
    [
        ("for t in range(len(xs)):", "h = step(h, xs[t])", "`step`"),
        ("for x in xs:", "h = (h * 2 + x) / 3 - 1", "loop's body"),
    ],
)
def test_an_unrolled_loop_has_its_count(notebook, loop, body, advice):
    cell = LOOP.format(loop=loop, body=body, call=WHOLE)
    (finding,) = of_kind(watched(notebook, cell), "unrolled")
    (total,) = operations(plain_graphs(notebook, cell)[0])
    assert (finding.severity, finding.location.text.strip()) == ("warning", loop)
    assert re.search(f"traced 40 times.* {total} operations", finding.text)
    assert advice in finding.advice


def test_compiling_the_body_alone_gives_small_graphs(notebook):
    call = "step = torch.compile(step, backend=BACKEND); run"
    cell = LOOP.format(loop="for x in xs:", body="h = step(h, x)", call=call)
    assert sum(operations(plain_graphs(notebook, cell)[0])) < 10
    assert not of_kind(watched(notebook, cell), "unrolled")


BLOCKS = """
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        def forward(self, x):
            x = x + self.a(x).relu() * 2
            return x + self.b(x).tanh() / 2
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList(Block() for _ in range(20))
        def forward(self, x):
            for layer in self.layers:
                x = layer(x)
            return x
    net = Net()
    {}
    net(torch.ones(2, 4, requires_grad=True))
"""


def test_like_blocks_are_no_warning_and_compile_once_on_their_own(notebook):
    ran = watched(notebook, BLOCKS.format("net.compile(backend=BACKEND)"))
    assert {each.severity for each in ran.report.findings} == {"info"}
    assert not of_kind(ran, "unrolled")
    (finding,) = of_kind(ran, "blocks")
    regional = BLOCKS.format("for block in net.layers: block.compile(backend=BACKEND)")
    (size,) = operations(plain_graphs(notebook, regional)[0])
    assert f"20 blocks of `layers` have the same {size} operations" in finding.text


ROTATION = """
    def f(x, angle):
        x = x * 0.5
        {}
        return x.relu()
    torch.compile(f, backend=BACKEND)(torch.ones(8, 2), torch.ones(8))
"""


@pytest.mark.filterwarnings("ignore:.*complex")
@pytest.mark.parametrize(
    ("line", "severity"),
    [
        ("x = (torch.view_as_complex(x) * torch.polar(angle, angle)).real", "warning"),
        ("x = x[:, 0] * angle.cos() - x[:, 1] * angle.sin()", None),
        ("x = x.cumsum(0)", "info"),
        ("x = x @ x.T", None),
    ],
)
def test_a_fallback_is_told_where_the_generated_code_calls_aten(notebook, line, severity):
    ran = watched(notebook, ROTATION.format(line), "--no-build", "inductor")
    wrapper = "\n".join(each.text for each in ran.report.wrappers[0].lines)
    assert bool(re.search(r"= torch\.ops\.aten\.", wrapper)) is bool(severity)
    found = [(each.severity, each.location.text.strip()) for each in of_kind(ran, "fallback")]
    assert found == [(severity, line)] * bool(severity)


@pytest.mark.on_demand
def test_a_healthy_transformer_gets_no_warning(notebook):
    ran = notebook.jit(
        """
        layer = torch.nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        model = torch.nn.TransformerEncoder(layer, 18, enable_nested_tensor=False)
        model(torch.ones(2, 3, 8))
    """
    )
    assert {each.severity for each in ran.report.findings} == {"info"}
    assert torch.is_tensor(ran.value)


def test_the_rows_that_a_loops_header_takes_are_not_its_turns(notebook):
    notebook.run("rows = torch.randn(32, 4)")
    notebook.run("def products(a, b):\n    return [x.sin() * y for x, y in zip(a, b)]")
    ran = notebook.jit("y = products(rows, rows + 1)")
    assert "traced 32 times" in ran.said
    notebook.run("def lengths(a, b):\n    return [x[:1] * y.sum().item() for x, y in zip(a, b)]")
    assert "traced 64 times" not in notebook.jit("y = lengths(rows, rows + 1)").said
