"""Generates code without building it, on request or because there is no C++ compiler."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from jitscope.hooks.drift import Milestone
from jitscope.hooks.machine import cpp_compiler
from jitscope.hooks.patching import Hooks, Observation
from jitscope.overrides.eager_graph import EagerGraph, OutputLayouts
from jitscope.probes import milestones
from jitscope.probes.graphs.describe import example_value
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder
from jitscope.report.findings import Finding

NO_COMPILER = Finding(
    kind="no_compiler",
    severity="warning",
    text="No C++ compiler was found, so the kernels were generated but not built. "
    "Values come from running the graph eagerly.",
    advice="Install g++ or clang++, or point the CXX environment variable at one.",
)
_FORWARD_COMPILED = Milestone(
    "Inductor compiled a forward graph",
    lambda seen: seen.ran("compile_fx.<locals>.fw_compiler_base"),
)


class Builds(threading.local):
    """Whether this thread's compile is to skip its build, and what that takes."""

    def __init__(self, recorder: Recorder) -> None:
        self.discarding = False
        """The compiled function will be thrown away, so it needs no way to run."""
        self.skipping = False
        self.module: Any = None
        self.eager: EagerGraph | None = None
        self.lowering: Any = None


class UnbuiltModule:
    """Stands in for a generated module, and builds it when first called outside a no-build capture.

    Dynamo's cache entry outlives the capture, and must not stay behind as an eager function.
    """

    no_build_captures: ClassVar[set[object]] = set()

    def __init__(
        self, path: str, build: Callable[[], Any], eager: EagerGraph, layouts: OutputLayouts
    ) -> None:
        self.__file__ = path
        self._build = functools.cache(build)
        self._eager = eager
        self._layouts = layouts

    def call(self, inputs: list[Any]) -> Any:
        if not self.no_build_captures:
            return self._build().call(inputs)
        sizes = self._layouts.sizes(inputs)
        outputs = self._eager(*inputs)
        inputs.clear()
        return self._layouts.apply(outputs, sizes)


class NoBuildOverride(Probe):
    part = "generating code without building it"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor import compile_fx
        from torch._inductor.async_compile import AsyncCompile
        from torch._inductor.codecache import PyCodeCache
        from torch._inductor.graph import GraphLowering

        self._hooks = hooks
        self._builds = self.recorder.shared(Builds)
        hooks.on_close(lambda: UnbuiltModule.no_build_captures.discard(self))
        if not self.recorder.settings.build:
            self._stop_building()
        elif cpp_compiler() is None:
            # Functions from earlier captures cannot be built either.
            UnbuiltModule.no_build_captures.add(self)
        with hooks.due_when(_FORWARD_COMPILED):
            hooks.around(compile_fx, "compile_fx_forward", self._choose)
        with hooks.due_when(milestones.INDUCTOR_RAN):
            hooks.around(compile_fx, "_compile_fx_inner", self._compile)
        with hooks.due_when(milestones.CODE_GENERATED):
            hooks.before(compile_fx, "_recursive_post_grad_passes", self._keep_runnable_copy)
        with hooks.due_when(milestones.MODULE_LOADED):
            hooks.around(GraphLowering, "_compile_to_module_lines", self._make_module)
            hooks.replace(PyCodeCache, "load_by_key_path", self._load)
        with hooks.due_when(milestones.TRITON_GENERATED):
            hooks.replace(AsyncCompile, "use_process_pool", self._use_process_pool)

    def _stop_building(self) -> None:
        self.recorder.report.built = False
        UnbuiltModule.no_build_captures.add(self)

    def _choose(self, module: Any, *_: Any, **__: Any) -> Observation:
        with self._tools_for(module):
            yield

    @contextlib.contextmanager
    def _tools_for(self, module: Any) -> Iterator[bool]:
        """Says whether `module` needs a compiler that is missing, and then covers for it."""
        if _is_ahead_of_time():
            yield False
            return
        if cpp_compiler() or not _computes_on_cpu(module):
            settings = self.recorder.settings
            with contextlib.closing(Hooks()) as hooks:
                if not (settings.build or settings.asm):
                    _trust_cpu_flags(hooks)
                yield False
            return
        self._stop_building()
        if NO_COMPILER not in self.recorder.report.items(Finding):
            self.recorder.report.add(NO_COMPILER)
        with contextlib.closing(Hooks()) as hooks:
            _generate_without_compiler(hooks)
            yield True

    def _compile(self, module: Any, *_: Any, **__: Any) -> Observation:
        if _is_ahead_of_time():
            return
        builds = self._builds
        outer = builds.skipping, builds.module, builds.eager
        with self._tools_for(module) as no_compiler:
            builds.skipping = no_compiler or builds.discarding or not self.recorder.settings.build
            builds.module = module
            try:
                yield
            finally:
                builds.skipping, builds.module, builds.eager = outer

    def _keep_runnable_copy(self, module: Any, *_: Any, **__: Any) -> None:
        if self._builds.skipping and module is self._builds.module:
            self._builds.eager = EagerGraph(module)

    def _make_module(self, lowering: Any, *_: Any, **__: Any) -> Observation:
        builds = self._builds
        if lowering.orig_gm is builds.module or lowering.module is builds.module:
            builds.lowering = lowering
        try:
            module = yield
        finally:
            builds.lowering = None
        if isinstance(module, UnbuiltModule) and not builds.discarding:
            self.recorder.report.built = False  # An enclosing capture may have asked for this.

    def _load(
        self, load: Callable[..., Any], cache: Any, key: str, path: str, *args: Any, **kwargs: Any
    ) -> Any:
        build = functools.partial(load, cache, key, path, *args, **kwargs)
        lowering, eager = self._builds.lowering, self._builds.eager
        if lowering is None or eager is None:
            return build()
        if lowering.device_types - {"cpu"}:
            lowering.disable_cudagraphs_reason = "the kernels were not built"
        return UnbuiltModule(path, build, eager, OutputLayouts(lowering))

    def _use_process_pool(self, original: Callable[..., bool], *args: Any) -> bool:
        """With a pool, Inductor starts building each Triton kernel as soon as it is written."""
        return not self._builds.skipping and original(*args)


def _is_ahead_of_time() -> bool:
    """AOTInductor's result is the library itself, so it is built as it would be without us."""
    from torch._inductor.virtualized import V

    return V.aot_compilation is True


def _computes_on_cpu(module: Any) -> bool:
    examples = (example_value(node) for node in module.graph.nodes if node.op != "placeholder")
    return any(getattr(example, "is_cpu", False) for example in examples)


def _generate_without_compiler(hooks: Hooks) -> None:
    from torch._inductor import cpp_builder

    _trust_cpu_flags(hooks)
    for question in ("is_gcc", "is_clang", "is_msvc_cl"):
        hooks.replace(cpp_builder, question, lambda original: False)


def _trust_cpu_flags(hooks: Hooks) -> None:
    """Inductor builds test programs to choose vector instructions, which takes seconds."""
    from torch._inductor import cpu_vec_isa

    for isa in cpu_vec_isa.supported_vec_isa_list:
        hooks.replace(type(isa), "__bool__", lambda original, isa: True)
    # Past torch's cache, which would keep the untested answer for the rest of the process.
    untested = functools.cache(inspect.unwrap(cpu_vec_isa.valid_vec_isa_list))
    hooks.replace(cpu_vec_isa, "valid_vec_isa_list", lambda original: untested())
