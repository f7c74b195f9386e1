"""Whatever goes wrong in a probe or around a compile, the user's code and kernel are unharmed."""

import gc
import os
import signal
import subprocess
import sys
from types import FunctionType

import pytest
import torch
from support.sampling import sampled

from jitscope.hooks import patching
from jitscope.overrides.no_build import NoBuildOverride
from jitscope.report.findings import Gap
from jitscope.report.integrity import check_links
from jitscope.session.probe_list import PROBES

CELL = """
    def f(v):
        torch._dynamo.graph_break()
        return v.sin().softmax(0)[0]
    x = torch.arange(4.0, requires_grad=True)
    y = f(x)
    y.backward()
"""


def assert_right_result(notebook):
    x = torch.arange(4.0, requires_grad=True)
    y = x.sin().softmax(0)[0]
    y.backward()
    torch.testing.assert_close((notebook["y"], notebook["x"].grad), (y, x.grad))


def patched_names():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("torch.")]
    classes = [each for module in modules for each in vars(module).values() if type(each) is type]
    found = []
    for owner in (*modules, *classes):
        for name, member in vars(owner).items():
            function = member.__func__ if type(member) in (staticmethod, classmethod) else member
            if (
                type(function) is FunctionType
                and function.__code__.co_filename == patching.__file__
            ):
                found.append(name)
    return found


FAULTS = [(probe, "observers") for probe in PROBES] + [
    (probe, "install")
    for probe in PROBES
    if probe is not NoBuildOverride  # That would build.
]


@pytest.mark.parametrize(
    ("probe", "where"), sampled(FAULTS, every=3), ids=lambda each: getattr(each, "__name__", each)
)
def test_a_failing_probe_costs_its_own_part_only(notebook, monkeypatch, probe, where):
    monkeypatch.delenv("JITSCOPE_STRICT")
    install = probe.install

    def fail(*_, **__):
        raise AttributeError("gone in this torch")

    def sabotaged(self, own_hooks):
        if where == "install":
            fail()
        for kind in ("before", "after", "around"):
            hook = getattr(own_hooks, kind)
            setattr(own_hooks, kind, lambda owner, name, _, hook=hook: hook(owner, name, fail))
        install(self, own_hooks)

    monkeypatch.setattr(probe, "install", sabotaged)
    ran = notebook.attempt(f"%%jit --no-build\n{CELL}")
    assert ran.error is None
    assert_right_result(notebook)
    assert ran.displayed
    if where == "install":
        assert Gap(probe.part, "AttributeError: gone in this torch") in ran.report.gaps
        assert "gone in this torch" in ran.said
    check_links(ran.report)


def test_a_failing_explanation_leaves_the_rest_of_the_report(notebook, monkeypatch):
    monkeypatch.delenv("JITSCOPE_STRICT")
    monkeypatch.setattr("jitscope.analysis.explain.meaning", None)
    ran = notebook.attempt(f"%%jit --backend eager\n{CELL}")
    assert (ran.error, [gap.part for gap in ran.report.gaps]) == (None, ["explanations"])
    assert ran.graphs and ran.displayed


@pytest.mark.parametrize(
    "event",
    [
        "bytecode_tracing",
        "create_aot_dispatcher_function",
        "_recursive_post_grad_passes",
        "Scheduler.codegen",
        "build_guards",
        "entire_backward_compile",
    ],
)
def test_an_interrupt_leaves_a_partial_report_and_a_working_kernel(notebook, monkeypatch, event):
    from torch._dynamo.utils import ChromiumEventLogger

    start, handler = ChromiumEventLogger.log_event_start, signal.getsignal(signal.SIGINT)

    def interrupt(self, event_name, *args, **kwargs):
        if event_name == event:
            raise KeyboardInterrupt
        return start(self, event_name, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(ChromiumEventLogger, "log_event_start", interrupt)
        ran = notebook.attempt(f"%%jit --no-build\n{CELL}")
    assert type(ran.error) is KeyboardInterrupt
    assert ran.displayed
    assert ran.report.frames
    assert ran.report.partial == "The run was interrupted."
    assert "interrupt" in ran.said.lower()
    assert "no graph break" not in ran.said
    assert signal.getsignal(signal.SIGINT) is handler
    assert not patched_names()
    notebook.jit(CELL, "--no-build")
    assert_right_result(notebook)


def test_a_backward_in_a_later_cell_is_shown_there(notebook):
    notebook.jit("x = torch.ones(3, requires_grad=True)\ny = x.sin().sum()", "--no-build")
    ran = notebook.jit("y.backward()", "--no-build")
    (kernel,) = ran.report.kernels
    assert "y = x.sin().sum()" in [at.text for at in ran.report.sources(kernel)]
    assert "backward" in ran.report.findings[0].text
    torch.testing.assert_close(notebook["x"].grad, torch.ones(3).cos())


@pytest.mark.parametrize(
    "between",
    ["%reset -f\nimport torch", "%reload_ext jitscope", "%load_ext autoreload\n%autoreload 2"],
)
def test_the_magic_works_after_housekeeping(notebook, between):
    first = notebook.jit(CELL)
    notebook.run(between)
    try:
        assert notebook.jit(CELL).operations == first.operations
        assert notebook.jit("import asyncio\nawait asyncio.sleep(0, 5)").value == 5
    finally:
        notebook.attempt("%autoreload 0")


def in_fresh_process(program, **environment):
    header = "import torch, jitscope\ndef f(v): return v.sin() + 1\nx = torch.ones(3)\n"
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    command = [sys.executable, "-c", header + program]
    # In a group of its own, which a program may interrupt as Jupyter does a kernel's.
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, start_new_session=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def test_torchs_own_logs_and_trace_keep_working(tmp_path):
    program = """
import logging
loggers = [logging.getLogger(name) for name in ("torch._dynamo", "torch.__trace")]
report = jitscope.capture(build=False).explore(f, x)
assert report.kernels and all(len(each.handlers) == 1 for each in loggers)
"""
    done = in_fresh_process(program, TORCH_LOGS="graph_code,guards", TORCH_TRACE=tmp_path)
    assert "TREE_GUARD_MANAGER" in done.stderr
    assert "dynamo_output_graph" in next(tmp_path.iterdir()).read_text()


FAILING_COMPILE = """
try:
    jitscope.explore(f, x)
except Exception as error:
    print(type(error).__name__)
print(jitscope.last().findings[0].text, jitscope.last().findings[0].advice)
print({graph.stage for graph in jitscope.last().graphs})
"""


def test_a_failing_cpp_compiler_is_named_after_the_stages_before_it(tmp_path):
    compiler = tmp_path / "g++"
    compiler.write_text(
        '#!/bin/sh\ncase "$*" in --version|-v) exec g++ "$@";; esac\necho "no ink" >&2\nexit 1\n'
    )
    compiler.chmod(0o755)
    done = in_fresh_process(
        FAILING_COMPILE, CXX=compiler, TORCHINDUCTOR_CACHE_DIR=tmp_path / "cache"
    )
    assert all(word in done.stdout for word in ("InductorError", "C++", "--no-build", "post_grad"))


INTERRUPTED_BUILD = """
import os, psutil, random, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def compilers():
    running = psutil.Process().children(recursive=True)
    return [each for each in running if "python" not in each.name() and each.status() != "zombie"]
def interrupt():
    while not is_building.wait(0.01) or not compilers():
        pass
    os.killpg(os.getpid(), signal.SIGINT)
is_building = threading.Event()
jitscope.explore(f, x)
from torch._inductor.cpp_builder import CppBuilder
build = CppBuilder.build
CppBuilder.build = lambda builder: (is_building.set(), build(builder))
threading.Thread(target=interrupt, daemon=True).start()
never_built = eval(f"lambda v: v.cos() * {random.random()}")
try:
    jitscope.explore(never_built, x)
    raise SystemExit("It was not interrupted")
except KeyboardInterrupt:
    report = jitscope.last()
assert report.kernels and "interrupted" in report.findings[0].text, report.findings
time.sleep(0.5)
assert not compilers()
run = jitscope.capture()
run.explore(never_built, x)
torch.testing.assert_close(run.result, never_built(x))
"""


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.on_demand
def test_a_build_can_be_interrupted_and_run_again(threads):
    in_fresh_process(INTERRUPTED_BUILD, TORCHINDUCTOR_COMPILE_THREADS=threads)


# The real compiler finds this linker first. It begins its output, and then Stop is pressed.
STOPPED_LINKER = """#!/bin/sh
while [ "$1" != -o ]; do shift; done
: > "$2"
echo "$2" >> "$0.outputs"
kill -INT 0
exec sleep 10
"""
INTERRUPTED_LINKS = """
import os, pathlib, random, signal
from torch._inductor.cpu_vec_isa import pick_vec_isa
signal.signal(signal.SIGINT, signal.default_int_handler)
jitscope.explore(f, x)
number = random.random()
never_built = eval(f"lambda v: v.cos() * {number}")
def try_vector_instructions():
    with jitscope.capture():
        assert pick_vec_isa().check_build(f"double number = {number};")
os.environ["COMPILER_PATH"] = os.environ["LINKER"]
for build in (lambda: jitscope.explore(never_built, x), try_vector_instructions):
    try:
        build()
        raise SystemExit("It was not interrupted")
    except KeyboardInterrupt:
        pass
del os.environ["COMPILER_PATH"]
outputs = pathlib.Path(os.environ["LINKER"], "ld.outputs").read_text().splitlines()
assert len(outputs) == 2
for output in map(pathlib.Path, outputs):
    assert not list(output.parent.glob(output.name.partition(".so")[0] + ".so*"))
torch.testing.assert_close(torch.compile(never_built)(x), never_built(x))
"""


@pytest.mark.on_demand
def test_an_interrupted_linker_leaves_nothing_that_plain_torch_would_load(tmp_path):
    (tmp_path / "ld").write_text(STOPPED_LINKER)
    (tmp_path / "ld").chmod(0o755)
    in_fresh_process(INTERRUPTED_LINKS, LINKER=tmp_path, TORCHINDUCTOR_COMPILE_THREADS=2)


INTERRUPTED_IMPORTS = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
# Loaded by making a capture, by entering it, and by Inductor as it registers its patterns.
modules = [
    "torch._dynamo.symbolic_convert",
    "torch._inductor.compile_fx",
    "torch._inductor.fx_passes.serialized_patterns.bmm_pattern",
]
class Stop:
    def find_spec(name, *_):
        if name in modules:
            os.killpg(0, signal.SIGINT)
            os.killpg(0, signal.SIGINT)
sys.meta_path.insert(0, Stop)
for module in modules:
    try:
        compile_once()
        raise SystemExit(f"It was not interrupted in {module}")
    except KeyboardInterrupt:
        assert module in sys.modules
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
assert jitscope.last().partial
compile_once()
assert jitscope.last().kernels and not jitscope.last().partial
"""
FRONT_DOORS = {
    "explore": "compile_once = lambda: jitscope.capture(build=False).explore(f, x)",
    "magic": """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(user_ns={"f": f, "x": x})
shell.run_line_magic("load_ext", "jitscope")
compile_once = lambda: shell.run_cell_magic("jit", "--no-build", "y = f(x)")
""",
}


@pytest.mark.parametrize("door", FRONT_DOORS)
@pytest.mark.on_demand
def test_an_interrupt_waits_for_torchs_lazy_imports(door, tmp_path):
    in_fresh_process(FRONT_DOORS[door] + INTERRUPTED_IMPORTS, IPYTHONDIR=tmp_path)


def test_an_unwritable_cache_is_named(notebook, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "file" / "cache"))
    ran = notebook.failing(CELL, "--no-build")
    assert "file/cache" in ran.said
    assert "TORCHINDUCTOR_CACHE_DIR" in ran.said


@pytest.mark.on_demand
def test_many_runs_grow_memory_no_faster_than_plain_compiles(notebook):
    def growth(cell):
        sizes = []
        for _ in range(2):
            for _ in range(8):
                notebook.run(cell)
            gc.collect()
            sizes.append(len(gc.get_objects()))
        return (sizes[1] - sizes[0]) / 8

    notebook.run("x = torch.ones(3)")
    body = "def f(v):\n    return v.sin() * 2\n"
    plain = growth(f"{body}y = torch.compile(f, backend='aot_eager')(x)")
    ours = growth(f"%%jit -q --backend aot_eager\n{body}y = f(x)")
    assert ours <= plain + 20
