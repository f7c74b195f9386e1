"""Finds the loops in a C++ kernel's text, and joins them with what Inductor planned for each."""

import math
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from jitscope.report.kernels import CodeLine
from jitscope.report.loops import Loop
from jitscope.report.record import NodeId
from jitscope.sequences import unique

_FOR = re.compile(r"\s*for ?\((?:\w+ )*(\w+)")
_BY_LANE = (
    (re.compile(r"tmpbuf_out\[i\] ="), "Inductor has only a scalar form of this operation."),
    (re.compile(r"tmpbuf\[\w+\] = \w+_ptr"), "What it loads is not side by side in memory."),
    (re.compile(r"_ptr\d+\[.*\] = tmpbuf\["), "Where it stores is not side by side in memory."),
    (re.compile(r"tmpbuf\[\w+\] ="), "It works out a value for each lane by itself."),
)


def block_end(lines: Sequence[CodeLine], header: int) -> int:
    """The last line of the statement that a `for` or an `if` begins."""
    depth = 0
    for place in range(header, len(lines)):
        text = lines[place].text
        depth += text.count("{") - text.count("}")
        if depth <= 0 and text.partition("//")[0].rstrip().endswith(("}", ";")):
            return place
    return len(lines) - 1


def loops_of(
    lines: Sequence[CodeLine], plans: Mapping[int, Sequence[Loop]], *, is_template: bool
) -> tuple[Loop, ...]:
    """In the order of the text, so each comes after those around it."""
    loops: list[Loop] = []
    for place, line in enumerate(lines):
        if found := _FOR.match(line.text):
            last = block_end(lines, place)
            around = [each for each in loops if each.last >= last]
            if place in plans:
                loop = replace(_agreed(plans[place]), line=place, last=last)
                if loop.why_scalar and not loop.nodes:
                    loop = replace(loop, nodes=_nodes(lines[place : last + 1]))
                loops.append(_placed(loop, around))
            elif is_template and all(each.kind == "template" for each in around):
                loops.append(Loop(place, last, "template"))
            else:
                loops.append(_unplanned(found[1], lines, place, last, around))
    if is_template:  # How often it runs a planned loop, and on what threads, is in its fixed text.
        return tuple(replace(each, runs=None, threads=None) for each in loops)
    return _with_hot_ones([_with_inner_threads(each, loops) for each in loops])


def _agreed(plans: Sequence[Loop]) -> Loop:
    """The places that share a kernel may give it different sizes."""
    sizes = {plan.elements for plan in plans}
    nodes = unique(node for plan in plans for node in plan.nodes)
    return replace(plans[0], elements=sizes.pop() if len(sizes) == 1 else None, nodes=nodes)


def _placed(loop: Loop, around: Sequence[Loop]) -> Loop:
    outer = around[-1] if around else Loop(0, 0, runs=1)
    is_known = loop.elements is not None and outer.runs is not None
    return replace(
        loop,
        width=max(loop.step, outer.width),
        runs=(outer.runs or 0) * math.ceil((loop.elements or 0) / loop.step) if is_known else None,
        is_dynamic=loop.is_dynamic or outer.is_dynamic,
        threads=max(loop.threads or 1, outer.threads or 1),
    )


def _unplanned(
    variable: str, lines: Sequence[CodeLine], first: int, last: int, around: Sequence[Loop]
) -> Loop:
    loop = Loop(first, last, "other", threads=around[-1].threads if around else 1)
    if variable.endswith("_tail"):
        return replace(loop, kind="tail")
    body = lines[first + 1 : last + 1]
    for pattern, reason in _BY_LANE:
        if any(pattern.search(line.text) for line in body):
            return replace(loop, kind="lanes", why_scalar=reason, nodes=_nodes(body))
    return loop


def _nodes(lines: Sequence[CodeLine]) -> tuple[NodeId, ...]:
    return unique(node for line in lines for node in line.nodes)


def _inside(loop: Loop, loops: Sequence[Loop]) -> list[Loop]:
    return [each for each in loops if loop.line < each.line <= loop.last]


def _with_inner_threads(loop: Loop, loops: Sequence[Loop]) -> Loop:
    return replace(loop, threads=max(each.threads or 1 for each in (loop, *_inside(loop, loops))))


def _with_hot_ones(loops: Sequence[Loop]) -> tuple[Loop, ...]:
    planned = [each for each in loops if each.kind == "elements"]
    inner = [each for each in planned if not _inside(each, planned)]
    most = max((each.runs or 0 for each in inner), default=0)
    if most < 2 or any(each.runs is None for each in inner):
        return tuple(loops)
    hot = {each.line for each in inner if each.runs == most}
    return tuple(replace(each, is_hot=each.line in hot) for each in loops)
