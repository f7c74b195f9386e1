"""Notes what Inductor plans for each C++ loop: its trips, vectors, tail and threads."""

import inspect
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from msgspec.structs import replace

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones
from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.probes.inductor.statements import shared_tagger
from jitscope.probes.inductor.tags import Tag
from jitscope.probes.inductor.why_scalar import why_scalar
from jitscope.probes.probe import Probe
from jitscope.report.kernels import Kernel
from jitscope.report.loops import Loop, Tail

_TILING_CHOSEN = Milestone("Inductor chose whether to vectorise a loop")
_LOOP_WRITTEN = Milestone(
    "Inductor wrote a C++ loop",
    lambda seen: any(map(_has_plain_loop, milestones.finished_kernels(seen.report))),
)


def _has_plain_loop(kernel: Kernel) -> bool:
    """FlexAttention's template edits the text of its loops, so they carry no plan."""
    is_template = any(loop.kind == "template" for loop in kernel.loops)
    lines = () if is_template else kernel.lines
    return any(line.text.lstrip().startswith("for(int64_t x0=") for line in lines)


class _Choosing(threading.local):
    frame: FrameType | None = None


class LoopProbe(Probe):
    part = "the loops of C++ kernels"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor.codegen import cpp

        self._ir_origins = self.recorder.shared(IrOrigins)
        self._tagger = self.recorder.shared(shared_tagger)
        self._thread = _Choosing()
        with hooks.due_when(_LOOP_WRITTEN):
            hooks.after(cpp.CppKernelProxy, "codegen_functions", self._planned)
            hooks.after(cpp.LoopLevel, "lines", self._written)
        with hooks.due_when(_TILING_CHOSEN):
            hooks.before(cpp, "_get_dtype_from_loopbodies", self._choice_begins)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        kinds = {loop.kind for kernel in seen.report.kernels for loop in kernel.loops}
        if seen.reached(_LOOP_WRITTEN) and "elements" not in kinds:
            yield "No loop of any kernel is linked to its plan."

    def _choice_begins(self, *_: Any, **__: Any) -> None:
        """Inductor tells no reason for its choice, but leaves the evidence in its variables."""
        frame = inspect.currentframe()
        while frame and frame.f_code.co_name != "select_tiling":
            frame = frame.f_back
        self._thread.frame = frame

    def _planned(self, _: None, proxy: Any, *__: Any, **___: Any) -> None:
        frame, self._thread.frame = self._thread.frame, None
        levels: list[Any] = proxy.loop_nest.loops or []
        if levels and proxy.picked_vec_isa:
            self.recorder.witness(_TILING_CHOSEN)
        for level, size in zip(levels, proxy.call_ranges, strict=True):
            loop = Loop(0, 0, elements=_traced(size), is_dynamic=bool(_symbols(size)))
            if level.simd_vec:
                loop = replace(loop, step=int(level.steps), tail=_tail(proxy, level))
            elif level is levels[-1] and not any(each.simd_vec for each in levels):
                choice = dict(frame.f_locals) if frame else {}
                reason, advice, nodes = why_scalar(proxy, choice, self._ir_origins)
                loop = replace(loop, why_scalar=reason, advice=advice, nodes=nodes)
            setattr(level, self._ir_origins.mark, loop)

    def _written(self, lines: list[str] | None, level: Any) -> None:
        """Only now is it settled which loops the threads divide."""
        from torch._inductor.utils import parallel_num_threads

        loop = getattr(level, self._ir_origins.mark, None)
        if lines and loop:
            if level.parallel or level.collapsed:
                loop = replace(loop, threads=parallel_num_threads(), is_split=True)
            lines[-1] = self._tagger.with_tag(lines[-1], Tag([], loop=loop))


def _symbols(size: Any) -> Any:
    return getattr(size, "free_symbols", ())


def _traced(size: Any) -> int | None:
    """A size that depends on data has no value. Asking Inductor for one could add a guard."""
    from torch._inductor.virtualized import V

    if _symbols(size):
        size = size.xreplace(V.graph.sizevars.shape_env.backed_var_to_val)
    return None if _symbols(size) else int(size)


def _tail(proxy: Any, level: Any) -> Tail:
    from torch._inductor.codegen.cpp import CppVecKernel

    if level.tiled_size == level.size:
        return "none"
    return "masked" if isinstance(proxy.kernels[-1], CppVecKernel) else "scalar"
