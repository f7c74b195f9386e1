"""The `jitscope` command."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from jitscope.api.flags import FlagParser
from jitscope.api.options import OptionError, unknown
from jitscope.cli import diff, doctor, run, show, vscode
from jitscope.report.integrity import ReportError

USAGE_STATUS = 2
COMMANDS = {"run": run, "show": show, "diff": diff, "doctor": doctor, "vscode": vscode}
"""Each module has a docstring, `add_arguments(parser)` and `execute(**arguments) -> status`."""


def main(arguments: Sequence[str] | None = None) -> int:
    """With no `arguments`, this is the process's command, after which `run` expects it to exit."""
    name, *rest = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(_overview())
        return 0
    if name == "--version":
        print(f"jitscope {doctor.own_version()}")
        return 0
    try:
        if name not in COMMANDS:
            raise OptionError(f"{unknown('command', name, COMMANDS)} See `jitscope --help`.")
        command = COMMANDS[name]
        parser = FlagParser(prog=f"jitscope {name}", description=command.__doc__)
        command.add_arguments(parser)
        if command is run:
            flags, program = parser.split(rest)
            return run.execute(list(program), owns_process=arguments is None, **parser.parse(flags))
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # The locale may be plain ASCII.
        status: int = command.execute(**parser.parse(rest))
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (OptionError, ReportError, OSError) as error:
        print(f"jitscope: {_cause(error)}", file=sys.stderr)
        return USAGE_STATUS
    return status


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def _overview() -> str:
    rows = (f"  {name:8}{str(each.__doc__).splitlines()[0]}" for name, each in COMMANDS.items())
    ending = "`jitscope COMMAND --help` lists a command's options."
    return "\n".join(["usage: jitscope COMMAND ...", "", *rows, "", ending])
