"""Tells jitscope's own code from everyone else's."""

import os
from pathlib import Path

CALLER_FILE = "<jitscope>"
"""The file name of the function that calls a target which has no Python frame to compile."""

CELL_FUNCTION = "<cell>"
"""The name of the functions that are made of a cell's statements."""

_PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"


def is_ours(filename: str) -> bool:
    return filename == CALLER_FILE or filename.startswith(_PACKAGE_FOLDER)
