"""Each fix for a graph break is followed, and plain torch must then make one graph."""

import json
import textwrap
from pathlib import Path

import pytest
import torch
from support.advice import applied, edited, plain_graphs, watched

from jitscope.analysis.breaks.kinds import DIAGNOSERS

PROGRAM = """
import copy, logging, random, time, warnings, zlib
import numpy as np, torch.nn.functional as F, torch.utils.collect_env as skipped
log, kept = logging.getLogger("example"), []
@torch.library.custom_op("advice::twice", mutates_args=())
def twice(v: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(np.partition(v.numpy(), 1))
twice.register_fake(torch.empty_like)
def f(v, ids, given):
    v = v.abs()
{}
    return v * 2
{}
"""
CALL = "torch.compile(f, backend=BACKEND)(torch.rand(4), torch.arange(4), {})"
WHERE = "v = torch.where(v.sum() > 0, -v, v)"
COND = "v = torch.cond(v.sum() > 0, lambda: -v, lambda: v + 0)"

# The lines that break, words of the finding, and for each fix that is only a sentence, what a user
# would write: the lines, or the lines and the call.
CASES = [
    ("print(v)", "`print()`", []),
    ("warnings.warn('old')", "`warn()`", []),
    ("log.debug('here')", "logging call", []),
    ("v = v / v.sum().item()", "into Python", []),
    ("kept.append(v.sum().item())", "into Python", ["kept.append(v.sum())"]),
    ("given = f'{v.sum().item():.1f}'", "no setting helps", ["given = v.sum()"]),
    ("if v.sum().item() > 0:\n    v = -v", "no capture setting", [WHERE]),
    ("v = v * ids.tolist()[1]", "`tolist()`", ["v = v * ids[1]"]),
    ("v = v / max(v.tolist())", "no setting helps", ["v = v / v.max()"]),
    ("if v.sum() > 0:\n    v = -v", "branch on a tensor", [COND]),
    ("v = v + 1 if v.sum() > 0 else -v  # a note", "branch on a tensor", []),
    ("if v.isnan().any() or given:\n    raise ValueError", "check of a tensor", []),
    (
        "v = v / max(v.sum(), v.mean())",
        "torch.maximum",
        [],
    ),
    (
        "while v.sum() > 1:\n    v = v / 2",
        "while_loop",
        ["(v,) = torch.while_loop(lambda v: v.sum() > 1, lambda v: (v / 2,), (v,))"],
    ),
    (
        "if random.random() < 0.5:\n    v = -v",
        "random number",
        [("if given:\n    v = -v", CALL.format("random.random() < 0.5"))],
    ),
    (
        "v = v * torch.equal(v, -v)",
        "Python `bool`",
        ["v = torch.where((v == -v).all(), v, 0)"],
    ),
    ("v = v / max(v.sum(), 1)", "clamp", ["v = v / v.sum().clamp(min=1)"]),
    ("v = v[: ids.max()].sum()", "slice", ["v = (v * (torch.arange(4) < ids.max())).sum()"]),
    (
        "v = sum(v for _ in range(ids.max()))",
        "no setting helps",
        [("v = sum(v for _ in range(given))", CALL.format(3))],
    ),
    ("v = (v - v.min().item()) / v.max().item()", "into Python", []),
    (
        "for _ in range(9):\n    if (v := v / 2).sum() < 1: break",
        "leave the loop to Python",
        ["(v,) = torch.while_loop(lambda v: v.sum() >= 1, lambda v: (v / 2,), (v,))"],
    ),
    ("v = F.one_hot(ids)", "num_classes", []),
    ("v = v[v > 0.5].sum()", "depends on the data", ["v = torch.where(v > 0.5, v, 0).sum()"]),
    ("v = ids.unique()", "depends on the data", []),
    ("v = v.repeat_interleave(ids * 0 + 1)", "output_size", []),
    (
        "v = F.gaussian_nll_loss(v, v, v.exp())",
        "inside torch",
        ["v = (0.5 * (v + (v - v) ** 2 / v.exp())).mean()"],
    ),
    (
        "v = v + zlib.crc32(b'a')",
        "written in C",
        [("v = v + given", CALL.format("zlib.crc32(b'a')")), "v = twice(v)"],
    ),
    (
        "v = v * len(skipped.get_platform())",
        "Dynamo skips",
        [("v = v * given", CALL.format("len(skipped.get_platform())"))],
    ),
    ("given = time.perf_counter()", "from outside", [("pass", f"time.time(); {CALL.format(0)}")]),
    (
        "v = v + torch.ones(4, requires_grad=True)",
        "collects gradients",
        [("v = v + given", CALL.format("torch.ones(4, requires_grad=True)"))],
    ),
    (
        "with torch.backends.cudnn.flags(enabled=False):\n    v = -v",
        "cannot enter",
        [("v = -v", f"with torch.backends.cudnn.flags(enabled=False): {CALL.format(0)}")],
    ),
    ("v = copy.deepcopy(v)", "clone", ["v = v.detach().clone()"]),
    (
        "v = torch.from_numpy(np.partition(v.numpy(), 1))",
        "NumPy",
        ["v = v.sort().values", "v = twice(v)"],
    ),
]


def program(lines, call=None):
    return PROGRAM.format(textwrap.indent(lines, "    "), call or CALL.format(0))


def is_whole(notebook, cell):
    graphs, breaks = plain_graphs(notebook, cell)
    return (len(graphs), breaks) == (1, 0)


@pytest.mark.parametrize(("broken", "words", "mended"), CASES, ids=[case[0] for case in CASES])
def test_each_fix_removes_the_break(notebook, broken, words, mended):
    cell = program(broken)
    ran = watched(notebook, cell)
    if not ran.report.breaks:
        assert is_whole(notebook, cell)
        pytest.skip("This torch traces it")
    finding = next(each for each in ran.report.findings if each.item == ran.report.breaks[0].id)
    assert finding.location.text.strip() in map(str.strip, broken.splitlines())
    assert words in f"{finding.text} {finding.advice}"
    assert finding.advice.endswith("Not tried.")
    assert not is_whole(notebook, cell)
    sentences = [fix for fix in finding.fixes if not (fix.code or fix.edit)]
    assert len(sentences) == len(mended)
    for written in mended:
        assert is_whole(notebook, program(*[written] if isinstance(written, str) else written))
    for fix in finding.fixes:
        with applied(fix.code):
            assert fix in sentences or is_whole(notebook, edited(cell, fix) if fix.edit else cell)


def test_the_types_with_advice_are_in_torchs_registry():
    registry = json.loads(
        (Path(torch._dynamo.__file__).parent / "graph_break_registry.json").read_text()
    )
    types = {each["Gb_type"] for entries in registry.values() for each in entries}
    for diagnoser in set(DIAGNOSERS.values()):
        names = {name for name, own in DIAGNOSERS.items() if own is diagnoser}
        assert names & types or torch.__version__ < "2.14"


def test_a_kind_with_no_advice_of_ours_has_torchs_words_marked_as_such(notebook):
    ran = watched(notebook, program("v.random_(3)"))
    (found,) = ran.report.breaks
    assert found.category not in DIAGNOSERS
    assert found.advice.startswith("Torch says")
    assert not ran.report.findings[0].fixes


def test_a_sparse_input_compiles_once_it_is_dense(notebook):
    cell = program("v = v + (given @ v)", CALL.format("torch.eye(4).to_sparse()"))
    assert "to_dense" in watched(notebook, cell).said
    assert is_whole(notebook, cell.replace("to_sparse()", "to_sparse().to_dense()"))


def test_an_operator_with_no_fake_compiles_once_it_has_one(notebook):
    cell = """
        library = torch.library.Library("advice_bare", "FRAGMENT")
        library.define("op(Tensor v) -> Tensor")
        library.impl("op", lambda v: v + 1, "CPU")
    """
    notebook.run(cell)
    call = (
        "torch.compile(lambda v: torch.ops.advice_bare.op(v) * 2, backend=BACKEND)(torch.ones(2))"
    )
    assert "register_fake" in watched(notebook, call).said
    notebook.run("torch.library.register_fake('advice_bare::op', lambda v: v.clone(), lib=library)")
    assert is_whole(notebook, call)


@pytest.mark.parametrize("line", ["v = off(v)", "torch._dynamo.graph_break()"])
def test_a_break_that_was_asked_for_needs_no_fix_unless_it_is_an_error(notebook, line):
    cell = f"off = torch.compiler.disable(lambda v: -v)\n{program(line)}"
    findings = watched(notebook, cell).report.findings
    assert {(each.severity, each.fixes) for each in findings} == {("info", ())}
    strict = cell.replace("BACKEND)", "BACKEND, fullgraph=True)")
    finding = watched(notebook, strict, fails=True).report.findings[0]
    assert finding.fixes[0].text.startswith("Remove")
    assert is_whole(
        notebook,
        strict.replace("torch.compiler.disable", "").replace("torch._dynamo.graph_break()", "pass"),
    )


def lines_in(graphs):
    return {node.meta.get("stack_trace", "") for graph in graphs for node in graph.graph.nodes}


def test_the_lines_after_a_recurrent_layer_are_compiled_once_it_is_disabled(notebook):
    cell = """
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.gru = torch.nn.GRU(4, 4)
            @torch.compiler.disable
            def recur(self, x):
                return self.gru(x)
            def forward(self, x):
                x = x.exp()
                x, _ = self.{}(x)
                return x.erf()
        torch.compile(Net(), backend=BACKEND)(torch.ones(2, 4))
    """
    ran = watched(notebook, cell.format("gru"))
    assert "`Net.forward` (lines" in ran.said and "to 12) runs eagerly" in ran.said
    assert "torch.compiler.disable" in ran.said
    for name, is_compiled in (("gru", False), ("recur", True)):
        graphs, _ = plain_graphs(notebook, cell.format(name))
        assert any("erf" in line for line in lines_in(graphs)) is is_compiled


@pytest.mark.parametrize(
    ("call", "inside"),
    [("checkpoint(block, x, use_reentrant=False)", "checkpoint"), ("block(x)", None)],
)
def test_a_function_is_said_to_run_eagerly_only_if_none_of_it_is_in_a_graph(notebook, call, inside):
    cell = f"""
        from torch.utils.checkpoint import checkpoint
        def block(x):
            x = x.erf()
            print(end="")
            return x.erf()
        def f(x):
            return {call}.sum()
        torch.compile(f, backend=BACKEND)(torch.ones(2, requires_grad=True))
    """
    ran = watched(notebook, cell)
    graphs, _ = plain_graphs(notebook, cell)
    is_eager = not any("erf" in line for line in lines_in(graphs))
    assert is_eager is bool(inside)
    assert (
        "inside `checkpoint`" in ran.said and "all of `block` (lines 3 to 6)" in ran.said
    ) is is_eager
    assert ({4, 6} <= ran.lines("eager")) is is_eager


def test_a_scheduler_adds_nothing_to_fix(notebook):
    ran = watched(
        notebook,
        """
        weight = torch.nn.Parameter(torch.ones(2))
        weight.grad = torch.ones(2)
        optimizer = torch.optim.SGD([weight], lr=torch.tensor(0.1))
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        torch.compile(lambda: optimizer.step(), backend=BACKEND)()
    """,
    )
    assert {(each.severity, each.fixes) for each in ran.report.findings} == {("info", ())}


LIBRARY = """
import transformers
config = transformers.{kind}Config(
    num_hidden_layers=1, hidden_size=8, intermediate_size=8, num_attention_heads=2,
    num_key_value_heads=2, vocab_size=9, use_cache=False, {setting})
model = transformers.{kind}Model(config).eval()
with torch.no_grad():
    torch.compile(model, backend=BACKEND)(torch.ones(1, 4, dtype=torch.long))
"""


@pytest.mark.parametrize(
    ("kind", "setting", "module", "words", "mended"),
    [
        (
            "Llama",
            "rope_parameters=dict(rope_type='dynamic', factor=2.0, rope_theta=1e4)",
            "`model.rotary_emb`",
            "rope_type",
            "linear",
        ),
        (
            "Mixtral",
            "experts_implementation='eager'",
            "`model.layers.0.mlp.experts`",
            "experts_implementation",
            "batched_mm",
        ),
    ],
)
@pytest.mark.on_demand
def test_a_break_in_a_library_gets_fixes_that_need_no_edit(
    notebook, kind, setting, module, words, mended
):
    pytest.importorskip("transformers")
    cell = LIBRARY.format(kind=kind, setting=setting)
    finding = watched(notebook, cell).report.findings[0]
    assert module in finding.text
    assert "wrapper" not in finding.text
    assert not any(fix.edit for fix in finding.fixes)
    assert any(words in fix.text and mended in fix.text for fix in finding.fixes)
    assert is_whole(
        notebook, cell.replace("'dynamic'", repr(mended)).replace("'eager'", repr(mended))
    )


def test_a_backward_under_fullgraph_is_an_error_that_goes_with_the_option(notebook):
    cell = """
        step = lambda w: w.sin().sum().backward()
        torch.compile(step, backend=BACKEND, fullgraph=True)(torch.ones(2, requires_grad=True))
    """
    assert "without `fullgraph=True`" in watched(notebook, cell, fails=True).said
    assert plain_graphs(notebook, cell.replace("fullgraph=True", ""))[0]


def test_leaving_a_librarys_module_to_python_gives_fewer_breaks(notebook, monkeypatch):
    llama = pytest.importorskip("transformers.models.llama.modeling_llama")
    monkeypatch.setattr(llama.LlamaRotaryEmbedding, "forward", llama.LlamaRotaryEmbedding.forward)
    rope = "rope_parameters=dict(rope_type='dynamic', factor=2.0, rope_theta=1e4)"
    cell = LIBRARY.format(kind="Llama", setting=rope)
    before = watched(notebook, cell).report
    (fix,) = [each for each in before.findings[0].fixes if each.code]
    with applied(fix.code):
        assert len(watched(notebook, cell).report.breaks) < len(before.breaks)
