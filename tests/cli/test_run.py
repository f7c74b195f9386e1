import _signal
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace

import jitscope
from jitscope.cli import main
from jitscope.probes.dynamo import guards

SCRIPT = """\
import os, sys, torch
from beside import scale

@torch.compile(backend="eager")
def größe(é):
    é = é.sin() * scale
    print(sys.argv[1:], __name__)
    return é.cos()

größe(torch.ones(2))
größe(torch.ones(3))
os.chdir("..")
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Runs the command in this process, and puts back what a program may change."""
    folder = tmp_path / "my project"
    folder.mkdir()
    (folder / "beside.py").write_text("scale = 2")
    (folder / "train.py").write_text(SCRIPT, encoding="utf-8")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    torch.compiler.reset()
    return folder


@pytest.mark.parametrize("program", [["train.py"], ["-m", "train"], ["--", "train.py"]])
def test_a_program_runs_unchanged_with_its_own_arguments(project, capsys, program):
    assert main(["run", "--no-build", *program, "--dynamic", "-q"]) == 0
    printed = capsys.readouterr()
    assert printed.out == "['--dynamic', '-q'] __main__\n" * 2
    assert "1 break · 2 recompiles" in printed.err
    assert "holds source code, file paths" in printed.err
    (found,) = jitscope.load(project / "jitscope-report.json").breaks
    assert found.location.file.endswith("my project/train.py")


@pytest.mark.parametrize(
    ("ending", "status", "said"),
    [("sys.exit(7)", 7, ""), ("sys.exit('no')", 1, "no"), ("{}['key']", 1, "KeyError: 'key'")],
)
def test_a_failing_program_keeps_its_status_and_its_report(project, capsys, ending, status, said):
    (project / "train.py").write_text(SCRIPT + ending, encoding="utf-8")
    assert main(["run", "-q", "--max-breaks", "0", "--save", "r.json", "train.py"]) == status
    errors = capsys.readouterr().err
    assert said in errors
    assert "runpy" not in errors
    assert jitscope.load(project / "r.json").graphs


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--max-breaks 1 --max-recompiles 2", 0),
        ("--max-breaks 0", 1),
        ("--max-recompiles 1", 1),
        ("--max-recompiles 0 --dynamic", 0),
    ],
)
def test_limits_make_a_check(project, capsys, flags, status):
    assert main(["run", "-q", *flags.split(), "train.py"]) == status
    assert ("more than --max" in capsys.readouterr().err) == bool(status)


@pytest.mark.parametrize(("other", "status"), [("2", 0), ("3", 1)])
def test_a_real_difference_fails_the_run(project, capsys, other, status):
    function = f"lambda x: x * (2 if torch.compiler.is_compiling() else {other})"
    program = f"import torch\ntorch.compile({function}, backend='eager')(torch.ones(2))"
    (project / "train.py").write_text(program, encoding="utf-8")
    assert main(["run", "-q", "--check", "--max-differences", "0", "train.py"]) == status
    assert ("more than --max-differences 0" in capsys.readouterr().err) == bool(status)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
)
def test_the_way_a_script_was_saved_does_not_move_a_highlight(project, encode):
    (project / "train.py").write_bytes(encode(SCRIPT))
    assert main(["run", "-q", "train.py"]) == 0
    report = jitscope.load(project / "jitscope-report.json")
    calls = [node for node in report.graphs[0].nodes if node.op.startswith("call_")]
    spans = [
        at.text[at.span.column : at.span.end_column] for n in calls for at in report.sources(n)
    ]
    assert spans == ["é.sin()", "é.sin() * scale"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", "Did you mean run?"),
        ("run", "Name a script"),
        ("run missing.py", "no file missing.py"),
        ("run -m missing", "no module named missing"),
        ("run --max-break 1 train.py", "Did you mean --max-breaks?"),
        ("run --max-breaks -1 train.py", "from 0 up"),
        ("run --save r.txt train.py", ".json or .html"),
        ("show missing.json", "missing.json: No such file"),
        ("show lesson.ipynb", "it is a notebook"),
        ("show train.py", "train.py as a jitscope report"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(project, capsys, arguments, message):
    assert main(arguments.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


@pytest.mark.parametrize("fault", ["a folder", "a pipe", "too long", "read-only", "a dead link"])
def test_a_report_that_cannot_be_saved_is_refused_first(project, capsys, fault):
    path = project / ("r" * (300 if fault == "too long" else 1) + ".json")
    if fault == "a folder":
        path.mkdir()
    elif fault == "a pipe":
        os.mkfifo(path)
    elif fault == "a dead link":
        path.symlink_to(project / "gone" / "r.json")
    elif fault == "read-only":
        if os.geteuid() == 0:
            pytest.skip("root may write anywhere")
        project.chmod(0o555)
    assert main(["run", "--save", path.name, "train.py"]) == 2
    printed = capsys.readouterr()
    assert f"Cannot save to {path.name}: " in printed.err
    assert not printed.out


def test_a_caller_gets_its_process_back_as_it_was(project):
    def state():
        return (
            sys.modules["__main__"],
            [*sys.argv, *sys.path],
            _signal.getsignal(signal.SIGTERM),
            signal.set_wakeup_fd(-1),
            multiprocessing.Process._bootstrap,
            torch.compile,
        )

    before = state()
    assert main(["run", "-q", "--dynamic", "train.py"]) == 0
    assert state() == before
    assert not callable(_signal.getsignal(signal.SIGTERM))


def test_a_compiler_error_has_none_of_our_frames(project, capsys):
    (project / "train.py").write_text(
        "import torch\ntorch.compile(lambda x: x + 1, backend=lambda *_: 1 / 0)(torch.ones(1))"
    )
    assert main(["run", "-q", "train.py"]) == 1
    errors = capsys.readouterr().err
    assert "ZeroDivisionError" in errors
    assert str(Path(jitscope.__file__).parent) not in errors


def test_show_prints_a_saved_report_and_makes_a_page_without_torch(project):
    main(["run", "-q", "train.py"])
    program = "import sys, jitscope.cli; jitscope.cli.main(); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", program, "show", "jitscope-report.json", "--save", "r.html"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = subprocess.run(
        command, cwd=project, env=ascii_only, check=True, capture_output=True, text=True
    )
    assert "`print()` breaks the graph" in shown.stdout
    assert (project / "r.html").read_text().lower().startswith("<!doctype html")


def test_a_program_that_cannot_start_leaves_an_earlier_report_alone(project, capsys, monkeypatch):
    main(["run", "-q", "train.py"])
    monkeypatch.chdir(project)  # The script ended in another folder.
    (project / "train.py").write_text("def (")
    assert main(["run", "train.py"]) == 1
    assert "SyntaxError" in capsys.readouterr().err
    assert jitscope.load(project / "jitscope-report.json").graphs


def test_show_needs_no_source_and_no_reader(project):
    report = jitscope.capture(build=False).explore(lambda x: x.sin(), torch.ones(2))
    replace(report, files=()).save(project / "r.json")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "jitscope", "show", "r.json"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


def test_the_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("jitscope ")


def test_doctor_tries_each_probe(capsys, monkeypatch):
    assert main(["doctor"]) == 0
    healthy = capsys.readouterr().out
    assert all(
        word in healthy for word in ("torch", "triton", "C++", "extension", "probe on guards")
    )
    frames = healthy.partition("probe on frames\n")[2].partition("\nok")[0]
    assert "convert_frame.trace_frame" in frames
    monkeypatch.delenv("JITSCOPE_STRICT")
    monkeypatch.setattr(guards, "walk", None)
    assert main(["doctor"]) == 1
    assert "fault probe on guards" in capsys.readouterr().out


DDP = """\
import os, torch, torch.distributed as dist

class Net(torch.nn.Linear):
    def forward(self, x):
        x = super().forward(x).relu()
        if RANK == 1:
            print("only here")
        return x.sum()

dist.init_process_group("gloo")
RANK = dist.get_rank()
model = torch.compile(torch.nn.parallel.DistributedDataParallel(Net(4, 4)))
model(torch.ones(2, 4)).backward()
dist.destroy_process_group()
"""


@pytest.mark.on_demand
def test_each_rank_writes_its_own_report_and_diff_finds_where_they_part(project, capsys):
    (project / "ddp.py").write_text(DDP)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, *loopback, "-m", "--", "jitscope", "run", "--no-build", "ddp.py"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    subprocess.run(command, env=environment, check=True, timeout=300)
    first, second = (jitscope.load(project / f"jitscope-report.rank{n}.json") for n in (0, 1))
    assert all(any(kernel.phase == "backward" for kernel in r.kernels) for r in (first, second))
    assert "print" not in [found.callee for found in first.breaks]
    assert "print" in [found.callee for found in second.breaks]
    assert main(["diff", "jitscope-report.rank0.json", "jitscope-report.rank1.json"]) == 0
    verdict = capsys.readouterr().out.splitlines()[0]
    assert verdict.startswith("rank 1 diverges from rank 0 at ")
    assert verdict.endswith('ddp.py, line 7: print("only here")')


def test_a_torch_that_is_too_old_is_refused_with_what_to_do(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("torch.__version__", "2.9.1")
    (script := tmp_path / "train.py").write_text("print('ran')")
    assert main(["run", str(script)]) == 2
    said = capsys.readouterr()
    assert "needs torch 2.11 or later, and this is 2.9.1" in said.err and not said.out
    assert main(["doctor"]) == 1
