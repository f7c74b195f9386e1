"""How long a small cell takes to be drawn in JupyterLab: the first in a kernel, and after edits."""

import argparse
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from cost import spread

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser.chromium import chromium
from browser.lab import Lab, jupyter_server

SET_UP = "%load_ext jitscope\nimport torch\nx = torch.rand(64, 64)"
READING_MS = 3000
"""Between the two cells."""
FUNCTIONS = ("sin", "cos", "tanh", "exp", "erf", "atan")

# Runs the second cell. Gives the seconds until `argument` is in the drawn graph, and until the end.
_TIMED_RUN = """await (async () => {
    panel.content.activeCellIndex = 1;
    const started = performance.now(), seconds = () => (performance.now() - started) / 1000;
    const ended = jupyterapp.commands.execute("notebook:run-cell").then(seconds);
    const isDrawn = () => [...panel.node.querySelectorAll(".jp-OutputArea-output *")].some(
        (each) => each.shadowRoot?.querySelector(`.box[data-name*="${argument}"]`));
    do await new Promise(requestAnimationFrame); while (!isDrawn());
    return [seconds(), await ended];
})()"""


def one_kernel(lab: Any, name: str, flags: str) -> list[tuple[float, float]]:
    notebook = lab.create(name, [SET_UP, ""])
    notebook.run(0)
    times = []
    for function in FUNCTIONS:
        factor = random.random()  # So that no kernel is in the cache.
        notebook.edit(1, f"%%jit {flags}\ny = (x * {factor} + 1).{function}().sum()")
        lab.page.wait_for_timeout(1000 if times else READING_MS)
        times.append(notebook.evaluate(_TIMED_RUN, function))
    notebook.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    found: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as scratch,
        chromium() as browser,
        jupyter_server(Path(scratch)) as url,
    ):
        for number in range(rounds):
            for flags in ("--no-build", ""):
                with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
                    page.goto(f"{url('lab')}&reset")
                    name = f"{number}{flags}.ipynb"
                    first, *edited = one_kernel(Lab(page, Path(scratch)), name, flags)
                found[f"first cell {flags}"].append(first)
                found[f"edited cell {flags}"] += edited
    for name, times in found.items():
        drawn, ended = map(list, zip(*times, strict=True))
        print(f"{name:24} graph drawn {spread(drawn, ' s')}, ended {spread(ended, ' s')}")


if __name__ == "__main__":
    main()
