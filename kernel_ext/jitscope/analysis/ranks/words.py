"""Ranks in words, and as the lines of a summary."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from jitscope.analysis.collectives import users_line
from jitscope.analysis.counts import counts_of
from jitscope.analysis.wording import counted, listed, place
from jitscope.report.collectives import Issuer
from jitscope.report.data import ReportData

_MOST_SPANS = 6
_ISSUERS: dict[Issuer, str] = {
    "code": "",
    "graph": ", in a compiled graph",
    "ddp": ", by DDP",
    "fsdp": ", by FSDP",
    "dtensor": ", by DTensor",
    "autograd": ", by C++ code in the backward, such as DDP's reducer",
}


def ranks_text(ranks: Iterable[int]) -> str:
    """`rank 3` or `ranks 5 and 6`. Three or more in a row are a range."""
    # Twin of tabs/ranks/words.ts, held to tests/twins/ranks.json.
    numbers = sorted(ranks)
    spans: list[list[int]] = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        spans += [run] if len(run) > 2 else [[number] for number in run]
    shown = [f"{span[0]}\N{EN DASH}{span[-1]}" if span[1:] else str(span[0]) for span in spans]
    if len(spans) > _MOST_SPANS:
        rest = sum(map(len, spans[_MOST_SPANS - 1 :]))
        shown = [*shown[: _MOST_SPANS - 1], f"{rest} more"]
    return f"rank{'s' * (len(numbers) != 1)} {listed(shown)}"


def verb(ranks: Iterable[int], singular: str, plural: str) -> str:
    numbers = list(ranks)
    return f"{ranks_text(numbers)} {singular if len(numbers) == 1 else plural}"


def group_rows(report: ReportData) -> Iterator[str]:
    groups = report.ranks.groups if report.ranks else ()
    for group, own in zip(groups, report.all_reports(), strict=False):
        counts = [counted(count, name[:-1]) for name, count in counts_of(own).items()]
        yield f"{ranks_text(group.ranks)}: {', '.join(counts)}"


def collective_rows(report: ReportData) -> list[str]:
    """One for each place that started any, in the order of their first calls."""
    rows: dict[str, int] = {}
    for issued in report.issued:
        at = users_line(report, issued.stack)
        module = f" for the module {issued.module}" if issued.module else ""
        row = f"{place(at, report) if at else 'no source line'}: {issued.operator}"
        row += f"{_ISSUERS[issued.issuer]}{module}"
        rows[row] = rows.get(row, 0) + 1
    if rows:
        return [f"{row}; ran {counted(count, 'time')}" for row, count in rows.items()]
    return [
        f"{'within ' * each.is_within}"
        f"{place(each.location, report) if each.location else 'no source line'}: "
        f"{each.operator}, in a {each.phase} graph"
        for each in report.collectives
        if each.number
    ]
