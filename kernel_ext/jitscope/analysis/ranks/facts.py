"""What a rank did in each compile, as lines of text in which nothing is peculiar to its process."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from jitscope.analysis.collectives import operator_of, users_line
from jitscope.analysis.partial import is_unfinished
from jitscope.analysis.wording import first_line, plain_name, value_text
from jitscope.report.collectives import Collective
from jitscope.report.data import ReportData
from jitscope.report.frames import Break, Frame
from jitscope.report.graphs import Graph, Node
from jitscope.report.kernels import Kernel
from jitscope.report.ranks import Aspect
from jitscope.report.source import Location

_NOISE = re.compile(
    r"(?<=\bcuda:)\d+|(?<=\bxpu:)\d+|(?<=', index=)\d+|(?<=\bstream)\d+|(?<=\bdevice=)\d+"
    r"|(?:(?<=set_device\()|(?<=DeviceGuard\()|(?<=raw_stream\())\d+"
    r"|\b0x[0-9a-f]{6,}|(?<=__compiled_fn_)\w+|(?<=[a-z]_)\d{9,}(?:_c\d+)?"
    r"|/(?:tmp|var/tmp|var/folders|dev/shm)/[^\s'\"]+|[^\s'\"]*/torchinductor_[^\s'\"]+"
)
_ADDRESS = re.compile(r"(?<![\d.])\d{10,}(?![\d.])")
_LAST_STRING = re.compile(r"'([^']*)'(?=[^']*$)")
_TAKES_A_RANK = re.compile(
    r"[ir]?(add|sub|mul|(true|floor)?div|pow|mod)|eq|ne|[lg][te]|[gs]etitem|select|where|to|cuda"
    r"|(new_|masked_)?(full|fill)(_like)?|(scalar_|as_)?tensor|(ones|zeros|empty|randn?)(_like)?"
    r"|arange|i?send|i?recv"
)
"""Elsewhere a 0 on rank 0 and a 1 on rank 1 are more likely dimensions, as in `sum(0)`."""
_LOST = ("truncated", "checksum", "unreadable")
_NOT_CODE = ("#", "//", "triton_meta=", "inductor_meta=", "filename=")
_OUTCOMES = {
    "compiled": "is compiled",
    "skipped": "is skipped",
    "limit": "is at the recompile limit",
    "failed": "fails to compile",
}


class Fact(NamedTuple):
    """`key` is compared exactly, and `arguments` but for the rank's own number. `text` is shown."""

    key: str
    text: str
    location: Location | None = None
    item: int | None = None
    arguments: str = ""


@dataclass(frozen=True)
class Compile:
    """An aspect is absent where the report cannot show it, as after a cache hit."""

    frame: Frame
    aspects: dict[Aspect, list[Fact]]


class ProcessGroups:
    """Each rank has other names for its subgroups, so they go by the order of their first use."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}

    def place(self, name: str) -> int:
        return self._places.setdefault(name, len(self._places))

    def without_name(self, arguments: str) -> tuple[str, str]:
        """The arguments of a collective, and its group."""
        found = _LAST_STRING.search(arguments)
        return _LAST_STRING.sub("", arguments), f"group {self.place(found[1])}" if found else ""


def compiles_of(report: ReportData) -> Iterator[Compile]:
    breaks, graphs, kernels, collectives = (defaultdict(list) for _ in range(4))
    for found in report.breaks:
        for frame_id in found.frames:
            breaks[frame_id].append(found)
    frames = {graph.id: graph.frame for graph in report.all_graphs()}
    for graph in report.graphs:
        graphs[graph.frame].append(graph)
    for kernel in report.kernels:
        if kernel.graph is not None:
            kernels[frames[kernel.graph]].append(kernel)
    for each in report.collectives:
        collectives[each.frame].append(each)
    hits = {
        each.frame for each in report.caches if each.outcome == "hit" and each.cache != "kernel"
    }
    is_damaged = bool(lost_records(report))
    traced, launched = ProcessGroups(), ProcessGroups()
    for frame in report.frames:
        if is_unfinished(frame, report):
            aspects: dict[Aspect, list[Fact]] = {}
        else:
            aspects = {"frame": [_frame_fact(frame)], "break": _break_facts(breaks[frame.id])}
        # An old log gives a break's line only with the compile that resumes after it.
        if (report.partial or is_damaged) and not all(each.location for each in breaks[frame.id]):
            aspects.pop("break", None)
        dynamo = [graph for graph in graphs[frame.id] if graph.stage == "dynamo"]
        if dynamo or (aspects and not is_damaged):
            aspects["graph"] = list(_node_facts(report, dynamo, traced))
        calls = list(collective_facts(collectives[frame.id], launched))
        # A backward compiles late, so a report that stops early may lack it for any frame.
        is_known = not report.partial and bool(kernels[frame.id] or not is_damaged)
        if is_known and frame.id not in hits:
            aspects["code"] = list(_code_facts(report, kernels[frame.id]))
        if is_known and (kernels[frame.id] or frame.id not in hits):
            aspects["collectives"] = calls
        yield Compile(frame, aspects)


def lost_records(report: ReportData) -> int:
    losses = (loss for log in report.logs for loss in log.losses)
    return sum(loss.count for loss in losses if loss.kind in _LOST)


def collective_facts(collectives: Iterable[Collective], groups: ProcessGroups) -> Iterator[Fact]:
    for each in collectives:
        settings, group = groups.without_name(each.settings)
        # Each rank has its own splits and peers.
        is_own = each.operator.startswith(("all_to_all", "isend", "irecv"))
        key = f"{each.phase} {each.operator} {'' if is_own else settings} {group}"
        text = f"{each.operator}({each.settings})" if each.settings else each.operator
        yield Fact(key, text, each.location, each.node if each.kernel is None else each.kernel)


def frame_place(frame: Frame) -> Location | None:
    return frame.resumed_at or frame.location


def frame_key(frame: Frame) -> tuple[str, str, int]:
    at = frame_place(frame)
    return frame.label, frame.function, at.line if at else 0


def _frame_fact(frame: Frame) -> Fact:
    verb = "is compiled again" if frame.is_recompile else _OUTCOMES[frame.outcome]
    error = f" with {frame.error}" if frame.error else ""
    key = f"{frame_key(frame)[1:]} {verb}{error}"
    reasons = (each.summary or each.guard for each in frame.recompile_reasons)
    why = f": {first_line(next(reasons))}" if frame.recompile_reasons else ""
    return Fact(key, f"{plain_name(frame)} {verb}{error}{why}", frame_place(frame), frame.id)


def _break_facts(breaks: list[Break]) -> list[Fact]:
    facts = []
    for each in breaks:
        cause = each.category or _ADDRESS.sub("", _NOISE.sub("", first_line(each.reason)))
        key = f"{cause} {each.location.line if each.location else 0}"
        facts.append(Fact(key, f"graph break: {cause}", each.location, each.id))
    return sorted(facts, key=lambda fact: fact.key)


def _node_facts(
    report: ReportData, graphs: Iterable[Graph], groups: ProcessGroups
) -> Iterator[Fact]:
    for graph in graphs:
        for node in graph.nodes:
            arguments, group = node.arguments, ""
            if operator_of(node.target):
                arguments, group = groups.without_name(arguments)
            values = [(v.dtype, v.shape, v.stride, v.device.partition(":")[0]) for v in node.values]
            key = _NOISE.sub("", f"{node.op} {node.target} {values} {group}")
            at = users_line(report, node.stacks[0]) if node.stacks else None
            arguments = _NOISE.sub("", arguments)
            if not _TAKES_A_RANK.fullmatch(_operator_name(node)):
                key, arguments = f"{key} {arguments}", ""
            yield Fact(key, _node_text(node), at, node.id, arguments)
        yield from _node_facts(report, graph.subgraphs, groups)


def _operator_name(node: Node) -> str:
    parts = node.target.split(".")
    return parts[1 if parts[0] == "aten" and parts[1:] else -1].strip("_")


def _node_text(node: Node) -> str:
    values = ", ".join(map(value_text, node.values))
    if node.op == "output":
        return f"return {node.arguments}"
    if node.is_operation:
        return f"{node.target}({node.arguments})" + (f" → {values}" if values else "")
    return f"input {node.label or node.name}" + (f": {values}" if values else "")


def _code_facts(report: ReportData, kernels: list[Kernel]) -> Iterator[Fact]:
    for kernel in kernels:
        if operator_of(kernel.name):
            continue
        stacks = (stack for node in kernel.nodes for stack in report.node(node).stacks)
        at = users_line(report, next(stacks, None))
        yield Fact(
            f"{kernel.phase} {kernel.name}", f"{kernel.name} ({kernel.phase})", at, kernel.id
        )
        for line in kernel.lines:
            if (text := line.text.strip()) and not text.startswith(_NOT_CODE):
                # A hand-written line may hold comments, which could not be redacted here.
                shown = text if line.stack is None else f"a line of {kernel.name}"
                yield Fact(_NOISE.sub("", text), shown, at, kernel.id)
