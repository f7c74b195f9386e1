"""What the text of notebooks 10 and 14 says. Each test is named after one claim."""

import pytest
import torch
import torch.fx.experimental._config
from support.advice import applied

from course.lessons import graph_count, operations, operators, plain_graphs, statements


def rows(*lengths):
    return [(torch.randn(length, 32),) for length in lengths]


def lengths_of(report):
    return [symbol for symbol in report.symbols if "h.size(0)" in symbol.subjects]


def test_arithmetic_on_a_size_keeps_one_graph(course):
    lesson = course["dynamic_shapes"]
    report = lesson.report("symbols")
    assert [frame.runs for frame in report.frames] == [3]
    assert len(report.symbols) == 2
    assert len(plain_graphs(lesson.defined("symbols").pool, rows(5, 9, 300), dynamic=True)) == 1
    loops = " ".join(line.text for line in statements(report.kernels[0], "for("))
    assert "ks0" in loops and "ks1" in loops


def test_a_branch_on_a_size_splits_its_range_and_breaks_nothing(course):
    lesson = course["dynamic_shapes"]
    report = lesson.report("branch")
    assert not report.breaks
    assert [(each.lower, each.upper) for each in lengths_of(report)] == [("2", "16"), ("17", None)]
    recent = lesson.defined("branch").recent
    assert len(plain_graphs(recent, rows(5, 16, 17, 300), dynamic=True)) == graph_count(report) == 2


def test_range_makes_a_size_constant_and_arange_does_not(course):
    lesson = course["dynamic_shapes"]
    became = [(each.becomes, each.location.line) for each in lengths_of(lesson.report("constant"))]
    assert became == [("5", 3), ("9", 3), ("12", 3)]
    positioned = lesson.defined("constant").positioned
    assert len(plain_graphs(positioned, rows(5, 9, 12), dynamic=True)) == 3
    assert graph_count(lesson.report("arange")) == 1


def test_mark_dynamic_makes_that_an_error(course):
    h = torch.randn(5, 32)
    torch._dynamo.mark_dynamic(h, 0)
    with pytest.raises(Exception, match="Constraints violated"):
        plain_graphs(course["dynamic_shapes"].defined("constant").positioned, [(h,)])


def test_a_square_input_costs_a_compile_that_the_advice_saves(course):
    lesson = course["dynamic_shapes"]
    pool, report = lesson.defined("symbols").pool, lesson.report("duck")
    assert len(plain_graphs(pool, rows(32, 9), dynamic=True)) == graph_count(report) == 2
    (fix,) = report.findings[0].fixes
    assert fix.triable
    with torch.fx.experimental._config.patch(use_duck_shape=True), applied(fix.code):
        assert len(plain_graphs(pool, rows(32, 9), dynamic=True)) == 1


def test_an_unbacked_size_has_a_range_but_no_answer(course):
    (symbol,) = course["dynamic_shapes"].report("unbacked").symbols
    assert (symbol.name, symbol.lower, symbol.upper) == ("u0", "0", "160")
    assert symbol.location.line == 3
    with pytest.raises(Exception, match=r"data-dependent"):
        plain_graphs(lambda h: h if h[h > 0].shape[0] > 3 else -h, rows(5), fullgraph=True)


def test_the_exercise_is_blamed_on_its_loop(course):
    assert "the constant 3 at In [" in course["dynamic_shapes"].printed("check")


def test_a_program_takes_its_weights_and_only_the_examples_sizes(course):
    (found,) = course["export"].report("static").exports
    kinds = [each.kind for each in found.signatures[0].inputs]
    assert kinds == ["parameter", "parameter", "user_input"]
    assert course["export"].printed("other-batch").startswith("Refused: ")
    assert "8" in course["export"].printed("other-batch")


def test_a_dim_admits_other_batches_and_linear_decomposes(course):
    report = course["export"].report("dynamic")
    assert [each.upper for each in report.exports[0].signatures[0].ranges] == ["64"]
    assert operators(operations(report, "export"))[0] == "linear"
    assert operators(operations(report, "decomposed"))[:2] == ["permute", "addmm"]
    assert course["export"].printed("dynamic") == "torch.Size([3, 4])\n"


def test_len_breaks_the_promise_and_the_offered_edit_keeps_it(course):
    lesson = course["export"]
    assert "Constraints violated (batch)" in lesson.printed("specialised")
    finding = lesson.report("specialised").findings[0]
    assert finding.location.line == 4 and "the constant 8" in finding.text
    assert finding.fixes[0].edit.strip() in lesson.cells["shape"].source
    assert not lesson.printed("shape")


def test_an_automatic_dim_becomes_constant_in_silence(course):
    lesson = course["export"]
    assert not lesson.printed("auto")
    assert "specialised" in [finding.kind for finding in lesson.report("auto").findings]
    model, sizes = lesson.defined("specialised").Flatten(), ({0: torch.export.Dim.AUTO},)
    program = torch.export.export(model, (torch.randn(8, 16),), dynamic_shapes=sizes)
    with pytest.raises(Exception, match="8"):
        program.module()(torch.randn(3, 16))


def test_cond_ships_both_sides(course):
    (graph,) = course["export"].report("cond").graphs
    assert len(graph.subgraphs) == 2
    assert course["export"].printed("shipping").split() == ["True", "True"]


def test_the_findings_name_both_obstacles(course):
    findings = course["export"].report("exercise").findings
    assert {finding.location.line for finding in findings if finding.location} == {4, 6}
    assert "`peak > 1`" in course["export"].printed("check")
