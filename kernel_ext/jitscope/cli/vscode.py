"""Install the renderer that keeps a saved notebook's explorers interactive in VS Code."""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from jitscope.api.options import OptionError
from jitscope.cli.doctor import own_version
from jitscope.export.vsix import vsix

EDITORS = ("code", "code-server", "codium", "code-insiders")
_BY_HAND = "run “Extensions: Install from VSIX” in the editor"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    default = f"default: the first on PATH of {', '.join(EDITORS)}"
    choice.add_argument("--editor", metavar="COMMAND", help=f"the editor's command ({default})")
    choice.add_argument("--save", metavar="PATH", help="write a .vsix file, and install nothing")


def execute(editor: str | None, save: str | None) -> int:
    release = re.match(r"\d+\.\d+\.\d+", own_version())
    extension = vsix(release[0] if release else "0.0.0")
    if save is not None:
        if not save.endswith(".vsix"):
            raise OptionError(f"--save takes a path that ends in .vsix, not {save}.")
        Path(save).expanduser().write_bytes(extension)
        print(f"Saved {save}. To install it, {_BY_HAND}.")
        return 0
    command = _command(editor)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "jitscope.vsix")
        path.write_bytes(extension)
        installing = [command, "--install-extension", str(path), "--force"]
        if status := subprocess.run(installing, check=False).returncode:
            raise OptionError(f"{command} could not install the renderer (status {status}).")
    print(f"Installed the renderer with {command}. Reload any window that is open.")
    return 0


def _command(editor: str | None) -> str:
    names = EDITORS if editor is None else (editor,)
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise OptionError(
        f"No editor's command was found (tried {', '.join(names)}). Name one with --editor, or "
        f"write the extension with `jitscope vscode --save jitscope.vsix` and {_BY_HAND}."
    )
