"""The checks of notebooks 10 to 15, in their order."""

import re
from collections.abc import Callable

import torch
from msgspec.structs import replace
from torch import Tensor

from exercises.reading import (
    compiles,
    operations,
    require_inductor,
    require_no_break,
    require_runs,
    require_work,
)
from exercises.verdict import NotYet, attempt, exercise, require, require_same, verdict
from jitscope import Report
from jitscope.report.kernels import Kernel

CALL = re.compile(r"\s*call\s+(\S+)")


@exercise
def any_length(report: Report, running_mean: Callable[[Tensor], Tensor]) -> str:
    for length in (3, 50):
        h, what = torch.randn(length, 32), f"a length of {length}"
        expected = torch.stack([h[: t + 1].mean(dim=0) for t in range(length)])
        require_same(attempt(running_mean, h, on=what), expected, what.capitalize())
    require_no_break(report, "A part that runs eagerly does not count as one graph.")
    lengths = [
        each for each in report.symbols if each.subjects[:1] and "size(0)" in each.subjects[0]
    ]
    for symbol in lengths:
        require(
            not symbol.is_constant,
            f"The length became the constant {symbol.becomes} at {symbol.location}. Which "
            "operator makes the numbers from 1 up to a length, as a tensor?",
        )
    require(lengths, "The length never became a symbol. Keep `--dynamic`, and all three lengths.")
    first, *later = compiles(report)
    if later:
        require(first.dynamic, "The first graph is for one length only. Keep `--dynamic`.")
        raise NotYet(
            f"That took {len(later) + 1} compiles. The length stays a symbol, but something "
            "asks about it. The Shapes tab has the condition, and its line."
        )
    require_runs(report, 3, "sequences")
    return "One graph serves all three lengths."


@exercise
def honest_operator(report: Report, result: object, expected: Tensor) -> str:
    require(
        operations(report, "dynamo", r"course\.clip"),
        "The graph has no `course::clip`. Torch's `clamp` would be better here, but real "
        "operators have no such twin, so keep it.",
    )
    require_inductor(report)
    require(report.numbers, "Nothing was compared. Keep `--check` on the %%jit line.")
    for checked in report.numbers:
        require(
            not checked.fault or checked.fault.cause != "undeclared_write",
            "The compiled code never clips: look for the operator in the Dynamo graph, and then "
            "in the AOT one. What does it do to `h`, and what does its decorator promise?",
        )
        require(checked.verdict != "differs", "The two still differ. The Numbers tab says where.")
    require_same(result, expected, hint="Both sides agree, but they should both clip.")
    return "The operator does what it declares, and both sides agree."


def _hot_instructions(kernel: Kernel) -> list[str]:
    hot = {loop.line for loop in kernel.loops if loop.is_hot}
    loops = (loop for each in kernel.listings for loop in each.loops if loop.source in hot)
    spans = (span for loop in loops for span in loop.spans)
    return [line.text for first, last in spans for line in kernel.stages["asm"][first : last + 1]]


@exercise
def no_call(report: Report, result: object, expected: Tensor) -> str:
    require_same(result, expected)
    require_inductor(report)
    require_work(report, "pow|sqrt|exp", "power or root")
    kernels = [kernel for kernel in report.kernels if kernel.stages.get("asm")]
    require(kernels, "There is no assembly to look at. Keep `--asm` on the %%jit line.")
    for kernel in kernels:
        require(
            all(loop.width > 1 for loop in kernel.loops if loop.is_hot),
            "The loop is scalar now. The table under the listing says why.",
        )
        # The C++ compiler may unroll a loop, and then the whole listing stands in for it.
        listing = _hot_instructions(kernel) or [
            line.text for line in kernel.stages["asm"] if report.sources(line)
        ]
        callees = sorted({found[1] for text in listing if (found := CALL.match(text))})
        require(
            not callees,
            f"The loop calls {' and '.join(f'`{name}`' for name in callees)}. Can you make a "
            "power of 1.5 from the two operations in this notebook's first loop?",
        )
    return "The hot loop is vector instructions alone."


@verdict
def alarm(log: Report, given_up: Callable[[Report], set[str]]) -> str:
    require(isinstance(log, Report) and log.logs, "Run the cell that opens the log again.")
    names = _names(given_up, log, on="this log")
    outcomes = {frame.function: frame.outcome for frame in log.frames}  # Each one's last.
    for name in sorted(names):
        require(name in outcomes, f"The log has no function {name!r}. Use `frame.function`.")
        require(
            outcomes[name] != "compiled",
            f"`{name}` is a false alarm: each of its frames was compiled. A recompile that "
            "settles is not giving up.",
        )
    missed = {outcome for name, outcome in outcomes.items() if name not in names}
    require(
        "limit" not in missed,
        "You miss the function that reached the recompile limit. Its first frames compiled, "
        "so look at the outcome of its last.",
    )
    require(
        missed <= {"compiled"},
        'You miss a function that never got a graph at all. Choose "Why did it break?" to find '
        "it, and print the `outcome` of its frame.",
    )
    healthy = replace(log, frames=compiles(log), breaks=[], findings=[])
    require(
        not _names(given_up, healthy, on="a healthy log"),
        "It also rings for a log in which everything compiled. Take the names from the log "
        "that it is given.",
    )
    return f"It names {' and '.join(sorted(names))}, and is silent on a healthy log."


def _names(given_up: object, log: Report, on: str) -> set[str]:
    names = attempt(given_up, log, on=on)
    if isinstance(names, set | frozenset | list | tuple) and all(type(n) is str for n in names):
        return set(names)
    raise NotYet("Return a set of names, each a string such as `frame.function`.")


@exercise
def ships(report: Report, shipped: object) -> str:
    require(report.exports, "Nothing was exported. Call `export` in the %%jit cell.")
    if any(frame.outcome == "failed" for frame in report.frames):
        first = report.findings[0]
        raise NotYet(f"{first.text} {first.advice}")
    if not isinstance(shipped, torch.export.ExportedProgram):
        raise NotYet("Keep what `export` returns in `shipped`.")
    module = shipped.module()
    for batch, length in [(4, 10), (2, 64), (64, 2)]:
        for scale, kind in [(0.1, "small"), (100.0, "large")]:
            h = torch.randn(batch, length, 16) * scale
            what = f"a batch of {batch} with a length of {length}"
            try:
                result = attempt(module, h, on=what)
            except NotYet as refusal:
                raise NotYet(f"{refusal} The Export tab says which sizes it accepts.") from None
            pooled = h.mean(dim=1)
            require_same(
                result,
                pooled / max(1.0, pooled.abs().max().item()),
                f"With {kind} values, {what}",
                "The graph has to hold both sides of the branch, and no size of the example.",
            )
    return "One program is right for short and long, small and large."


@exercise
def one_graph(
    report: Report,
    embed_last: Callable[[Tensor, Tensor], Tensor],
    model: torch.nn.Module,
    batches: list[tuple[Tensor, Tensor]],
) -> str:
    for number, (ids, mask) in enumerate(batches, 1):
        alone = [row[used == 1].unsqueeze(0) for row, used in zip(ids, mask, strict=True)]
        last = torch.cat([model(input_ids=text).last_hidden_state[:, -1] for text in alone])
        require_same(
            attempt(embed_last, ids, mask, on=f"batch {number}"),
            torch.nn.functional.normalize(last),
            f"Batch {number}",
            "Each text needs the normalised vector of its own last token, before the padding.",
        )
    require_no_break(report, "Must the position be a Python number? A tensor can be an index.")
    require_work(report, "embedding", "Llama in it")
    count = len(compiles(report))
    require(
        count == 1,
        f"That took {count} graphs. The Recompiles tab says what changed between the batches. "
        "Are they the padded ones?",
    )
    require_runs(report, len(batches), "batches")
    return "One graph, no break, and the same vectors."
