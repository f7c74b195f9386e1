"""Programs that were written against a release keep working."""

import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import jitscope
from jitscope.cli import main
from jitscope.export.payload import MIME_TYPE
from jitscope.probes.recorder import Recorder, Settings
from jitscope.session.lifecycle import Session

SURFACE = Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines()[1:]
CAPTURE_FLAGS = """--backend --mode --dynamic --fullgraph --option --backward --no-build --watch
    --fresh --target --asm --time --check --profile --vs --redact --save -q
    --caches --try-seconds"""
COMMAND_FLAGS = {
    "run": f"{CAPTURE_FLAGS} --max-breaks --max-recompiles --max-differences --repro --try",
    "show": "--save --source --redact",
    "diff": "--targets --exit-code --save --source",
    "vscode": "--editor --save",
    "doctor": "",
}
KEYWORD_DEFAULTS = {
    **dict.fromkeys(("backend", "mode", "dynamic", "target", "vs", "save")),
    **dict.fromkeys(("fullgraph", "backward", "watch", "fresh", "asm"), False),
    **dict.fromkeys(("time", "check", "profile", "redact", "caches"), False),
    "options": {},
    "build": True,
}


def broken_calls(line):
    """Calls that the released signature takes, and the present one takes otherwise or refuses."""
    name, has_parameters, parameters = line.partition("(")
    found = pkgutil.resolve_name(name)
    if not has_parameters:
        return []
    released = inspect.signature(eval(f"lambda {parameters[:-1]}: None")).parameters.values()
    present = inspect.signature(found)
    present = present.replace(
        parameters=[p for p in present.parameters.values() if p.name != "self"]
    )
    by_place = [p.name for p in released if p.kind <= p.POSITIONAL_OR_KEYWORD]
    by_name = [p.name for p in released if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    required = {p.name for p in released if p.default is p.empty}
    calls = [
        (by_place, [each for each in by_name if each not in by_place]),
        ([each for each in by_place if each not in by_name], by_name),
        ([each for each in by_place if each in required], set(by_name) & required - set(by_place)),
    ]
    broken = []
    for places, names in calls:
        try:
            bound = present.bind(*places, **{each: each for each in names}).arguments
        except TypeError as error:
            broken.append(str(error))
        else:
            broken += [f"{each} has moved" for each in places if bound.get(each) != each]
    return broken


def test_every_released_name_takes_its_released_arguments():
    assert {line: broken for line in SURFACE if (broken := broken_calls(line))} == {}


@pytest.mark.parametrize(
    "line", ["jitscope:diff(b, a)", "jitscope:load(path, mode=...)", "jitscope:load()"]
)
def test_a_changed_signature_would_be_noticed(line):
    assert broken_calls(line)


def test_the_list_has_every_name_that_the_package_exports():
    listed = {re.match(r"[\w.:]+", line)[0] for line in SURFACE}
    assert {f"jitscope:{name}" for name in jitscope.__all__} <= listed


def flags_in(help_text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", help_text))


@pytest.mark.parametrize("command", COMMAND_FLAGS)
def test_each_command_has_its_flags(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert {"--help", *COMMAND_FLAGS[command].split()} <= flags_in(capsys.readouterr().out)


def test_the_magic_has_its_flags(notebook):
    assert {"-o", *CAPTURE_FLAGS.split()} <= flags_in(notebook.shell.find_magic("jit").__doc__)
    assert notebook.shell.find_magic("jit", "cell")


def test_capture_has_its_keywords_and_their_defaults():
    assert jitscope.capture(**KEYWORD_DEFAULTS).options == jitscope.capture().options


def test_notebooks_name_a_report_by_the_same_type():
    assert MIME_TYPE == "application/vnd.jitscope.report+json"


def test_bytecode_is_made_and_read_by_the_name_original():
    from jitscope.report.frames import Bytecode, Instruction

    code = (Instruction(0, "RESUME"),)
    assert Bytecode(original=code).original == Bytecode(code, (), ()).original == code


def test_a_probe_in_the_released_style_adds_to_the_report_and_to_a_preview():
    from jitscope.capture.probe import Probe

    from jitscope.report.findings import Finding

    class PartitionProbe(Probe):
        part = "partitioning"

        def install(self, hooks):
            from torch._inductor import compile_fx

            hooks.after(compile_fx, "partition_fn", self._partitioned)

        def _partitioned(self, halves, *_, **__):
            text = f"The backward has {len(halves[1].graph.nodes)} nodes."
            self.recorder.add("findings", Finding("partition", "info", text))

        def preview(self):
            return {"findings": (Finding("partition", "info", "Not yet."),)}

    session = Session(Recorder(Settings()), [PartitionProbe])
    session.start()
    try:
        assert [each.text for each in session.preview().findings] == ["Not yet."]
        run = jitscope.capture(build=False)
        run.explore(lambda x: x.sin(), torch.ones(3, requires_grad=True))
    finally:
        (finding,) = session.stop().findings
    (backward,) = [graph for graph in run.report.graphs if graph.phase == "backward"]
    assert finding.text == f"The backward has {len(backward.nodes)} nodes."


@pytest.mark.parametrize(
    "imports",
    [
        "import jitscope.capture.probe",
        "from jitscope.capture.probe import Probe; import jitscope",
        "import jitscope.report.model; assert jitscope.report.model.Report is jitscope.Report",
        "import jitscope.report.storage; assert jitscope.report.storage.load is jitscope.load",
    ],
)
def test_a_released_path_imports_first_and_without_torch_and_capture_stays_a_function(imports):
    program = f"import sys; sys.modules['torch'] = None; {imports}; jitscope.capture.__code__"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
