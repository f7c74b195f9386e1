"""The options that the magic, the Python API and the command line share."""

import dataclasses
import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from jitscope.api.trial_store import BUDGET_SECONDS
from jitscope.codegen import devices
from jitscope.report.data import ReportData
from jitscope.report.file_format import check_writable
from jitscope.report.findings import REPRO_START

SAVE_SUFFIXES = (".json", ".html")


class OptionError(ValueError):
    """An option that cannot work. It is raised before any of the user's code runs."""


@dataclass(frozen=True, kw_only=True)
class Options:
    backend: Any = None
    mode: str | None = None
    dynamic: bool | None = None
    fullgraph: bool = False
    options: Mapping[str, object] = field(default_factory=dict)
    backward: bool = False
    build: bool = True
    watch: bool = False
    fresh: bool = False
    target: str | Sequence[str] | None = None
    asm: bool = False
    time: bool = False
    check: bool = False
    repro: str | os.PathLike[str] | None = None
    try_fixes: bool = False
    try_seconds: float = BUDGET_SECONDS
    profile: bool = False
    caches: bool = False
    redact: bool = False
    vs: ReportData | str | os.PathLike[str] | None = None
    save: str | os.PathLike[str] | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        known = [each.name for each in dataclasses.fields(cls)]
        for name in given:
            if name not in known:
                raise TypeError(unknown("option", name, known))
        options = cls(**given)
        if options.save is not None:
            check_save_path(options.save)
        if options.repro is not None:
            check_repro_path(options.repro)
        if type(options.try_seconds) not in (int, float) or not 0 < options.try_seconds <= 86400:
            raise OptionError(f"The time for trials is 0 to 86400 s, not {options.try_seconds!r}.")
        options._check_targets()
        options._check_compile_arguments()
        return options

    @property
    def compile_arguments(self) -> dict[str, Any]:
        """What goes to `torch.compile`: only what the user set."""
        given = {
            "backend": self.backend,
            "mode": self.mode,
            "dynamic": self.dynamic,
            "fullgraph": self.fullgraph or None,
            "options": dict(self.options) or None,
        }
        if self.mode and self.options and self._uses_inductor:
            from jitscope.hooks.machine import inductor_modes

            # Torch takes a mode or options, not both. A mode is only a named set of options.
            given["options"] = {**inductor_modes()[self.mode], **self.options}
            given["mode"] = None
        return {name: value for name, value in given.items() if value is not None}

    @property
    def gpus(self) -> tuple[str, ...]:
        """The targets as they were named. The CPU's code is always generated."""
        return tuple(name for name in self._target_names if devices.named(name))

    @property
    def _target_names(self) -> Sequence[str]:
        return [self.target] if isinstance(self.target, str) else self.target or ()

    def _check_targets(self) -> None:
        names = self._target_names
        if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
            raise TypeError(f"target takes a name or a list of names, not {self.target!r}.")
        for name in names:
            if name != "cpu" and devices.named(name) is None:
                raise OptionError(_why_no_target(name))

    @property
    def _uses_inductor(self) -> bool:
        return self.backend in (None, "inductor")

    def _check_compile_arguments(self) -> None:
        import torch

        from jitscope.hooks.machine import backends, inductor_modes, inductor_options

        if isinstance(self.backend, str):
            _require("backend", self.backend, backends())
        if self._uses_inductor:
            if self.mode is not None:
                _require("mode", self.mode, inductor_modes())
            for key in self.options:
                _require("Inductor option", key.replace("-", "_"), inductor_options())
        if self.options:
            try:
                torch.compile(lambda: None, **self.compile_arguments)
            except (RuntimeError, TypeError) as error:
                raise OptionError(str(error)) from None


def _why_no_target(name: str) -> str:
    start = name.partition(":")[0]
    device = devices.CPU if start == "cpu" else devices.named(start)
    if device is None:
        nearest = unknown("target", start.lower(), devices.NAMES)
        return f"{nearest} The targets are {devices.OVERVIEW}."
    if device.is_cpu:
        return f"Bad target {name}: only a GPU takes a number of multiprocessors."
    return (
        f"Bad target {name}: after the colon comes the number of multiprocessors, from 1 to "
        f"{devices.MOST_MULTIPROCESSORS}. The {device.card} has {device.multiprocessors}."
    )


def check_repro_path(path: str | os.PathLike[str]) -> None:
    check_save_path(path, (".py",))
    file = Path(path).expanduser()
    if file.exists() and not file.read_bytes().startswith(REPRO_START.encode()):
        raise OptionError(f"Cannot save to {path}: it exists, and is not an earlier repro.")


def check_save_path(path: str | os.PathLike[str], suffixes: Sequence[str] = SAVE_SUFFIXES) -> None:
    file = Path(path).expanduser()
    if file.suffix.lower() not in suffixes:
        raise OptionError(f"Cannot save to {path}: the name must end in {' or '.join(suffixes)}.")
    try:
        if not file.parent.is_dir():
            raise OptionError(f"Cannot save to {path}: there is no folder {file.parent}.")
        check_writable(file)
    except OSError as error:
        raise OptionError(f"Cannot save to {path}: {str(error.strerror).lower()}.") from None


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """A message for a mistyped name, which offers the nearest right one."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.4)
    return f"Unknown {what} {name}." + (f" Did you mean {nearest[0]}?" if nearest else "")


def _require(what: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise OptionError(unknown(what, name, known))
