import contextlib
import os
import signal
import subprocess
import sys
import textwrap

import pytest


class Folder:
    """Starts real processes in a folder, and ends whatever is left of them."""

    def __init__(self, path):
        self.path = path
        self.started = []

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(textwrap.dedent(text), encoding="utf-8")

    def start(self, *words, under=("-q",)):
        """`under` holds the flags of `jitscope run`, or is None for plain Python."""
        ours = [] if under is None else ["-m", "jitscope", "run", *under]
        process = subprocess.Popen(
            [sys.executable, *ours, *words],
            cwd=self.path,
            # Python 3.12 warns of a fork beside any thread, and how many torch has varies.
            env=os.environ | {"PYTHONWARNINGS": "ignore"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def run(self, *words, **options):
        process = self.start(*words, **options)
        out, errors = process.communicate(timeout=180)
        return process.returncode, out, errors

    def reports(self):
        return sorted(file.name for file in self.path.glob("*.json"))


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path)
    yield made
    for process in made.started:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
