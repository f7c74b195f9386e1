"""Words for each look into a cache, and the findings that follow from them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from jitscope.analysis.activities import seconds_by_activity
from jitscope.analysis.caches import bypasses, remedies
from jitscope.analysis.caches.words import NAMES, FrameFacts, facts_by_frame, guard_of, subject_of
from jitscope.analysis.wording import code, counted, listed, sentence, short_time
from jitscope.report.caches import GRAPH_CACHES, CacheEvent, CacheOutcome
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding, Severity
from jitscope.report.record import FrameId

Frames = Mapping[FrameId | None, FrameFacts]

_PLURALS: dict[CacheOutcome, str] = {"hit": "hits", "miss": "misses", "bypass": "bypasses"}
_COMPARE = "To learn why a key missed, compare with an earlier run (`--vs`, or `diff`)."
_NOT_BUILT = "With no build, nothing is stored."


def explained(report: ReportData) -> ReportData:
    if not report.caches:
        return report
    frames = facts_by_frame(report)
    events = [replace(each, why=_why(each, frames[each.frame], report)) for each in report.caches]
    found = [*_bypasses(events, frames, report), *_without_backward(events, frames, report)]
    findings = (*found, _overview(report), *report.findings)
    return replace(report, caches=tuple(events), findings=findings)


def asked_for(report: ReportData) -> list[Finding]:
    """Those that `explained` added. A log has them unasked."""
    return [each for each in report.findings if each.kind.startswith("cache") and not report.logs]


def without_call_to_compare(finding: Finding) -> Finding:
    advice = " ".join(filter(None, map(str.strip, finding.advice.split(_COMPARE))))
    return replace(finding, advice=advice) if finding.kind == "caches" else finding


def tally(events: Sequence[CacheEvent]) -> str:
    counts = Counter(each.outcome for each in events)
    return listed(counted(counts[e], e, plural) for e, plural in _PLURALS.items() if e in counts)


def seconds_saved(events: Sequence[CacheEvent]) -> float:
    """The time of an AOTAutograd entry includes that of its graphs."""
    hits = [each for each in events if each.outcome == "hit" and each.cache in GRAPH_CACHES]
    whole = {each.frame for each in hits if each.cache == "autograd"}
    return sum(e.seconds or 0 for e in hits if e.cache == "autograd" or e.frame not in whole)


def _why(event: CacheEvent, frame: FrameFacts, report: ReportData) -> str:
    if event.cache == "kernel":
        return "It was built already." if event.outcome == "hit" else "It was built in this run."
    if event.outcome == "hit" and event.skipped:
        return f"It skipped {listed(event.skipped)}."
    if event.outcome == "hit" and not event.parts and event.cache == "fx_graph":
        return (
            "AOTAutograd's entry names it, so a run that builds would load it. No graph of this "
            "run has its key, so the stored code may not be the code shown."
        )
    if event.outcome == "hit":
        return "The entry is there. With no build it is not loaded, so the code was generated anew."
    if event.outcome == "bypass":
        return ""
    if event.guard:
        guard = code(guard_of(event, report))
        found = f"An entry has this key, but it is for other sizes: it needs {guard}."
    elif event.is_damaged:
        found = "An entry has this key, but torch could not load it."
    elif event.is_orphan:
        found = "An entry has this key, but the code that it names is gone or cannot be loaded."
    elif report.logs:
        found = "Torch found no entry with this key that it could load."
    else:
        found = "No entry has this key."
    return f"{found} {_what_was_stored(event, frame, report)}".strip()


def _what_was_stored(event: CacheEvent, frame: FrameFacts, report: ReportData) -> str:
    if event.is_stored is not False:
        return "This run stored one." if event.is_stored else ""
    if not report.built:
        return _NOT_BUILT
    if _awaits_backward(event, frame):
        return "None was stored, because its backward was not compiled."
    if event.cache == "autograd" and any(each.outcome == "bypass" for each in frame.looks):
        return "None was stored, because its code bypasses the FX graph cache."
    if event.cache == "autograd" and _has_empty_half(frame):
        return "None was stored, because its forward or backward has no operation."
    return "None was stored."


def _has_empty_half(frame: FrameFacts) -> bool:
    """Inductor returns such a graph as it is, and AOTAutograd then has no key for it."""
    halves = (each for each in frame.graphs if each.stage == "aot")
    return any(not any(node.is_operation for node in each.nodes) for each in halves)


def _awaits_backward(event: CacheEvent, frame: FrameFacts) -> bool:
    """AOTAutograd stores an entry only once it has both halves, each from the FX graph cache."""
    if event.cache != "autograd" or event.is_stored is not False:
        return False
    halves = [each for each in frame.looks if each.cache == "fx_graph"]
    is_forward_only = halves and all(e.phase == "forward" and e.outcome != "bypass" for e in halves)
    phases = (each.phase for each in frame.graphs)
    return bool(is_forward_only) and "joint" in phases and not _has_empty_half(frame)


def _bypasses(events: list[CacheEvent], frames: Frames, report: ReportData) -> Iterator[Finding]:
    """One finding for each cause. It also fills in the `events`."""
    groups: dict[object, tuple[bypasses.Cause, list[int]]] = {}
    for place, event in enumerate(events):
        if event.setting == "bundled_autograd_cache":
            events[place] = replace(event, why="Its code is bundled into AOTAutograd's entry.")
        elif event.outcome == "bypass":
            cause = bypasses.cause_of(event, frames[event.frame], report)
            at = event.location or bypasses.location_of(cause, frames[event.frame], report)
            events[place] = replace(event, why=f"{sentence(cause.text)}.", location=at)
            key = cause.setting or (cause.text, at and (at.file, at.line))
            is_option = any(fix.option for fix in cause.advice.fixes)
            groups.setdefault((key, is_option), (cause, []))[1].append(place)
    taken: set[int | None] = set()
    for cause, places in groups.values():
        first, count = events[places[0]], len({events[each].frame for each in places})
        # A trial knows a finding by its item.
        graphs = (each.id for each in frames[first.frame].graphs)
        items = (cause.node and cause.node.id, first.frame, *graphs)
        item = next((each for each in items if each and each not in taken), None)
        taken.add(item)
        for place in places:
            events[place] = replace(events[place], item=item)
        caches = listed(f"the {NAMES[events[each].cache]}" for each in places)
        subject = _subjects(first, count, report)
        verb = "bypass" if count > 1 else "bypasses"
        is_whole = any(events[each].cache == "fx_graph" for each in places)
        cost = "Each start compiles it anew" if is_whole else "Each start traces it again"
        text = sentence(f"{subject} {verb} {caches}, because {cause.text}. {cost}.")
        # Every DDP job has this one, and its fix costs time in each step.
        severity: Severity = "info" if cause.setting == "optimize_ddp" else "warning"
        yield cause.advice.finding("cache_bypass", severity, text, first.location, item)


def _without_backward(
    events: list[CacheEvent], frames: Frames, report: ReportData
) -> Iterator[Finding]:
    """Not after a run that was cut short, whose backward may have been still to come."""
    places = [
        place
        for place, each in enumerate(events)
        if report.built and not report.partial and each.is_stored is False
        if _awaits_backward(each, frames[each.frame])
    ]
    if not places:
        return
    first = events[places[0]]
    for place in places:
        events[place] = replace(events[place], item=first.frame)
    text = (
        f"The AOTAutograd cache stored nothing for {_subjects(first, len(places), report)}: it "
        "waits for the backward, and none was run. Unless one follows, each start misses."
    )
    at = next(
        (each.caller or each.location for each in report.frames if each.id == first.frame), None
    )
    yield remedies.NO_BACKWARD.finding("cache_unstored", "warning", text, at, first.frame)


def _subjects(first: CacheEvent, frames: int, report: ReportData) -> str:
    others = f" and {counted(frames - 1, 'other graph')}" * (frames > 1)
    return subject_of(first, report) + others


def _overview(report: ReportData) -> Finding:
    events, notes = report.caches, []
    parts = [
        f"{sentence(name)}: {tally(own)}."
        for cache, name in NAMES.items()
        if (own := [each for each in events if each.cache == cache])
    ]
    if saved := seconds_saved(events):
        verb = "saved" if report.built else "would save"
        parts.append(f"By torch's record of the first compile, that {verb} {short_time(saved)}.")
    if any(each.skipped for each in events):
        spent = seconds_by_activity(report)
        if always := spent.get("tracing", 0) + spent.get("guards", 0):
            notes.append(f"No cache holds Dynamo's tracing and guards: {short_time(always)}.")
        notes.append(
            "A hit shows the stored code, but not the stages that it skipped. "
            + (
                "It is linked only to those lines of this run whose text it quotes."
                if report.logs
                else "That code has no source links or assembly: run without `--caches` for those."
            )
        )
    if any(each.outcome == "miss" and each.cache in GRAPH_CACHES for each in events):
        notes.append(_COMPARE)
    if not report.built:
        notes.append("With no build, entries are looked for, but neither loaded nor stored.")
    return Finding("caches", "info", " ".join(parts), " ".join(notes))
