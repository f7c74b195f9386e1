"""One run of one cell under a capture."""

import ast
import contextlib
import inspect
import io
import linecache
import textwrap
import tokenize
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

from jitscope.api.captures import Capture
from jitscope.api.cells import name_cell
from jitscope.notebook.cell.own_compile import has_own_compile
from jitscope.notebook.cell.planner import Planner
from jitscope.notebook.cell.skeleton import build_skeleton
from jitscope.notebook.cell.syntax import room_for_nesting
from jitscope.overrides import cudagraphs
from jitscope.overrides.isolation import forget_sizes_seen_in
from jitscope.report.findings import Finding

_NO_CUDA_GRAPHS = Finding(
    "cuda_graphs",
    "info",
    "The cell's kernels were launched one by one. Each replay of a CUDA graph would have "
    "overwritten the variables that earlier statements had set.",
    "To run with CUDA graphs, call `torch.compile` yourself in the cell.",
)


class CellRun:
    """Parses on construction, so that a syntax error is raised before anything is patched."""

    def __init__(
        self, shell: Any, capture: Capture, header: str, body: str, scope: Mapping[str, Any]
    ) -> None:
        """`header` is the magic's own line, which counts as line 1. `%jit` has none."""
        self._capture = capture
        self._namespace = shell.user_global_ns
        self._local_namespace = shell.user_ns
        if scope:  # As with `%time`, a function's variables can be read but not assigned.
            self._namespace = self._local_namespace = {**self._namespace, **scope}
        body = _unindented(body.replace("\r\n", "\n").removeprefix("\ufeff"))
        blank_lines = body[: len(body) - len(body.lstrip())].count("\n")
        # IPython drops leading blank lines, which would shift every line number.
        python = "\n" * (bool(header) + blank_lines) + shell.transform_cell(body)
        self._text = f"{header}\n{body}" if header else body
        number = _execution_number(shell)
        self._filename = shell.compile.cache(python, number, raw_code=self._text)
        self._name = name_cell(self._filename, number)
        if header:
            # Tracebacks parse these lines, so the magic's own is shown as a comment.
            linecache.cache[self._filename][2][0] = f"# {header}\n"  # type: ignore[misc]
        tree = shell.transform_ast(shell.compile.ast_parse(python, filename=self._filename))
        with room_for_nesting():
            self._own_compile = has_own_compile(tree, self._namespace)
        self._wraps = not capture.options.watch and not self._own_compile
        shows = shell.ast_node_interactivity if header else "last_expr"
        if _ends_in_semicolon(python):
            shows = "none"
        self._hides_value = shows == "none"
        self._shell = shell
        self._planner = Planner(
            build_skeleton(tree, shows),
            capture.recorder if self._wraps else None,
            self._compile,
            self._filename,
            (self._namespace, self._local_namespace),
        )
        self._codes: list[CodeType] = []
        self._syntax_error: SyntaxError | None = None
        try:
            with room_for_nesting():
                self._codes.extend(self._planner.codes())
        except SyntaxError as error:  # Such as a stray `return`. IPython runs the lines before it.
            self._syntax_error = error

    @property
    def awaits(self) -> bool:
        return any(code.co_flags & inspect.CO_COROUTINE for code in self._codes)

    def run(self) -> None:
        __tracebackhide__ = True
        for code in self._codes:
            exec(code, self._namespace, self._local_namespace)
        if self._syntax_error:
            raise self._syntax_error

    async def run_awaiting(self) -> None:
        __tracebackhide__ = True
        for code in self._codes:
            if pending := eval(code, self._namespace, self._local_namespace):
                await pending
        if self._syntax_error:
            raise self._syntax_error

    def take_value(self) -> object:
        display = self._planner.display
        value, display.shown = display.shown, None
        return None if self._hides_value else value

    def _compile(self, statement: ast.stmt) -> CodeType:
        compiler = self._shell.compile
        with compiler.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            return compiler(ast.Module([statement], []), self._filename, "exec")  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def captured(self) -> Iterator[None]:
        __tracebackhide__ = True
        recorder = self._capture.recorder
        recorder.sources.add_cell(self._filename, self._name, self._text)
        gpus = cudagraphs.gpus_under(self._capture.options.compile_arguments) if self._wraps else []
        with self._capture, cudagraphs.bypassed(gpus) as bypassed:
            forget_sizes_seen_in(self._filename)
            try:
                yield
            finally:
                self._planner.close()
                notes = self._planner.notes
                if self._wraps:
                    recorder.report.add(*notes.regions(self._name))
                recorder.report.add(*notes.findings(self._name, self._text.split("\n")))
                recorder.report.add(*self._findings())
                if bypassed:
                    recorder.report.add(_NO_CUDA_GRAPHS)

    def _findings(self) -> Iterator[Finding]:
        options = self._capture.options
        if options.compile_arguments and not self._wraps:
            names = ", ".join(f"`--{name.removesuffix('s')}`" for name in options.compile_arguments)
            why = (
                "The cell compiles or exports by itself" if self._own_compile else "`--watch` is on"
            )
            advice = "Pass the setting to your own `torch.compile` call."
            yield Finding("ignored_option", "warning", f"{why}, so {names} had no effect.", advice)


def _unindented(body: str) -> str:
    """`dedent` also empties lines of spaces, even inside a string, so it is used only if needed."""
    first = next((line for line in body.split("\n") if line.strip()), "")
    return textwrap.dedent(body) if first[:1].isspace() else body


def _ends_in_semicolon(python: str) -> bool:
    tokens = tokenize.generate_tokens(io.StringIO(python).readline)
    words = [
        each.string for each in tokens if each.type != tokenize.COMMENT and each.string.strip()
    ]
    return words[-1:] == [";"]


def _execution_number(shell: Any) -> int:
    """IPython 9 counts up before it runs a cell, and earlier ones afterwards."""
    result = shell.displayhook.exec_result
    return int(
        result.execution_count if result and result.execution_count else shell.execution_count
    )
