"""What a report knows of a frame's costs: its compile, and the work of each of its kernels."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from jitscope.probes.recorder import Recorder
from jitscope.report.builder import ReportBuilder
from jitscope.report.fusion import Schedule
from jitscope.report.graphs import Graph
from jitscope.report.kernels import Kernel, Wrapper
from jitscope.report.record import FrameId, GraphId, KernelId
from jitscope.report.timing import KernelTime


def compile_seconds(recorder: Recorder, frame: FrameId) -> float:
    """Without our own overhead, which a plain `torch.compile` would not have to repay."""
    marks = (m for m in recorder.clock.marks if m.activity == "frame" and m.item == frame)
    return sum(mark.end - mark.start - mark.overhead for mark in marks)


def trained_frames(report: ReportBuilder) -> set[FrameId | None]:
    graphs = report.items(Graph)
    return {each.frame for each in graphs if (each.phase, each.stage) == ("backward", "post_grad")}


def launches(report: ReportBuilder, runs: Mapping[FrameId, int]) -> list[dict[str, KernelId]]:
    """For each wrapper of those frames, its kernels by the text of their launch."""
    graphs = _graph_runs(report, runs)
    return [
        {line.text.strip(): line.kernel for line in wrapper.lines if line.kernel}
        for wrapper in report.items(Wrapper)
        if wrapper.graph in graphs
    ]


def kernel_times(
    report: ReportBuilder, runs: Mapping[FrameId, int], ran: Sequence[Mapping[str, float]]
) -> tuple[KernelTime, ...]:
    """`runs` counts each frame's in one call, and `ran` has each wrapper's seconds by launch."""
    seconds: dict[KernelId, float] = {}
    for kernels, times in _paired(launches(report, runs), ran):
        for text in kernels.keys() & times.keys():
            seconds[kernels[text]] = seconds.get(kernels[text], 0.0) + times[text]
    moved, flops = _work(report, _graph_runs(report, runs))
    return tuple(
        KernelTime(each.id, seconds[each.id], moved.get(each.id), each.nodes, flops.get(each.id))
        for each in report.items(Kernel)
        if each.id in seconds
    )


def launch_counts(report: ReportBuilder, runs: Mapping[FrameId, int]) -> Counter[KernelId]:
    graphs = _graph_runs(report, runs)
    wrappers = (each for each in report.items(Wrapper) for _ in range(graphs.get(each.graph, 0)))
    return Counter(line.kernel for each in wrappers for line in each.lines if line.kernel)


def estimated_peak(report: ReportBuilder, runs: Mapping[FrameId, int]) -> int | None:
    graphs = _graph_runs(report, runs)
    schedules = (each for each in report.items(Schedule) if each.graph in graphs)
    return max((each.peak_bytes for each in schedules if each.live_bytes), default=None)


def _graph_runs(report: ReportBuilder, runs: Mapping[FrameId, int]) -> dict[GraphId, int]:
    return {g.id: runs[g.frame] for g in report.items(Graph) if g.frame and g.frame in runs}


def _paired(
    wrappers: Sequence[Mapping[str, KernelId]], ran: Sequence[Mapping[str, float]]
) -> Iterator[tuple[Mapping[str, KernelId], Mapping[str, float]]]:
    """Each that ran with the wrapper that is most like it. Of equals, the first that is free."""
    free = list(wrappers)
    for times in ran:
        likeness = [len(each.keys() & times.keys()) / len({*each, *times}) for each in free]
        if any(likeness):
            yield free.pop(likeness.index(max(likeness))), times


def _work(
    report: ReportBuilder, graphs: Mapping[GraphId, int]
) -> tuple[dict[KernelId, int], dict[KernelId, int]]:
    """Bytes and FLOPs. A kernel with an unknown part has no figure."""
    known: tuple[dict[KernelId, list[int | None]], ...] = ({}, {})
    for schedule in (each for each in report.items(Schedule) if each.graph in graphs):
        flops = {each.name: each.flops for each in schedule.operations if each.kind != "none"}
        for group in schedule.groups:
            if group.kernel is not None:
                own = [group.bytes], [flops[name] for name in group.operations if name in flops]
                for table, figures in zip(known, own, strict=True):
                    table.setdefault(group.kernel, []).extend(figures * graphs[schedule.graph])
    moved, computed = (
        {kernel: sum(filter(None, each)) for kernel, each in table.items() if None not in each}
        for table in known
    )
    return moved, computed
