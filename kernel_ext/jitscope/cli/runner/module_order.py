"""Keeps our own imports from changing the keys of torch's caches.

Python 3.11 pickles `torch.contiguous_format`, which is in most keys, under the name of the first
module that has imported torch. It passes over `__main__`, but not over the alias that
`multiprocessing` gives it.
"""

import dis
import sys
from types import CodeType

_ALIAS = "__mp_main__"


def order_as_in(program: CodeType | None) -> None:
    """We import `multiprocessing` before torch, and most programs do not."""
    instructions = dis.get_instructions(program) if program else ()
    packages = (
        each.argval.partition(".")[0] for each in instructions if each.opname == "IMPORT_NAME"
    )
    first = next((each for each in packages if each in ("torch", "multiprocessing")), "torch")
    if first == "torch" and _ALIAS in sys.modules:
        sys.modules[_ALIAS] = sys.modules.pop(_ALIAS)
