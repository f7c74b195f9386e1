"""Lets code compile again, with or without jitscope, after an interrupt has ended a compile."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from jitscope.hooks.drift import Milestone
from jitscope.hooks.patching import Hooks
from jitscope.hooks.whole_builds import build_then_rename
from jitscope.overrides.sigint import HeldWhileLoading
from jitscope.probes import milestones
from jitscope.probes.probe import Probe

_CPP_BUILT = Milestone("Inductor built C++", lambda seen: seen.called("CppBuilder.build"))
_BUILT_IN_POOL = Milestone("Inductor built C++ on a thread of its pool")


class InterruptedBuildsOverride(Probe):
    part = "recovery from an interrupted compile"

    def install(self, hooks: Hooks) -> None:
        import torch
        from torch._dynamo import convert_frame
        from torch._inductor import codecache, compile_fx, cpp_builder
        from torch._inductor.async_compile import AsyncCompile

        # Backends register as they load, which `torch.compile` would start with no hold on.
        torch.compiler.list_backends()
        kinds = [codecache.CppCodeCache]
        for kind in kinds:
            kinds += kind.__subclasses__()
        self._known = [(kind.cache, set(kind.cache)) for kind in kinds]
        self._builds: list[Future[Any]] = []
        self._thread = threading.get_ident()
        self._pool = AsyncCompile.pool
        hooks.on_close(self._close)
        with hooks.due_when(_BUILT_IN_POOL):
            hooks.after(AsyncCompile, "submit", self._submitted)
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.replace(convert_frame, "_compile", self._compile)
        with hooks.due_when(milestones.INDUCTOR_RAN):  # For a late backward.
            hooks.replace(compile_fx, "_compile_fx_inner", self._compile)
        with hooks.due_when(_CPP_BUILT):
            hooks.replace(cpp_builder, "run_compile_cmd", build_then_rename)
            hooks.before(cpp_builder, "run_compile_cmd", self._build_begins)

    def _build_begins(self, *_: Any, **__: Any) -> None:
        if self._pool.cache_info().currsize and threading.current_thread() in self._pool()._threads:
            self.recorder.witness(_BUILT_IN_POOL)

    def _compile(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        try:
            with HeldWhileLoading():
                return original(*args, **kwargs)
        except KeyboardInterrupt:
            self._forget_builds()  # The code may catch the interrupt and compile again.
            raise

    def _submitted(self, build: object, *_: Any, **__: Any) -> None:
        if isinstance(build, Future) and threading.get_ident() == self._thread:
            self._builds.append(build)

    def _close(self) -> None:
        # Under a handler that does not raise, all that shows of an interrupt is a failed build.
        ended = (build for build in self._builds if build.done() and not build.cancelled())
        if isinstance(sys.exception(), KeyboardInterrupt) or any(b.exception() for b in ended):
            self._forget_builds()

    def _forget_builds(self) -> None:
        """Torch 2.11 to 2.16 keep each build's future, so a killed one would stay failed."""
        builds, self._builds = self._builds, []
        for build in builds:
            build.cancel()
        # What was built whole is still on disk.
        for cache, known in self._known if builds else ():
            for key in cache.keys() - known:
                del cache[key]
