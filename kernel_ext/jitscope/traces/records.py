"""One record of a log, as the reader hands it on."""

from typing import Any

import msgspec


class LogRecord(msgspec.Struct, gc=False):
    """`kind` is the envelope's own key, or for an `artifact` or a `graph_dump` its name.

    `body` is the JSON under that key, and `payload` the indented text after the envelope.
    `compile_id` is like `0/1`, without the `attempt`, and empty outside any compile. Nothing in a
    record has been checked: it may have any shape.
    """

    kind: str
    body: Any = None
    payload: str = ""
    compile_id: str = ""
    attempt: int = 0
