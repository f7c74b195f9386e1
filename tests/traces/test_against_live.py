"""The oracle for a log is a live capture of the same program."""

import subprocess
import sys

import pytest
import torch
from support.logs import JOB, job_log, line_of, without

import jitscope

MAPPINGS = '"name": "inductor_provenance'


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """In a process of its own, as the log's: torch 2.11 makes some guards only once in each."""
    path = tmp_path_factory.mktemp("live") / "report.json"
    command = [sys.executable, "-m", "jitscope", "run", "--no-build", "--backward", "--save", path]
    subprocess.run([*command, JOB], check=True, capture_output=True)
    return jitscope.load(path)


def frames(report):
    """Torch gives no compile id to a frame that it does not try."""
    return [frame for frame in report.frames if frame.skip_cause != "no_tensors"]


def lines(report, item):
    return {at.line for at in report.sources(item) if at.file.endswith("logged_job.py")}


def both(view, *reports):
    return [view(report) for report in reports]


def test_the_frames_and_their_outcomes_are_the_same(logged, live):
    def view(report):
        return [(f.function, f.outcome, f.skip_cause, bool(f.resumed_at)) for f in frames(report)]

    assert view(logged) == view(live)
    assert {frame.outcome for frame in logged.frames} == {"compiled", "skipped", "limit", "failed"}
    assert logged.torch_version == torch.__version__
    assert not logged.logs[0].losses
    assert not logged.partial


def test_the_breaks_are_the_same(logged, live):
    def view(report):
        return [(b.location.line, b.category, b.count, b.effect, b.callee) for b in report.breaks]

    assert view(logged) == view(live)
    assert {each.effect for each in logged.breaks} == {"resumed", "frame_skipped", "error"}


def test_the_recompiles_have_the_same_reasons_and_nearest_entries(logged, live):
    def view(report):
        places = {frame.id: place for place, frame in enumerate(frames(report))}
        return [
            (
                {(r.aspect, r.old, r.new) for r in f.recompile_reasons},
                places.get(f.compared_with),
                len(f.dynamic),
            )
            for f in frames(report)
            if f.outcome == "compiled"
        ]

    assert view(logged) == view(live)
    aspects = {r.aspect for frame in logged.frames for r in frame.recompile_reasons}
    assert aspects == {"size", "int", "value", "dtype", "stride"}


def test_the_guards_are_the_same(logged, live):
    def view(report):
        return [
            {(g.kind, g.subject, g.location and g.location.line) for g in f.guards if not g.routine}
            for f in frames(report)
            if f.function in ("branching", "labelled", "pinned") and not f.resumed_at
        ]

    assert view(logged) == view(live)


def test_each_stage_has_the_same_nodes(logged, live):
    def nodes(graph, report):
        return [
            (n.name, n.op, n.target, [report.node(i).name for i in n.inputs])
            for n in graph.nodes
            if n.op != "output"
        ] + [nodes(each, report) for each in graph.subgraphs]

    def view(report):
        graphs = sorted(report.graphs, key=lambda graph: (graph.frame, graph.stage, graph.phase))
        return [(graph.stage, graph.phase, nodes(graph, report)) for graph in graphs]

    assert view(logged) == view(live)


def test_values_and_lines_of_nodes_are_the_same(logged, live):
    def view(report):
        graphs = sorted(report.graphs, key=lambda graph: (graph.frame, graph.stage, graph.phase))
        nodes = [node for graph in graphs for node in graph.nodes if node.is_operation]
        return [(n.values, n.stacks and report.stack(n.stacks[0])[-1].line) for n in nodes], nodes

    pairs = list(zip(view(logged)[0], *view(live), strict=True))
    for (values, line), (true_values, _), node in pairs:
        assert values in (true_values, ())
        assert not line or line in {at.line for at in live.sources(node)}
    assert sum(bool(values and line) for (values, line), _, _ in pairs) > 0.8 * len(pairs)


@pytest.mark.parametrize("has_mappings", [True, False])
def test_the_kernels_are_the_same_and_no_link_is_false(opened, live, has_mappings):
    report = opened(job_log() if has_mappings else without(job_log(), MAPPINGS))
    assert [(k.name, k.kind, k.phase) for k in report.kernels] == [
        (k.name, k.kind, k.phase) for k in live.kernels
    ]
    for ours, true in zip(report.kernels, live.kernels, strict=True):
        assert [line.text for line in ours.lines] == [line.text for line in true.lines]
        assert lines(report, ours) <= lines(live, true)
        is_recorded = has_mappings and ours.phase == "forward"  # Torch maps no backward.
        assert bool(ours.derived) == (bool(ours.nodes) and not is_recorded)
        assert {report.node(n).name for n in ours.nodes} <= {live.node(n).name for n in true.nodes}
        if has_mappings or ours.phase == "forward":
            assert lines(report, ours) == lines(live, true)
    assert [
        [line.text for line in each.lines if "#" not in line.text] for each in report.wrappers
    ] == [[line.text for line in each.lines if "#" not in line.text] for each in live.wrappers]


@pytest.mark.parametrize("has_mappings", [True, False])
def test_a_line_is_followed_through_every_stage_by_links_that_say_how(opened, has_mappings):
    report = opened(job_log() if has_mappings else without(job_log(), MAPPINGS))
    graphs = {node.id: graph for graph in report.graphs for node in graph.nodes}
    post_grad = next(graph for graph in report.graphs if graph.stage == "post_grad")
    node, path = next(node for node in post_grad.nodes if "sin" in node.target), []
    while node.links:
        (link,) = node.links
        (node,) = map(report.node, link.nodes)
        path.append((link.kind, graphs[node.id].stage))
    traced = "from_node" if has_mappings else "stack_trace"
    assert path == [*[("same_name", "aot")] * 2, (traced, "pre_grad"), ("same_name", "dynamo")]
    assert lines(report, node) == {line_of("hidden.sin()")}


def test_the_symbols_are_the_same(logged, live):
    def view(report):
        (frame,) = (each for each in report.frames if each.function == "pinned")
        own = [each for each in report.symbols if each.frame == frame.id]
        return sorted(
            (
                s.subjects,
                s.example,
                s.becomes,
                s.replaced_at and report.stack(s.replaced_at)[-1].line,
            )
            for s in own
        )

    assert view(logged) == view(live)
    conditions = [each for symbol in logged.symbols for each in symbol.conditions]
    (above,) = (each for each in conditions if each.text.endswith("> 2"))
    assert logged.stack(above.stack)[-1].line == line_of("x.shape[0] > 2")


def test_the_advice_is_the_same(logged, live):
    def view(report):
        kinds = ("break", "failed", "recompile", "limit")
        found = (each for each in report.findings if each.kind in kinds)
        return sorted((f.kind, f.severity, f.advice) for f in found if "stack0" not in f.text)

    assert set(view(logged)) <= set(view(live))
    assert {kind for kind, *_ in view(logged)} == {"break", "failed", "recompile", "limit"}


def test_a_diff_of_the_two_finds_no_change(logged, live):
    assert not jitscope.diff(live, logged), str(jitscope.diff(live, logged))


def test_the_flame_chart_has_each_compile_and_adds_up_to_the_metrics(logged):
    roots = [bar for bar in logged.timeline if bar.activity == "frame" and not bar.depth]
    assert {bar.item for bar in roots} >= {f.id for f in logged.frames if f.outcome == "compiled"}
    assert sum(bar.seconds for bar in roots) == pytest.approx(logged.seconds, rel=0.2)
    assert {"tracing", "autograd", "codegen"} <= {bar.activity for bar in logged.timeline}
