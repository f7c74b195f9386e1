"""Runs the capture tests on each supported torch, in environments of their own that uv makes."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
COLAB_PINS = ["torch==2.11.0", "ipython==7.34.0", "ipykernel==6.17.1", "ipywidgets==7.7.1"]
COLAB_PAGE = ["jupyterlab", "jupyterlab_widgets<2"]
"""JupyterLab stands in for Colab's page, with the widget manager that goes with ipywidgets 7."""
COLAB_TESTS = [
    "browser/test_widget_host.py",
    "notebook/test_completion.py",
    "notebook/test_earlier_cells.py",
]
MATRIX = {
    "2.11": ("3.12", ["torch==2.11.0"]),
    "2.13": ("3.11", ["torch==2.13.0+cpu", "triton==3.7.1; sys_platform == 'linux'"]),
    "2.14": ("3.11", ["torch==2.14.1"]),
    "2.16": ("3.13", ["torch==2.16.0"]),
    "colab": ("3.13", [*COLAB_PINS, *COLAB_PAGE, "playwright"]),
}
QUICK_ROWS = ("colab", "2.16")
"""The oldest torch and the newest."""
NIGHTLY = "nightly"
NIGHTLY_INDEX = "https://download.pytorch.org/whl/nightly/cpu"
QUICK_TESTS = [
    "session/test_drift.py",
    "probes/dynamo",
    "probes/exporting/test_programs.py",
    "probes/graphs/test_stages.py",
    "probes/graphs/test_passes.py",
    "probes/inductor/test_schedule.py",
    "probes/inductor/test_loops.py",
    "probes/timing",
    "analysis/test_dynamo_findings.py",
    "analysis/test_nothing_compiled.py",
    "analysis/test_failures.py",
    "analysis/test_users_words.py",
    "replay/test_check.py",
    "overrides/test_isolation.py",
]
SLOWEST = "(test_each_hook_that_is_never_called or test_a_function_that_several_probes_share)"
ALL_TESTS = [
    *("report", "analysis", "probes", "codegen", "overrides", "replay", "session", "api"),
    *("gpu_worker", "gpu", "notebook", "differential", "released", "traces"),
]


def _setup_of(version):
    """The nightly starts out as the newest release."""
    return MATRIX.get(version) or MATRIX[QUICK_ROWS[-1]]


def environment(version, python):
    folder = ROOT / f".venv-torch-{version}"
    interpreter = folder / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not interpreter.exists():
        subprocess.run([*uv, "venv", "--python", python, folder], check=True)
    packages = _setup_of(version)[1]
    source = []
    if "+cpu" in packages[0]:
        wheels = os.environ.get("PIP_FIND_LINKS")
        source = ["--find-links", wheels] if wheels else ["--torch-backend", "cpu"]
    install = [*uv, "pip", "install", "--python", interpreter, *source]
    subprocess.run([*install, "-r", ROOT / "pyproject.toml", "pytest", *packages], check=True)
    if version == NIGHTLY:  # Afterwards, because the project's own range may not allow it.
        newest = ["--upgrade-package", "torch", "--prerelease", "allow"]
        subprocess.run([*install, *newest, "--index-url", NIGHTLY_INDEX, "torch"], check=True)
    return interpreter


def run(version, quick):
    interpreter = environment(version, sys.executable if quick else _setup_of(version)[0])
    names = (QUICK_TESTS if quick else ALL_TESTS) + COLAB_TESTS * (version == "colab")
    tests = [f"tests/{name}" for name in names]
    tests += ["-k", f"not {SLOWEST}"] * quick
    done = subprocess.run(
        [interpreter, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *tests],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(ROOT / "kernel_ext")},
        capture_output=True,
        text=True,
    )
    summary = [line for line in done.stdout.splitlines() if " passed" in line]
    shown = done.stderr[-2_000:] + done.stdout[-20_000:] if done.returncode else summary[-1]
    print(f"== {version}\n{shown}", flush=True)
    return done.returncode


def main():
    known = [*MATRIX, NIGHTLY]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*", metavar="TORCH", help=", ".join(known))
    parser.add_argument(
        "--quick", action="store_true", help="Colab's pins and the newest, on this Python, in part"
    )
    options = parser.parse_args()
    if unknown := set(options.versions) - set(known):
        parser.error(f"{', '.join(unknown)} is not one of {', '.join(known)}")
    versions = options.versions or (QUICK_ROWS if options.quick else list(MATRIX))
    with ThreadPoolExecutor(2) as pool:
        return any(list(pool.map(lambda version: run(version, options.quick), versions)))


if __name__ == "__main__":
    sys.exit(main())
