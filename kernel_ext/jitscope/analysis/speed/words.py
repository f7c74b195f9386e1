"""Names and figures that the findings of `--time` and `--vs` share."""

from jitscope.analysis.wording import called_name, listed, short_time
from jitscope.report.data import ReportData
from jitscope.report.speed import CallTime
from jitscope.report.timing import Spread


def call_name(call: CallTime, report: ReportData) -> str:
    frames = [frame for frame in report.frames if frame.id in call.frames[:1]]
    name = called_name(call.function, frames)
    if call.shapes:
        name += f" on {listed((str(list(each)) for each in call.shapes), 3)}"
    alike = (each for each in report.call_times if each.shapes == call.shapes)
    namesakes = [each for each in alike if each.function == call.function]
    if len(namesakes) == 1:
        return name
    lines = {each.location and each.location.line for each in namesakes}
    if call.location and len(lines) == len(namesakes):
        return f"{name} (line {call.location.line})"
    return f"{name} (call {call.call})"


def with_spread(spread: Spread) -> str:
    return f"{short_time(spread.median)} ({short_time(spread.low)} to {short_time(spread.high)})"


def gain_text(before: Spread, after: Spread) -> str:
    gain = before.median / after.median
    factor = max(gain, 1 / gain)
    return f"{factor:.{2 if factor < 1.2 else 1}f}x as {'fast' if gain > 1 else 'slow'}"
