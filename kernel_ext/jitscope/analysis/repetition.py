"""Findings about a graph that holds the same work many times: unrolled loops and like blocks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from jitscope.analysis.edits import lines_of
from jitscope.analysis.fixes import advise
from jitscope.analysis.links import files_of_kind, users_innermost
from jitscope.analysis.wording import code, counted, function_name, place
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.frames import Call, Frame, walk_calls
from jitscope.report.graphs import Graph, Node
from jitscope.report.source import Location

FEWEST_TURNS, FEWEST_OPERATIONS = 16, 64
COSTLY_TURNS, COSTLY_OPERATIONS = 32, 100
"""From here on, a loop in the user's own code is a warning."""
FEWEST_BLOCKS, FEWEST_IN_BLOCK = 4, 8

_LOOP = re.compile(r"\s*(async +)?(for|while)\b")
_COMPREHENSION = re.compile(r"\bfor\b.+\bin\b")
_NUMBERED = re.compile(r"(?:^|\.)\d+(?=\.|$)")


def repetition(report: ReportData) -> Iterator[Finding]:
    frames = {frame.id: frame for frame in report.frames}
    told: set[object] = set()
    for graph in report.graphs:
        if graph.stage == "dynamo" and graph.frame in frames:
            frame = frames[graph.frame]
            for finding in (_unrolled(graph, frame, report), _blocks(graph, frame, report)):
                if finding and (finding.kind, finding.location) not in told:
                    told.add((finding.kind, finding.location))
                    yield finding


def _unrolled(graph: Graph, frame: Frame, report: ReportData) -> Finding | None:
    """Only a loop takes one call of a function past one place several times."""
    operations = [node for node in graph.nodes if node.is_operation and node.stacks]
    if len(operations) < FEWEST_OPERATIONS:
        return None
    in_torch, best = files_of_kind(report, "torch"), None
    for at, turns, callee in _repeated(operations, frame, report):
        if turns >= FEWEST_TURNS and at.file not in in_torch and (loop := _loop(at, report)):
            header, body = loop
            inside = [n for n in operations if _passes(n, header.file, body, report)]
            if best is None or (len(inside), turns) > (len(best[0]), best[1]):
                best = inside, turns, header, callee
    if best is None or len(best[0]) < FEWEST_OPERATIONS:
        return None
    inside, turns, header, callee = best
    text = (
        f"The loop on {place(header, report)} is unrolled: its body was traced {turns} times, into "
        f"{len(inside)} of the graph's {len(operations)} operations. Compile time grows with "
        "that count, and another number of turns recompiles."
    )
    if header.file not in files_of_kind(report, "cell", "user"):
        call = users_innermost(report.sources(inside[0]), report) or frame.caller
        return Finding("unrolled", "info", text, "", call, inside[0].id)
    body_name = function_name(callee) if callee else "the loop's body as a function"
    body_name = code(callee.module) if callee and callee.module else body_name
    advice = advise("", f"Compile {body_name} alone, and leave the loop to Python.")
    is_costly = turns >= COSTLY_TURNS and len(inside) >= COSTLY_OPERATIONS
    return advice.finding("unrolled", "warning" if is_costly else "info", text, header, None)


def _repeated(
    operations: list[Node], frame: Frame, report: ReportData
) -> Iterator[tuple[Location, int, Call | None]]:
    """Places, how often one call passed them, and what is inlined there. Calls come first."""
    own = files_of_kind(report, "cell", "user")
    groups = [frame.calls, *(call.children for call in walk_calls(frame.calls))]
    counted_calls: list[tuple[Location, int, Call | None]] = []
    for siblings in groups:
        # A loop over a list of layers calls another module each time.
        same = Counter((call.site, call.module, call.function) for call in siblings)
        for call in {(c.site, c.module, c.function): c for c in siblings}.values():
            is_body = bool(call.module or (call.definition and call.definition.file in own))
            turns = same[call.site, call.module, call.function]
            if call.site and turns > 1 and (is_body or call.decision == "graph_op"):
                counted_calls.append((call.site, turns, call if is_body else None))
    yield from sorted(counted_calls, key=lambda each: each[2] is None)
    # A loop's header takes all rows of each tensor at once, whether or not its body is traced.
    computed = (node for node in operations if not node.target.endswith("getitem"))
    made = Counter((node.call, node.stacks[0], node.target) for node in computed)
    for (_, stack, _), turns in made.items():
        if turns > 1:
            yield report.stack(stack)[-1], turns, None


def _loop(at: Location, report: ReportData) -> tuple[Location, range] | None:
    """The outermost loop around a line within its function, and the loop's lines."""
    lines = lines_of(at.file, report)
    first = at.line if _COMPREHENSION.search(at.text) else None
    depth, number = _indent(at.text), at.line - 1
    while depth and number in lines and not lines[number].lstrip().startswith("def "):
        if lines[number].strip() and _indent(lines[number]) < depth:
            depth = _indent(lines[number])
            first = number if _LOOP.match(lines[number]) else first
        number -= 1
    if first is None:
        return None
    end = first + 1
    while end in lines and (not lines[end].strip() or _indent(lines[end]) > _indent(lines[first])):
        end += 1
    return Location(at.file, first, lines[first], at.function), range(first, end)


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _passes(node: Node, file: str, lines: range, report: ReportData) -> bool:
    return any(at.file == file and at.line in lines for at in report.stack(node.stacks[0]))


def _blocks(graph: Graph, frame: Frame, report: ReportData) -> Finding | None:
    members: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in graph.nodes:
        if node.is_operation and (numbered := _NUMBERED.search(node.module)):
            members[node.module[: numbered.start()], node.module[: numbered.end()]].append(node)
    alike: dict[tuple[str, object], list[list[Node]]] = defaultdict(list)
    for (holder, _), nodes in members.items():
        if len(nodes) >= FEWEST_IN_BLOCK:
            alike[holder, tuple((node.target, node.values) for node in nodes)].append(nodes)
    several = [(holder, each) for (holder, _), each in alike.items() if len(each) >= FEWEST_BLOCKS]
    if not several:
        return None
    holder, blocks = max(several, key=lambda each: len(each[1]) * len(each[1][0]))
    size, total = len(blocks[0]), sum(node.is_operation for node in graph.nodes)
    where = code(holder) if holder else "the model"
    text = (
        f"{len(blocks)} blocks of {where} have the same {counted(size, 'operation')} and shapes, "
        f"and each was compiled anew: {size * len(blocks)} of the graph's {total} operations."
    )
    fix = f"For a shorter compile, call `.compile()` on each block of {where} and not on the model."
    at = users_innermost(report.sources(blocks[0][0]), report) or frame.caller
    advice = advise(
        "Like blocks can share one compile, at the price of no fusion across them.", fix
    )
    return advice.finding("blocks", "info", text, at, blocks[0][0].id)
