"""An exported program in a report, held against the program itself."""

import gc
import importlib.util
import io
import linecache
import re
import weakref

import pytest
import torch
from support.exports import BATCH, Counting, Scaled, counting
from torch import nn
from torch.export import Dim, export

import jitscope
from jitscope.analysis.links import Descent, home

both_ways = pytest.mark.parametrize("strict", [False, True], ids=["plain", "strict"])


def written(report, node):
    """The user's expression that made it."""
    at = home(report, node)
    return at.text[at.span.column : at.span.end_column]


def operations(report, stage):
    graphs = (graph for graph in report.all_graphs() if graph.stage == stage)
    return [node for graph in graphs for node in graph.nodes if node.is_operation]


def made_by(report, stage):
    nodes = operations(report, stage)
    return {n.target.split(".")[1]: written(report, n) for n in nodes if "aten." in n.target}


def assert_shows(report, signature, program):
    (graph,) = [each for each in report.graphs if each.id == signature.graph]
    live = program.graph.nodes
    assert [(n.name, n.op) for n in graph.nodes] == [(n.name, n.op) for n in live]
    for ours, own in zip(graph.nodes, live, strict=True):
        assert [report.node(n).name for n in ours.inputs] == [n.name for n in own.all_input_nodes]
    specs = program.graph_signature
    for ours, own in (signature.inputs, specs.input_specs), (signature.outputs, specs.output_specs):
        expected = [(each.kind.name.lower(), each.arg.name, each.target or "") for each in own]
        assert [(each.kind, each.name, each.target) for each in ours] == expected
    ranges = {
        r.size: f"VR[{r.lower or '-int_oo'}, {r.upper or 'int_oo'}]" for r in signature.ranges
    }
    assert ranges == {str(size): str(each) for size, each in program.range_constraints.items()}


def steady(program):
    return re.sub(r"<eval_with_key>\.\d+|line \d+|:\d+ in", "", str(program))


@both_ways
def test_both_stages_are_those_of_a_plain_run_and_lead_to_their_expressions(strict, tmp_path):
    with jitscope.capture() as run:
        watched = counting(strict=strict)
        watched_decomposed = watched.run_decompositions()
    plain = counting(strict=strict)
    decomposed = plain.run_decompositions()
    assert (steady(watched), steady(watched_decomposed)) == (steady(plain), steady(decomposed))

    report = run.report
    (frame,), (found,) = report.frames, report.exports
    assert (frame.owner, frame.exported, found.strict) == ("Counting", True, strict)
    assert [graph.stage for graph in report.graphs] == ["export", "decomposed"]
    assert_shows(report, found.signatures[0], plain)
    assert_shows(report, found.signatures[1], decomposed)

    expected = {"cos": "x.cos()", "sigmoid": "h.sigmoid()", "tanh": "offset.tanh()"}
    assert made_by(report, "export").items() >= expected.items()
    assert made_by(report, "decomposed").items() >= expected.items()
    assert all(node.stacks for node in operations(report, "export"))
    (linear,) = [node for node in operations(report, "export") if "linear" in node.target]
    became = {report.node(each).target for each in Descent(report).became(linear.id)}
    assert {"aten.addmm.default", "aten.permute.default"} < became
    assert (linear.module, linear.module_class) == ("linear", "Linear")
    report.save(tmp_path / "saved.json")
    assert jitscope.load(tmp_path / "saved.json").exports == report.exports


def test_what_is_written_in_place_is_what_torch_later_calls_a_mutation():
    class Writing(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.BatchNorm1d(3)

        def forward(self, viewed, copied, converted, quiet):
            with torch.no_grad():
                quiet.add_(1)
            viewed[0].view(-1).mul_(2)
            copied.t().reshape(-1).add_(1)
            converted.to(torch.float64).add_(1)
            return self.norm(copied)

    with jitscope.capture() as run:
        program = export(Writing(), tuple(torch.ones(2, 3) for _ in range(4)))
    inputs = run.report.exports[0].signatures[0].inputs
    signature = program.run_decompositions({}).graph_signature
    mutated = {*signature.user_inputs_to_mutate.values(), *signature.buffers_to_mutate.values()}
    assert {each.target or each.name for each in inputs if each.written_by} == mutated
    assert {"viewed", "quiet", "norm.running_mean"} < mutated


@both_ways
def test_control_flow_is_part_of_the_one_frame(strict):
    class Choosing(nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, lambda t: t.sin(), lambda t: t.cos(), (x,))

    with jitscope.capture() as run:
        export(Choosing(), (torch.ones(3),), strict=strict).run_decompositions({})
    report = run.report
    assert len(report.frames) == 1
    assert [each.kind for each in report.findings] == ["exported"]
    for stage in ("export", "decomposed"):
        assert made_by(report, stage).items() >= {("sin", "t.sin()"), ("cos", "t.cos()")}


@both_ways
def test_sizes_go_by_the_names_of_the_users_inputs(strict):
    class Nested(nn.Module):
        def forward(self, scale, batch, *, steps, mask):
            return batch["ids"][0].sum() * scale * steps + mask.sum()

    arguments, keywords = (2, {"ids": [torch.ones(6)]}), {"mask": torch.ones(7), "steps": 5}
    shapes = {"scale": None, "batch": {"ids": [{0: 2 * BATCH}]}}
    shapes |= {"steps": Dim.DYNAMIC, "mask": (Dim.AUTO,)}
    with jitscope.capture() as run:
        program = export(Nested(), arguments, keywords, dynamic_shapes=shapes, strict=strict)
    examples = {n.name: n.meta["val"] for n in program.graph.find_nodes(op="placeholder")}
    assert {each.subject: each.size for each in run.report.exports[0].dimensions} == {
        "batch['ids'][0].size(0)": str(examples["batch_ids_0"].shape[0]),
        "mask.size(0)": str(examples["mask"].shape[0]),
        "steps": str(examples["steps"]),
    }
    labels = [node.label for node in run.report.graphs[0].nodes if node.op == "placeholder"]
    assert labels == ["scale", "batch['ids'][0]", "mask", "steps"]


def test_a_second_use_of_a_program_has_a_frame_of_its_own():
    with jitscope.capture() as run:
        program = counting()
        kept, core = program.run_decompositions({}), program.run_decompositions()
    report = run.report
    first, second = report.exports
    assert second.continues == first.frame
    assert_shows(report, first.signatures[1], kept)
    assert_shows(report, second.signatures[1], core)
    own = {node.id for g in report.all_graphs() if g.frame == second.frame for node in g.nodes}
    assert all(set(Descent(report).came_from(node)) <= own for node in own)
    assert all(report.node(n).stacks for n in own if report.node(n).is_operation)


def test_explore_shows_a_program_and_runs_it_only_with_arguments():
    program, x = counting(), torch.ones(3, 16)
    report = jitscope.explore(program)
    assert program.state_dict["calls"].sum() == 0
    assert_shows(report, report.exports[0].signatures[0], program)
    assert report.frames[0].owner == "Counting"
    (tanh,) = [node for node in operations(report, "export") if "tanh" in node.target]
    assert "offset.tanh()" in home(report, tanh).text
    assert [link.kind for link in tanh.links] == ["stack_trace"]
    assert [(each.subjects, each.upper) for each in report.symbols] == [(("x.size(0)",), "64")]
    run = jitscope.capture()
    run.explore(export(Scaled(), (x,)), x)
    assert torch.equal(run.result, Scaled()(x))


@pytest.mark.parametrize("now", [None, "x = 1\n" * 9], ids=["gone", "changed"])
def test_a_loaded_program_keeps_its_own_lines_if_its_file_does_not(tmp_path, now):
    path, saved = tmp_path / "net.py", io.BytesIO()
    path.write_text(
        "import torch\nclass Net(torch.nn.Module):\n def forward(self, x):\n  return x.exp()\n"
    )
    spec = importlib.util.spec_from_file_location("net", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    torch.export.save(export(module.Net(), (torch.ones(2),)), saved)
    path.unlink() if now is None else path.write_text(now)
    linecache.checkcache(str(path))
    saved.seek(0)
    report = jitscope.explore(torch.export.load(saved))
    at = home(report, operations(report, "export")[0])
    assert (at.line, at.text) == (4, "return x.exp()")
    (file,) = [each for each in report.files if each.name == at.file]
    assert file.name.endswith("net.py (as exported)")
    assert [each.lines for each in file.excerpts] == [("return x.exp()",)]


def test_two_exports_are_compared_by_their_graphs():
    before, after = (
        jitscope.explore(export(m, (torch.ones(2, 16),))) for m in (Scaled(), Counting())
    )
    told = str(jitscope.diff(before, after))
    assert "Exported graph" in told and "getitem" in told


def test_a_report_keeps_neither_the_model_nor_a_redacted_string():
    class Told(nn.Module):
        def forward(self, x, word):
            return x + len(word), "hunter3"

    model = Told()
    with jitscope.capture(redact=True) as run:
        export(model, (torch.ones(2), "hunter2"))
    assert not re.search("hunter[23]", repr(run.report.exports) + repr(run.report.graphs))
    held = weakref.ref(model)
    del model
    gc.collect()
    assert held() is None


@pytest.mark.on_demand
@both_ways
def test_each_operation_of_a_real_model_has_its_line_and_module(strict):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=64, num_hidden_layers=2, use_cache=False, **sizes)
    model, ids = transformers.LlamaForCausalLM(config), torch.ones(2, 8, dtype=torch.long)
    options = {"dynamic_shapes": ({0: Dim.AUTO, 1: Dim.AUTO},), "strict": strict}
    with jitscope.capture() as run:
        export(model, (ids,), **options)
    report = run.report
    assert_shows(report, report.exports[0].signatures[0], export(model, (ids,), **options))
    modules = dict(model.named_modules())
    for node in operations(report, "export"):
        assert "transformers" in home(report, node).file
        assert not node.module or type(modules[node.module]).__name__ == node.module_class
