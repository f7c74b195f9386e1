"""Splits a call's time into parts, kernels and lines, from traced runs."""

import contextlib
import statistics
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from time import perf_counter
from typing import TypeVar, get_args

from jitscope.probes import stacks
from jitscope.probes.sources import Sources
from jitscope.replay.speed.ledger import Account, Kind, Ledger
from jitscope.replay.speed.rehearsal import Rehearsal
from jitscope.report.speed import LineTime, Part, PartName

FEWEST_RUNS, MOST_RUNS = 3, 40
MOST_LINES = 300

_SECONDS = 0.25
_MOST_TOLLS, _STEPS, _LEAST_LEFT = 8, 16, 0.25
_LIBRARY_CALLS = ("extern_kernels.", "torch.ops.", "aten.")
_PARTS: Mapping[Kind, PartName] = {"guards": "guards", "operators": "library", "python": "python"}

Accounts = Mapping[Account, float]
Key = TypeVar("Key")


def accounts_of(
    rehearsal: Rehearsal, unbroken: Container[int], total: float, *, compiled: bool
) -> Accounts:
    """The median of each over several runs, scaled to add up to the untraced `total`."""
    ledger, runs = Ledger(rehearsal.synchronize, unbroken), []
    with contextlib.closing(rehearsal.laps(compiled=compiled, watch=ledger.watch)) as laps:
        deadline = perf_counter() + _SECONDS
        for _ in laps:
            seconds, entries = ledger.take()
            runs.append(seconds)
            if len(runs) > (FEWEST_RUNS if perf_counter() > deadline else MOST_RUNS):
                break
    del runs[0]  # It showed the ledger where guards are checked.
    accounts = dict.fromkeys(account for run in runs for account in run)
    medians = {each: statistics.median(run.get(each, 0.0) for run in runs) for each in accounts}
    medians = _without_excess(medians, entries, total, _MOST_TOLLS * ledger.toll)
    scale = total / (sum(medians.values()) or 1.0)
    return {account: seconds * scale for account, seconds in medians.items() if seconds}


def _without_excess(
    accounts: Accounts, entries: Counter[Account], total: float, most: float
) -> dict[Account, float]:
    """Traced Python also runs with cold caches, and that must not be taken out of the kernels."""

    def less(each: float) -> dict[Account, float]:
        return {a: max(s * _LEAST_LEFT, s - each * entries[a]) for a, s in accounts.items()}

    trials = (less(most * step / _STEPS) for step in range(_STEPS + 1))
    return min(trials, key=lambda each: abs(sum(each.values()) - total))


def parts_of(accounts: Accounts) -> tuple[Part, ...]:
    totals = _summed((_part_of(account), seconds) for account, seconds in accounts.items())
    return tuple(Part(name, totals.get(name, 0.0)) for name in get_args(PartName))


def _part_of(account: Account) -> PartName:
    if account.launch:
        return "library" if any(each in account.launch for each in _LIBRARY_CALLS) else "kernels"
    return _PARTS.get(account.kind, "wrappers")


def launches_of(accounts: Accounts) -> list[dict[str, float]]:
    """For each generated wrapper, seconds by the text of a launch."""
    wrappers: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for account, seconds in accounts.items():
        if account.launch:
            wrappers[account.file][account.launch] += seconds
    return list(wrappers.values())


def lines_of(accounts: Accounts, sources: Sources) -> tuple[LineTime, ...]:
    """The slowest first."""
    python = [(each, seconds) for each, seconds in accounts.items() if each.kind == "python"]
    found = []
    for account, seconds in sorted(python, key=lambda each: -each[1])[:MOST_LINES]:
        locations = (
            sources.location(
                code.co_filename, line or code.co_firstlineno, stacks.function_name(code)
            )
            for code, line in account.lines
        )
        if (stack := sources.stack(locations)) is not None:
            found.append(((stack, account.is_backward), seconds))
    return tuple(LineTime(stack, s, backward) for (stack, backward), s in _summed(found).items())


def _summed(pairs: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    totals: dict[Key, float] = defaultdict(float)
    for key, seconds in pairs:
        totals[key] += seconds
    return totals
