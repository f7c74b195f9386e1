"""Starts a script or a module as `python` does, and deals with the exception that ends it."""

import builtins
import contextlib
import importlib.machinery
import importlib.util
import os
import pkgutil
import runpy
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType, TracebackType

from jitscope.api.options import OptionError
from jitscope.cli.runner.module_order import order_as_in
from jitscope.hooks.paths import is_ours
from jitscope.hooks.tracebacks import entries_of, joined

INTERRUPTED = 128 + signal.SIGINT
_MAIN_NAMES = ("__main__", "__mp_main__")
"""What a spawned process sends back is pickled under the second."""


class Program:
    """`words` are those that would follow `python`."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = list(words)
        self._is_module = self._words[:1] == ["-m"]
        if len(words) <= self._is_module:
            raise OptionError("Name a script, or a module with -m.")
        self._name = words[self._is_module]
        # Joined as text, because Python keeps the dots of `./train.py` in `__file__`.
        self._file = os.path.join(Path.cwd(), self._name)  # noqa: PTH118
        self._is_archive = not self._is_module and pkgutil.get_importer(self._file) is not None

    def become_main(self) -> Callable[[], None]:
        """Give the program its `__main__`, arguments and search path. Returns the way back."""
        state = sys.argv, sys.orig_argv, list(sys.path)
        modules = {name: sys.modules[name] for name in _MAIN_NAMES if name in sys.modules}
        main = ModuleType("__main__")
        vars(main).update(__annotations__={}, __builtins__=builtins)
        sys.modules.update(dict.fromkeys(_MAIN_NAMES, main))
        sys.argv = ["-m", *self._words[2:]] if self._is_module else list(self._words)
        sys.orig_argv = [sys.executable, *self._words]
        if not sys.flags.safe_path:
            sys.path[:1] = [self._folder]
        elif self._is_archive:
            sys.path.insert(0, self._folder)

        def undo() -> None:
            sys.argv, sys.orig_argv, sys.path[:] = state
            sys.modules.pop("__mp_main__", None)
            sys.modules.update(modules)

        return undo

    @property
    def _folder(self) -> str:
        if self._is_module:
            return str(Path.cwd())
        return self._file if self._is_archive else str(Path(self._file).resolve().parent)

    def check(self) -> None:
        if not self._is_module:
            if not Path(self._file).exists():
                raise OptionError(f"There is no file {self._name}.")
            return
        package = self._name.partition(".")[0]
        with contextlib.ExitStack() as scope:
            scope.callback(self.become_main())
            if package in ("", "__main__") or importlib.util.find_spec(package) is None:
                raise OptionError(f"There is no module named {self._name}.")

    def run(self) -> BaseException | None:
        """Returns the exception that ended the program, if one did."""
        try:
            if self._is_module or self._is_archive:
                # Python's own entry point, and runpy's only one that leaves `__main__` in place.
                name = self._name if self._is_module else "__main__"
                order_as_in(None)
                runpy._run_module_as_main(name, self._is_module)  # type: ignore[attr-defined]
            else:
                self._run_script()
        except BaseException as error:
            return error
        return None

    def _run_script(self) -> None:
        loader: importlib.machinery.SourcelessFileLoader | importlib.machinery.SourceFileLoader
        if self._file.endswith(".pyc"):
            loader = importlib.machinery.SourcelessFileLoader("__main__", self._file)
            code = loader.get_code("__main__")
        else:
            loader = importlib.machinery.SourceFileLoader("__main__", self._file)
            code = compile(loader.get_data(self._file), self._file, "exec", dont_inherit=True)
        assert code is not None
        scope = vars(sys.modules["__main__"])
        scope.update(__loader__=loader, __file__=self._file, __cached__=None)
        order_as_in(code)
        exec(code, scope)


def announce_ending(error: BaseException | None) -> int:
    """Print what Python prints when `error` leaves a program, and return the exit status."""
    if error is None:
        return 0
    if isinstance(error, SystemExit):
        error.with_traceback(None)  # The locals go now. One's `__del__` may end a thread.
        if error.code is None or isinstance(error.code, int):
            return int(error.code or 0)
        with contextlib.suppress(Exception):
            print(error.code, file=sys.stderr or sys.__stderr__)
        return 1
    drop_our_frames(error)
    details = sys.last_type, sys.last_value, sys.last_traceback = _details(error)
    if sys.version_info >= (3, 12):
        sys.last_exc = error
    try:
        sys.excepthook(*details)
    except SystemExit as leaving:
        return announce_ending(leaving)
    except BaseException as fault:
        drop_our_frames(fault)
        for heading, each in (
            ("Error in sys.excepthook:", fault),
            ("\nOriginal exception was:", error),
        ):
            with contextlib.suppress(Exception):
                print(heading, file=sys.stderr)
            sys.__excepthook__(*_details(each))
    return INTERRUPTED if type(error) is KeyboardInterrupt else 1


def _details(
    error: BaseException,
) -> tuple[type[BaseException], BaseException, TracebackType | None]:
    return type(error), error, error.__traceback__


def drop_our_frames(error: BaseException) -> None:
    """They are above the program, and also between torch's wherever a probe is."""
    errors = [error]
    for each in errors:
        entries = entries_of(each.__traceback__)
        theirs = [entry for entry in entries if not is_ours(entry.tb_frame.f_code.co_filename)]
        each.with_traceback(joined(theirs))
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for linked in (each.__cause__, each.__context__, *members):
            if linked is not None and all(linked is not known for known in errors):
                errors.append(linked)
