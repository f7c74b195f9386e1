"""Turns what torch tells of a look into a cache into an event, from a log or a live compile."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, takewhile
from typing import Any, cast

from msgspec.structs import replace

from jitscope.report.builder import ReportBuilder
from jitscope.report.caches import TURNED_OFF, CacheEvent, CacheName, CacheOutcome
from jitscope.report.graphs import Graph
from jitscope.report.record import FrameId
from jitscope.traces import cache_keys
from jitscope.traces.records import LogRecord

_CACHES: dict[str, CacheName] = {
    "aotautograd": "autograd",
    "autograd": "autograd",
    "fx_graph": "fx_graph",
}
_STATES = ("hit", "miss", "bypass", "disabled", "hash")
_SECONDS = (("time_saved_ms", 1e3), ("time_saved_ns", 1e9), ("time_taken_ns", 1e9))
_SKIPPED = {
    "autograd": ("AOTAutograd's tracing", "joint passes"),
    "fx_graph": ("post-grad passes", "lowering", "scheduling", "code generation"),
}
_LONGEST_REASON = 2000


def add_cache_events(
    records: Sequence[LogRecord], frame: FrameId | None, report: ReportBuilder
) -> None:
    """`records` are one compile's. The sound ones are added even if another one raises."""
    looks, fault = _looks(records)
    events: list[CacheEvent] = []
    earlier = report.items(CacheEvent) if looks else ()

    def is_held(digest: str) -> bool:
        return any(each.config_digest == digest for each in chain(events, reversed(earlier)))

    for name, facts in looks:
        try:
            events.append(event_of(name, facts, frame, is_held))
        except (ValueError, TypeError) as error:
            fault = error
    if events:
        # A late backward comes in a call of its own. Only the ends of the lists are of this frame.
        taken = {each.graph for each in takewhile(lambda e: e.frame == frame, reversed(earlier))}
        graphs = [*takewhile(lambda each: each.frame == frame, reversed(report.items(Graph)))]
        lowered = [g for g in reversed(graphs) if g.stage == "post_grad" and g.id not in taken]
        report.add(*_with_graphs(events, lowered))
    if fault:
        raise fault


def cache_named(name: str) -> CacheName | None:
    """For the name of one of torch's records, such as `fx_graph_cache_hit`."""
    cache, _, state = name.rpartition("_cache_")
    return _CACHES.get(cache) if state in _STATES else None


def event_of(
    name: str, facts: Mapping[str, Any], frame: FrameId | None, is_held: Callable[[str], bool]
) -> CacheEvent:
    """`is_held` says whether an earlier event holds the config with some digest."""
    cache, state = cache_named(name), facts.get("cache_state") or name.rpartition("_")[2]
    if cache is None or state not in _STATES[:-1]:
        raise ValueError(f"{name} tells of no hit, miss or bypass")
    own, config = cache_keys.split_config(facts.get("components") or ())
    parts = cache_keys.parts_of(own)
    digest = cache_keys.digest_of(line.partition(": ")[0] for line in config) if config else ""
    is_backward = any(p.name == "fx_kwargs[is_backward]" and p.text == "True" for p in parts)
    reason = TURNED_OFF if state == "disabled" else str(facts.get("cache_bypass_reason") or "")
    found = facts.get("cache_status_detailed") if state == "miss" else None
    return CacheEvent(
        cache,
        cast(CacheOutcome, "bypass" if state == "disabled" else state),
        frame,
        "backward" if is_backward else "forward",
        key=str(facts.get("key") or ""),
        seconds=_seconds(facts),
        reason=reason[:_LONGEST_REASON],
        guard=str(facts.get("cache_status_guard_expr", "")) if found == "guard_miss" else "",
        is_orphan=found == "hit",
        skipped=_SKIPPED[cache] if state == "hit" else (),
        parts=parts,
        config_digest=digest,
        config=cache_keys.parts_of(config) if config and not is_held(digest) else (),
    )


def _seconds(facts: Mapping[str, Any]) -> float | None:
    for field, per_second in _SECONDS:
        if isinstance(value := facts.get(field), int | float) and 0 <= value < 1e20:
            return round(float(value) / per_second, 4)
    return None


def _looks(records: Iterable[LogRecord]) -> tuple[list[tuple[str, Any]], Exception | None]:
    """Torch logs most looks twice, as an artifact and as an instant of the flame chart."""
    told: list[tuple[LogRecord, str, Any]] = []
    fault = None
    for record in records:
        try:
            told += ((record, name, facts) for name, facts in _told_by(record))
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            fault = ValueError(f"{record.kind}: {error}")
    in_full = {cache_named(name) for record, name, _ in told if record.kind == name}
    # A restart abandons its attempt before Inductor is reached. A backward has no attempt.
    last = max((record.attempt for record, _, _ in told), default=0)
    return [
        (name, facts)
        for record, name, facts in told
        if record.kind == name or cache_named(name) not in in_full or name.endswith("disabled")
        if record.attempt == last or cache_named(name) != "autograd"
    ], fault


def _told_by(record: LogRecord) -> Iterator[tuple[str, Any]]:
    if record.kind == "chromium_event":
        instant = json.loads(record.payload)
        name, facts = str(instant["name"]), instant.get("args") or {}
    elif cache_named(record.kind):
        name, facts = record.kind, json.loads(record.payload)
    else:
        return
    if cache_named(name):
        if not isinstance(facts, dict):
            raise TypeError("it holds no object")
        yield name, facts


def _with_graphs(events: list[CacheEvent], lowered: list[Graph]) -> Iterator[CacheEvent]:
    """Each look is for the next graph of its phase. A bypass has no key to tell a phase by."""
    for event in events:
        fitting = (each for each in lowered if each.phase == event.phase or not event.parts)
        if event.cache == "fx_graph" and (graph := next(fitting, None)):
            lowered = [each for each in lowered if each is not graph]
            event = replace(event, phase=graph.phase, graph=graph.id)
        yield event
