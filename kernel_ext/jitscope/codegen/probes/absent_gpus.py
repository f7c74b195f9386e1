"""Sends each Dynamo graph to the worker of each target, and adds what comes back to the report."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import torch
from msgspec.structs import replace

from jitscope.codegen import client
from jitscope.codegen.client import GpuError, Worker
from jitscope.codegen.cpp import sources
from jitscope.codegen.devices import Device
from jitscope.codegen.probes.target_log import TargetLog
from jitscope.codegen.transport import programs
from jitscope.hooks import compat
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.probe import Probe
from jitscope.report.builder import generated_items
from jitscope.report.data import ReportData

IDS_PER_JOB = 10**7
"""Each job numbers its items from a multiple of this, far above the notebook's own."""


@dataclass
class _Outgoing:
    """The graph that a backend is compiling now."""

    inputs: list[Any]
    program: programs.Program | GpuError
    devices: tuple[Device, ...]
    backend_options: dict[str, Any] = field(default_factory=dict)
    is_sent: bool = False

    @property
    def may_be_traced_again(self) -> bool:
        """Dynamo restarts when Inductor needs a float input to be a constant."""
        steps = () if isinstance(self.program, GpuError) else self.program.steps
        return any(isinstance(step.example, programs.Float) for step in steps)


class _Current(threading.local):
    outgoing: _Outgoing | None = None


class AbsentGpuProbe(Probe):
    part = "code for absent GPUs"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo.output_graph import OutputGraph

        self._targets = self.recorder.shared(TargetLog)
        self._lineage = self.recorder.shared(Lineage)
        self._current = _Current()
        self._jobs: list[tuple[Worker, Future[tuple[ReportData, str, sources.Sources]]]] = []
        for device in self._targets.requested:
            try:
                client.worker_for(device).start()
            except GpuError as error:
                self._targets.fail(device.name, str(error))
        if client.why_unavailable():
            return
        with hooks.due_when(milestones.GRAPH_COMPILED):
            hooks.around(OutputGraph, "_call_user_compiler", self._backend)
        with hooks.due_when(milestones.INDUCTOR_BACKEND_RAN):
            hooks.before(torch._TorchCompileInductorWrapper, "__call__", self._inductor_called)
        for module, name in compat.subgraph_inliners():
            with hooks.due_when(milestones.subgraph_inliner_on(name)):
                hooks.after(module, name, self._subgraphs_inlined)

    def _backend(self, output: Any, module: Any, inputs: list[Any]) -> Observation:
        from torch._dynamo.exc import RestartAnalysis

        devices = self._targets.requested
        if _launches_triton(module) and not any(getattr(x, "is_cuda", False) for x in inputs):
            devices = self._targets.for_hand_written
            for device in (each for each in self._targets.requested if each.is_cpu):
                self._targets.fail(device.name, "A graph that launches Triton needs a GPU target.")
        if not devices:
            return
        outgoing = _Outgoing(inputs, _described(module, inputs), devices)
        earlier_jobs = len(self._jobs)
        outer, self._current.outgoing = self._current.outgoing, outgoing
        try:
            yield
        except RestartAnalysis:
            while len(self._jobs) > earlier_jobs:
                self._jobs.pop()[1].cancel()
            return
        except Exception:
            pass  # What fails for the CPU may well compile for a GPU.
        finally:
            self._current.outgoing = outer
        self._send(outgoing)

    def _subgraphs_inlined(self, module: Any, *_: Any, **__: Any) -> None:
        outgoing = self._current.outgoing
        if outgoing is None or isinstance(outgoing.program, GpuError):
            return
        if any(step.attribute is not None for step in outgoing.program.steps):
            outgoing.program = _described(module, outgoing.inputs)

    def _inductor_called(self, backend: Any, *_: Any, **__: Any) -> None:
        """Sent now, the graph compiles for the GPU while it compiles for the CPU."""
        if outgoing := self._current.outgoing:
            outgoing.backend_options = backend.config
            if not outgoing.may_be_traced_again:
                self._send(outgoing)

    def _send(self, outgoing: _Outgoing) -> None:
        compilation = self._lineage.thread.compilation
        if outgoing.is_sent or compilation is None or (graph := compilation.dynamo) is None:
            return
        outgoing.is_sent, packed = True, b""
        for device in outgoing.devices:
            if device.name == graph.target:
                self._targets.absent.pop(device.name, None)  # It is here, and compiled this itself.
                continue
            self._targets.absent[device.name] = device
            try:
                if isinstance(outgoing.program, GpuError):
                    raise outgoing.program
                packed = packed or programs.pack(outgoing.program, outgoing.backend_options)
                worker, first_id = client.worker_for(device), (len(self._jobs) + 1) * IDS_PER_JOB
                self._jobs.append((worker, worker.submit("generate", packed, graph, first_id)))
            except GpuError as error:
                self._targets.fail(device.name, f"A graph could not be sent. {error}")

    def finish(self) -> None:
        for worker, job in self._jobs:
            target = worker.device.name
            if self._targets.interrupted and not job.done():
                worker.stop()
            try:
                if not job.done():
                    self.recorder.announce(f"Inductor is generating kernels for {target}")
                self._merge(target, *worker.result(job))
            except GpuError as error:
                self._targets.fail(target, str(error))
            except KeyboardInterrupt:
                self._targets.interrupt()
                self._targets.fail(target, "It was interrupted.")
        self._jobs.clear()

    def _merge(self, target: str, report: ReportData, failure: str, cpp: sources.Sources) -> None:
        sources.adopt(cpp)
        self.recorder.report.add(*generated_items(report))
        for gap in report.gaps:
            self.recorder.gap(f"{gap.part} for {target}", gap.reason)
        for finding in report.findings:
            if finding.severity == "error":
                self._targets.fail(target, finding.text)
            else:
                self.recorder.report.add(replace(finding, text=f"{target}: {finding.text}"))
        if failure:
            self._targets.fail(target, f"Inductor failed. {failure}")


def _described(module: Any, inputs: list[Any]) -> programs.Program | GpuError:
    try:
        return programs.describe(module, inputs)
    except GpuError as error:
        return error


def _launches_triton(module: Any) -> bool:
    graphs = (part.graph for part in module.modules() if isinstance(part, torch.fx.GraphModule))
    return any("kernel_idx" in node.kwargs for graph in graphs for node in graph.nodes)
