"""What became of each statement of a cell, for the source pane's gutter and for the findings."""

import ast
from collections.abc import Iterator, Sequence

from jitscope.notebook.cell.skeleton import Skeleton
from jitscope.report.findings import Finding
from jitscope.report.source import Location, Region

MAX_SPLIT_FINDINGS = 3


class Notes:
    def __init__(self, skeleton: Skeleton) -> None:
        self.compiled: set[ast.stmt] = set()
        self._skeleton = skeleton
        self._splits: dict[ast.stmt, str] = {}
        self._left_to_python: dict[ast.stmt, str] = {}
        self._uncompiled: dict[tuple[ast.stmt, ...], str] = {}

    def split(self, statement: ast.stmt, reason: str) -> None:
        self._splits.setdefault(statement, reason)

    def left_to_python(self, statement: ast.stmt, reason: str) -> None:
        self._left_to_python.setdefault(statement, reason)

    def ran_uncompiled(self, statements: Sequence[ast.stmt], reason: str) -> None:
        self._uncompiled.setdefault(tuple(statements), reason)

    def regions(self, cell: str) -> Iterator[Region]:
        for each in self._skeleton.simple_statements:
            extent = (cell, each.lineno, _last_line(each))
            if each in self.compiled:
                yield Region(*extent, "compiled", self._splits.get(each, ""))
            else:
                yield Region(*extent, "setup", self._left_to_python.get(each, ""))
        for statements, reason in self._uncompiled.items():
            text = f"It ran operator by operator, because {reason}."
            yield Region(cell, statements[0].lineno, _last_line(statements[-1]), "eager", text)

    def findings(self, cell: str, lines: Sequence[str]) -> Iterator[Finding]:
        def place(statement: ast.stmt) -> Location:
            return Location(cell, statement.lineno, lines[statement.lineno - 1])

        for statements, reason in self._uncompiled.items():
            yield Finding(
                "uncompiled",
                "warning",
                f"This ran operator by operator, to behave as it does without `%%jit`: {reason}.",
                "To see what the compiled code does instead, call `torch.compile` yourself.",
                place(statements[0]),
            )
        splits = [
            Finding("split", "info", reason, "This is no graph break.", place(statement))
            for statement, reason in self._splits.items()
            if statement in self.compiled
        ]
        yield from splits[:MAX_SPLIT_FINDINGS]


def _last_line(statement: ast.stmt) -> int:
    return statement.end_lineno or statement.lineno
