"""Drives a real JupyterLab: a server on loopback, and its page in Chromium."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat

EXTENSION_PATH = Path(__file__).parents[2] / "extension/build/jupyter"
PATIENCE_MS = 240_000


@contextmanager
def jupyter_server(folder, app="jupyterlab", disabled=(), python=None):
    """Serves `folder`, with settings of its own. Gives a function from a path to its URL.

    `python` is that of another environment, which then gets nothing from the checkout.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(16)
    home = folder / ".jupyter-home"
    page_config = {
        "exposeAppInBrowser": True,
        "disabledExtensions": dict.fromkeys(
            ["@jupyterlab/apputils-extension:announcements", *disabled], True
        ),
    }
    (home / "JUPYTER_CONFIG_DIR/labconfig").mkdir(parents=True)
    (home / "JUPYTER_CONFIG_DIR/labconfig/page_config.json").write_text(json.dumps(page_config))
    private = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    private += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    environment = os.environ | {name: str(home / name) for name in private}
    environment["JUPYTER_PATH"] = str(EXTENSION_PATH)
    if python:
        environment |= {"JUPYTER_PATH": "", "PYTHONPATH": ""}
    command = [
        python or sys.executable,
        "-m",
        app,
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
    ]
    command += [f"--port={port}", f"--IdentityProvider.token={token}"]
    command += ["--LabApp.extension_manager=readonly", "--ServerApp.port_retries=0"]

    def url(path):
        return f"http://127.0.0.1:{port}/{path}?token={token}"

    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=environment, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not _answers(url("api/status")):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield url
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()  # On a busy machine, the server can hang while it shuts down.
            server.wait()


def _answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    except (urllib.error.URLError, TimeoutError):
        return False
    return True


def write_notebook(path, cells):
    """`cells` holds sources, or whole cells."""
    cells = [nbformat.v4.new_code_cell(c) if isinstance(c, str) else c for c in cells]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


class Lab:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        page.set_default_timeout(PATIENCE_MS)
        page.wait_for_function("window.jupyterapp")
        page.evaluate("async () => { await jupyterapp.restored }")
        page.set_default_timeout(60_000)

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def wait_until_layout_is_saved(self, holding):
        """JupyterLab sends its layout to the server a little after each change."""
        script = """async () => {
            const { data } = await jupyterapp.serviceManager.workspaces.fetch("default");
            return JSON.stringify(data["layout-restorer:data"]);
        }"""
        deadline = time.monotonic() + 60
        while holding not in (self.page.evaluate(script) or ""):
            assert time.monotonic() < deadline, holding
            self.page.wait_for_timeout(100)

    def create(self, name, cells, kernel=True):
        write_notebook(self.folder / name, cells)
        return self.open(name, kernel)

    def current(self, name):
        """The notebook that the page's URL opened."""
        panel_id = self.page.wait_for_function(
            "jupyterapp.shell.currentWidget?.context && jupyterapp.shell.currentWidget.id"
        ).json_value()
        return Notebook(self.page, panel_id, self.folder / name, has_kernel=True)

    def open(self, name, kernel=True):
        panel_id = self.page.evaluate(
            """async ([path, kernel]) => {
                const panel = await jupyterapp.commands.execute("docmanager:open", {
                    path, kernelPreference: { shouldStart: kernel, canStart: kernel },
                });
                await panel.context.ready;
                return panel.id;
            }""",
            [name, kernel],
        )
        return Notebook(self.page, panel_id, self.folder / name, kernel)


class Notebook:
    def __init__(self, page, panel_id, path, has_kernel):
        self.page, self.id, self.path = page, panel_id, path
        self.element = page.locator(f'[id="{panel_id}"]')
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while has_kernel and self.evaluate("panel.sessionContext.kernelDisplayStatus") != "idle":
            assert time.monotonic() < deadline, "the kernel did not start"
            page.wait_for_timeout(200)

    def evaluate(self, expression, argument=None):
        """A JavaScript expression, with `panel` and `argument` in scope."""
        return self.page.evaluate(
            f"""async ([id, argument]) => {{
                const panel = [...jupyterapp.shell.widgets("main")].find((w) => w.id === id);
                return {expression};
            }}""",
            [self.id, argument],
        )

    def cell(self, index):
        return self.element.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')

    def source(self, index):
        return self.evaluate("panel.model.cells.get(argument).sharedModel.getSource()", index)

    def edit(self, index, source):
        script = "panel.model.cells.get(argument[0]).sharedModel.setSource(argument[1])"
        self.evaluate(script, [index, source])

    def activate(self, index):
        """Makes a cell the active one, and scrolls to it."""
        self.evaluate(
            """(jupyterapp.shell.activateById(id), panel.content.activeCellIndex = argument,
                await panel.content.scrollToItem(argument, "start").catch(() => {}))""",
            index,
        )
        self.page.wait_for_function("id => jupyterapp.shell.currentWidget?.id === id", arg=self.id)

    def start(self, index):
        self.evaluate(
            """(jupyterapp.shell.activateById(id), panel.content.activeCellIndex = argument,
                panel.running = jupyterapp.commands.execute("notebook:run-cell"), null)""",
            index,
        )

    def run(self, index, may_fail=False):
        """Runs one cell to its end, and gives its outputs."""
        self.start(index)
        self.evaluate("(await panel.running, null)")
        outputs = self.evaluate("panel.model.cells.get(argument).outputs.toJSON()", index)
        errors = [output for output in outputs if output["output_type"] == "error"]
        assert may_fail or not errors, "\n".join(errors[0]["traceback"])
        return outputs

    def python(self, expression, before=""):
        """The repr of an expression in the kernel, with no cell involved."""
        result = self.evaluate(
            """(await panel.sessionContext.session.kernel.requestExecute({
                code: argument[0], silent: true, user_expressions: { value: argument[1] },
            }).done).content""",
            [before, expression],
        )
        assert result["status"] == "ok", result
        value = result["user_expressions"]["value"]
        assert value["status"] == "ok", value
        return value["data"]["text/plain"]

    def wait_for(self, condition):
        """Waits until a Python expression is true in the kernel."""
        deadline = time.monotonic() + 60
        while self.python(condition) != "True":
            assert time.monotonic() < deadline, condition
            self.page.wait_for_timeout(100)

    def save(self):
        self.evaluate("await panel.context.save()")
        return nbformat.read(self.path, as_version=4)

    def close(self):
        self.evaluate("(await panel.sessionContext.shutdown(), panel.dispose())")
