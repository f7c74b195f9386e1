"""What the text of notebooks 11 and 12 says. Each test is named after one claim."""

import re

import pytest
import torch

from course.lessons import lines, operations, operators, statements

REGISTERS = {8: "ymm", 16: "zmm"}
# No suffix is this machine's own instruction set.
each_isa = pytest.mark.parametrize(
    "isa", ["", *(pytest.param(isa, marks=pytest.mark.on_demand) for isa in ("-avx2", "-avx512"))]
)


def test_the_compiled_side_rounds_once_and_is_nearer_the_truth(course):
    lesson = course["wrong_numbers"]
    report, said = lesson.report("rounding"), lesson.printed("referee")
    assert [checked.verdict for checked in report.numbers] == ["rounding"]
    eager, compiled = map(float, re.findall(r"off by (\S+)", said))
    assert "allclose: False" in said and compiled < eager
    assert len(statements(report.kernels[0], "convert<at::BFloat16")) == 1


def test_the_cast_is_in_every_graph_and_not_in_the_kernel(course):
    lesson = course["wrong_numbers"]
    report = lesson.report("cast")
    assert lesson.printed("cast") == "tensor(0.)\n"
    assert lesson.defined("cast").storage_error(torch.randn(64, 256)) > 0
    (checked,) = report.numbers
    assert (checked.fault.stage, checked.fault.cause) == ("generated", "dropped_cast")
    assert report.findings[0].location.line == 3
    for graph in report.graphs:
        assert any(3 in lines(report, node) for node in graph.nodes if node.op.startswith("call"))
    assert any(re.search(r"(tmp\d+) - \1\b", line.text) for line in report.kernels[0].lines)


def test_emulation_brings_the_cast_back(course):
    lesson = course["wrong_numbers"]
    assert "emulate_precision_casts" in lesson.report("cast").findings[0].advice
    assert [checked.verdict for checked in lesson.report("emulated").numbers] == ["close"]
    assert lesson.printed("emulated") == "tensor(0.0010)\n"


def test_eager_mode_has_the_same_nan_until_the_input_is_guarded(course):
    lesson = course["wrong_numbers"]
    (checked,) = lesson.report("nan").numbers
    assert (checked.nan.side, checked.nan.place.operator) == ("both", "aten.sqrt.default")
    v = torch.tensor([4.0, 1.0, -1.0], requires_grad=True)
    lesson.defined("nan").safe_root(v).sum().backward()
    assert v.grad[-1].isnan() and lesson.printed("nan") == f"{v.grad}\n"
    assert any("No kernel was built" in each.advice for each in lesson.report("nan").findings)
    assert lesson.report("clamped").numbers[0].nan is None
    assert "nan" not in lesson.printed("clamped")


def test_aot_autograd_removes_an_operator_that_promises_to_do_nothing(course):
    report = course["wrong_numbers"].report("exercise")
    assert any("course.clip" in node.target for node in operations(report, "dynamo"))
    assert operators(operations(report, "aot")) == ["mul", "add"]
    (checked,) = report.numbers
    assert next(rung.stage for rung in checked.rungs if rung.verdict == "differs") == "aot"
    assert "never clips" in course["wrong_numbers"].printed("check")


def hot_loop(course, cell, isa):
    """The loop, its instructions, and those after it. A target's kernel comes last."""
    report = course["assembly"].report(cell + isa)
    kernel = report.kernels[-1]
    assert kernel.build.isa.lower().replace("-", "").startswith(isa[1:])
    (loop,) = (each for each in kernel.loops if each.is_hot)
    (machine,) = (each for each in kernel.listings[0].loops if each.source == loop.line)
    ((first, last),) = machine.spans
    listing = [(line.text, lines(report, line)) for line in kernel.stages["asm"]]
    return loop, listing[first : last + 1], listing[:first] + listing[last + 1 :]


def named(listing, opcode):
    return [(text, origin) for text, origin in listing if text.split()[0] == opcode]


@each_isa
def test_the_hot_loop_takes_a_root_multiplies_and_stores_once(course, isa):
    loop, hot, rest = hot_loop(course, "vector", isa)
    ((root, root_lines),), ((_, product_lines),) = named(hot, "vsqrtps"), named(hot, "vmulps")
    assert REGISTERS[loop.width] in root
    assert 3 in root_lines and 4 in product_lines
    assert [text.split()[0] for text, _ in hot if re.search(r"\],", text)] == ["vmovups"]
    assert all(not origin for _, origin in named(hot, "cmp") + named(hot, "add"))
    assert loop.tail == "masked" and named(rest, "vsqrtps")
    assert "vsqrtps" in course["assembly"].printed("hot-loop")


@each_isa
def test_int16_makes_the_loop_scalar(course, isa):
    loop, hot, _ = hot_loop(course, "scalar", isa)
    assert (loop.width, loop.runs) == (1, 1003) and "int16" in loop.why_scalar
    ((product, _),) = named(hot, "vmulss")
    assert "xmm" in product and not named(hot, "vmulps")


@each_isa
def test_a_power_is_a_call_and_a_root_is_an_instruction(course, isa):
    loop, hot, _ = hot_loop(course, "exercise", isa)
    assert loop.width > 1 and "pow" in named(hot, "call")[0][0]
    _, hot, _ = hot_loop(course, "solved", isa)
    assert named(hot, "vsqrtps") and not named(hot, "call")
