"""A log's cache events are those of a live capture, and the two can be compared."""

import json

import pytest
import torch
from support.caches import captured, counts, plainly, product

import jitscope
from jitscope.report.builder import ReportBuilder
from jitscope.report.caches import CacheEvent
from jitscope.traces.caches import add_cache_events
from jitscope.traces.records import LogRecord


def logged(program, folder):
    """The report of the log of a plain run."""
    from torch._logging._internal import LazyTraceHandler, trace_log

    handler = LazyTraceHandler(str(folder))
    handler.setFormatter(torch._logging._internal.TorchLogsFormatter(trace=True))
    others = trace_log.handlers.copy()
    trace_log.handlers[:] = [handler]
    try:
        told = plainly(program)
    finally:
        handler.close()
        trace_log.handlers[:] = others
    report = jitscope.load(folder)
    assert counts(report) == told
    return report


def facts(report):
    looks = (each for each in report.caches if each.cache != "kernel")
    return sorted((each.cache, each.phase, each.outcome, each.key, each.seconds) for each in looks)


def test_a_log_has_the_events_of_a_live_capture(cache, tmp_path):
    program = product(trains=True)
    cold, warm = logged(program, tmp_path / "cold"), logged(program, tmp_path / "warm")
    assert facts(warm) == facts(captured(program))
    assert [each[:2] + each[3:4] for each in facts(cold)] == [e[:2] + e[3:4] for e in facts(warm)]
    graphs = {graph.id: graph.phase for graph in warm.graphs}
    assert all(graphs[each.graph] == each.phase for each in warm.caches if each.cache == "fx_graph")


def test_a_miss_is_explained_by_a_log_and_in_a_log(cache, tmp_path):
    first = logged(product(), tmp_path / "first")
    with torch._inductor.config.patch(max_fusion_size=7):
        live, second = captured(product(), build=False), logged(product(), tmp_path / "second")
    for later in (live, second):
        named = {c.what for each in jitscope.diff(first, later).misses for c in each.changes}
        assert named == {"`torch._inductor.config.max_fusion_size`"}


def test_a_bypass_in_a_log_is_explained_for_both_phases(cache, tmp_path):
    def program():
        with torch._inductor.config.patch(joint_custom_pre_pass=lambda graph: None):
            product(trains=True)()

    report = logged(program, tmp_path / "log")
    assert sorted(e.phase for e in report.caches if e.cache == "fx_graph") == [
        "backward",
        "forward",
    ]
    (finding,) = [each for each in report.findings if each.kind == "cache_bypass"]
    assert "`uuid()`" in finding.text


@pytest.mark.parametrize(
    "payload",
    ["", "[1]", '{"cache_state": 3}', '{"components": [1]}', '{"components": 7}', "[" * 10**5],
    ids=range(6),
)
def test_a_malformed_record_costs_only_itself(payload):
    report = ReportBuilder("2.0")
    sound = LogRecord("aotautograd_cache_hash", payload=json.dumps({"cache_state": "miss"}))
    with pytest.raises((ValueError, TypeError, KeyError)):
        add_cache_events([LogRecord("fx_graph_cache_hit", payload=payload), sound], None, report)
    assert report.items(CacheEvent) == (CacheEvent("autograd", "miss"),)
