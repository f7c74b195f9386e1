"""What the text of notebooks 5 to 9 says. Each test is named after one claim."""

import re

import pytest

from course.lessons import activations, lines, operations, operators, statements
from jitscope.report.frames import walk_calls

KIB = 1024


def test_softmax_and_gelu_are_spelled_out(course):
    report = course["passes"].report("decomposition")
    assert len(operations(report, "dynamo")) == 2
    nodes = operations(report, "post_grad")
    softmax = [node for node in nodes if lines(report, node) == {3}]
    assert operators(softmax) == ["amax", "sub", "exp", "sum", "div"]
    (erf,) = (node for node in nodes if node.name == "erf")
    assert lines(report, erf) == {2}
    chain = course["passes"].printed("chain").splitlines()
    assert chain[-2].startswith("  from ")
    assert chain[-1] == "  written as: h = F.gelu(x)"


def test_a_pattern_makes_one_node_of_two_lines(course):
    report = course["passes"].report("pattern")
    (node,) = operations(report, "post_grad")
    assert operators([node]) == ["addmm"]
    assert {3, 4} <= lines(report, node)
    assert any(edit.pattern for _, edit in report.history(node))


def test_four_of_five_lines_need_no_code(course):
    report = course["passes"].report("vanishing")
    causes = [[each.cause for each in report.why_no_kernel(line)] for line in range(3, 7)]
    assert causes == [["unused"], ["no_op"], ["view"], ["folded"]]
    assert 7 in lines(report, report.kernels[0])


def test_matched_attention_reaches_all_three_lines(course):
    report = course["passes"].report("solved")
    (kernel,) = report.kernels
    assert {3, 4, 5} <= lines(report, kernel)


def test_cos_is_the_gradient_of_line_2(course):
    report = course["backward"].report("gradient")
    (cos,) = (node for node in operations(report, "aot", "joint") if node.name == "cos")
    assert lines(report, cos) == {2}
    assert "gradient" in [link.kind for link in cos.links]
    assert [kernel.phase for kernel in report.kernels] == ["forward", "backward"]


def test_sines_are_recomputed_where_eager_mode_saves_them(course):
    assert "saves 3 tensors" in course["backward"].printed("eager-saves")
    report = course["backward"].report("recompute")
    (partition,) = report.partitions
    assert [saved.kind for saved in partition.saved] == ["input"]
    assert operators(map(report.node, partition.recomputed)) == ["sin", "sin"]
    assert sum(kernel.phase == "backward" for kernel in report.kernels) == 1


def test_both_wide_tensors_are_saved(course):
    saved = sorted(course["backward"].printed("saved").splitlines())
    assert saved == ["256 KiB: active = F.gelu(hidden)", "256 KiB: hidden = x @ w1"]


def test_checkpoints_trade_memory_for_a_product_in_each_layer(course):
    before, after = map(course["backward"].report, ("exercise", "solved"))
    assert sum(saved.bytes for saved in activations(before)) > 1000 * KIB
    assert [saved.bytes for saved in activations(after)] == [64 * KIB]
    assert operators(map(after.node, after.partitions[0].recomputed)).count("mm") == 2


def test_the_chain_loads_once_and_stores_twice(course):
    report = course["fusion"].report("chain")
    assert len(operations(report, "dynamo")) == 4
    assert "moves 12 MiB" in course["fusion"].printed("traffic")
    (kernel,) = report.kernels
    assert (len(statements(kernel, "loadu(")), len(statements(kernel, ".store("))) == (1, 2)
    assert report.timings


def test_five_nodes_become_two_operations_and_then_one_loop(course):
    report = course["fusion"].report("scheduler")
    assert len(operations(report, "post_grad")) == 5
    (schedule,) = report.schedules
    assert [each.kind for each in schedule.operations] == ["reduction"] * 2
    assert len(schedule.groups) == 1


def test_the_three_obstacles_to_fusion(course):
    report = course["fusion"].report("obstacles")
    verdicts = [report.why_not_fused(*pair).verdict for pair in [(3, 4), (3, 5), (5, 6)]]
    assert verdicts == ["extern", "between", "refused"]
    assert {5, 6} <= lines(report, report.kernels[-1])


def triton_kernel(report):
    (kernel,) = (kernel for kernel in report.kernels if kernel.kind == "triton")
    return kernel


def instructions(report, line):
    sass = triton_kernel(report).stages["sass"]
    return "\n".join(each.text for each in sass if line in lines(report, each))


def test_a_loopless_program_goes_five_steps_down(course):
    report = course["triton"].report("stages")
    kernel = triton_kernel(report)
    assert kernel.target == "sm_90"
    assert statements(kernel, "tl.program_id") and not statements(kernel, "for ")
    assert list(kernel.stages) == ["ttir", "ttgir", "llir", "ptx", "sass"]
    exponential, affine = instructions(report, 3), instructions(report, 4)
    assert "LDG" in exponential and "MUFU.EX2" in exponential
    assert "STG" in affine and "FFMA" in affine
    assert "FADD" not in affine and "FMUL" not in affine
    assert "MUFU.EX2" in course["triton"].printed("instructions")


def test_a_sum_shuffles_between_threads(course):
    total = instructions(course["triton"].report("reduction"), 4)
    assert "SHFL" in total and "FADD" in total


@pytest.mark.on_demand
def test_the_same_python_ends_in_amds_machine_code(course):
    assert triton_kernel(course["triton"].report("amd")).stages["amdgcn"]


def test_a_float64_input_brings_double_precision_instructions(course):
    sass = triton_kernel(course["triton"].report("exercise")).stages["sass"]
    assert all(any(name in line.text for line in sass) for name in ("DFMA", "DMUL"))


def test_a_training_step_is_one_graph_around_library_calls(course):
    report = course["transformer"].report("training")
    (frame,) = report.frames
    assert not report.breaks
    linear = [c for c in walk_calls(frame.calls) if (c.owner, c.function) == ("Linear", "forward")]
    assert [call.cached for call in linear] == [False] + [True] * 4
    assert sum(g.kind == "TENSOR_MATCH" and "weight" in g.subject for g in frame.guards) == 8
    library = " ".join(kernel.name for kernel in report.kernels if kernel.kind == "extern")
    assert "addmm" in library and "attention" in library


def test_the_widest_activations_are_around_gelu_and_the_logits(course):
    report = course["transformer"].report("training")
    most = max(saved.bytes for saved in activations(report))
    widest = [report.node(saved.owner) for saved in activations(report) if saved.bytes == most]
    sources = [" ".join(at.text for at in report.sources(node)) for node in widest]
    assert sorted("gelu" in text for text in sources) == [False, True, True]
    assert any("self.head" in text for text in sources)


def test_the_backward_is_compiled_apart_and_tracing_is_the_lesser_part(course):
    report = course["transformer"].report("training")
    assert sum(bar.depth == 0 for bar in report.timeline) == 2
    tracing = sum(bar.seconds for bar in report.timeline if bar.activity == "tracing")
    assert 0 < tracing < report.seconds / 2


def test_the_graph_grows_with_depth(course):
    one, four = map(int, re.findall(r"(\d+) nodes", course["transformer"].printed("growth")))
    assert 3 * one < four < 4 * one
