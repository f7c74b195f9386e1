"""Explains each miss in a graph cache by the same look in an earlier report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from jitscope.analysis.caches.key_words import Parts, key_changes
from jitscope.analysis.caches.words import NAMES, guard_of, inputs_of, subject_of
from jitscope.analysis.wording import code, counted, listed
from jitscope.report.caches import GRAPH_CACHES, CacheEvent, KeyChange, MissCause
from jitscope.report.data import ReportData

_MOST_NAMED = 3
_MOST_KEPT = 40
_OWN_PART = ("gm", "example_inputs")
_NO_KEYS = "and the earlier report has no keys to compare with (`--caches` records them)"


class _Looks:
    """A report's looks into the graph caches."""

    def __init__(self, report: ReportData) -> None:
        self.report = report
        self._configs = {each.config_digest: each.config for each in report.caches if each.config}
        functions = {each.id: (each.owner, each.function) for each in report.frames}
        self.by_place = {p: e for p, e in enumerate(report.caches) if e.cache in GRAPH_CACHES}
        self.by_key = {each.key: each for each in self.by_place.values() if each.key}
        self.roles: dict[int, tuple[object, ...]] = {}
        """By place: the cache, the phase, the function, and how many such looks came before."""
        seen: Counter[object] = Counter()
        for place, event in self.by_place.items():
            role = event.cache, event.phase, event.frame and functions[event.frame][1]
            self.roles[place] = *role, seen[role]
            seen[role] += 1

    def parts(self, event: CacheEvent) -> Parts:
        config = self._configs.get(event.config_digest, ())
        return {part.name: part for part in (*event.parts, *config)}

    def inputs(self, event: CacheEvent) -> list[str]:
        return [node.label for node in inputs_of(event, self.report)]


def has_stored_code(before: ReportData, after: ReportData) -> bool:
    """A hit has its graph as text and no schedule. Two logs have no more than that in any case."""
    is_hit = any(each.skipped for each in (*before.caches, *after.caches))
    return is_hit and not (before.logs and after.logs)


def miss_causes(before: ReportData, after: ReportData) -> Iterator[MissCause]:
    if before is after:
        return
    old, new = _Looks(before), _Looks(after)
    by_role = {role: old.by_place[place] for place, role in old.roles.items()}
    for place, event in new.by_place.items():
        if event.outcome == "miss":
            earlier = old.by_key.get(event.key) or _counterpart(event, new.roles[place], by_role)
            text, changes = _cause(earlier, event, old, new)
            start = f"{subject_of(event, after)} misses the {NAMES[event.cache]}"
            why = f"because {text}" if before.caches else _NO_KEYS
            yield MissCause(place, f"{start}, {why}", changes[:_MOST_KEPT])


def _counterpart(
    event: CacheEvent, role: tuple[object, ...], by_role: dict[tuple[object, ...], CacheEvent]
) -> CacheEvent | None:
    """Best one with the same graph and inputs, which may have been compiled in another order."""
    alike = [each for other, each in by_role.items() if other[:2] == role[:2]]
    same = (each for each in alike if event.parts and _own(each) == _own(event))
    return next(same, None) or by_role.get(role) or by_role.get((*role[:-1], 0))


def _own(event: CacheEvent) -> list[str]:
    return [part.digest for part in event.parts if part.name.startswith(_OWN_PART)]


def _cause(
    earlier: CacheEvent | None, event: CacheEvent, old: _Looks, new: _Looks
) -> tuple[str, tuple[KeyChange, ...]]:
    if event.is_damaged:
        return "torch could not load the entry that has its key", ()
    if earlier is None:
        return "the earlier run did not look there for such a graph", ()
    if earlier.outcome == "bypass":
        return "the earlier run bypassed it", ()
    if earlier.key == event.key:
        return _with_same_key(earlier, event, new.report), ()
    if not (earlier.parts and event.parts):
        return "its key differs, in parts that torch does not log", ()
    versions = old.report.torch_version, new.report.torch_version
    changes = key_changes(old.parts(earlier), new.parts(event), new.inputs(event), versions)
    if not changes:
        return "its key differs, in none of the parts that torch lists", ()
    return f"its key differs in {listed(map(change_text, changes), _MOST_NAMED + 1)}", changes


def _with_same_key(earlier: CacheEvent, event: CacheEvent, report: ReportData) -> str:
    if event.guard:
        guard = code(guard_of(event, report))
        return f"the entry with its key is for other sizes: it needs {guard}"
    if event.is_orphan:
        return "the code that its entry names is gone or cannot be loaded"
    if earlier.is_stored is False:
        return "the earlier run had the same key, but stored no entry"
    found = "torch found no entry that it could load" if report.logs else "no entry was there"
    if earlier.outcome == "miss" and not earlier.is_stored:
        return f"{found}: the earlier run missed the same key, and may not have stored one"
    return (
        f"{found}, though the key is the same (another folder, an emptied one, or not yet stored)"
    )


def change_text(change: KeyChange) -> str:
    sides = f" ({code(change.before)} → {code(change.after)})" * bool(change.before)
    return change.what + sides


def misses_gist(causes: Sequence[MissCause]) -> str:
    """The first that names a part of a key."""
    first = next((each for each in causes if each.changes), causes[0])
    others = len(causes) - 1
    return first.text + f", with {counted(others, 'more miss', 'more misses')}" * bool(others)
