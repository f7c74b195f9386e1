"""Logs through the front doors: folders, `--source`, saving, and no torch."""

import gzip
import os
import re
import subprocess
import sys
import threading

import pytest
from support.logs import (
    JOB,
    job_log,
    joined,
    line_of,
    parts_of,
    record,
    records,
    without,
    written_log,
)

import jitscope
from jitscope import cli

DRAFT = """
import torch
class Counted(torch.nn.Module):
    def forward(self, x):
        count = x.sum().item()
        return x + 1 if count == 3 else x
torch.export.draft_export(Counted(), (torch.ones(2, dtype=torch.int64),))
"""


def test_the_commands_open_a_log_without_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('There is no torch here.')")
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "any.log.gz").write_bytes(gzip.compress(job_log().encode(), 1))
    (tmp_path / "new.log").write_text(without(job_log(), '"frame_id": 0,'))

    def run(*arguments):
        command = [sys.executable, "-m", "jitscope", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    shown = run("show", "old", "--source", str(JOB.parent), "--save", "log.json")
    assert "`print()` breaks the graph" in shown.stdout
    assert "ran 0 times" not in shown.stdout
    assert (
        run("diff", "old", "log.json", "--exit-code", "--source", str(JOB.parent)).returncode == 0
    )
    differing = run("diff", "old", "new.log", "--exit-code")
    assert (differing.returncode, "addmm" in differing.stdout) == (1, True)


def test_nothing_in_a_log_is_run(opened, tmp_path):
    proof = tmp_path / "ran"
    code = f"open({str(proof)!r}, 'w')"
    graph = f'class G(M):\n def forward(self, x: "{code}" = {code}):\n  y = {code}'
    output = f"{code}\ndef call(args):\n    {code}\n"
    where = {"frame_id": 0, "frame_compile_id": 0}
    kinds = {"dynamo_output_graph": graph, "inductor_output_code": output}
    report = opened(joined(record({kind: {}, **where}, text) for kind, text in kinds.items()))
    assert "open" in [node.target for node in report.graphs[0].nodes]
    assert not proof.exists()


def test_a_saved_log_opens_the_same_and_a_redacted_one_has_no_strings(logged, tmp_path):
    logged.save(tmp_path / "plain.json")
    assert jitscope.load(tmp_path / "plain.json") == logged
    cli.main(
        [
            "show",
            str(tmp_path / "plain.json"),
            "--redact",
            "--save",
            str(tmp_path / "redacted.json"),
        ]
    )
    redacted = jitscope.load(tmp_path / "redacted.json")
    assert "secret-" in (tmp_path / "plain.json").read_text()
    assert "secret-" not in (tmp_path / "redacted.json").read_text()
    assert {each.text for each in redacted.artifacts} == {"Left out of a redacted report."}


def test_a_folder_of_several_runs_opens_the_latest_that_compiled(tmp_path, logged):
    older = job_log().replace('"ts": 1', '"ts": 0')
    worker = record({"chromium_event": {}}, '{"name": "a", "ts": 9999999999000000, "ph": "B"}')
    for name, text in {
        "b.log": job_log(),
        "c.log": older,
        "d.log": worker,
        "e.txt": "notes",
    }.items():
        (tmp_path / name).write_text(text)
    os.utime(tmp_path / "b.log", (0, 0))
    report = jitscope.load(tmp_path)
    assert (report.logs[0].name, report.logs[0].earlier) == ("b.log", ("c.log",))
    assert report.frames == logged.frames
    assert any("It also has 1 earlier one" in each.text for each in report.findings)


def test_a_later_run_of_one_process_goes_before_an_earlier_one_of_ranks(tmp_path):
    (tmp_path / "dedicated_log_torch_trace_rank_0_a.log").write_text(job_log())
    (tmp_path / "later.log").write_text(
        re.sub(r'(?<="start_time": )1|(?<="ts": )1', "2", job_log())
    )
    (log,) = jitscope.load(tmp_path).logs
    assert (log.name, len(log.earlier)) == ("later.log", 1)


def test_a_log_through_a_pipe_is_whole(tmp_path, logged):
    os.mkfifo(tmp_path / "job.log")
    packed = gzip.compress(job_log().encode(), 1)
    threading.Thread(target=(tmp_path / "job.log").write_bytes, args=[packed]).start()
    assert jitscope.load(tmp_path / "job.log") == logged


def test_a_folder_with_no_log_is_refused_by_name(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("nothing")
    assert cli.main(["show", str(tmp_path)]) == cli.USAGE_STATUS
    assert f"{tmp_path}: it holds no trace log" in capsys.readouterr().err


def test_ids_that_start_again_after_a_reset_are_new_frames(opened, logged):
    report = opened(job_log() * 2)
    assert [frame.label for frame in report.frames] == [frame.label for frame in logged.frames] * 2
    assert [each.count for each in report.breaks] == [2 * each.count for each in logged.breaks]


def test_an_older_log_gives_its_breaks_from_the_metrics(opened, logged):
    report = opened(without(job_log(), "dynamo_graph_break_reason"))
    places = {each.location.line for each in report.breaks if each.location}
    assert {line_of('print("in helper")'), line_of("if h.sum() > 0")} <= places


def test_a_log_that_names_no_version_has_advice_too(opened):
    report = opened(
        re.sub(r'(?<=, ")pytorch_version', "other", without(job_log(), '"torch_version"'))
    )
    assert not report.torch_version
    assert [each.kind for each in report.findings].count("recompile") > 2


def quoted(report):
    return {
        at.line: at
        for stack in report.stacks
        if (at := stack.location).file == report.files[0].name
    }


def test_the_log_alone_gives_its_lines_as_they_are_in_the_file(logged):
    true = JOB.read_text().split("\n")
    assert len(logged.files[0].excerpts) > 1
    assert all(at.text == true[line - 1].strip() for line, at in quoted(logged).items())


@pytest.mark.parametrize(
    "start, ending", [("", "\n"), ("\ufeff", "\r\n")], ids=["clean", "windows"]
)
def test_a_source_folder_gives_whole_files(opened, tmp_path, start, ending):
    (tmp_path / "support").mkdir()
    (tmp_path / JOB.name).write_text("another file of that name")
    (tmp_path / "support" / JOB.name).write_text(start + JOB.read_text(), newline=ending)
    report = opened(job_log(), source=tmp_path)
    true = JOB.read_text().splitlines()
    assert [list(each.lines) for each in report.files[0].excerpts] == [true]
    assert all(at.text == true[line - 1] for line, at in quoted(report).items())
    (fix,) = (fix for f in report.findings for fix in f.fixes if "in helper" in fix.edit)
    assert fix.edit.startswith("    if not torch.compiler.is_compiling()")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda text: text.replace("hidden.sin()", "hidden.cos()").encode(),
            "is not the one in the log",
        ),
        (lambda text: f"\n{text}".encode(), "is not the one in the log"),
        (lambda text: text.encode("utf-16"), "is not text"),
    ],
    ids=["edited", "shifted", "utf-16"],
)
def test_a_file_that_disagrees_with_the_log_is_not_used(opened, logged, tmp_path, change, cause):
    (tmp_path / JOB.name).write_bytes(change(JOB.read_text()))
    report = opened(job_log(), source=tmp_path)
    assert report.files == logged.files
    assert any(JOB.name in each.text and cause in each.text for each in report.findings)


def test_a_path_in_a_log_does_not_lead_out_of_the_source_folder(opened, tmp_path):
    (tmp_path / "inside").mkdir()
    (tmp_path / "private.py").write_text("y = x.sin()\nprivate = 1\n")
    graph = (
        "class G(M):\n def forward(self, x):\n  # File: {}:1 in f, code: y = x.sin()\n  y = x.sin()"
    )
    for path in ("../private.py", tmp_path / "private.py"):
        log = record(
            {"dynamo_output_graph": {}, "frame_id": 0, "frame_compile_id": 0}, graph.format(path)
        )
        report = opened(log, source=tmp_path / "inside")
        assert [each.lines for each in report.files[0].excerpts] == [("y = x.sin()",)]


def test_source_is_refused_where_it_cannot_apply(logged, opened, tmp_path):
    logged.save(tmp_path / "r.json")
    with pytest.raises(jitscope.OptionError, match="only for a log"):
        jitscope.load(tmp_path / "r.json", source=tmp_path)
    with pytest.raises(jitscope.OptionError, match="is not a folder"):
        opened(job_log(), source=tmp_path / "r.json")


@pytest.mark.on_demand
def test_a_warm_start_has_the_graphs_and_kernels_of_a_cold_one(opened, tmp_path):
    caches = {"TORCHINDUCTOR_FX_GRAPH_CACHE": "1", "TORCHINDUCTOR_AUTOGRAD_CACHE": "1"}
    caches["TORCHINDUCTOR_CACHE_DIR"] = str(tmp_path / "cache")
    cold, warm = (opened(written_log(JOB, **caches)) for _ in range(2))
    assert {event.outcome for event in warm.caches} == {"hit"}
    assert not warm.logs[0].losses
    found = jitscope.diff(cold, warm)
    assert (found.nodes, found.kernels, found.guards) == ((), (), ())


def test_a_draft_export_has_its_graph_and_what_it_took_from_the_example(tmp_path):
    (tmp_path / "draft.py").write_text(DRAFT)
    environment = os.environ | {"TORCH_DTRACE": str(tmp_path / "log")}
    subprocess.run(
        [sys.executable, tmp_path / "draft.py"], env=environment, check=True, capture_output=True
    )
    report = jitscope.load(tmp_path / "log")
    assert [graph.stage for graph in report.graphs] == ["export"]
    (guess,) = (each for each in report.findings if each.kind == "guessed")
    assert guess.location.text == "return x + 1 if count == 3 else x"
    assert "!= 3" in guess.text


def test_a_cached_graph_does_not_bring_another_programs_lines(opened):
    """A hit logs the graph with the lines of the program that stored it."""
    hit = {"artifact": {"name": "fx_graph_cache_hit", "encoding": "json"}}
    parts = []
    for text in records(job_log()):
        envelope, payload = parts_of(text)
        if "inductor_post_grad_graph" in text.partition("\n")[0]:
            stored = payload.replace(str(JOB), "/other/first.py").replace("self.out(", "self.last(")
            parts += [record(envelope, stored, text), record(envelope | hit, "{}", text)]
        else:
            parts.append(text)
    report = opened(joined(parts))
    assert not any("first.py" in file.name for file in report.files)
    post_grad = next(graph for graph in report.graphs if graph.stage == "post_grad")
    sine = next(node for node in post_grad.nodes if "sin" in node.target)
    assert [at.line for at in report.sources(sine)] == [line_of("hidden.sin()")]
