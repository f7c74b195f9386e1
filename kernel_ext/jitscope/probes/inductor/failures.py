"""Follows a backend's error back to the node or the C++ statement that it is about."""

import re
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from jitscope.hooks.patching import Hooks, Observation
from jitscope.hooks.tracebacks import entries_of, with_causes
from jitscope.probes import milestones, running
from jitscope.probes.graphs import describe
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.inductor.ir_origins import IrOrigins
from jitscope.probes.probe import Probe
from jitscope.report.failures import BackendFailure
from jitscope.report.graphs import Node
from jitscope.report.kernels import CodeLine, Kernel
from jitscope.report.privacy import without_home
from jitscope.report.record import NodeId, StackId
from jitscope.sequences import unique

MAX_REASON = 400

_DIAGNOSTIC = re.compile(r"^(?P<file>.+?):(?P<line>\d+):\d+: +(?P<text>.+)$", re.MULTILINE)
_ERROR = re.compile(r"(?:fatal )?error: (.+)")
_SEEN = "_jitscope_located"
_NO_FAILURES = ("RestartAnalysis", "SkipFrame")


class BackendFailureProbe(Probe):
    part = "the place of a backend's failure"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo.output_graph import OutputGraph
        from torch._inductor import compile_fx

        with hooks.due_when(milestones.GRAPH_COMPILED):
            hooks.around(OutputGraph, "call_user_compiler", self._backend)
        with hooks.due_when(milestones.INDUCTOR_RAN):  # A backward is compiled outside that call.
            hooks.around(compile_fx, "_compile_fx_inner", self._backend)

    def _backend(self, *_: Any, **__: Any) -> Observation:
        try:
            yield
        except Exception as error:
            chain = with_causes(error)
            is_known = any(hasattr(each, _SEEN) for each in chain)
            if not is_known and not type(error).__name__.endswith(_NO_FAILURES):
                setattr(error, _SEEN, True)
                self.recorder.report.add(self._failure(chain))

    def _failure(self, chain: list[BaseException]) -> BackendFailure:
        frame = self.recorder.position.frame
        if built := next((e for e in chain if type(e).__name__ == "CppCompileError"), None):
            return self._build_failure(str(getattr(built, "output", "")))
        cause = _root_cause(chain)
        reason = without_home(str(cause).strip().partition("\n")[0])[:MAX_REASON]
        told = type(cause).__name__, reason, frame
        entries = (entry for each in chain for entry in entries_of(each.__traceback__))
        frames = [entry.tb_frame for entry in entries][::-1]
        origins = self.recorder.shared(Lineage).origins
        if nodes := list(running.fx_node_in(frames)):
            is_lowering = any(type(each).__name__ == "LoweringException" for each in chain)
            is_lowering |= any("_inductor" in each.f_code.co_filename for each in frames[:1])
            known = (origins[each].stacks for each in nodes if each in origins)
            values = describe.values(describe.example_value(nodes[0]))
            return BackendFailure(
                "lowering" if is_lowering else "autograd",
                *told,
                operator=describe.target_text(nodes[0].target),
                dtype=values[0].dtype if values else "",
                stacks=next(filter(None, known), ())[:1],
            )
        for node in self._nodes(next(self._scheduled_in(frames), ()))[-1:]:
            return BackendFailure("codegen", *told, node.target, _dtype(node), "", node.stacks[:1])
        return BackendFailure("other", *told)

    def _scheduled_in(self, frames: list[FrameType]) -> Iterator[tuple[NodeId, ...]]:
        """The step of a loop body that a pass was at, or else the whole loop."""
        from torch._inductor.scheduler import SchedulerNode
        from torch.fx import Node as Step

        origins = self.recorder.shared(IrOrigins)
        for frame in frames:
            step = frame.f_locals.get("node") if "_inductor" in frame.f_code.co_filename else None
            if isinstance(step, Step) and (node := origins.of_step(step)):
                yield (node,)
            if frame.f_code.co_filename.endswith("scheduler.py"):
                scheduled = frame.f_locals.get("self")
                if isinstance(scheduled, SchedulerNode):
                    yield origins.of_scheduled(scheduled)

    def _build_failure(self, output: str) -> BackendFailure:
        diagnostics = list(_DIAGNOSTIC.finditer(output))
        errors = [n for n, each in enumerate(diagnostics) if _ERROR.match(each["text"])]
        complaint = _ERROR.search(output)
        reason = without_home(complaint[1] if complaint else output.strip().partition("\n")[0])
        # Notes follow the first error, and the lines that led into a template come before it.
        end = errors[1] if errors[1:] else None
        about = diagnostics[errors[0] : end] + diagnostics[: errors[0]][::-1] if errors else []
        lines = [
            line for each in about if (line := self._statement(each["file"], int(each["line"])))
        ]
        results = [node for line in lines for node in self._nodes(line.nodes)[-1:]]
        stacks: tuple[StackId, ...] = unique(each for node in results for each in node.stacks)
        return BackendFailure(
            "build",
            "CppCompileError",
            reason[:MAX_REASON],
            self.recorder.position.frame,
            operator=results[0].target if results else "",
            dtype=_dtype(results[0]) if results else "",
            statement=lines[0].text.strip() if lines else "",
            stacks=stacks[:2],
        )

    def _statement(self, file: str, number: int) -> CodeLine | None:
        """A line with no node of its own, such as a declaration, has those that use its name."""
        if not file.endswith(".cpp") or not Path(file).is_file():
            return None
        source = Path(file).read_text(encoding="utf-8")
        for kernel in reversed(self.recorder.report.items(Kernel)):
            start = source.find("\n".join(line.text for line in kernel.lines))
            place = number - 1 - source.count("\n", 0, start)
            if kernel.kind == "cpp" and start >= 0 and 0 <= place < len(kernel.lines):
                line, later = kernel.lines[place], kernel.lines[place:]
                names = set(re.findall(r"\btmp\w+", line.text)[:1])
                users = (e for e in later if e.nodes and names & set(re.findall(r"\w+", e.text)))
                return CodeLine(line.text, line.nodes or next((e.nodes for e in users), ()))
        return None

    def _nodes(self, ids: tuple[NodeId, ...]) -> list[Node]:
        return [self.recorder.report.build().node(each) for each in ids[-1:]]


def _root_cause(chain: list[BaseException]) -> BaseException:
    """The first that is not one of torch's wrappers around another."""
    wrappers = ("BackendCompilerFailed", "InductorError", "LoweringException")
    return next((each for each in chain if type(each).__name__ not in wrappers), chain[-1])


def _dtype(node: Node) -> str:
    return node.values[0].dtype if node.values else ""
