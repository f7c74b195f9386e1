"""What deserves attention among the ranks of a job."""

import statistics
from collections.abc import Iterable, Iterator

from jitscope.analysis.ranks.grouping import Group
from jitscope.analysis.ranks.words import ranks_text, verb
from jitscope.analysis.wording import code, counted, sentence, short_time
from jitscope.report.caches import CacheName
from jitscope.report.data import RankGroup, Ranks
from jitscope.report.findings import Finding
from jitscope.report.ranks import Aspect, Divergence, Parting

KINDS = ("ranks", "rank_divergence", "rank_order", "rank_missing", "rank_cache", "rank_time")

_MOST = 4
"""Of each kind. The Ranks tab has all."""
_CACHES: dict[CacheName, str] = {
    "autograd": "AOTAutograd's cache",
    "fx_graph": "the FX graph cache",
    "kernel": "the cache of built kernels",
}
_CAUSES: dict[Aspect, str] = {
    "frame": "A rank that compiles alone keeps the others waiting at their next collective.",
    "break": "Look for a branch on the rank, such as logging, in the compiled code.",
    "graph": "Look for a branch on the rank, or for inputs whose shapes differ between ranks.",
    "code": "Dynamo's graphs are the same, so compare the ranks' settings and hardware, and "
    "whether each ran its backward.",
    "collectives": "Dynamo's graphs are the same, so compare the ranks' Inductor settings.",
}
_DOUBT = (
    "This rests on a record that fails its checksum, and the logged code has another order. The "
    "log may have been edited."
)
_HANG = (
    "The ranks of one process group must start the same collectives in the same order, or they "
    "hang or mix up their data."
)


def findings(ranks: Ranks, *, are_logs: bool, caveats: Iterable[str] = ()) -> Iterator[Finding]:
    most, *others = ranks.groups
    diverged = [(group, group.divergence) for group in others if group.divergence]
    diverged.sort(key=lambda each: each[1].place)
    yield from (_divergence(most, *each, are_logs) for each in diverged[:_MOST])
    parted = [(group, group.parting) for group in others if group.parting]
    parted.sort(key=lambda each: each[1].number)
    yield from (_parting(most, *each) for each in parted[:_MOST])
    yield from _absences(ranks)
    yield from _caches(ranks)
    total = len(ranks.members)
    if others:
        text = f"The {total} ranks behave in {len(ranks.groups)} ways."
        advice = f"This report is that of rank {most.shown}. `report.rank(n)` gives another's."
    else:
        is_cut = any(rank.partial or rank.lost for rank in ranks.members)
        as_far = ", as far as each can be read" if is_cut else ""
        text = f"{'Both' if total == 2 else f'All {total}'} ranks behave alike{as_far}."
        advice = f"This report is that of rank {most.shown}."
    yield Finding("ranks", "info", text, " ".join((advice, *caveats)))
    yield from _slowest(ranks)


def caveats(groups: Iterable[Group]) -> Iterator[str]:
    """What ranks of one group may still differ in."""
    shared = [group for group in groups if group.ranks[1:]]
    if any(group.uses_own_number for group in shared):
        yield (
            "A constant that equals each rank's own number is taken for that, and the kernels of "
            "its compile are not compared."
        )
    if any(each.issuer == "code" for group in shared for each in group.report.issued):
        yield "Outside a graph, only a collective's operator, shapes and group are compared."


def _largest(most: RankGroup) -> str:
    """With its holes, the list of a large job's largest group is long and tells nothing."""
    names = ranks_text(most.ranks)
    return f"the largest group ({len(most.ranks)} ranks)" if "," in names else names


def _contrast(group: RankGroup, expected: str, found: str) -> str:
    """The texts are not clipped here, since half of a quotation could not be redacted."""
    ours, theirs = (code(text.replace("`", "")) for text in (found, expected))
    if not expected:
        return f"only {'they have' if group.ranks[1:] else 'it has'} {ours}"
    if not found:
        return f"{'they lack' if group.ranks[1:] else 'it lacks'} {theirs}"
    return f"{ours} against {theirs}"


def _divergence(most: RankGroup, group: RankGroup, at: Divergence, are_logs: bool) -> Finding:
    start = f"{sentence(verb(group.ranks, 'diverges', 'diverge'))} from {_largest(most)}"
    contrast = _contrast(group, at.expected, at.found)
    advice = _DOUBT if group.is_doubtful and at.aspect == "collectives" else _CAUSES[at.aspect]
    if are_logs and at.aspect == "code" and not (at.expected and at.found):
        advice += " The shorter log may also just stop there."
    if at.aspect == "frame" and not (at.expected and at.found):
        own = "them" if group.ranks[1:] else "it"
        contrast = f"{at.found or at.expected} only on {own if at.found else _largest(most)}"
        if are_logs:
            short = _largest(most) if at.found else ranks_text(group.ranks)
            advice = (
                f"Nothing more is logged for {short}. A log does not say whether its rank had no "
                "need of that compile, or hung or was killed first."
            )
    text = f"{start} in compile {at.label}, of {code(at.function)}: {contrast}."
    return Finding("rank_divergence", "warning", text, advice, at.location)


def _parting(most: RankGroup, group: RankGroup, at: Parting) -> Finding:
    which = "collectives that ran" if at.was_issued else "collectives in the graphs"
    text = (
        f"The {which} on {ranks_text(group.ranks)} part from those on {_largest(most)} at "
        f"number {at.number}: {_contrast(group, at.expected, at.found)}."
    )
    return Finding(
        "rank_order", "warning", text, _DOUBT if group.is_doubtful else _HANG, at.location
    )


def _absences(ranks: Ranks) -> Iterator[Finding]:
    if ranks.missing:
        text = f"{sentence(verb(ranks.missing, 'is', 'are'))} missing."
        advice = "A rank writes nothing until it compiles, and may have written on another machine."
        yield Finding("rank_missing", "warning", text, advice)
    if partial := [rank for rank in ranks.members if rank.partial]:
        text = f"{sentence(verb((rank.number for rank in partial), 'stops', 'stop'))} early."
        first = min(partial, key=lambda rank: rank.issued)
        why = f"Rank {first.number}: " * (len(partial) > 1) + first.partial
        if 0 < first.issued < (most := max(rank.issued for rank in ranks.members)):
            why += f" Its report has {counted(first.issued, 'collective')}, and another's {most}."
        advice = "Such a rank is put with the largest group that it does not contradict."
        yield Finding("rank_missing", "warning", f"{text} {why}", advice)
    if damaged := [rank for rank in ranks.members if rank.lost and not rank.partial]:
        logs = f"log{'s' * (len(damaged) > 1)} of {ranks_text(rank.number for rank in damaged)}"
        records = counted(sum(rank.lost for rank in damaged), "record")
        text = f"Damage to {records} in the {logs} could hide or feign a difference."
        advice = "Open that log by itself to see where. What the rest of it holds is compared."
        yield Finding("rank_missing", "warning", text, advice)


def _caches(ranks: Ranks) -> Iterator[Finding]:
    """One for each set of ranks that missed where others hit."""
    split = [each for each in ranks.caches if each.hit and each.miss]
    for missed in list(dict.fromkeys(each.miss for each in split))[:_MOST]:
        same = [each for each in split if each.miss == missed]
        first = next((each for each in same if each.cache != "kernel"), same[0])
        more = len({each.label for each in same}) - 1
        subject = f" for compile {first.label}, of {code(first.function)}" if first.label else ""
        likewise = f", and likewise in {counted(more, 'more compile')}" if more else ""
        text = (
            f"{sentence(ranks_text(missed))} missed {_CACHES[first.cache]}{subject}, which "
            f"{ranks_text(first.hit)} hit{likewise}."
        )
        advice = (
            "Ranks that share a cache can hit what another has just stored. Otherwise their keys "
            "or their caches differ. To see which, give `jitscope diff` the files of one that hit "
            "and one that missed."
        )
        yield Finding("rank_cache", "warning", text, advice, first.location)


def _slowest(ranks: Ranks) -> Iterator[Finding]:
    if not ranks.compiles:
        return
    slowest = max(ranks.compiles, key=lambda each: max(each.seconds))
    seconds = list(slowest.seconds)
    rank = slowest.ranks[seconds.index(longest := max(seconds))]
    seconds.remove(longest)
    others = "No other rank finished it."
    if seconds:
        subject = "The others' median is" if seconds[1:] else "The other took"
        others = f"{subject} {short_time(statistics.median(seconds))}."
    text = (
        f"The slowest compile is {slowest.label}, of {code(slowest.function)}, on rank {rank}: "
        f"{short_time(longest)}. {others}"
    )
    yield Finding("rank_time", "info", text, location=slowest.location)
