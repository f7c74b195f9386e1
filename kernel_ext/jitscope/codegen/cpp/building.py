"""Has Inductor build a kernel by its own command, and never loads the result.

Where that command already asks for line tables, the kernel that ran is found in Inductor's cache.
"""

import ast
import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from jitscope.codegen.cpp.binutils import AssemblyError
from jitscope.codegen.cpp.sources import CppSource

_LINE_TABLES = "aot_inductor.enable_line_tables"
_CLANG_LINES = ("-gdwarf-4", "-gline-tables-only")
"""In clang's DWARF 5, `addr2line` 2.40 does not find the callers of inlined code."""
_SHAPES_THE_COMMAND = re.compile(r"cpp\.|cpp_cache_|aot_inductor\.(debug_|enable_(frame|lto))")
_ISA_TITLES = {"avx2": "AVX2", "avx512": "AVX-512", "INVALID_VEC_ISA": ""}


@dataclass(frozen=True)
class Binary:
    """The kernel's first line is line `first_line` of the file that was compiled."""

    path: Path
    first_line: int
    compiler: str


def chosen_isa() -> str:
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    name = str(pick_vec_isa()).split()[0]
    return _ISA_TITLES.get(name, name.upper())


def current_settings() -> dict[str, Any]:
    from torch._inductor import config

    return {name: getattr(config, name) for name in _setting_names()}


@functools.cache
def _setting_names() -> list[str]:
    from torch._inductor import config

    return list(filter(_SHAPES_THE_COMMAND.match, config._config))


@contextlib.contextmanager
def builder() -> Iterator[Callable[[CppSource], Callable[[], Binary]]]:
    """Gives a function that starts a build, and returns one that waits for it."""
    from torch._inductor import cpp_builder

    from jitscope.hooks.patching import Hooks
    from jitscope.hooks.whole_builds import build_then_rename

    with contextlib.closing(Hooks()) as hooks:
        hooks.wrap(cpp_builder, "run_compile_cmd", build_then_rename)
        pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8), "jitscope-build")
        hooks.on_close(lambda: pool.shutdown(cancel_futures=True))
        yield functools.partial(_start, pool)


def _start(pool: ThreadPoolExecutor, source: CppSource) -> Callable[[], Binary]:
    from torch._inductor import config

    from jitscope.hooks.machine import cpp_compiler

    call: Any = ast.parse(source.definition.strip(), mode="eval").body
    argument_types, code = map(ast.literal_eval, call.args)
    has_option = _LINE_TABLES in config._config
    with config.patch(source.settings | ({_LINE_TABLES: True} if has_option else {})), _explained():
        if (compiler := cpp_compiler()) is None:
            raise AssemblyError("No C++ compiler was found. Install g++ or clang++.")
        if chosen_isa() != source.isa:
            raise AssemblyError("Inductor has since chosen another instruction set. Run it again.")
        flags = _CLANG_LINES if "clang" in _title(compiler) else () if has_option else ("-g1",)
        wait = _unloading_cache().load_pybinding_async(
            argument_types, code, submit_fn=pool.submit, extra_flags=flags
        )

    def built() -> Binary:
        with _explained():
            return Binary(Path(wait()), 1 + len(code) - len(code.lstrip("\n")), _title(compiler))

    return built


def _unloading_cache() -> Any:
    """It shares the files of Inductor's cache, but not its table of loaded kernels."""
    from torch._inductor.codecache import CppPythonBindingsCodeCache

    class Unloading(CppPythonBindingsCodeCache):  # type: ignore[misc]
        cache: ClassVar[dict[str, Any]] = {}

        @classmethod
        def _load_library(cls, path: str, key: str) -> ModuleType:
            stand_in = ModuleType(key)
            setattr(stand_in, cls.entry_function, path)
            return stand_in

    return Unloading


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """Torch's message holds the whole command, which is full of this machine's paths."""
    from torch._inductor.exc import CppCompileError

    try:
        yield
    except CppCompileError as failure:
        said = re.search(r"error: .*", str(failure).partition("\nOutput:")[2])
        detail = re.sub(r"(?:/[^\s/:]+)+/", "", f" It said: {said[0]}") if said else ""
        raise AssemblyError(f"The C++ compiler failed.{detail}") from None
    except OSError as failure:
        raise AssemblyError(f"The kernel could not be built: {failure.strerror}.") from None


@functools.cache
def _title(compiler: str) -> str:
    """Such as `g++ 12.2.0`."""
    said = subprocess.run([compiler, "--version"], capture_output=True, text=True).stdout
    version = re.search(r"\d+\.\d+\.\d+", said)
    name = "clang" if "clang" in said else "g++" if "Free Software" in said else Path(compiler).name
    return f"{name} {version[0]}" if version else name
