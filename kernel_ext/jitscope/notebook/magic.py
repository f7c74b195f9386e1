"""`%%jit` and `%jit`."""

import ast
import contextlib
import functools
import keyword
import re
import shlex
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from IPython.core.error import UsageError
from IPython.core.magic import (
    Magics,
    line_cell_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)
from IPython.utils.text import DollarFormatter

from jitscope.analysis.wording import saved_notice, with_article
from jitscope.api.captures import capture
from jitscope.api.flags import FlagParser, add_capture_flags
from jitscope.api.options import OptionError, unknown
from jitscope.api.report import Report
from jitscope.notebook.completion import OptionMatcher
from jitscope.notebook.tracebacks import OwnFramesHidden
from jitscope.notebook.warm_up import warm_up
from jitscope.overrides.sigint import Held

if TYPE_CHECKING:
    from jitscope.notebook.cell.run import CellRun

_DESCRIPTION = """Compile a cell with torch.compile, and explore what the compiler did.

Set-up (imports, definitions, making models and data) runs as ordinary Python. Tensor
computation, and calls of functions and models on tensors, are compiled. If the cell has its own
torch.compile, nothing is wrapped and that compile is watched. `%jit EXPR` is the line form.
"""
_LEADING_FLAG = re.compile(r"\s*(--[A-Za-z]\S*|-[oq](?=\s)|--(?=\s))")
_WORD = re.compile(r"""\s*((?:"[^"]*"|'[^']*'|\S)*)""")
_CELL_CALL = "get_ipython().run_cell_magic('jit', "


def _parser() -> FlagParser:
    parser = FlagParser(prog="%%jit", usage="%%%%jit [options]", add_help=False)
    parser.add_argument("-o", dest="name", metavar="NAME", help="bind the report to a variable")
    parser.add_argument("-q", dest="quiet", action="store_true", help="show no explorer")
    add_capture_flags(parser)
    return parser


@magics_class
class JitMagics(Magics):
    shell: Any

    @functools.cached_property
    def matcher(self) -> OptionMatcher:
        return OptionMatcher(self.shell, _parser())

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def jit(
        self, line: str, cell: str | None = None, local_ns: Mapping[str, Any] | None = None
    ) -> object:
        __tracebackhide__ = True
        flags, body = (line, cell) if cell is not None else _split_line_form(line)
        scope = {} if local_ns is None or local_ns is self.shell.user_ns else local_ns
        with OwnFramesHidden(), self._cell_run(flags, body, scope, is_cell=cell is not None) as run:
            if run.awaits:
                raise UsageError("`await` works only where %%jit is the first line of a cell.")
            run.run()
        return run.take_value()

    jit.__doc__ = f"{_DESCRIPTION}\n{_parser().format_help()}"

    async def jit_awaiting(self, line: str, cell: str) -> object:
        """`%%jit` for a cell with a top-level `await`, which a magic cannot wait for."""
        __tracebackhide__ = True
        with OwnFramesHidden(), self._cell_run(line, cell, {}, is_cell=True) as run:
            await run.run_awaiting()
        return run.take_value()

    @contextlib.contextmanager
    def _cell_run(
        self, flags: str, body: str, scope: Mapping[str, Any], *, is_cell: bool
    ) -> Iterator["CellRun"]:
        """`scope` has the local variables of the function that the magic is in, if any."""
        __tracebackhide__ = True
        variables = ChainMap(dict(scope), self.shell.user_ns)
        try:
            given = _parser().parse(shlex.split(_expanded(flags, variables), comments=True))
            name, quiet = given.pop("name"), given.pop("quiet")
            if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
                raise OptionError(f"-o takes the name of a variable, not {name}.")
            baseline = given.pop("vs")
            session = capture(**given, vs=_report_named(baseline, variables))
            if baseline in variables:
                session.baseline_name = baseline
        except (ValueError, OSError) as error:
            raise UsageError(f"{error} See `%%jit?` for the options.") from None
        # Imported late, because these bring in torch.
        with Held():
            from jitscope.notebook.cell.run import CellRun
            from jitscope.notebook.live import LiveOutput

        header = f"%%jit {flags}".rstrip() if is_cell else ""
        run = CellRun(self.shell, session, header, body, scope)
        output = None if quiet else LiveOutput(session)
        try:
            with run.captured():
                yield run
        finally:
            if session.has_report:
                if name:
                    self.shell.user_ns[name] = session.report
                if output:
                    output.finish(session.report)
                if given["save"] is not None and sys.exception() is None:
                    print(saved_notice(given["save"], redacted=session.report.redacted))
            elif output:
                output.abandon()

    def route_awaiting_cell(self, lines: list[str]) -> list[str]:
        is_ours = len(lines) == 1 and lines[0].startswith(_CELL_CALL)
        if not is_ours or not re.search("await|async", lines[0]):
            return lines
        arguments = lines[0].removeprefix(_CELL_CALL)
        _, cell = ast.literal_eval(f"({arguments}")
        if not self.shell.should_run_async(cell, transformed_cell=self.shell.transform_cell(cell)):
            return lines
        return [
            f"await get_ipython().magics_manager.registry['JitMagics'].jit_awaiting({arguments}"
        ]


def register(shell: Any) -> None:
    unregister(shell)
    magics = JitMagics(shell)
    shell.register_magics(magics)
    shell.input_transformers_post.append(magics.route_awaiting_cell)
    magics.matcher.add()
    warm_up()


def unregister(shell: Any) -> None:
    if magics := shell.magics_manager.registry.pop("JitMagics", None):
        shell.input_transformers_post.remove(magics.route_awaiting_cell)
        for table in shell.magics_manager.magics.values():
            table.pop("jit", None)
        magics.matcher.remove()


def _expanded(flags: str, variables: Mapping[str, Any]) -> str:
    """The shell's own `var_expand` would put our local variables over the user's."""
    try:
        return DollarFormatter().vformat(flags, [], dict(variables))
    except Exception:  # As in IPython, braces that name nothing are plain text.
        return flags


def _report_named(name: str | None, variables: Mapping[str, Any]) -> Report | str | None:
    if name is None or name.lower().endswith(".json"):
        return name
    if name not in variables:
        reports = [key for key, value in variables.items() if type(value) is Report]
        advice = "`-o NAME` binds a report to a variable."
        raise OptionError(f"{unknown('report', name, reports)} {advice}")
    if type(found := variables[name]) is not Report:
        kind = with_article(type(found).__name__)
        raise OptionError(f"--vs takes a report, but {name} is {kind}.")
    return found


def _split_line_form(line: str) -> tuple[str, str]:
    """Flags end where the expression begins. `--` ends them before one such as `-q + x`."""
    parser, end = _parser(), 0
    while flag := _LEADING_FLAG.match(line, end):
        if flag[1] == "--":
            return line[:end], line[flag.end() :].strip()
        end = flag.end()
        following = _WORD.match(line, end)
        if following and parser.takes_value(flag[1], following[1]):
            end = following.end()
    if not line[end:].strip():
        raise UsageError("%jit needs an expression, as in `%jit torch.relu(x @ w)`.")
    return line[:end], line[end:].strip()
