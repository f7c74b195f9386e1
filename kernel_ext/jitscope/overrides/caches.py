"""Decides what torch's two graph caches may do. The C++ and Triton binary caches stay on.

They are bypassed, since a hit skips stages. With `--caches` they work as in a plain run, except
that they get nothing which a plain run would not have put there.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from jitscope.hooks.machine import cpp_compiler
from jitscope.hooks.patching import Hooks, Observation
from jitscope.overrides.no_build import Builds, UnbuiltModule
from jitscope.probes import milestones
from jitscope.probes.caches.entries import has_files, named_code
from jitscope.probes.caches.looks import OWN_BYPASS, Looks
from jitscope.probes.dynamo.stance import Stance
from jitscope.probes.probe import Probe


class CachesOverride(Probe):
    part = "stages of cached graphs"

    _running: ClassVar[list["CachesOverride"]] = []
    """Where captures nest, as a check's own compiles do, the innermost decides."""

    def install(self, hooks: Hooks) -> None:
        from torch._functorch import aot_autograd
        from torch._inductor import compile_fx

        self._caches = self.recorder.settings.caches
        self._running.append(self)
        hooks.on_close(lambda: self._running.remove(self))
        if "autograd" not in self._caches:
            with hooks.due_when(milestones.INDUCTOR_BACKEND_RAN):
                for name in ("should_use_local_autograd_cache", "should_use_remote_autograd_cache"):
                    hooks.replace(
                        aot_autograd, name, lambda ask: self._running[-1] is not self and ask()
                    )
        with hooks.due_when(milestones.INDUCTOR_RAN):
            hooks.around(compile_fx, "_compile_fx_inner", self._inductor)
        if self._caches:
            self._protect(hooks)

    def _protect(self, hooks: Hooks) -> None:
        from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
        from torch._inductor.codecache import FxGraphCache, GuardedCache

        with hooks.due_when(milestones.CACHE_ASKED):
            hooks.replace(GuardedCache, "find_guarded_entry", self._find)
        with hooks.due_when(milestones.GRAPH_CACHE_MISSED):
            hooks.replace(FxGraphCache, "_save_graph", self._save)
        with hooks.due_when(milestones.AUTOGRAD_ENTRY_MADE):
            hooks.replace(AOTAutogradCache, "save", self._save)

    def _inductor(self, *_: Any, **__: Any) -> Observation:
        from torch._inductor import config

        is_on = "fx_graph" in self._caches and not self._is_our_own_backward()
        if is_on or self._running[-1] is not self:
            return
        outer, OWN_BYPASS.is_on = OWN_BYPASS.is_on, True
        try:
            # Config values belong to a thread, and a backward may be compiled on autograd's.
            with config.patch(fx_graph_cache=False, fx_graph_remote_cache=False):
                yield
        finally:
            OWN_BYPASS.is_on = outer

    def _is_our_own_backward(self) -> bool:
        """One of `--backward`, or of a check, whose `retain_graph` changes the code."""
        is_replay = self.recorder.shared(Stance).thread.detour is not None
        is_users = self.recorder.settings.cache_writes != "never"
        return self.recorder.shared(Builds).discarding or (is_replay and is_users)

    @property
    def _builds(self) -> bool:
        return not UnbuiltModule.no_build_captures and cpp_compiler() is not None

    def _find(
        self, find: Callable[..., Any], cache: Any, key: str, *args: Any, **kwargs: Any
    ) -> Any:
        """To load an entry is to build its kernels, so without a build it is only looked for."""
        looks = self.recorder.shared(Looks)
        # Asked first, since another process may store an entry at any time.
        is_there = has_files(cache, key) and (args[0] if args else kwargs.get("local"))
        entry, content, facts = find(cache, key, *args, **kwargs)
        if is_there and facts.get("cache_status_detailed") == "full_miss":
            looks.damaged.add(key)
        if entry is None or self._builds:
            return entry, content, facts
        if (named := named_code(entry)) is not None:
            looks.note_unloaded(key, entry)
            looks.named[key] = named
        return None, None, facts

    def _save(self, save: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        """Unbuilt code has untested vector instructions and no CUDA graphs, which no key tells."""
        writes = self.recorder.settings.cache_writes
        if writes == "always" or (writes == "if_built" and self._builds):
            save(*args, **kwargs)
