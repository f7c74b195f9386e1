"""Compares two whole reports, or two targets."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from jitscope.analysis.caches.findings import without_call_to_compare
from jitscope.analysis.compare import measures, text
from jitscope.analysis.compare.caches import has_stored_code, miss_causes, misses_gist
from jitscope.analysis.compare.dynamo import dynamo_groups
from jitscope.analysis.compare.kernels import kernel_changes
from jitscope.analysis.compare.logs import equally_known
from jitscope.analysis.compare.nodes import node_changes, pair_nodes
from jitscope.analysis.compare.pairing import grouped
from jitscope.analysis.compare.partial import known_figures, observed_changes, which_is_partial
from jitscope.analysis.compare.speeds import speed_changes, speed_text
from jitscope.analysis.wording import listed, sentence
from jitscope.report.comparison import Change, ChangeGroup, Comparison
from jitscope.report.data import ReportData
from jitscope.report.findings import Finding
from jitscope.report.graphs import Graph
from jitscope.report.privacy import shareable
from jitscope.report.source import Location

MAX_KEPT_CHANGES = 300
"""Of each group, in a report that is shown or saved."""
MAX_KEPT_LINES = 1500
"""Of the kernels' code, in each group."""

_SPEEDS_IN_GIST = 2


def equally_redacted(before: ReportData, after: ReportData) -> tuple[ReportData, ReportData]:
    """Against a redacted report, every string of the other would show, as a change."""
    if before.redacted == after.redacted:
        return before, after
    return shareable(before, redact=True), shareable(after, redact=True)


def compare(
    before: ReportData,
    after: ReportData,
    names: tuple[str, str],
    targets: Sequence[str] | None = None,
) -> Comparison:
    before, after = equally_known(before, after)
    pairs = _target_pairs(before, after) if targets is None else [_checked(before, after, targets)]
    groups = list(dynamo_groups(before, after))
    traced = pair_nodes(before, _graphs(before, "dynamo"), after, _graphs(after, "dynamo"))
    groups.append(grouped("node", "Dynamo graph", node_changes(traced)))
    for stage, title in (("export", "Exported graph"), ("decomposed", "Decomposed graph")):
        exported = pair_nodes(before, _graphs(before, stage), after, _graphs(after, stage))
        groups.append(grouped("node", title, node_changes(exported)))
    figures = list(measures.dynamo_measures(before, after))
    for old, new in pairs:
        suffix = f" ({old})" if old == new else f" ({old} → {new})"
        suffix = suffix if len(pairs) > 1 else ""
        groups += _target_groups(before, old, after, new, suffix)
        figures += measures.target_measures(before, old, after, new, suffix)
    if has_stored_code(before, after):
        figures = [each for each in figures if each.unit != "bytes"]
    partial = which_is_partial(before, after)
    if partial:
        groups = [observed_changes(group, before, after) for group in groups]
        figures = list(known_figures(figures, before, after))
    lines = _lines(after)
    groups = [
        replace(group, changes=tuple(_placed(change, lines) for change in group.changes))
        for group in groups
        if group.changes
    ]
    speeds = tuple(speed_changes(before, after))
    gist = text.partial_gist(groups, partial) if partial else text.gist(figures, groups)
    misses = tuple(miss_causes(before, after))
    leading = [misses_gist(misses)] if misses else []
    return Comparison(
        *_titles(before, after, names, pairs),
        "; ".join([*leading, *map(speed_text, speeds[:_SPEEDS_IN_GIST]), gist]),
        tuple(figures),
        () if before is after or partial else measures.phase_measures(before, after),
        tuple(groups),
        target=pairs[0][1] if len(pairs) == 1 else "",
        caveat=_caveat(before, after),
        speeds=speeds,
        misses=misses,
    )


def with_comparison(
    report: ReportData, comparison: Comparison, lead: Finding | None = None
) -> ReportData:
    """The gist leads the findings, after any error, because the user asked for it."""
    lead = lead or Finding("diff", "info", f"Compared with {comparison.before}: {comparison.gist}.")
    others = [finding for finding in report.findings if finding.kind != "diff"]
    others = [without_call_to_compare(each) for each in others] if comparison.misses else others
    errors = sum(finding.severity == "error" for finding in others)
    others.insert(errors, lead)
    kept = replace(comparison, groups=tuple(map(_trimmed, comparison.groups)))
    return replace(report, diff=kept, findings=tuple(others))


def targets_of(report: ReportData) -> list[str]:
    """The one that the code ran on comes first."""
    found = [*(graph.target for graph in report.graphs), *(k.target for k in report.kernels)]
    return list(dict.fromkeys(found))


def _checked(before: ReportData, after: ReportData, targets: Sequence[str]) -> tuple[str, str]:
    if isinstance(targets, str) or len(targets) != 2:
        raise TypeError(f'targets takes two names, such as ("cpu", "sm_90"), not {targets!r}.')
    for report, target in zip((before, after), targets, strict=True):
        if target not in targets_of(report):
            held = listed(targets_of(report)) or "none"
            which = "partial report" if report.partial else "report"
            raise ValueError(f"The {which} has no code for the target {target}. It has {held}.")
    return targets[0], targets[1]


def _target_pairs(before: ReportData, after: ReportData) -> list[tuple[str, str]]:
    """A target that only one side has is compared with the other side's own, or with its like."""
    old, new = targets_of(before), targets_of(after)
    pairs = [(target, target) for target in new if target in old]
    if before.partial or after.partial:  # It may not have reached the others.
        return pairs
    gone, added = [t for t in old if t not in new], [t for t in new if t not in old]
    pairs += zip(gone, added, strict=False)
    pairs += [(old[0] if old else target, target) for target in added[len(gone) :]]
    pairs += [(target, new[0] if new else target) for target in gone[len(added) :]]
    return pairs


def _graphs(
    report: ReportData, stage: str, phase: str = "forward", target: str = ""
) -> list[Graph]:
    return [
        graph
        for graph in report.graphs
        if (graph.stage, graph.phase) == (stage, phase) and target in ("", graph.target)
    ]


def _target_groups(
    before: ReportData, old: str, after: ReportData, new: str, suffix: str
) -> Iterator[ChangeGroup]:
    lowered = any(graph.stage == "post_grad" for graph in (*before.graphs, *after.graphs))
    stage, title = ("post_grad", "Post-grad") if lowered else ("aot", "AOT")
    partners: dict[int, int] = {}
    for phase in () if has_stored_code(before, after) else ("forward", "backward"):
        nodes = pair_nodes(
            before, _graphs(before, stage, phase, old), after, _graphs(after, stage, phase, new)
        )
        partners |= {earlier: later.id for earlier, later in nodes.later.items()}
        yield grouped("node", f"{title} {phase}{suffix}", node_changes(nodes))
    earlier = [kernel for kernel in before.kernels if kernel.target == old]
    later = [kernel for kernel in after.kernels if kernel.target == new]
    rows = kernel_changes(before, earlier, after, later, partners)
    yield grouped("kernel", f"Kernels{suffix}", rows)


def _titles(
    before: ReportData, after: ReportData, names: tuple[str, str], pairs: list[tuple[str, str]]
) -> tuple[str, str]:
    facts = [names, (f"torch {before.torch_version}", f"torch {after.torch_version}")]
    facts += pairs if len(pairs) == 1 else []
    telling = [fact for fact in facts if fact[0] != fact[1]]
    old, new = (", ".join(filter(None, (fact[side] for fact in telling))) for side in (0, 1))
    return old or "the earlier report", new or "this report"


def _caveat(before: ReportData, after: ReportData) -> str:
    notes = []
    if partial := which_is_partial(before, after):
        notes += [
            f"{sentence(partial)}.",
            *dict.fromkeys(filter(None, (before.partial, after.partial))),
        ]
        notes.append(
            "A partial report has no totals, and what it lacks does not count as a change."
        )
    if before.reused or after.reused:
        notes.append("Code that ran from Dynamo's cache is not compared. `--fresh` compiles it.")
    if has_stored_code(before, after):
        notes.append("A cache skipped stages, so after Dynamo's graph only kernels are compared.")
    if before.gaps or after.gaps:
        notes.append("A report has gaps, so an item may be missing only because it was not seen.")
    return " ".join(notes)


def _lines(report: ReportData) -> dict[str, Location]:
    """The lines of the report's source by their text, if the text stands only once."""
    found: dict[str, list[Location]] = {}
    for file in report.files:
        for excerpt in file.excerpts:
            for number, line in enumerate(excerpt.lines, excerpt.first_line):
                found.setdefault(line.strip(), []).append(Location(file.name, number, line))
    return {line: places[0] for line, places in found.items() if line and len(places) == 1}


def _placed(change: Change, lines: dict[str, Location]) -> Change:
    if change.after:
        return replace(change, location=change.after.location)
    was_at = change.before.location if change.before else None
    return replace(change, location=lines.get(was_at.text.strip()) if was_at else None)


def _trimmed(group: ChangeGroup) -> ChangeGroup:
    kept, room = [], MAX_KEPT_LINES
    for change in group.changes[:MAX_KEPT_CHANGES]:
        lines = change.lines[:room]
        room -= len(lines)
        omitted = change.omitted_lines + len(change.lines) - len(lines)
        kept.append(replace(change, lines=lines, omitted_lines=omitted))
    return replace(group, changes=tuple(kept))
