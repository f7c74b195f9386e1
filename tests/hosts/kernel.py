"""A real kernel for code-server, behind the extension in controller/.

Current builds of Microsoft's Jupyter extension are only on the marketplaces, but its widget manager
is on npm, and is used here.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager
from pathlib import Path

import anywidget
from jupyter_client import BlockingKernelClient, write_connection_file

SOURCE = Path(__file__).with_name("controller")
EXTENSION = Path(__file__).parents[2] / "extension"
MANAGER = "@vscode/jupyter-ipywidgets8@1.0.9"
PACKAGES = ["@jupyterlab/services@7.4.9", "requirejs@2.3.7"]


def build_controller(folder):
    """Gives the extension's folder. The downloads are kept with the front end's build."""
    downloads = EXTENSION / "build/test-controller"
    manager = downloads / "package/dist/ipywidgets.js"
    if not manager.exists():
        downloads.mkdir(parents=True, exist_ok=True)
        (downloads / "package.json").write_text("{}")
        subprocess.run(["npm", "install", "--ignore-scripts", *PACKAGES], cwd=downloads, check=True)
        # The manager is one bundle, which needs none of the packages that it lists.
        subprocess.run(["npm", "pack", MANAGER], cwd=downloads, check=True)
        with tarfile.open(next(downloads.glob("*.tgz"))) as archive:
            archive.extractall(downloads, filter="data")
    shutil.copytree(SOURCE, folder)
    shutil.copy(manager, folder)
    shutil.copy(downloads / "node_modules/requirejs/require.js", folder)
    shutil.copy(
        Path(anywidget.__file__).with_name("nbextension") / "index.js", folder / "anywidget.js"
    )
    bundled = subprocess.check_output(
        [EXTENSION / "node_modules/.bin/esbuild", "--bundle", "--format=esm"],
        input=(SOURCE / "renderer.js").read_bytes(),
        cwd=downloads,
    )
    (folder / "renderer.bundle.js").write_bytes(bundled)
    return folder


class Kernel:
    def __init__(self, connection):
        relay = [sys.executable, str(SOURCE / "relay.py"), connection]
        self.environment = {"JITSCOPE_TEST_RELAY": json.dumps(relay)}
        """By which the extension finds this kernel."""
        self.client = BlockingKernelClient(connection_file=connection)
        self.client.load_connection_file()
        self.client.start_channels(hb=False)
        self.client.wait_for_ready(120)

    def python(self, expression, before=""):
        """The repr of an expression, with no cell involved."""
        reply = self.client.execute(
            before, silent=True, user_expressions={"value": expression}, reply=True, timeout=300
        )["content"]
        assert reply["status"] == reply["user_expressions"]["value"]["status"] == "ok", reply
        return reply["user_expressions"]["value"]["data"]["text/plain"]

    def wait_for(self, condition):
        deadline = time.monotonic() + 240
        while self.python(condition) != "True":
            assert time.monotonic() < deadline, condition
            time.sleep(0.2)


@contextmanager
def running_kernel(folder, python=sys.executable, environment=None):
    connection, _ = write_connection_file(str(folder / "kernel.json"), ip="127.0.0.1", key=b"test")
    command = [python, "-m", "ipykernel_launcher", "-f", connection]
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            kernel = Kernel(connection)
            yield kernel
            kernel.client.stop_channels()
        finally:
            process.kill()
