"""`jitscope vscode`. tests/hosts/ installs its extension into a real code-server."""

import json
import sys
import zipfile
from xml.etree import ElementTree

import pytest

from jitscope.cli import main
from jitscope.export.payload import MIME_TYPE


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Puts a command on an empty PATH that keeps the extension that it is given."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def create(name, status=0):
        kept = tmp_path / f"{name}.vsix"
        (tmp_path / name).write_text(
            f"#!{sys.executable}\nimport shutil, sys\n"
            f"shutil.copy(sys.argv[sys.argv.index('--install-extension') + 1], {str(kept)!r})\n"
            f"sys.exit({status})"
        )
        (tmp_path / name).chmod(0o755)
        return kept

    return create


def test_the_extension_holds_what_its_manifests_name(tmp_path):
    assert main(["vscode", "--save", str(tmp_path / "jitscope.vsix")]) == 0
    with zipfile.ZipFile(tmp_path / "jitscope.vsix") as archive:
        manifest = ElementTree.fromstring(archive.read("extension.vsixmanifest"))
        package = json.loads(archive.read(manifest.find(".//{*}Asset").get("Path")))
        identity = manifest.find(".//{*}Identity")
        assert (identity.get("Id"), identity.get("Version")) == (
            package["name"],
            package["version"],
        )
        (renderer,) = package["contributes"]["notebookRenderer"]
        assert renderer["mimeTypes"] == [MIME_TYPE]
        assert archive.read(f"extension/{renderer['entrypoint'].removeprefix('./')}")
        assert b"Eclipse Public License" in archive.read("extension/licenses.txt")


def test_it_installs_with_the_named_editor_or_the_first_found(editor):
    server, other = editor("code-server"), editor("other")
    assert main(["vscode"]) == 0
    assert zipfile.is_zipfile(server) and not other.exists()
    assert main(["vscode", "--editor", "other"]) == 0
    assert zipfile.is_zipfile(other)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "jitscope vscode --save jitscope.vsix"),
        (["--editor", "absent"], "tried absent"),
        (["--editor", "failing"], "could not install the renderer (status 3)"),
        (["--save", "jitscope.zip"], "ends in .vsix"),
        (["--save", "absent/jitscope.vsix"], "No such file or directory"),
        (["--save", "a.vsix", "--editor", "code"], "not allowed with"),
    ],
)
def test_a_failure_names_its_cause(editor, capsys, arguments, cause):
    editor("failing", status=3)
    assert main(["vscode", *arguments]) == 2
    assert cause in capsys.readouterr().err
