"""What the text of notebooks 1 to 4 says. Each test is named after one claim."""

import torch

from course.lessons import graph_count, lines, operations, operators, plain_graphs, statements


def test_four_operations_become_a_library_call_and_one_loop(course):
    report = course["tour"].report("first-look")
    assert report.built
    assert operators(operations(report, "dynamo")) == ["matmul", "sigmoid", "mul", "sum"]
    assert operators(operations(report, "post_grad"))[0] == "mm"
    library, loop = report.kernels
    assert (library.kind, loop.kind) == ("extern", "cpp")
    assert any(3 in lines(report, line) for line in statements(loop, "exp("))
    (schedule,) = report.schedules
    stored = {report.node(node).target for each in schedule.buffers for node in each.nodes}
    assert stored == {"aten.mm.default", "aten.sum.dim_IntList"}
    assert course["tour"].cells["same-values"].outputs[0].data["text/plain"] == "True"


def test_a_print_makes_two_graphs_and_heads_the_findings(course):
    report = course["tour"].report("with-print")
    assert sum(graph.stage == "dynamo" for graph in report.graphs) == 2
    (found,) = report.breaks
    assert report.findings[0].item == found.id
    assert len(course["tour"].report("exercise").kernels) == 3


def test_the_loop_is_unrolled_and_the_branch_is_taken(course):
    report = course["tracing"].report("unrolling")
    nodes = operations(report, "dynamo")
    assert operators(node for node in nodes if 5 in lines(report, node)) == ["mul"] * 3
    assert operators(node for node in nodes if 7 in lines(report, node)) == ["add"] * 2


def test_each_call_has_a_copy_of_the_body_but_only_the_first_is_checked(course):
    report = course["tracing"].report("inlining")
    body = [node for node in operations(report, "dynamo") if 3 in lines(report, node)]
    assert operators(body) == ["mean", "sub"] * 3
    verdicts = "block (checked) centre (checked) centre (cached) centre (cached)"
    assert course["tracing"].printed("verdicts").split() == verdicts.split()


def test_closures_of_one_def_share_a_verdict(course):
    verdicts = course["tracing"].printed("closure-verdicts").splitlines()
    assert verdicts == ["scale (checked)", "scale (cached)", "halve (checked)"]


def test_a_break_turns_one_kernel_into_two(course):
    whole, split = map(course["graph_breaks"].report, ("whole", "split"))
    assert (len(whole.kernels), len(split.kernels)) == (1, 2)
    first, second = split.frames
    assert second.resumes == first.id
    assert [step.kind for step in first.bytecode.outline] == ["guards", "graph", "eager", "resume"]


def test_both_fixes_for_a_print_work(course):
    fixes = course["graph_breaks"].report("trying").findings[0].fixes
    assert [fix.outcome for fix in fixes] == ["works"] * 2
    assert all("2 graphs become 1, same values" in fix.effect for fix in fixes)


def test_each_side_of_a_branch_on_data_gets_a_graph(course):
    report = course["graph_breaks"].report("branch")
    assert len(report.breaks) == 1
    assert [frame.outcome for frame in report.frames] == ["compiled"] * 3
    assert operators(operations(report, "dynamo")) == ["sum", "gt", "tanh", "sigmoid"]


def test_a_break_in_a_loop_leaves_no_graph(course):
    report = course["graph_breaks"].report("loop")
    assert not report.graphs
    eager = [(each.first_line, each.last_line) for each in report.regions if each.mode == "eager"]
    assert (2, 6) in eager


def test_fullgraph_makes_a_break_an_error(course):
    assert course["graph_breaks"].printed("fullgraph").startswith("Refused: Data-dependent")


def test_four_calls_take_two_compiles(course):
    first, second = course["guards"].report("guards").frames
    assert (first.runs, second.runs) == (3, 1)
    (reason,) = second.recompile_reasons
    assert (reason.subject, reason.old, reason.new) == ("kind", "'relu'", "'tanh'")
    assert {"kind", "x"} <= {guard.subject for guard in first.guards}


def test_five_sizes_take_three_compiles(course):
    frames = course["guards"].report("shapes").frames
    assert [frame.runs for frame in frames] == [1, 3, 1]
    assert [value.subject for value in frames[1].dynamic] == ["x.size(0)"]
    assert any("2 <=" in reason.guard for reason in frames[2].recompile_reasons)


def test_plain_torch_makes_as_many_graphs(course):
    x = torch.rand(8, 32)
    for lesson, cell, function, calls in [
        ("graph_breaks", "split", "wave", [(x,)]),
        ("graph_breaks", "branch", "squash", [(x,), (-x,)]),
        ("graph_breaks", "loop", "settle", [(x,)]),
        ("guards", "guards", "activate", [(x, kind) for kind in ("relu", "tanh", "relu")]),
        ("guards", "shapes", "average", [(torch.rand(n, 32),) for n in (4, 8, 16, 100, 1)]),
    ]:
        graphs = plain_graphs(getattr(course[lesson].defined(cell), function), calls)
        assert len(graphs) == graph_count(course[lesson].report(cell)), cell


def test_starting_with_symbols_saves_one_compile(course):
    assert graph_count(course["guards"].report("dynamic-at-once")) == 2


def test_a_function_is_guarded_by_its_code_until_its_id_is_read(course):
    def by_identity(frame):
        return {guard.subject for guard in frame.guards if guard.kind == "ID_MATCH"}

    (shared,) = course["guards"].report("same-code").frames
    assert shared.runs == 3
    assert by_identity(shared) & {"act", "act.__code__"} == {"act.__code__"}
    frames = course["guards"].report("identity").frames
    if torch.__version__ < "2.13" and len(frames) == 1:  # The missing guard that the text warns of.
        assert frames[0].runs == 3
    else:
        assert len(frames) == 3
        assert all({"act", "act.__code__"} <= by_identity(frame) for frame in frames)


def test_a_changing_string_compiles_on_every_step_and_the_limit_is_eight(course):
    assert len(course["guards"].report("exercise").frames) == 6
    assert torch._dynamo.config.recompile_limit == 8
