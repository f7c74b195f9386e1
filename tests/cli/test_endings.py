"""However a job ends, and in whichever of its processes a compile was, the report is there."""

import signal
import threading
import time

import pytest
import torch

import jitscope
from jitscope.cli.runner import checkpoints
from jitscope.report.integrity import check_links

COMPILES = """\
import ctypes, sys, time, torch

@torch.compile(backend=sys.argv[1])
def step(x):
    x = x.sin()
    torch._dynamo.graph_break()
    return x.sum()

step(torch.ones(4, requires_grad=True)).backward()
print("ready", flush=True)
"""


def started(folder, rest, backend="eager", under=("--no-build",)):
    folder.write("job.py", COMPILES + rest)
    process = folder.start("job.py", backend, under=under)
    assert process.stdout.readline() == "ready\n"
    time.sleep(0.3)
    return process


@pytest.mark.parametrize(
    "rest",
    [
        "while True:\n try: time.sleep(60)\n except: print('swallowed', flush=True)",
        # As a collective does, this waits in C and goes on waiting after a signal.
        "lock = ctypes.create_string_buffer(128)\n"
        "for _ in range(2): ctypes.CDLL(None).pthread_mutex_lock(lock)",
    ],
    ids=["bare except", "native call"],
)
def test_sigterm_ends_the_program_once_the_report_is_written(folder, rest):
    process = started(folder, rest)
    process.terminate()
    out, errors = process.communicate(timeout=30)
    assert (process.returncode, out) == (-signal.SIGTERM, "")
    assert errors.count("Saved jitscope-report.json") == 1
    report = jitscope.load(folder.path / "jitscope-report.json")
    assert report.partial == "The program was terminated by SIGTERM."
    assert [frame.runs for frame in report.frames] == [1, 1]


def test_a_job_that_is_killed_leaves_all_that_it_compiled(folder):
    process = started(folder, "ctypes.PyDLL(None).sleep(60)  # keeps the GIL", "inductor")
    process.kill()
    process.wait()
    report = jitscope.load(folder.path / "jitscope-report.json")
    assert "killed" in report.partial
    assert len(report.breaks) == 1
    assert all(frame.guards and frame.calls and frame.bytecode for frame in report.frames)
    assert {kernel.phase for kernel in report.kernels} == {"forward", "backward"}
    assert any("sin()" in at.text for at in report.sources(report.kernels[0]))
    compiles = [bar.name for bar in report.timeline if bar.activity == "frame" and not bar.depth]
    assert compiles == ["step", "step", "backward", "backward"]
    assert report.seconds > 0
    assert not report.gaps


def test_compiles_at_exit_count_and_a_closed_stdout_does_no_harm(folder):
    program = """\
        import atexit, sys, torch

        atexit.register(sys.stdout.close)
        atexit.register(sys.stderr.close)
        atexit.register(torch.compile(lambda v: v.cos(), backend="eager"), torch.ones(2))
        sys.exit(0)
    """
    folder.write("job.py", program)
    status, _, errors = folder.run("job.py", under=["--check"])
    assert status == 0
    assert "Saved jitscope-report.json" in errors
    report = jitscope.load(folder.path / "jitscope-report.json")
    assert (len(report.graphs), len(report.checks), report.partial) == (1, 1, "")


RANKS = """\
    import torch, torch.multiprocessing as mp

    def work(rank):
        def step(x):
            if rank == 1:
                torch._dynamo.graph_break()
            return x.sin()

        torch.compile(step)(torch.ones(2))
        loader = torch.utils.data.DataLoader([1, 2], num_workers=1, multiprocessing_context="fork")
        assert len(list(loader)) == 2

    def forked(rank):
        torch.compile(lambda x: x.cos())(torch.ones(2))

    if __name__ == "__main__":
        mp.spawn(work, nprocs=2)
        mp.start_processes(forked, start_method="fork")
"""


@pytest.mark.on_demand
def test_each_child_that_compiles_writes_a_report_of_its_own(folder):
    folder.write("job.py", RANKS)
    flags = ["-q", "--backend", "eager", "--max-breaks", "0", "--save", "r.json"]
    status, _, errors = folder.run("job.py", under=flags)
    assert "r.rank1.json: 1 graph break, which is more than --max-breaks 0 allows." in errors
    assert status == 1
    assert folder.reports() == ["r.rank0-2.json", "r.rank0.json", "r.rank1.json"]
    reports = [jitscope.load(folder.path / name) for name in folder.reports()]
    assert [(r.frames[0].function, len(r.breaks)) for r in reports] == [
        ("<lambda>", 0),
        ("step", 0),
        ("step", 1),
    ]
    assert all(r.graphs and not r.kernels and not r.partial for r in reports)


def test_costly_saves_are_put_off_and_a_failed_one_is_made_again(monkeypatch):
    monkeypatch.setattr(checkpoints, "FREE_SECONDS", 0.0)
    monkeypatch.setattr(checkpoints, "LONGEST_WAIT", 0.3)
    ended, saved, done = [], [], threading.Event()

    def save():
        time.sleep(0.1)
        saved.append(len(ended))
        if len(saved) == 3:
            done.set()
        return len(saved) != 2

    saver = checkpoints.Checkpoints(save)
    for number in range(100):
        ended.append(number)
        saver.compile_ended()
    assert done.wait(10)  # With no further call, as when the program sleeps.
    saver.close()
    assert saved == [1, 100, 100]


def test_a_preview_from_another_thread_is_whole_and_changes_nothing():
    def step(x, layer):
        x = layer(x).relu()
        torch._dynamo.graph_break()
        return x.softmax(0).sum()

    previews, stop = [], threading.Event()

    def watch():
        while not stop.wait(0.05):
            previews.append(run.preview())

    with jitscope.capture(build=False) as run:
        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            run.compile(step)(torch.ones(4), torch.nn.Linear(4, 4)).backward()
        finally:
            stop.set()
            watcher.join()
        last = run.preview()
    check_links(last)
    assert any(0 < len(each.graphs) < len(last.graphs) for each in previews)
    for field in ("frames", "breaks", "graphs", "kernels", "timeline", "regions", "gaps"):
        assert getattr(last, field) == getattr(run.report, field), field
