"""Compiles a report's Dynamo graphs again with other settings. None of the user's code runs."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from jitscope.analysis.compare.reports import compare, targets_of, with_comparison
from jitscope.analysis.explain import explain_compiled
from jitscope.codegen import client, devices, graph_store, launch_configs
from jitscope.codegen.client import GpuError
from jitscope.codegen.cpp import sources
from jitscope.codegen.devices import Device
from jitscope.report.builder import extended, generated_items
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.gpu import Target
from jitscope.report.graphs import Graph
from jitscope.report.kernels import Kernel
from jitscope.sequences import reach

CAVEAT = (
    "Dynamo did not run the Python again, so breaks, guards, recompiles and its graph are as they "
    "were, and a size that the Python read stays a constant. Nothing was built, run or timed."
)
_LEFT_ALONE = " A backward whose forward was compiled before the capture is as it was."

_first_ids = itertools.count(10**11, 10**7)
"""Far above those of any capture, and of its jobs for other targets."""


@dataclass(frozen=True)
class Variation:
    """What to change. None leaves a setting as it was, and `options` win over `mode`."""

    dynamic: bool | None
    mode: str | None
    options: dict[str, object]


def why_not(report: ReportData) -> str:
    """Empty if `recompile` has all that it needs."""
    refusals = (graph_store.find(graph).refusal for graph in _traced(report))
    return next(filter(None, refusals), "") if _traced(report) else "No graph was compiled."


def recompile(
    report: ReportData,
    dynamic: bool | None,
    mode: str | None,
    target: str | None,
    options: Mapping[str, object],
) -> ReportData:
    if reason := why_not(report):
        raise GpuError(reason)
    own = targets_of(report)[0]
    device = devices.CPU if (target or own) == "cpu" else devices.named(target or own)
    if device is None:
        raise GpuError(f"There are no figures for {own}. Choose one of {devices.OVERVIEW}.")
    as_it_was = Variation(None, None, {})
    change = Variation(dynamic, mode, {k.replace("-", "_"): v for k, v in options.items()})
    if change == as_it_was:
        before, targets = report, (own, device.name)
    else:  # Both sides are for one target, so that the difference is the settings' alone.
        has_target = device.name in targets_of(report)
        before = report if has_target else _varied(report, device, as_it_was)
        targets = device.name, device.name
    after = _varied(report, device, change)
    settings = {"dynamic": dynamic, "mode": mode, **change.options}
    named = ", ".join(f"{name}={value}" for name, value in settings.items() if value is not None)
    baseline = "the cell's settings" + f" on {device.name}" * (targets[0] != own)
    found = compare(before, after, (baseline, named) if named else ("", ""), targets)
    client.stop_surplus_workers()
    how = f" with {named}" * bool(named) + f" for {device.name}" * (device.name != own)
    advice = "This is not the code that ran: the traced graph was compiled again."
    if dynamic and not _has_symbols(after, device.name):
        advice = (
            "No size stayed dynamic, because the traced graph holds them as constants. "
            "`%%jit --dynamic` traces the Python again."
        )
    lead = Finding("diff", "info", f"Recompiled{how}: {found.gist}.", advice)
    # Dynamo's figures were not taken again, so to show them as unchanged would mislead.
    taken = tuple(each for each in found.measures if each.name in ("kernels", "bytes moved"))
    frames = {graph.frame for graph in _traced(report)}
    caveat = CAVEAT + _LEFT_ALONE * any(graph.frame not in frames for graph in report.graphs)
    return with_comparison(after, replace(found, measures=taken, phases=(), caveat=caveat), lead)


def _traced(report: ReportData) -> list[Graph]:
    return [graph for graph in report.graphs if graph.stage == "dynamo"]


def _has_symbols(report: ReportData, target: str) -> bool:
    graphs = (each for each in report.graphs if (each.stage, each.target) == ("post_grad", target))
    values = (value for graph in graphs for node in graph.nodes for value in node.values)
    return any(not size.isdecimal() for value in values for size in value.shape or ())


def _varied(report: ReportData, device: Device, change: Variation) -> ReportData:
    worker = client.worker_for(device)
    varied = _without(report, device.name)
    for graph in _traced(report):
        job = graph_store.find(graph), change, graph, next(_first_ids)
        part, failure, cpp = worker.ask("vary", *job)
        sources.adopt(cpp)
        failures = [failure, *(each.text for each in part.findings if each.severity == "error")]
        if any(failures):
            raise GpuError(f"Inductor failed. {next(filter(None, failures))}")
        part = replace(part, kernels=tuple(_lowerable(each, part, device) for each in part.kernels))
        varied = extended(varied, (*generated_items(part), *part.gaps))
    if device != devices.CPU and all(each.name != device.name for each in varied.targets):
        target = Target(device.name, device.card, False, (), device.is_cpu, device.multiprocessors)
        varied = replace(varied, targets=(*varied.targets, target))
    return explain_compiled(varied)


def _without(report: ReportData, target: str) -> ReportData:
    """The report less what its Dynamo graphs became on one target, and all that was measured."""
    frames = {graph.frame for graph in _traced(report)}
    later = (g for g in report.all_graphs() if g.target == target and g.stage != "dynamo")
    gone = {graph.id for graph in later if graph.frame in frames}
    kept = {graph.id for graph in report.all_graphs() if graph.frame not in frames}
    rest = replace(report, graphs=tuple(g for g in report.graphs if g.id not in gone))
    parents = {each.id: each.parents for each in report.node_sources}
    named = (each for graph in rest.all_graphs() for node in graph.nodes for each in node.from_node)
    sources = set(reach(named, parents.__getitem__))
    of_dynamo = {each.id for each in report.breaks} | {each.id for each in report.frames}
    return replace(
        rest,
        built=False,
        findings=tuple(each for each in report.findings if _is_problem(each, of_dynamo)),
        node_sources=tuple(each for each in report.node_sources if each.id in sources),
        kernels=tuple(each for each in report.kernels if each.graph not in gone),
        wrappers=tuple(each for each in report.wrappers if each.graph not in gone),
        passes=tuple(each for each in report.passes if each.target != target or each.graph in kept),
        partitions=tuple(each for each in report.partitions if each.joint not in gone),
        schedules=tuple(each for each in report.schedules if each.graph not in gone),
        timeline=(),
        overhead=(),
        profile=(),
        timings=(),
        call_times=(),
        untimed=(),
        machines=(),
        checks=(),
        numbers=(),
    )


def _is_problem(finding: Finding, items: set[Any]) -> bool:
    return finding.severity != "info" and finding.item in items


def _lowerable(kernel: Kernel, report: ReportData, device: Device) -> Kernel:
    if kernel.kind != "triton":
        return kernel
    return replace(kernel, launch=launch_configs.launch_of(kernel, report.wrappers, device))
