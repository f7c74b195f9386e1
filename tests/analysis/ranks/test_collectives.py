import json

import pytest
from msgspec.structs import replace
from support.ranks import compiled, job

from jitscope.analysis.collectives import find_collectives
from jitscope.report.logs import Artifact


@pytest.mark.parametrize("backend", ["inductor", "eager"])
def test_a_graphs_collectives_are_linked_to_their_nodes_and_lines(backend):
    report = compiled(quirk="order", backend=backend)
    starts = [each for each in report.collectives if each.operator != "wait_tensor"]
    assert [each.operator for each in starts] == ["broadcast", "all_reduce"]
    for each in starts:
        assert each.operator in report.node(each.node).target
        assert f"collectives.{each.operator}(" in each.location.text and not each.is_within
    launched = [
        line.kernel for each in report.wrappers for line in each.lines if "c10d" in line.text
    ]
    assert [each.kernel for each in report.collectives if each.kernel] == list(
        filter(None, launched)
    )
    assert bool(launched) == (backend == "inductor")


def test_a_logs_own_record_of_the_order_counts():
    report = compiled(quirk="order")
    names = [f"torch.ops._c10d_functional.{name}.default" for name in ("all_reduce_", "broadcast_")]
    record = Artifact("inductor_collective_schedule", json.dumps(names), frame=report.frames[1].id)
    found = find_collectives(replace(report, artifacts=(record,)))
    assert [replace(each, number=3 - each.number) for each in found] == [
        each for each in report.collectives[::-1] if each.operator != "wait_tensor"
    ]
    for is_damaged in (False, True):
        odd = replace(report, artifacts=(replace(record, is_damaged=is_damaged),), issued=())
        (order,) = (each for each in job(report, odd).findings if each.kind == "rank_order")
        assert ("fails its checksum" in order.advice) == is_damaged
    garbled = replace(record, plain="[1")
    assert find_collectives(replace(report, artifacts=(garbled,))) == report.collectives
