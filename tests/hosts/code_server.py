"""Drives a real code-server, with settings and extensions of its own."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from browser.explorer import ExplorerView
from playwright.sync_api import expect

from hosts.servers import free_port, serving

CODE_SERVER = shutil.which(os.environ.get("JITSCOPE_CODE_SERVER", "code-server"))
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "remote.autoForwardPorts": False,
    "files.autoSave": "off",
    "files.hotExit": "off",
}


class Editor:
    """One user's code-server. `folder` holds their home and, in `work`, their notebooks."""

    def __init__(self, folder):
        self.folder, self.work = folder, folder / "work"
        self.work.mkdir()
        self._data = folder / "data/code-server"
        (self._data / "User").mkdir(parents=True)
        self.environment = os.environ | {
            "XDG_DATA_HOME": str(folder / "data"),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "EXTENSIONS_GALLERY": "{}",
            "PATH": os.pathsep.join([str(folder / "bin"), os.environ["PATH"]]),
        }
        # conda-forge's launcher takes the first Node on PATH, and keeps extensions in its prefix.
        launcher = folder / "bin/code-server"
        launcher.parent.mkdir()
        launcher.write_text(
            f'#!/bin/sh\nPATH="{Path(CODE_SERVER).parent}:$PATH" '
            f'exec "{CODE_SERVER}" --extensions-dir "{self._data}/extensions" "$@"\n'
        )
        launcher.chmod(0o755)
        (self._data / "User/settings.json").write_text(json.dumps(SETTINGS))

    def add_extension(self, folder):
        shutil.copytree(folder, self._data / "extensions" / folder.name)

    def run(self, *command, **variables):
        """A command in this user's terminal."""
        environment = self.environment | variables
        return subprocess.check_output(command, cwd=self.work, env=environment, text=True)

    @contextmanager
    def window(self, browser, notebook, kernel=None):
        port = free_port()
        command = ["code-server", "--auth=none", f"--bind-addr=127.0.0.1:{port}"]
        command += ["--disable-telemetry", "--disable-update-check", "--disable-proxy"]
        command += ["--disable-workspace-trust"]
        environment = self.environment | (kernel.environment if kernel else {})
        with (
            serving(command, port, self.folder, environment) as url,
            browser.new_page(viewport={"width": 1700, "height": 1300}) as page,
        ):
            page.set_default_timeout(120_000)
            page.goto(f"{url}/?{urlencode({'folder': self.work})}")
            window = Window(page)
            window.open(notebook)
            yield window


class Window:
    def __init__(self, page):
        self.page = page
        self.cells = page.locator(".notebookOverlay .code-cell-row")
        self.outputs = page.frame_locator("iframe.webview").frame_locator("#active-frame")

    def open(self, notebook):
        """Until the built-in extensions have loaded, a notebook opens as text."""
        editor = self.page.locator(".editor-instance[data-mode-id]")
        for _ in range(100):
            self.page.get_by_role("treeitem", name=notebook).dblclick()
            self.cells.or_(editor).first.wait_for()
            if self.cells.count():
                return
            self.close()
            self.page.wait_for_timeout(1000)
        raise AssertionError(f"{notebook} did not open as a notebook")

    def close(self):
        self.page.locator(".tab.active .codicon-close").click()
        expect(self.page.locator(".tab")).to_have_count(0)

    def _pick(self, text, prefix=""):
        self.page.locator(".quick-input-box input").fill(prefix + text)
        self.page.locator(".quick-input-list").get_by_text(text, exact=True).first.click()

    def command(self, title):
        self.page.keyboard.press("F1")
        self._pick(title, prefix=">")

    def set_theme(self, name):
        self.command("Preferences: Color Theme")
        self.page.get_by_placeholder("Select Color Theme").wait_for()
        self._pick(name)

    def save_as(self, path):
        """Answers the editor's dialog, after which it opens the file."""
        name = self.page.locator(".quick-input-box input")
        expect(name).to_have_value(re.compile(rf"\{path.suffix}$"))
        name.fill(str(path))
        name.press("Enter")
        expect(self.page.locator(".tab.active")).to_contain_text(path.name)

    def explorer(self):
        view = ExplorerView(self.outputs)
        expect(view.root.locator(".frame")).to_be_visible(timeout=240_000)
        return view

    def run_all(self):
        self.page.locator(".kernel-label", has_text="Test").wait_for()
        self.page.get_by_role("button", name="Run All").click()
