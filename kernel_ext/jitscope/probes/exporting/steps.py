"""Follows a program through `torch.export`, `run_decompositions` and AOTInductor."""

import threading
from collections.abc import Iterator
from typing import Any

import torch
from msgspec.structs import replace

from jitscope.analysis.wording import listed
from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.hooks.tracebacks import entries_of
from jitscope.probes import running
from jitscope.probes.dynamo.symbol_trace import SymbolLog
from jitscope.probes.exporting.inputs import Inputs
from jitscope.probes.exporting.places import ENTRY
from jitscope.probes.exporting.programs import Draft, Programs
from jitscope.probes.exporting.tracing import Tracing
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.graphs.tracing import has_recorded_link
from jitscope.probes.probe import Probe
from jitscope.report.builder import ReportBuilder
from jitscope.report.exports import Export
from jitscope.report.findings import Finding
from jitscope.report.frames import DynamicValue
from jitscope.report.graphs import Graph
from jitscope.report.source import Location

_TRACED = Milestone(
    "`torch.export` made a graph",
    lambda seen: any("export" in each.steps and each.signatures for each in seen.report.exports),
)
_EXPORTED = Milestone("`torch.export` traced a model")
_DECOMPOSED = Milestone("`run_decompositions` traced a program")
_PACKAGED = Milestone("`aoti_compile_and_package` traced a program")
_COMPILED = Milestone("AOTInductor traced a program")
_DOORS = {
    ("torch.export", "export"): _EXPORTED,
    ("torch.export.exported_program", "run_decompositions"): _DECOMPOSED,
    ("torch._inductor", "aoti_compile_and_package"): _PACKAGED,
    ("torch._inductor", "aot_compile"): _COMPILED,
}
"""Torch's public functions. One that is running when a trace ends shows which hook was due."""


_BUILT_ANYWAY = Finding(
    "ignored_option",
    "info",
    "AOTInductor's build is not skipped by `--no-build`, because the code asks for that library.",
)


class _Running(threading.local):
    tracing: Tracing | None = None
    draft: Draft | None = None
    """Of the step that is being taken."""
    packaged: Draft | None = None
    """Of the program that `aoti_compile_and_package` is about to hand on as a module."""


class ExportProbe(Probe):
    part = "exported programs"

    def install(self, hooks: Hooks) -> None:
        from torch._inductor import compile_fx, debug
        from torch.export import _trace, exported_program

        self._programs = self.recorder.shared(Programs)
        self._lineage = self.recorder.shared(Lineage)
        self._running = _Running()
        with hooks.due_when(_EXPORTED):
            hooks.around(_trace, ENTRY, self._export)
        with hooks.due_when(_TRACED):
            hooks.after(torch.fx.proxy.TracerBase, "create_node", self._node_made)
        with hooks.due_when(_DECOMPOSED):
            hooks.around(exported_program, "_decompose_exported_program", self._decompose)
        with hooks.due_when(_PACKAGED):
            hooks.around(debug, "aot_inductor_minifier_wrapper", self._package)
        with hooks.due_when(_COMPILED):
            hooks.around(compile_fx, "compile_fx_aot", self._compile)

    def add_so_far(self, preview: ReportBuilder) -> None:
        for draft in self.recorder.shared(Programs).drafts.copy():
            preview.add(draft.frame, draft.export)

    def finish(self) -> None:
        report, settings = self.recorder.report, self.recorder.settings
        self.add_so_far(report)
        exported = {each.frame for each in report.items(Export)}
        lowered = {each.frame for each in report.items(Graph) if each.stage == "post_grad"}
        if lowered & exported and not settings.build:
            report.add(_BUILT_ANYWAY)
            report.built |= lowered <= exported
        asked = {"check": settings.check, "time": settings.time, "target": settings.gpus}
        if exported and (unheeded := [f"`--{name}`" for name, is_on in asked.items() if is_on]):
            text = f"An exported program is left out of {listed(unheeded)}."
            advice = "That is for `torch.compile`. Call `model(x)` in a cell that does not export."
            report.add(Finding("ignored_option", "warning", text, advice))

    def breaches(self, seen: Evidence) -> Iterator[str]:
        for graph in seen.report.graphs:
            operations = [node for node in graph.nodes if node.is_operation]
            if (
                graph.stage == "decomposed"
                and operations
                and not any(map(has_recorded_link, operations))
            ):
                yield "No node of a decomposed graph was seen coming from an exported one."

    def _node_made(self, node: Any, tracer: Any, *_: Any, **__: Any) -> None:
        if tracing := self._running.tracing:
            tracing.node_made(node, tracer)
        elif node.op == "output":
            self._witness_doors()

    def _witness_doors(self) -> None:
        for frame in running.frames():
            if door := _DOORS.get((frame.f_globals.get("__name__", ""), frame.f_code.co_name)):
                self.recorder.witness(door)

    def _export(
        self, mod: Any, args: Any, kwargs: Any = None, dynamic_shapes: Any = None, **options: Any
    ) -> Observation:
        if self._running.draft:
            return  # Torch exports for its own ends.
        strict, sources = bool(options.get("strict", True)), self.recorder.sources
        is_draft = any(frame.f_code.co_name == "draft_export" for frame in running.frames())
        draft = self._programs.open(mod, strict=strict, draft=is_draft)
        tracing = Tracing(self.recorder, Inputs(mod, args, kwargs, dynamic_shapes), strict=strict)
        # A library's model would otherwise have no line of the user's in its stacks.
        is_own = draft.frame.location and sources.is_users(draft.frame.location)
        self._running.draft, self._running.tracing = draft, tracing
        with self._programs.step(draft, "export"):
            try:
                with sources.called_from(None if is_own else draft.frame.caller), tracing.running():
                    program = yield
            except Exception as error:
                self._export_failed(draft, tracing, mod, error)
                raise
            finally:
                self._running.draft = self._running.tracing = None
            tracing.carry_origins_to(program.graph_module)
            self._programs.show(
                draft, "export", program.graph_module, program, tracing.inputs.names
            )
            self._note_sizes(draft, tracing, traced=True)

    def _export_failed(self, draft: Draft, tracing: Tracing, module: Any, error: Exception) -> None:
        draft.frame = replace(draft.frame, stack=tracing.stack_of(error))
        so_far = tracing.graph_so_far()
        if so_far:
            graph, parts = so_far
            self._programs.label(tracing.labels_so_far(graph, module))
            if any(node.op.startswith("call_") for node in graph.nodes):
                self._programs.capture(draft, "export", graph, parts)
        self._note_sizes(draft, tracing, traced=so_far is not None)

    def _note_sizes(self, draft: Draft, tracing: Tracing, *, traced: bool) -> None:
        symbols = tracing.symbols(draft.frame.id)
        self.recorder.shared(SymbolLog).symbols += symbols
        dimensions = tuple(tracing.inputs.outcomes(symbols, traced=traced))
        draft.export = replace(
            draft.export, dimensions=dimensions, inputs=tuple(tracing.inputs.names)
        )
        free = (each for each in symbols if not each.is_constant)
        dynamic = (DynamicValue(n, s.becomes or s.name) for s in free for n in s.subjects)
        draft.frame = replace(draft.frame, dynamic=tuple(dynamic))

    def _decompose(self, ep: Any, *_: Any, **__: Any) -> Observation:
        if self._running.draft:
            return
        draft = self._programs.draft_for("run_decompositions", ep.graph_module, ep)
        self._running.draft = draft
        with self._programs.step(draft, "run_decompositions"):
            try:
                program = yield
            except Exception as error:
                draft.frame = replace(draft.frame, stack=self._stack_of_node(error))
                raise
            finally:
                self._running.draft = None
            self._programs.show(draft, "decomposed", program.graph_module, program)

    def _package(self, _: Any, exported_program: Any, *__: Any, **___: Any) -> Observation:
        module = exported_program.graph_module
        self._running.packaged = self._programs.draft_for("aot_inductor", module, exported_program)
        try:
            yield
        finally:
            self._running.packaged = None

    def _compile(self, model_: Any, *_: Any, **__: Any) -> Observation:
        state = self._running
        if state.draft or not isinstance(model_, torch.fx.GraphModule):
            return
        draft = state.packaged or self._programs.draft_for("aot_inductor", model_)
        state.draft, state.packaged = draft, None
        draft.compilation.dynamo, draft.compilation.named_inputs = draft.graph, draft.attributes
        with self._programs.step(draft, "aot_inductor"):
            try:
                yield
            except Exception as error:
                draft.frame = replace(draft.frame, stack=self._stack_of_node(error))
                raise
            finally:
                state.draft = None

    def _stack_of_node(self, error: Exception) -> tuple[Location, ...]:
        """The source of the node that was being run when it was raised."""
        frames = [entry.tb_frame for entry in entries_of(error.__traceback__)][::-1]
        origins = (self._lineage.origins.get(node) for node in running.fx_node_in(frames))
        stack = next((each.stacks[0] for each in origins if each and each.stacks), None)
        return self.recorder.sources.locations(stack)
