"""The flame chart, from the log's Chromium events."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated

import msgspec

from jitscope.report.record import FrameId
from jitscope.report.timing import Activity, Interval
from jitscope.traces.events import SHORTEST_SHARE, WRAPPERS, named

MAX_DEPTH = 100

_Microseconds = Annotated[float, msgspec.Meta(ge=0, lt=1e18)]


class Event(msgspec.Struct, gc=False):
    name: str
    ts: _Microseconds
    ph: str
    tid: int | str = 0
    dur: _Microseconds = 0.0


decode_event = msgspec.json.Decoder(Event).decode


@dataclass(slots=True)
class _Bar:
    event: str
    start: float
    end: float
    frame: FrameId | None


class Timeline:
    def __init__(self) -> None:
        self._bars: dict[object, list[_Bar]] = {}
        self._open: dict[object, list[_Bar]] = {}
        self._last = 0.0

    def add(self, event: Event, process: bytes, frame: FrameId | None) -> None:
        lane = process, event.tid
        self._last = max(self._last, event.ts)
        around = self._open.setdefault(lane, [])
        if event.ph in ("B", "X") and len(around) < MAX_DEPTH:
            bar = _Bar(event.name, event.ts, event.ts + event.dur, frame)
            self._bars.setdefault(lane, []).append(bar)
            around += [bar] * (event.ph == "B")
        elif event.ph == "E" and any(bar.event == event.name for bar in reversed(around)):
            # As in torch, an event that was left open ends with the one around it.
            while around:
                bar = around.pop()
                bar.end = max(bar.start, event.ts)
                if bar.event == event.name:
                    break

    def intervals(self, functions: Mapping[FrameId | None, str]) -> Iterator[Interval]:
        for bar in (bar for around in self._open.values() for bar in around):
            bar.end = self._last
        origin = min((bar.start for bars in self._bars.values() for bar in bars), default=0.0)
        for lane, bars in enumerate(self._bars.values()):
            around: list[tuple[_Bar, Activity]] = []
            for bar in sorted(bars, key=lambda each: (each.start, -each.end)):
                while around and around[-1][0].end <= bar.start:
                    around.pop()
                name, activity = named(bar.event, around[-1][1] if around else "other")
                if around:
                    root, bar.end = around[0][0], min(bar.end, around[-1][0].end)
                    is_short = bar.end - bar.start < SHORTEST_SHARE * (root.end - root.start)
                    if is_short or bar.event.startswith(WRAPPERS) or len(around) > MAX_DEPTH:
                        continue
                # Older logs have other names for the event around a whole compile.
                is_frame = name == "frame" or (not around and "compile" in name and bar.frame)
                yield Interval(
                    functions.get(bar.frame, name) if is_frame else name,
                    "frame" if is_frame else activity,
                    round((bar.start - origin) / 1e6, 6),
                    round((bar.end - bar.start) / 1e6, 6),
                    depth=len(around),
                    lane=lane,
                    item=bar.frame if is_frame and bar.frame in functions else None,
                    event="" if bar.event == name else bar.event,
                )
                around.append((bar, activity))
