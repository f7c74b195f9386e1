"""One record of a log, as the reader hands it on."""

from typing import Annotated, Any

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
    line: int = 0


Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Name = Annotated[str, msgspec.Meta(max_length=4000)]

MALFORMED = (ValueError, TypeError, KeyError, RecursionError)
"""What reading a record of the wrong shape raises. It costs that record."""


class StackEntry(msgspec.Struct, gc=False):
    """`filename` is an index into the table that the `str` records make. `loc` is the line."""

    line: Count | None
    name: Name
    filename: int | Name
    loc: str | None = None

    def path(self, table: dict[int, str]) -> str:
        return self.filename if isinstance(self.filename, str) else table.get(self.filename, "")


class Context(msgspec.Struct, gc=False):
    """The keys that every envelope may have beside its own."""

    rank: Count | None = None
    compiled_autograd_id: Count | None = None
    frame_id: Count | None = None
    frame_compile_id: Count | None = None
    attempt: Count | None = None

    @property
    def compile_id(self) -> str:
        """As torch prints it."""
        parts = [] if self.compiled_autograd_id is None else [f"!{self.compiled_autograd_id}"]
        if self.frame_id is not None:
            parts += [str(self.frame_id), str(self.frame_compile_id)]
        return "/".join(parts)


CONTEXT_KEYS = {*Context.__struct_fields__, "has_payload", "stack", "subgraph_name"}
