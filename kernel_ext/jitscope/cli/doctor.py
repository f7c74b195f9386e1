"""Check torch, Triton, the C++ compiler, the JupyterLab extension and each probe's hooks."""

import argparse
import importlib.metadata
import os
import platform
import textwrap
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

_WIDTH = 92


class Row(NamedTuple):
    state: Literal["ok", "note", "fault"]
    """A note is for something optional."""
    name: str
    detail: str = ""
    items: tuple[str, ...] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def execute() -> int:
    checks: tuple[Callable[[], Iterator[Row]], ...] = (_versions, _front_end, _torch)
    faulty = []
    for check in checks:
        for row in check():
            print(f"{row.state:6}{row.name}{': ' if row.detail else ''}{row.detail}", flush=True)
            for line in textwrap.wrap(", ".join(row.items), _WIDTH):
                print(f"{'':8}{line}")
            faulty += [row.name] * (row.state == "fault")
    print(f"\nAt fault: {'; '.join(faulty)}." if faulty else "\nNo fault found.")
    return int(bool(faulty))


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def own_version() -> str:
    return _version("jitscope") or "from a checkout"


def _versions() -> Iterator[Row]:
    yield Row("ok", "jitscope", own_version())
    yield Row("ok", "Python", platform.python_version())
    if triton := _version("triton"):
        yield Row("ok", "triton", triton)
    else:
        from jitscope.codegen.client import why_unavailable

        yield Row("note", "triton", why_unavailable())


def _front_end() -> Iterator[Row]:
    if (files("jitscope") / "static" / "viewer.js").is_file():
        yield Row("ok", "explorer", "built")
    else:
        yield Row("fault", "explorer", "not built. In a checkout, run `make frontend`")
    if os.environ.get("TERM_PROGRAM") == "vscode":
        yield Row("note", "VS Code", "saved notebooks need the renderer from `jitscope vscode`")
    lab = _version("jupyterlab")
    if lab is None:
        advice = "If no other host runs your notebooks, install jitscope's `[lab]` extra"
        yield Row("note", "JupyterLab", f"not in this environment. {advice}")
        return
    from jupyter_core.paths import jupyter_path

    folders = (Path(folder, "jitscope") for folder in jupyter_path("labextensions"))
    if folder := next((each for each in folders if (each / "package.json").is_file()), None):
        yield Row("ok", "JupyterLab extension", f"{folder}, for JupyterLab {lab}")
    else:
        advice = "Saved notebooks need it. Install jitscope where the Jupyter server runs"
        yield Row("note", "JupyterLab extension", f"not found. {advice}")


def _torch() -> Iterator[Row]:
    try:
        import torch
    except (ImportError, OSError) as error:
        yield Row("fault", "torch", f"cannot be imported: {error}")
        return
    from jitscope.codegen.cpp import binutils
    from jitscope.hooks import compat, machine
    from jitscope.session import health

    if reason := compat.why_too_old():
        yield Row("fault", "torch", reason)
        return
    if compat.is_tested():
        yield Row("ok", "torch", torch.__version__)
    else:
        tested = " to ".join(compat.TESTED)
        yield Row("note", "torch", f"{torch.__version__}; jitscope is tested on {tested}")
    if compiler := machine.cpp_compiler():
        yield Row("ok", "C++ compiler", compiler)
    else:
        yield Row("note", "C++ compiler", "none found, so kernels are shown but not built")
    if reason := binutils.why_unavailable():
        yield Row("note", "assembly", reason)
    else:
        yield Row("ok", "assembly", "objdump and addr2line")
    if torch.cuda.is_available():
        yield Row("ok", "GPU", torch.cuda.get_device_name())
    else:
        yield Row("note", "GPU", "none; --target generates GPU code without one")
    for part, fault, hooks, is_override in health.probe_health():
        names = tuple(".".join(name.split(".")[-2:]) for name in hooks)
        name = f"override for {part}" if is_override else f"probe on {part}"
        yield Row("fault" if fault else "ok", name, fault, names)
