"""An install from git, outside the checkout, on a machine with no Node."""

import json
import os
import shutil
import sys
import sysconfig
import tomllib

from matrix import COLAB_PINS
from packaging.requirements import Requirement
from support.installing import ROOT, repository_of_the_working_tree, run
from support.reports import traced


def test_pip_builds_the_front_end_into_the_wheel(tmp_path):
    repository = repository_of_the_working_tree(tmp_path / "repository")
    tools, prefix = tmp_path / "tools", tmp_path / "environment"
    tools.mkdir()
    for tool in ("git", "sh", "uname"):
        (tools / tool).symlink_to(shutil.which(tool))
    environment = os.environ | {"PATH": str(tools), "JUPYTER_PATH": ""}
    outside = {"cwd": tmp_path, "env": environment}
    python = prefix / "bin/python"
    run(sys.executable, "-m", "venv", prefix)
    run(python, "-m", "pip", "install", "--no-deps", f"git+{repository.as_uri()}", **outside)
    shutil.rmtree(repository)

    # The dependencies are gigabytes, so they are borrowed. Their .pth files are not read.
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    traced().save(tmp_path / "report.json")
    use = (
        "import jitscope, jitscope.export as export; report = jitscope.load('report.json');"
        "jitscope.Explorer(report); print(jitscope.__file__, export.html_page(report))"
    )
    printed = run(python, "-X", "utf8", "-c", use, **outside)
    assert printed.startswith(str(packages))
    assert "Eclipse Public License" in printed

    extension = prefix / "share/jupyter/labextensions/jitscope"
    built = json.loads((extension / "package.json").read_text())["jupyterlab"]["_build"]
    assert (extension / built["load"]).is_file()
    assert list(packages.glob("jitscope-*.dist-info/licenses/THIRD_PARTY_NOTICES.md"))


def test_the_development_lock_pins_every_requirement_to_a_version_that_it_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "requirements-dev.lock").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    requirements = sum(project["optional-dependencies"].values(), project["dependencies"])
    for wanted in map(Requirement, requirements):
        pinned = [each.version for pin in pins if pin.name == wanted.name for each in pin.specifier]
        assert pinned and all(each in wanted.specifier for each in pinned), f"make lock: {wanted}"


def test_the_lock_files_name_no_registry():
    assert "://" not in (ROOT / "requirements-dev.lock").read_text()
    lock = json.loads((ROOT / "extension/package-lock.json").read_text())
    assert [name for name, package in lock["packages"].items() if "resolved" in package] == []


def test_pip_has_no_reason_to_replace_what_an_environment_has():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert not needed["torch"] and not {"triton", "jupyterlab", "ipykernel"} & set(needed)
    for pin in map(Requirement, COLAB_PINS):
        assert all(each.version in needed.get(pin.name, pin.specifier) for each in pin.specifier)
