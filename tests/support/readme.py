"""The README's example, for each host to run."""

import re
from pathlib import Path


def readme_cells():
    """The cell that loads the extension, and the first `%%jit`."""
    text = (Path(__file__).parents[2] / "README.md").read_text()
    setup, example, *_ = re.findall(r"^```python\n(.*?)\n^```", text, re.MULTILINE | re.DOTALL)
    return setup, example
