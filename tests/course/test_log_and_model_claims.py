"""What the text of notebooks 13 and 15 says. Each test is named after one claim."""

import pytest
import torch

from course.lessons import FOLDER, graph_count, plain_graphs

JOB = (FOLDER / "exercises/nightly_job.py").read_text().splitlines()


def outcomes(log, function):
    return [frame.outcome for frame in log.frames if frame.function == function]


def test_the_first_finding_is_the_counter_that_reached_the_limit(course):
    log = course["logs"].report("open")
    assert course["logs"].printed("job").startswith("Finished 12 steps.")
    first = log.findings[0]
    assert "`augment`" in first.text and "`warmup.step`" in first.text
    assert "warmup.step" in JOB[first.location.line - 1]
    assert outcomes(log, "augment") == ["compiled"] * 8 + ["limit"]


def test_the_jobs_own_warning_agrees(course):
    warned = course["logs"].printed("warning")
    assert "recompile_limit (8)" in warned and "function: 'augment'" in warned


def test_the_smaller_last_batch_costs_one_compile(course):
    log = course["logs"].report("open")
    assert outcomes(log, "loss_of") == ["compiled"] * 2
    assert "batch.size(0) went from 32 to 20" in course["logs"].printed("compiles")
    assert any("batch.size(0)" in symbol.subjects for symbol in log.symbols)


def test_the_other_function_was_skipped_and_never_recompiled(course):
    log = course["logs"].report("open")
    assert outcomes(log, "clip_gradients") == ["skipped"]
    assert "never got a graph" in course["logs"].printed("check")


def test_the_log_has_no_runs_and_only_quoted_lines_until_the_source_comes(course):
    def shown(cell):
        report = course["logs"].report(cell)
        assert not any(frame.runs for frame in report.frames)
        (file,) = (each for each in report.files if each.name.endswith("nightly_job.py"))
        return "\n".join(line for each in file.excerpts for line in each.lines)

    assert "class Warmup" not in shown("open")
    assert "class Warmup" in shown("source")


@pytest.fixture
def llama(course):
    """The lesson's own functions and texts, outside its kernel."""
    transformers = pytest.importorskip("transformers")
    classes = {name: getattr(transformers, name) for name in ("LlamaConfig", "LlamaModel")}
    with torch.random.fork_rng(devices=[]):
        yield course["real_model"].defined("model", **classes)


def test_a_few_causes_make_many_graphs_and_the_librarys_comes_first(course):
    report = course["real_model"].report("before")
    assert graph_count(report) >= 10 and len(report.breaks) >= 4
    assert sum(bool(frame.recompile_reasons) for frame in report.frames) >= 5
    assert "rotary_emb" in report.findings[0].text and "`default`" in report.findings[0].advice


@pytest.mark.on_demand
def test_plain_torch_makes_as_many_graphs_of_it(course, llama):
    model = llama.llama(rope_type="dynamic", factor=2.0)
    texts = ["a graph", "a guard fails"], ["the loop is unrolled", "fusion"]
    embed = course["real_model"].defined("before", model=model).embed
    graphs = plain_graphs(embed, map(llama.tokenise, texts))
    assert len(graphs) == graph_count(course["real_model"].report("before"))


def test_the_default_rope_is_the_same_up_to_the_limit_and_no_further(llama):
    dynamic, default = (
        llama.llama(rope_type="dynamic", factor=2.0),
        llama.llama(rope_type="default"),
    )
    for length, is_same in [(128, True), (129, False)]:
        ids = torch.randint(256, (1, length))
        assert torch.equal(dynamic(ids)[0], default(ids)[0]) == is_same


def test_then_only_our_own_lines_break(course):
    report = course["real_model"].report("library")
    assert [found.stack[-1].line for found in report.breaks] == [4, 6]
    assert all(found.stack[-1].file.startswith("In [") for found in report.breaks)


def test_then_a_new_length_and_a_batch_of_one_recompile(course):
    report = course["real_model"].report("own")
    assert not report.breaks
    _, longer, single = report.frames
    assert "ids.size(1)" in [reason.subject for reason in longer.recompile_reasons]
    assert ("ids.size(0)", "1") in [(each.subject, each.new) for each in single.recompile_reasons]


def test_in_the_end_one_graph_is_built_checked_and_timed(course):
    report = course["real_model"].report("after")
    assert report.built and not report.breaks
    assert [frame.runs for frame in report.frames] == [3]
    (checked,), (timed,) = report.numbers, report.call_times
    assert (checked.against, checked.checked) == ("function", 3)
    assert checked.verdict in ("close", "rounding")
    assert {"kernels", "library"} <= {each.part for each in timed.parts}
    assert any("mul_silu" in kernel.name for kernel in report.kernels)
    assert "as at the start: True" in course["real_model"].printed("compare")


@pytest.mark.on_demand
def test_plain_torch_takes_the_end_as_one_full_graph(course, llama):
    embed = course["real_model"].defined("own", model=llama.llama(rope_type="default")).embed
    calls = [llama.tokenise(texts, 32) for texts in (["a", "longer"], ["same", "same"])]
    assert len(plain_graphs(embed, calls, fullgraph=True)) == 1
