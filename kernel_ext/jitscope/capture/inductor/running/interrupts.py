"""Lets a cell run again after an interrupt has ended the C++ compiler."""

import sys
import threading
from concurrent.futures import Future
from typing import Any

from jitscope.capture.hooks import Hooks
from jitscope.capture.probe import Probe


class InterruptProbe(Probe):
    """Inductor keeps each build's future, so a killed one would fail until the kernel restarts."""

    part = "recovery from an interrupted build"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor import codecache
        from torch._inductor.async_compile import AsyncCompile

        kinds = [codecache.CppCodeCache]
        for kind in kinds:
            kinds += kind.__subclasses__()
        self._known = [(kind.cache, set(kind.cache)) for kind in kinds]
        self._builds: list[Future[Any]] = []
        self._thread = threading.get_ident()
        hooks.after(AsyncCompile, "submit", self._submitted)
        hooks.on_close(self._forget_builds)

    def _submitted(self, build: object, *_: Any, **__: Any) -> None:
        if isinstance(build, Future) and threading.get_ident() == self._thread:
            self._builds.append(build)

    def _forget_builds(self) -> None:
        if self._builds and isinstance(sys.exception(), KeyboardInterrupt):
            for build in self._builds:
                build.cancel()
            # What was built whole is still on disk.
            for cache, known in self._known:
                for key in cache.keys() - known:
                    del cache[key]
