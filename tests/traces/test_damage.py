"""However a log is saved, it gives one report. Damage costs only the records that it hit."""

import gzip
import json

import msgspec
import pytest
from support.logs import job_log, joined, parts_of, record, records

import jitscope
from jitscope.traces import lines


def content(report):
    findings = tuple(each for each in report.findings if each.kind != "log")
    return msgspec.structs.replace(report, logs=(), findings=findings)


def losses(report):
    return {loss.kind: loss.count for loss in report.logs[0].losses}


def prefixed(log, prefix):
    return "".join(f"{prefix(n)}{line}\n" for n, line in enumerate(log.split("\n")[:-1]))


HARMLESS = {
    "gzip": lambda log: gzip.compress(log.encode(), 1),
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "bom": lambda log: f"\ufeff{log}",
    "blank lines": lambda log: "\n" + log.replace("\n", "\n\n"),
    "no last line end": lambda log: log[:-1],
    "torchrun": lambda log: prefixed(log, lambda _: "[default0]:"),
    "srun with crlf": lambda log: prefixed(log, lambda _: " 0: ").replace("\n", "\r\n"),
    "times": lambda log: prefixed(log, lambda n: f"job\tstep\t2026-01-02T03:04:05.{n:07}Z "),
}


@pytest.mark.parametrize("saved", HARMLESS.values(), ids=HARMLESS)
def test_another_way_to_save_it_changes_nothing(opened, logged, saved):
    report = opened(saved(job_log()))
    assert losses(report) == {}
    assert content(report) == content(logged)


def test_a_record_is_whole_wherever_a_read_ends(opened, logged, monkeypatch):
    monkeypatch.setattr(lines, "_CHUNK", 97)
    assert content(opened(job_log())) == content(logged)


def test_other_output_is_counted_and_costs_no_record(opened, logged):
    mixed = job_log().split("\n")
    places = range(len(mixed) - 2, 0, -50)
    for place in places:
        mixed.insert(place, "epoch 3: loss 0.25")
    report = opened("\n".join(mixed))
    assert losses(report) == {"foreign": len(places)}
    assert content(report) == content(logged)


def test_two_ranks_in_one_output_are_taken_apart(opened, logged):
    def of_rank(rank):
        ranked = (
            record({**envelope, "rank": rank}, payload, f"V0101 10:00:00.000000 {rank} a.py:1] ")
            for envelope, payload in map(parts_of, records(job_log()))
        )
        return prefixed(joined(ranked), lambda _: f"[rank{rank}]:").splitlines(keepends=True)

    report = opened("".join(a + b for a, b in zip(of_rank(0), of_rank(1), strict=True)))
    assert [group.ranks for group in report.ranks.groups] == [(0, 1)]
    assert losses(report) == {}
    assert (report.frames, report.graphs) == (logged.frames, logged.graphs)


def test_a_wrong_checksum_costs_that_record(opened, logged):
    parts = records(job_log())
    place = next(
        n for n, each in enumerate(parts) if "dynamo_output_graph" in each and "x_.exp" in each
    )
    parts[place] = parts[place].replace("x_.exp()", "x_.log()")
    report = opened(joined(parts))
    assert losses(report) == {"checksum": 1}
    assert report.logs[0].losses[0].line == 1 + joined(parts[:place]).count("\n")
    assert len(report.graphs) == len(logged.graphs) - 1
    assert [frame.outcome for frame in report.frames] == [frame.outcome for frame in logged.frames]
    (damaged,) = (each for each in report.artifacts if each.is_damaged)
    assert "x_.log()" in damaged.text
    assert "1 record with a wrong checksum" in "".join(f.text for f in report.findings)


@pytest.mark.parametrize("inside", ["class GraphModule", '"sizes"'], ids=["payload", "envelope"])
@pytest.mark.parametrize("is_packed", [False, True], ids=["plain", "gzip"])
def test_a_log_that_breaks_off_keeps_what_came_before(opened, logged, inside, is_packed):
    cut = job_log()[: job_log().rindex(inside) + 5].encode()
    report = opened(gzip.compress(cut, 1)[:-8] if is_packed else cut)
    assert losses(report) == {"truncated": 1}
    assert report.partial.startswith(f"The log ends inside compile {report.frames[-1].label}, of")
    assert report.frames[:-1] == logged.frames[: len(report.frames) - 1]
    assert report.kernels == logged.kernels


def test_records_of_an_unknown_kind_or_shape_are_kept_and_counted(opened, logged):
    extra = [
        record({"from_the_future": {"a": 1}}, "its payload"),
        record({"artifact": {"name": "our_own", "encoding": "string"}}, "x" * 5000),
        record({"dynamo_start": {"stack": 3}, "frame_id": "x"}),
    ]
    report = opened(job_log() + joined(extra))
    assert losses(report) == {"unknown": 1, "unreadable": 1}
    kept = {each.name: each.text for each in report.artifacts}
    assert (kept["from_the_future"], kept["our_own"]) == ("its payload", "x" * 5000)
    assert report.frames == logged.frames


def test_blank_lines_that_an_editor_trimmed_cost_only_the_check(opened):
    graph = "class G(torch.nn.Module):\n    def forward(self, x):\n    \n        y = x.sin()"
    whole = record({"dynamo_output_graph": {}, "frame_id": 0, "frame_compile_id": 0}, graph)
    report = opened(joined(line.rstrip() for line in whole.split("\n")))
    assert losses(report) == {"trimmed": 1}
    assert [node.target for node in report.graphs[0].nodes] == ["x", "sin"]


def test_every_payload_is_an_artifact(logged):
    kept = {each.text for each in logged.artifacts}
    for envelope, payload in map(parts_of, records(job_log())):
        assert payload is None or "chromium_event" in envelope or payload in kept
    metrics = [json.loads(a.text) for a in logged.artifacts if a.name == "compilation_metrics"]
    assert [each["compile_id"] for each in metrics] == [frame.label for frame in logged.frames]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "it is empty"),
        (b"epoch 1\nepoch 2\n", "it holds no trace record"),
        (bytes(range(256)) * 50, "it holds no trace record"),
        (b"V0101 10:00:00.000000 7 torch/_dynamo/a.py:1] [0/0] Graph break\n", "`TORCH_LOGS`"),
        (record({"str": ["a.py", 0]}).encode("utf-16"), "it holds no trace record"),
        (record({"str": ["a.py", 0]}).encode()[:-3], "ends before its first whole record"),
    ],
    ids=["empty", "text", "binary", "TORCH_LOGS", "utf-16", "cut"],
)
def test_a_file_that_is_no_trace_is_refused_by_name(opened, text, cause):
    with pytest.raises(jitscope.ReportError, match=rf"job\.log.*{cause}"):
        opened(text)


@pytest.mark.parametrize(
    ("limit", "rest", "cause"),
    [
        ("MAX_BYTES", b"\n" * 2**22, "larger than the limit"),
        ("MAX_RECORD_BYTES", b"\tx" * 2**22, "record at line 1 is over the limit"),
    ],
    ids=["log", "record"],
)
def test_what_inflates_past_a_limit_is_refused(opened, monkeypatch, limit, rest, cause):
    monkeypatch.setattr(lines, limit, 2**21)
    with pytest.raises(jitscope.ReportError, match=cause):
        opened(gzip.compress(record({"str": ["a.py", 0]}).encode() + rest, 1))
