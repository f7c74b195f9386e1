"""The reports of a job's ranks become one, which says where the ranks differ."""

import gc
import statistics
import weakref

import msgspec
import pytest
import torch
from msgspec.structs import replace
from support.partial_reports import complete, stopped
from support.ranks import compiled, groups_of, job, process_group

import jitscope
from jitscope.analysis.ranks import behaviour
from jitscope.api.ranks import merged
from jitscope.api.report import decode
from jitscope.cli import main
from jitscope.report.caches import CacheEvent
from jitscope.report.file_format import encode
from jitscope.report.integrity import ReportError
from jitscope.report.logs import Log, Loss


def told(report, kind):
    return [finding for finding in report.findings if finding.kind == kind]


def eager(*args, **kwargs):
    return compiled(*args, **kwargs, backend="eager")


@pytest.mark.parametrize(
    ("quirk", "aspect", "line"),
    [
        ("break", "break", "print("),
        ("operation", "graph", "y.tanh()"),
        ("order", "graph", "collectives.broadcast("),
        ("shape", "graph", "x.sin()"),
        ("recompile", "frame", "def step("),
    ],
)
def test_the_odd_rank_is_found_at_the_line_that_makes_it_odd(quirk, aspect, line):
    usual, odd = eager(), eager(quirk=quirk)
    for reports, odd_rank in (((usual, usual, odd), 2), ((odd, usual, usual), 0)):
        report = job(*reports)
        assert groups_of(report)[1:] == [(odd_rank,)]
        at = report.ranks.groups[1].divergence
        assert (at.function, at.aspect) == ("step", aspect) and line in at.location.text
        assert at.label == ("1/1" if quirk == "recompile" else "1/0")
        (finding,) = told(report, "rank_divergence")
        assert (
            finding.text.startswith(f"Rank {odd_rank} diverges") and finding.location == at.location
        )
        assert report.rank(odd_rank).graphs == odd.graphs and report.rank(1).graphs == usual.graphs
        assert report.rank(odd_rank).diff


def test_the_same_graph_with_other_kernels_is_another_group():
    report = job(compiled(), compiled(), compiled(quirk="settings"))
    at = report.ranks.groups[1].divergence
    assert at.aspect == "code" and at.item in [kernel.id for kernel in report.rank(2).kernels]


def test_a_ranks_own_number_is_no_difference_but_another_number_is():
    own = [compiled(rank) for rank in range(3)]
    assert groups_of(job(*own)) == [(0, 1, 2)]
    assert groups_of(job(*own, own[1])) == [(0, 1, 2), (3,)]
    # Rank 1 alone leaves open whether its 1 is a constant.
    assert groups_of(job(own[1], own[1], own[2])) == [(0, 1), (2,)]


def traced(function, *arguments):
    torch.compiler.reset()
    return jitscope.capture(backend="eager").explore(function, torch.ones(3, 3), *arguments)


def test_a_dimension_or_a_branchs_constant_is_not_taken_for_the_ranks_number():
    def branching(x, rank):
        if rank:
            return x + 1
        return x + 0

    for function in (lambda x, rank: x.cumsum(rank), branching):
        assert groups_of(job(traced(function, 0), traced(function, 1))) == [(0,), (1,)]
    (alike,) = told(job(compiled(0), compiled(1)), "ranks")
    assert "each rank's own number" in alike.advice


def test_like_collectives_in_another_order_part_unless_each_rank_has_its_own_lines():
    def first():
        torch.distributed.all_reduce(torch.ones(2))

    def second():
        torch.distributed.all_reduce(torch.ones(2))

    def ran(*steps):
        with process_group(), jitscope.capture() as run:
            for step in steps:
                step()
        return run.report

    assert groups_of(job(ran(first, first), ran(second, second))) == [(0, 1)]
    (finding,) = told(job(ran(first, second), ran(second, first)), "rank_order")
    assert "at number 1" in finding.text


def test_devices_and_the_names_of_subgroups_are_no_difference():
    def on(device, group):
        text = encode(compiled()).replace(b'"device":"cpu"', b'"device":"cuda:%d"' % device)
        return decode(text.replace(b"'sum', '0'", b"'sum', '%d'" % group))

    assert on(0, 5).graphs != on(3, 5).graphs != on(3, 6).graphs
    assert groups_of(job(on(0, 5), on(3, 5), on(3, 6))) == [(0, 1, 2)]


def test_the_order_of_collectives_parts_by_what_ran_or_else_by_the_graphs():
    usual, odd = compiled(), compiled(quirk="order")
    for was_issued in (True, False):
        sides = (usual, usual, odd)
        report = job(*(each if was_issued else replace(each, issued=()) for each in sides))
        at = report.ranks.groups[1].parting
        assert (at.number, at.was_issued) == (1, was_issued)
        assert at.found.startswith("broadcast(") and at.expected.startswith("all_reduce(")
        assert told(report, "rank_order")
    assert "collectives.broadcast(" in at.location.text


def test_a_recompile_with_the_same_collectives_is_no_other_order():
    report = job(*(replace(eager(quirk=quirk), issued=()) for quirk in ("", "recompile")))
    assert told(report, "rank_divergence") and not told(report, "rank_order")


def test_a_collective_outside_any_graph_sets_a_rank_apart():
    report = job(eager(), eager(quirk="barrier"))
    group = report.ranks.groups[1]
    assert group.divergence is None and "dist.barrier()" in group.parting.location.text
    assert (group.parting.number, group.parting.expected) == (2, "")


def test_a_rank_that_stops_early_joins_the_largest_group_that_it_does_not_contradict():
    early, other = stopped("build_guards")[0], stopped("entire_backward_compile", scale=30)[0]
    report = job(early, complete(), other, complete())
    assert groups_of(report) == [(0, 1, 3), (2,)]
    assert not report.partial and report.ranks.groups[0].shown == 1
    assert told(report, "rank_missing")[0].text.startswith("Ranks 0 and 2 stop early.")
    unstarted = replace(eager(), frames=eager().frames[:1], issued=(), partial="It was killed.")
    assert groups_of(job(unstarted, eager(quirk="shape"), eager(), eager())) == [(0, 2, 3), (1,)]


def test_missing_ranks_and_damaged_logs_are_named():
    damaged = replace(
        compiled(), kernels=(), logs=(Log("x.log", losses=(Loss("checksum", 2, 9),)),)
    )
    report = merged([(0, damaged), (1, compiled()), (5, compiled())])
    assert groups_of(report) == [(0, 1, 5)] and report.kernels
    assert [finding.text for finding in told(report, "rank_missing")] == [
        "Ranks 2\N{EN DASH}4 are missing.",
        "Damage to 2 records in the log of rank 0 could hide or feign a difference.",
    ]


def test_the_last_rank_is_missed_if_the_others_knew_of_it():
    assert job(eager(), replace(eager(), world_size=4)).ranks.missing == (2, 3)


def test_a_cache_hit_is_no_other_behaviour_and_a_lone_miss_is_named():
    def looked(outcome):
        events = (CacheEvent("fx_graph", outcome, compiled().frames[1].id),)
        return replace(
            compiled(), caches=events, kernels=compiled().kernels[: 9 * (outcome != "hit")]
        )

    report = job(looked("hit"), looked("miss"), looked("hit"))
    assert groups_of(report) == [(0, 1, 2)] and report.kernels
    (finding,) = told(report, "rank_cache")
    assert finding.text.startswith("Rank 1 missed the FX graph cache for compile 1/0, of `step`")
    assert not told(job(looked("miss"), looked("miss")), "rank_cache")


def test_the_slowest_compile_is_found_in_a_rank_whose_report_is_not_kept():
    def taking(seconds):
        first, second = eager().frames
        frames = replace(first, seconds=1.0), replace(second, seconds=seconds)
        return replace(eager(), frames=frames)

    times = [2.0, 3.0, 40.0, 7.0]
    report = job(*map(taking, times))
    assert list(report.ranks.compiles[1].seconds) == times
    (finding,) = told(report, "rank_time")
    assert "1/0, of `step`, on rank 2: 40 s" in finding.text
    assert f"median is {statistics.median([2, 3, 7])} s" in finding.text


def test_many_ranks_take_one_report_for_each_group_and_linear_work(monkeypatch):
    texts, alive, most_alive, comparisons = (
        [encode(eager()), encode(eager(quirk="shape"))],
        [],
        [],
        [],
    )
    agrees = behaviour.Behaviour.agrees_with
    monkeypatch.setattr(
        behaviour.Behaviour, "agrees_with", lambda *both: comparisons.append(1) or agrees(*both)
    )

    class Marker(str):
        """Stands in for its report, to which there can be no weak reference."""

    def reports():
        for rank in range(64):
            most_alive.append(sum(each() is not None for each in alive))
            marker = Marker("2.14")
            alive.append(weakref.ref(marker))
            yield rank, replace(decode(texts[rank % 8 == 7]), torch_version=marker)
            del marker

    gc.collect()
    report = merged(reports())
    assert list(map(len, groups_of(report))) == [56, 8]
    assert max(most_alive) <= 3 and len(comparisons) <= 3 * 64


def test_it_saves_reloads_and_redacts(tmp_path):
    report = job(eager(), eager(), eager(quirk="break"))
    report.save(tmp_path / "job.json")
    assert jitscope.load(tmp_path / "job.json") == report
    assert "3 ranks in 2 groups" in repr(report) and "rank 2: " in str(report)
    assert "hunter2" in report.ranks.groups[1].divergence.location.text
    report.save(tmp_path / "hidden.json", redact=True)
    assert "hunter2" not in (tmp_path / "hidden.json").read_text()
    hidden = jitscope.load(tmp_path / "hidden.json")
    assert hidden.rank(2).redacted and groups_of(hidden) == groups_of(report)
    with pytest.raises(ValueError, match="no rank 3"):
        report.rank(3)
    with pytest.raises(ValueError, match="of one process"):
        report.rank(0).rank(0)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda ranks: ranks["groups"][1].pop("report"), "should hold a report"),
        (lambda ranks: ranks["members"][0].update(group=9), "missing group"),
        (lambda ranks: ranks["compiles"][0].update(seconds=[]), "one time for each"),
        (lambda ranks: ranks["groups"][1]["report"].pop("stacks"), "refers to Stack"),
    ],
)
def test_a_damaged_file_is_refused(damage, cause):
    fields = msgspec.json.decode(encode(job(eager(), eager(quirk="shape"))))
    damage(fields["ranks"])
    with pytest.raises(ReportError, match=cause):
        decode(msgspec.json.encode(fields))


def test_a_folder_opens_and_diff_judges_it(tmp_path, capsys):
    for rank in range(2):
        eager(rank).save(tmp_path / f"r.rank{rank}.json")
    assert main(["diff", str(tmp_path), "--exit-code"]) == 0
    assert "Both ranks behave alike" in capsys.readouterr().out
    eager(2, "operation").save(tmp_path / "r.rank2.json")
    assert groups_of(jitscope.load(tmp_path)) == [(0, 1), (2,)]
    assert main(["diff", str(tmp_path), "--exit-code"]) == 1
    assert "Rank 2 diverges from ranks 0 and 1" in capsys.readouterr().out
    assert main(["diff", str(tmp_path), str(tmp_path / "r.rank0.json")]) == 0
    assert "only its rank 0 is compared" in capsys.readouterr().out
