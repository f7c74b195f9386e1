"""Whose code a file holds: ours, torch's, a library's or the user's. This imports no torch."""

import functools
import os
import sysconfig
from pathlib import Path
from typing import Literal

FileKind = Literal["cell", "user", "library", "torch"]

CALLER_FILE = "<jitscope>"
"""The file name of the function that calls a target which has no Python frame to compile."""

CELL_FUNCTION = "<cell>"
"""The name of the functions that are made of a cell's statements."""

_PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def is_ours(filename: str) -> bool:
    return filename == CALLER_FILE or filename.startswith(_PACKAGE_FOLDER)


@functools.lru_cache(maxsize=4096)
def kind_of_path(filename: str) -> FileKind:
    path = Path(filename)
    if path.is_relative_to(_torch_folder()):
        return "torch"
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    if installed or path.is_relative_to(_STANDARD_LIBRARY) or filename.startswith("<frozen "):
        return "library"
    return "user"


@functools.cache
def _torch_folder() -> Path:
    import torch

    return Path(torch.__file__).parent
