"""Findings from `--time`: each whole call against eager mode, or else each graph."""

from collections.abc import Iterator

from jitscope.analysis.speed import limits
from jitscope.analysis.speed.words import call_name, gain_text, with_spread
from jitscope.analysis.wording import called_name, function_name, percent, sentence, short_time
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.speed import CallTime, Untimed
from jitscope.report.timing import Timing

MOST_EXPLAINED = 3
"""Of the calls, the longest get findings about their parts too."""
SHORTEST_GRAPH = 2e-4
"""Seconds. Below that, guards and the fresh copies of each run outweigh the graph."""

_NO_DIFFERENCE = "no measurable difference"


def measured(report: ReportData) -> Iterator[Finding]:
    calls = sorted(report.call_times, key=lambda each: -each.whole.compiled.median * each.calls)
    for place, call in enumerate(calls):
        yield _whole(call, call_name(call, report))
        if place < MOST_EXPLAINED:
            yield from limits.findings(call, report)
    timed = {frame for call in calls for frame in call.frames}
    refused = {frame for each in report.untimed for frame in each.frames}
    graphs = [
        each
        for each in sorted(report.timings, key=lambda each: -each.compiled.median)
        if each.frame not in timed and (each.frame in refused or not calls)
    ][:MOST_EXPLAINED]
    yield from (_untimed(each, graphs) for each in report.untimed)
    frames = {frame.id: frame for frame in report.frames}
    for timing in graphs:
        frame = frames[timing.frame]
        label = f" ({frame.label})" * (len(report.timings) > 1)
        yield _graph(timing, function_name(frame) + label)


def _whole(call: CallTime, name: str) -> Finding:
    race, item = call.whole, next(iter(call.frames), None)
    what = f"{name}, forward and backward," if call.backward else name
    text = sentence(
        f"{what} takes {with_spread(race.compiled)} compiled and {with_spread(race.eager)} in "
        "eager mode"
    )
    if race.verdict == "same":
        text += f": {_NO_DIFFERENCE}"
        advice = f"With 95% confidence, it is {race.least:.2f}x to {race.most:.2f}x as fast."
        advice += " Up to 3% counts as no difference." * (not race.least <= 1 <= race.most)
    else:
        text += f": {gain_text(race.eager, race.compiled)}"
        advice = "The compile is never repaid." if race.verdict == "slower" else ""
    if call.calls_to_repay:
        cost = short_time(call.compile_seconds)
        advice = f"It takes {call.calls_to_repay:,} calls to repay the {cost} of compiling."
    text += ", but on a busy machine." if race.waiting else "."
    if race.waiting:
        advice = (
            f"Its threads waited for a core for {percent(race.waiting)} of the time, so time it "
            f"again when the machine is idle. {advice}"
        ).strip()
    return Finding("time", "info", text, advice, None, item)


def _untimed(untimed: Untimed, graphs: list[Timing]) -> Finding:
    name = called_name(untimed.function, ())
    has_graphs = any(each.frame in untimed.frames for each in graphs)
    notes = (
        "If it sets state up, as an optimizer's first step does, call it twice."
        * ("guards refuse" in untimed.reason),
        "The times of its graphs leave out guards and all Python." * has_graphs,
    )
    return Finding(
        "time",
        "info",
        f"A call of {name} was not timed as a whole, because {untimed.reason}.",
        " ".join(filter(None, notes)),
        item=next(iter(untimed.frames), None),
    )


def _graph(timing: Timing, name: str) -> Finding:
    eager, compiled = timing.eager, timing.compiled
    what = f"{name} alone, forward and backward," if timing.backward else f"{name} alone"
    text = (
        f"The graph of {what} takes {with_spread(compiled)} compiled and {with_spread(eager)} "
        "operator by operator"
    )
    if min(compiled.median, eager.median) < SHORTEST_GRAPH:
        text += ", which is too short to tell how the whole call compares."
    else:
        is_clear = compiled.high < eager.low or compiled.low > eager.high
        text += f": {gain_text(eager, compiled) if is_clear else _NO_DIFFERENCE}."
    return Finding("time", "info", text, item=timing.frame)
