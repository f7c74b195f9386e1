"""A comparison in words: its gist, and a plain-text table."""

from collections import Counter
from collections.abc import Iterator, Sequence

from jitscope.analysis.wording import counted, listed, sentence, short_place, short_size
from jitscope.report.comparison import Change, ChangeGroup, Comparison, Entry, Measure

MAX_ROWS = 8
_KERNEL_LINES = 2
_WIDTH = 150


def figure(measure: Measure, value: float | None) -> str:
    # Twin of tabs/diff/Figures.tsx, held to tests/twins/wording.json.
    if value is None:
        return "unknown"
    if measure.unit == "seconds":
        return f"{value:.2f} s"
    if measure.unit == "count":
        return f"{value:,.0f}"
    return short_size(value)


def gist(measures: Sequence[Measure], groups: Sequence[ChangeGroup]) -> str:
    moved = {
        each.name: f"{each.name} {figure(each, each.before)} → {figure(each, each.after)}"
        for each in measures
        if each.before != each.after
    }
    told = {*moved, *(["frames"] if moved.keys() & {"graphs", "recompiles"} else [])}
    untold = [group for group in groups if f"{group.subject}s" not in told]
    parts = [", ".join(moved.values()), _differing(untold)]
    return "; ".join(filter(None, parts)) or "the same breaks, guards, graphs and kernels"


def partial_gist(groups: Sequence[ChangeGroup], which_is_partial: str) -> str:
    return f"{_differing(groups) or 'no difference'} so far, but {which_is_partial}"


def _differing(groups: Sequence[ChangeGroup]) -> str:
    totals: Counter[str] = Counter()
    for group in groups:
        totals[group.subject] += group.total
    names = listed(counted(total, subject) for subject, total in totals.items())
    return names and f"{names} {'differs' if totals.total() == 1 else 'differ'}"


def comparison_text(comparison: Comparison) -> str:
    lines = [f"- {comparison.before}", f"+ {comparison.after}", f"{sentence(comparison.gist)}.", ""]
    rows = [*comparison.measures, *comparison.phases]
    names = [f"time: {each.name}" if each.unit == "seconds" else each.name for each in rows]
    width = max(map(len, names), default=0)
    lines += (
        f"  {name:{width}} {figure(each, each.before):>10} {figure(each, each.after):>10}"
        for name, each in zip(names, rows, strict=True)
    )
    if misses := comparison.misses:
        lines += ["", "Cache misses", *(f"  {sentence(each.text)}." for each in misses[:MAX_ROWS])]
        lines += [f"  ... and {len(misses) - MAX_ROWS} more"] * (len(misses) > MAX_ROWS)
    for group in comparison.groups:
        lines += ["", f"{group.title}: {group.total} different, {group.same} the same"]
        lines += (line for change in group.changes[:MAX_ROWS] for line in change_lines(change))
        if group.total > MAX_ROWS:
            lines.append(f"  ... and {group.total - MAX_ROWS} more")
    return "\n".join([*lines, *(["", comparison.caveat] if comparison.caveat else [])])


def change_lines(change: Change) -> Iterator[str]:
    """A long pair is cut to the part where its two sides begin to differ."""
    texts = [entry.text for entry in (change.before, change.after) if entry]
    differing = (at for at, letters in enumerate(zip(*texts, strict=False)) if len({*letters}) > 1)
    first = next(differing, 0)
    start = first - _WIDTH // 3 if first > _WIDTH * 2 // 3 else 0
    for sign, entry in (("-", change.before), ("+", change.after)):
        if entry:
            yield f"  {sign} {_cut(entry.text, start)}{_place(entry)}"
    edited = [pair for pair in change.lines if not pair.same] if len(texts) == 2 else []
    for pair in edited[:_KERNEL_LINES]:
        for sign, line in (("-", pair.before), ("+", pair.after)):
            if line is not None:
                yield f"      {sign} {_cut(line.strip(), 0)}"
    if len(edited) > _KERNEL_LINES:
        yield "      ..."


def _cut(text: str, start: int) -> str:
    return "…" * (start > 0) + text[start : start + _WIDTH] + "…" * (len(text) > start + _WIDTH)


def _place(entry: Entry) -> str:
    at = entry.location
    return f"  ({short_place(at)})" if at else ""
