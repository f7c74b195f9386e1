"""The checks of notebooks 1 to 9, in their order. Each reads the student's report."""

import re
from collections.abc import Callable

import torch
from torch import Tensor

from exercises.reading import (
    compiles,
    operations,
    require_inductor,
    require_no_break,
    require_runs,
    require_work,
)
from exercises.verdict import attempt, exercise, require, require_same
from jitscope import Report

DOUBLE_ARITHMETIC = re.compile(r"\bD(ADD|MUL|FMA)\b")
PRODUCT = "matmul|mm$|linear|einsum"
RELU = "relu|clamp|clip|max|where|gt"


@exercise
def two_kernels(report: Report, result: object, expected: Tensor) -> str:
    require_same(result, expected)
    require_inductor(report)
    require_work(report, PRODUCT, "matrix product")
    require_work(report, RELU, "relu")
    require(
        len(report.kernels) <= 2,
        f"There are {len(report.kernels)} kernels. Look at the outlines in the Post-grad graph: "
        "what stands between the two loops? Could the scaling happen on its other side?",
    )
    return "The scaling and relu now share one loop."


@exercise
def small_graph(report: Report, result: object, expected: Tensor) -> str:
    require_same(result, expected)
    require_no_break(report, "The Breaks tab says why.")
    require_work(report, "norm|sqrt|pow", "norm")
    count = len(operations(report, "dynamo"))
    require(
        count <= 5,
        f"The graph has {count} operations. Click the lines of the loop to see who made them. "
        "With `dim` and `keepdim`, one call of `norm` can do all the rows.",
    )
    return f"Operations in the graph: {count}, for any number of rows."


@exercise
def unbroken_clip(report: Report, clip: Callable[[Tensor, float], Tensor]) -> str:
    require_no_break(
        report, "Could you always multiply, by a factor that is 1 for a small gradient?"
    )
    require_work(report, "norm|sqrt|pow", "norm")
    large, small = torch.tensor([3.0, 4.0]), torch.tensor([0.3, 0.4])
    for what, grad, expected in [
        ("A gradient over the limit", large, large * 0.4),
        ("A gradient under the limit", small, small),
        ("A gradient of zeros", torch.zeros(2), torch.zeros(2)),
    ]:
        require_same(attempt(clip, grad.clone(), 2.0, on=what.lower()), expected, what)
    return "One graph handles both cases."


@exercise
def few_compiles(report: Report, results: list[Tensor], expected: list[Tensor]) -> str:
    require(
        isinstance(results, list) and len(results) == len(expected),
        f"Keep all {len(expected)} steps in the list `results`.",
    )
    for number, (result, wanted) in enumerate(zip(results, expected, strict=True), 1):
        require_same(result, wanted, f"Step {number}")
    require(
        all(frame.outcome != "limit" for frame in report.frames),
        "Dynamo reached its recompile limit, and ran the rest eagerly. Lowering the limit hides "
        "the recompiles, but does not remove their cause.",
    )
    count = len(compiles(report))
    changing = {reason.subject for frame in report.frames for reason in frame.recompile_reasons}
    require(
        count <= 2,
        f"That took {count} compiles. The Recompiles tab shows what keeps changing: "
        f"{', '.join(sorted(changing)) or 'the function itself'}. "
        "How much of that does `step` really need?",
    )
    # The unscaled steps may need no operation, and so no graph.
    require_runs(report, 3, "warm-up steps")
    return f"Compiles for the {len(results)} steps: {count}."


@exercise
def matched_attention(report: Report, result: object, expected: Tensor) -> str:
    require_same(result, expected)
    require_inductor(report)
    require(
        not operations(report, "dynamo", "scaled_dot_product"),
        "Calling it yourself is the right thing in real code. Here, let the compiler find it.",
    )
    require(
        operations(report, "post_grad", "scaled_dot_product"),
        "The Post-grad graph still has separate products. Compare the nodes between them with "
        "those that `softmax` became at the top of this notebook.",
    )
    return "A pass recognised attention. Find it in the Passes tab."


@exercise
def little_saved(report: Report, result: object, expected: Tensor) -> str:
    require_same(result, expected)
    require_inductor(report)
    require(report.partitions, "There is no backward pass. The result has to keep its gradient.")
    forward = [graph for graph in report.graphs if (graph.stage, graph.phase) == ("aot", "forward")]
    products = sum(
        "mm" in node.target
        for graph in forward
        for node in graph.nodes
        if node.op.startswith("call")
    )
    require(products >= 4, "Only a part of the two layers was compiled. Keep both in the cell.")
    saved = (each for partition in report.partitions for each in partition.saved)
    held = sum(each.bytes or 0 for each in saved if each.kind == "activation") / 1024
    require(
        held <= 64,
        f"The forward still holds {held:,.0f} KiB. The Autograd tab shows which lines made "
        "those tensors. Is each of them inside a `checkpoint`?",
    )
    return f"The forward holds {held:,.0f} KiB."


@exercise
def one_loop(report: Report, result: object, expected: Tensor) -> str:
    require_same(result, expected)
    require_inductor(report)
    require(
        all(kernel.kind != "extern" for kernel in report.kernels),
        "There is still a library call, and nothing fuses across one. What does a product with "
        "a diagonal matrix do to a single element?",
    )
    require_work(report, RELU, "relu")
    require_work(report, "tanh", "tanh")
    loops = sum(len(schedule.groups) for schedule in report.schedules)
    require(loops == 1, f"There are {loops} loops. Ask the Fusion tab why they were not fused.")
    return "It reads x once and writes y once."


@exercise
def single_precision(report: Report, result: object, expected: Tensor) -> str:
    require_same(result, expected)
    lines = [line for kernel in report.kernels for line in kernel.stages.get("sass", ())]
    require(lines, "There is no SASS to look at. Keep `--target h100 --asm` on the %%jit line.")
    require_work(report, "sigmoid|exp", "sigmoid")
    doubles = sum(bool(DOUBLE_ARITHMETIC.search(line.text)) for line in lines)
    require(
        not doubles,
        f"{doubles} instructions do arithmetic in double precision. Follow the dtypes on the "
        "graph's nodes upwards: where does `f64` come in?",
    )
    return "All the arithmetic is in single precision."


@exercise
def one_block(report: Report, result: object, expected: Tensor) -> str:
    require_same(result, expected)
    blocks = len(operations(report, "dynamo", "scaled_dot_product"))
    require_work(report, "scaled_dot_product", "block")
    require(
        blocks == 1,
        f"{blocks} blocks were traced. A loop inside compiled code is unrolled, and a loop "
        "around it is not. If the header counts a recompile, see which guard failed.",
    )
    runs = max(frame.runs for frame in report.frames)
    require(runs == 4, f"The block's graph should run 4 times, and its count is {runs}.")
    return "One compile served all four blocks."
