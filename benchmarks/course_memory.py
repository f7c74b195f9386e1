"""Peak memory of each notebook of the course, with the server and all that it starts.

python benchmarks/course_memory.py [--cold] [notebook ...]

Each notebook and its solution run in a new kernel of a real JupyterLab server on loopback. The
figure is the largest sum of resident sizes over the server's process tree, so shared pages count
once for each process that maps them.
"""

import argparse
import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
import psutil
import websocket
from jupyter_client.session import Session

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
SAMPLE_SECONDS = 0.05


@contextlib.contextmanager
def server(cold: bool) -> Iterator[dict[str, Any]]:
    """Gives the server's own record of its port, token and process id."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"JUPYTER_RUNTIME_DIR": folder}
        if cold:  # Inductor keeps its precompiled header under TMPDIR, whatever its cache is.
            caches = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TMPDIR")
            environment |= dict.fromkeys(caches, folder)
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
        command += ["--ip=127.0.0.1", "--log-level=ERROR"]
        command += [f"--IdentityProvider.token={secrets.token_hex(16)}"]
        process = subprocess.Popen(command, cwd=NOTEBOOKS, env=environment)
        try:
            record = Path(folder, f"jpserver-{process.pid}.json")
            while not (record.exists() and record.stat().st_size):
                if process.poll() is not None:
                    sys.exit("JupyterLab did not start.")
                time.sleep(0.2)
            yield json.loads(record.read_text())
        finally:
            process.terminate()
            process.wait()


def student_cells(notebook: Path) -> Iterator[tuple[str, str]]:
    """The id and code of each cell, and of the folded solution."""
    for cell in nbformat.read(notebook, 4).cells:
        if cell.cell_type == "code":
            yield cell.id, cell.source
        elif cell.id == "solution":
            yield cell.id, cell.source.partition("```python\n")[2].partition("```")[0]


def run(notebook: Path, port: int, token: str) -> None:
    kernels, headers = f"127.0.0.1:{port}/api/kernels", {"Authorization": f"token {token}"}
    request = urllib.request.Request(f"http://{kernels}", b"{}", headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        kernel = json.load(response)["id"]
    channels = websocket.create_connection(
        f"ws://{kernels}/{kernel}/channels", header=headers, http_no_proxy=["127.0.0.1"]
    )
    session = Session()
    for name, code in student_cells(notebook):
        message = session.msg("execute_request", {"code": code, "silent": False})
        channels.send(json.dumps(message | {"channel": "shell"}, default=str))
        replies = map(json.loads, iter(channels.recv, ""))
        reply = next(each for each in replies if each["msg_type"] == "execute_reply")
        if reply["content"]["status"] != "ok":
            raise RuntimeError(f"{notebook.name}, cell {name}: {reply['content']}")
    channels.close()


def resident(root: psutil.Process) -> list[int]:
    sizes = []
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            sizes.append(process.memory_info().rss)
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path)
    parser.add_argument("--cold", action="store_true", help="start with empty compiler caches")
    options = parser.parse_args()
    for notebook in options.notebooks or sorted(NOTEBOOKS.glob("*.ipynb")):
        with server(options.cold) as record, ThreadPoolExecutor(1) as pool:
            root, peak = psutil.Process(record["pid"]), [0]
            running = pool.submit(run, notebook, record["port"], record["token"])
            while not running.done():
                peak = max(peak, resident(root), key=sum)
                time.sleep(SAMPLE_SECONDS)
            running.result()
        parts = " + ".join(f"{size / 1e6:.0f}" for size in peak)
        print(f"{notebook.stem:18}{sum(peak) / 1e6:6.0f} MB = {parts}", flush=True)


if __name__ == "__main__":
    main()
