"""Finds the cycles in a kernel's machine code, and the C++ loop that each implements."""

import itertools
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jitscope.codegen.cpp.binutils import Function, Instruction
from jitscope.probes.inductor.loop_outline import block_end
from jitscope.report.kernels import Kernel
from jitscope.report.loops import Loop, MachineLoop

_ENDS_THE_PATH = re.compile(r"(?:notrack |bnd |repz? )?(?:jmp|ret|ud2)\b")
_NEVER_RETURNS = re.compile(
    r"__cxa_(re)?throw|_Unwind_Resume|__stack_chk_fail|abort@|terminate|__throw_|Fail\("
)
_FILLS = re.compile(r"mem(set|cpy|move)@")
_CONTROL = re.compile(r"\s*(for ?\(|if ?\(C10_|#pragma omp (for|simd))")


def is_cold(function: Function) -> bool:
    """g++ moves the paths that it expects never to run into a function of their own."""
    return ".cold" in function.name


def landings(functions: Sequence[Function]) -> dict[int, int]:
    """The instruction that a jump to an address reaches. It may aim at padding that was dropped."""
    found = {each.address: each.address for f in functions for each in f.instructions}
    for function in functions:
        targets = {function.address, *(each.target for each in function.instructions)}
        last = function.instructions[-1].address
        for target in targets - found.keys():
            if target is not None and function.address <= target < last:
                found[target] = min(each for each in found.values() if each > target)
    return found


def machine_loops(
    kernel: Kernel,
    functions: Sequence[Function],
    sources: Mapping[int, int | None],
    rows: Mapping[int, int],
) -> tuple[MachineLoop, ...]:
    """`sources` and `rows` give each address's line in the kernel and in the listing."""
    tails = _tail_lines(kernel)

    def spans(addresses: set[int]) -> tuple[tuple[int, int], ...]:
        runs = itertools.groupby(rows, addresses.__contains__)
        stretches = ([rows[at] for at in run] for is_inside, run in runs if is_inside)
        return tuple((each[0], each[-1]) for each in stretches)

    found = []
    cycles = _matched(kernel, _flow_graph(functions), sources)
    for cycle, loop in cycles:
        body = _statements(kernel, cycle, sources)
        is_tail = bool(body) and body <= tails
        if loop:
            kept = {at for at in cycle if is_tail or sources[at] not in tails}
            found.append(MachineLoop(loop.line, spans(kept), is_tail))
    # What is in a cycle of unknown purpose, or became a call, was not seen to be unrolled.
    calls = {one.address for f in functions for one in f.instructions if _FILLS.match(one.symbol)}
    unknown = (c for c, loop in cycles if not loop and len({sources[at] for at in c}) > 1)
    unclear = calls.union(*unknown)
    for loop in kernel.loops:
        if loop.kind == "elements" and not any(_may_share(loop, each) for _, each in cycles):
            own = {at for at in rows if loop.line <= (sources[at] or 0) <= loop.last}
            main = {at for at in own if sources[at] not in tails}
            around = [c for c, each in cycles if each and each.line < loop.line <= each.last]
            # What the compiler hoisted out of the loop around it does not run with it.
            main = main & min(around, key=len, default=main) or main
            if main and not own & unclear:
                found.append(MachineLoop(loop.line, spans(main), is_unrolled=True))
    return tuple(sorted(found, key=lambda each: each.spans))


def _matched(
    kernel: Kernel, graph: Any, sources: Mapping[int, int | None]
) -> list[tuple[set[int], Loop | None]]:
    """The test that ends a cycle tells its loop, since statements move between loops too freely.

    A cycle inside a header's function has no such test, and so no loop.
    """
    tested: list[tuple[set[int], Loop | None]] = []
    for cycle, own in _cycles(graph):
        exits = (sources[at] for at in own if any(to not in cycle for to in graph[at]))
        loops = [loop for line in exits if (loop := _controlled_by(kernel, line))]
        tested.append((cycle, min(loops, key=lambda each: each.line, default=None)))
    found: list[tuple[set[int], Loop | None]] = []
    for cycle, loop in tested:
        choices = [loop]
        if loop is None or any(each is loop and inner < cycle for inner, each in tested):
            choices.insert(0, _split_loop(kernel, cycle, sources))
        outer = next((each for around, each in reversed(found) if each and cycle < around), None)
        fitting = (c for c in choices if c and (not outer or outer.line < c.line <= outer.last))
        found.append((cycle, next(fitting, None)))
    return found


def _may_share(loop: Loop, other: Loop | None) -> bool:
    """Whether a cycle for `other` may be this loop's too, as when OpenMP collapses the two."""
    return other is not None and other.kind == "elements" and loop.line <= other.line <= loop.last


def _statements(kernel: Kernel, cycle: set[int], sources: Mapping[int, int | None]) -> set[int]:
    lines = {sources[at] for at in cycle}
    return {line for line in lines if line is not None and kernel.lines[line].nodes}


def _split_loop(kernel: Kernel, cycle: set[int], sources: Mapping[int, int | None]) -> Loop | None:
    """OpenMP rewrites the loop that it divides, and g++ gives the new code any line from before."""
    middle = statistics.median_high(sources[at] or 0 for at in cycle)
    around = (each for each in reversed(kernel.loops) if each.line <= middle <= each.last)
    return next((each for each in around if each.is_split), None)


def _flow_graph(functions: Sequence[Function]) -> Any:
    import networkx

    graph, code = networkx.DiGraph(), landings(functions)
    for function in functions:
        for one, following in itertools.zip_longest(
            function.instructions, function.instructions[1:]
        ):
            graph.add_node(one.address)
            if following and _falls_through(one):
                graph.add_edge(one.address, following.address)
            if one.text.startswith("j") and one.target in code and "rip" not in one.text:
                graph.add_edge(one.address, code[one.target])
    return graph


def _falls_through(instruction: Instruction) -> bool:
    if instruction.text.startswith("call"):
        return not _NEVER_RETURNS.search(instruction.symbol)
    return not _ENDS_THE_PATH.match(instruction.text)


def _cycles(graph: Any) -> Iterator[tuple[set[int], set[int]]]:
    """Each cycle's addresses, and those that are in no cycle inside it. Outer ones come first."""
    import networkx

    def within(part: Any) -> list[set[int]]:
        return [each for each in networkx.strongly_connected_components(part) if len(each) > 1]

    pending = [(graph, cycle) for cycle in within(graph)]
    for outer, cycle in pending:
        entries = [at for at in cycle if any(each not in cycle for each in graph.pred[at])]
        # Cut open at one entry, a cycle leaves just those inside it.
        opened = outer.subgraph(cycle - {min(entries or cycle)}).copy()
        inner = within(opened)
        pending += [(opened, each) for each in inner]
        yield cycle, cycle.difference(*inner)


def _controlled_by(kernel: Kernel, line: int | None) -> Loop | None:
    if line is None or not (found := _CONTROL.match(kernel.lines[line].text)):
        return None
    line += found[1].startswith("#")
    return next((each for each in reversed(kernel.loops) if each.line <= line <= each.last), None)


def _tail_lines(kernel: Kernel) -> set[int]:
    """Without those of a loop so short that it is all tail."""
    short = [each for each in kernel.loops if (each.elements or each.step) < each.step]
    return {
        place
        for header, line in enumerate(kernel.lines)
        if "C10_UNLIKELY" in line.text and not any(s.line < header <= s.last for s in short)
        for place in range(header + 1, block_end(kernel.lines, header) + 1)
    }
