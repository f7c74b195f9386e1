"""Python's answers to the tables in this folder. extension/test/twins.test.ts gives the viewer's.

A table lists cases under each question. A case's `report` adds fields to the table's, `given` holds
the other arguments, and `expect` is the answer. Where the two are meant to differ, the case has
`python` and `viewer` in place of `expect`.
"""

import json
import re
from pathlib import Path

import msgspec
import pytest

from jitscope.analysis import counts, fusion, links, partial, wording
from jitscope.analysis.activities import seconds_by_activity
from jitscope.analysis.compare.text import figure
from jitscope.analysis.ranks.words import ranks_text
from jitscope.analysis.vanished import why_no_kernel
from jitscope.api.report import Report
from jitscope.export.dot import to_dot
from jitscope.export.page import filled
from jitscope.export.perfetto import trace_events
from jitscope.export.summary import headline
from jitscope.notebook.selection import SelectionCodec
from jitscope.report.comparison import Measure
from jitscope.report.file_format import decode
from jitscope.report.frames import Frame
from jitscope.report.graphs import Value
from jitscope.report.hiding.patch import patch_between
from jitscope.report.integrity import ReportError
from jitscope.report.source import Location


def opened(fields):
    return decode(json.dumps(fields))


def asking(answer):
    return lambda fields, *given: answer(opened(fields), *given)


def plain(answer):
    return lambda fields, *given: answer(*given)


def why_not_fused(report, first, second):
    return fusion.why_not_fused(report, report.node(first), report.node(second))


def verdict(report, first, second):
    answer = why_not_fused(report, first, second)
    between = [operation.name for operation in answer.between]
    return {"verdict": answer.verdict, "reason": answer.reason, "between": between}


def parts(report, first, second):
    answer = why_not_fused(report, first, second)
    return {
        "verdict": answer.verdict,
        "shared": [operation.name for operation in answer.shared],
        "apart": [[each.operation.name, each.other.name, each.verdict] for each in answer.apart],
        "recomputed": [node.id for node in answer.recomputed],
    }


def findings(report):
    shown = partial.shown_findings(report)
    return [{"severity": f.severity, "text": f.text, "advice": f.advice} for f in shown]


def home(report, node):
    at = links.home(report, report.node(node))
    return at and [at.file, at.line]


def no_kernel(report, node):
    return " ".join(each.text for each in why_no_kernel(report, report.node(node)))


def history(report, node):
    return [edit.id for _, edit in links.history(report, report.node(node))]


def read_back(report, wire):
    codec = SelectionCodec(Report.of(report))
    return codec.to_wire(codec.from_wire(wire))


def original(fields, bytecode):
    frame = {"id": 2, "function": "f", "outcome": "compiled", "bytecode": bytecode}
    report = opened(fields | {"frames": [*fields["frames"], frame]})
    return [list(msgspec.structs.astuple(each)) for each in report.frames[-1].bytecode.original]


def opening(fields):
    try:
        opened(fields)
    except (ReportError, msgspec.ValidationError) as error:
        if missing := re.search(r"refers to (\w+ \d+)", str(error)):
            return f"lacks {missing[1]}"
        return "circular" if "circular" in str(error) else "refused"
    return "opens"


def patch_fits(case):
    before, after = (msgspec.json.encode(case[key]) for key in ("before", "after"))
    return json.loads(patch_between(before, after)) == case["patch"]


def in_dot(report, pattern):
    return re.findall(pattern, to_dot(report).source)


def clusters(report):
    found = in_dot(report, r"cluster_(\d+) \{([^}]*)")
    return {kernel: [int(n) for n in re.findall(r"n(\d+) \[", body)] for kernel, body in found}


ANSWERS = {
    "bytecode": {"original": original},
    "counts": {"counts": asking(counts.counts_of), "headline": asking(headline)},
    "ranks": {"ranks text": plain(ranks_text)},
    "dot": {
        "labels": asking(lambda r: in_dot(r, r'n\d+ \[label="((?:\\.|[^"\\])*)"')),
        "edges": asking(lambda r: [[int(a), int(b)] for a, b in in_dot(r, r"n(\d+) -> n(\d+)")]),
        "clusters": asking(clusters),
    },
    "fusion": {
        "verdict": asking(verdict),
        "parts": asking(parts),
        "text": asking(lambda r, *nodes: why_not_fused(r, *nodes).text),
        "peak": asking(lambda r: r.schedules[0].peak_bytes),
    },
    "integrity": {"opening": opening},
    "links": {
        "became": asking(lambda r, node: sorted(links.Descent(r).became(node))),
        "came_from": asking(lambda r, node: sorted(links.Descent(r).came_from(node))),
        "home": asking(home),
        "nodes_at": asking(lambda r, at: sorted(links.nodes_of(r, msgspec.convert(at, Location)))),
        "history": asking(history),
        "why_no_kernel": asking(no_kernel),
    },
    "page": {"filled": asking(lambda r, template, *parts: filled(template, r, *parts))},
    "partial": {
        "unfinished": asking(lambda r: partial.is_unfinished(r.frames[0], r)),
        "findings": asking(findings),
        "untold_gaps": asking(lambda r: [gap.part for gap in partial.untold_gaps(r)]),
    },
    "redaction": {"patch": plain(patch_fits)},
    "selection": {"read_back": asking(read_back)},
    "timeline": {"trace": asking(trace_events), "activities": asking(seconds_by_activity)},
    "wording": {
        "counted": plain(wording.counted),
        "short_time": plain(wording.short_time),
        "figure": plain(lambda unit, value: figure(Measure("", unit, None, None), value)),
        "value": plain(lambda value: wording.value_text(msgspec.convert(value, Value))),
        "function": plain(lambda owner, f: wording.plain_name(Frame(1, f, "limit", owner=owner))),
        "place": plain(lambda *at: wording.shortest_place(Location(*at))),
        "short_path": plain(wording.short_path),
        "first_line": plain(wording.first_line),
        "split_at_code": plain(wording.split_at_code),
        "contents": plain(lambda redacted: wording.contents(redacted=redacted)),
    },
}


def cases():
    for path in sorted(Path(__file__).parent.glob("*.json")):
        table = json.loads(path.read_text(encoding="utf-8"))
        common = {"version": 1, "torch_version": "2"} | table.get("report", {})
        for question, listed in table["questions"].items():
            for case in listed:
                fields, name = common | case.get("report", {}), case["name"]
                yield pytest.param(
                    path.stem, question, fields, case, id=f"{path.stem}.{question}: {name}"
                )


@pytest.mark.parametrize(("table", "question", "fields", "case"), list(cases()))
def test_python_gives_the_answer_in_the_table(table, question, fields, case):
    answer = ANSWERS[table][question](fields, *case.get("given", ()))
    assert answer == case["expect" if "expect" in case else "python"]
