"""Compare reports or logs. Over those of several ranks, say where the ranks diverge."""

import argparse
import functools
import re
from collections.abc import Callable
from pathlib import Path

from jitscope.analysis.compare.ranks import camps, divergence
from jitscope.analysis.compare.reports import compare, equally_redacted, with_comparison
from jitscope.analysis.compare.text import comparison_text
from jitscope.analysis.wording import listed, saved_notice
from jitscope.api.loading import load_data
from jitscope.api.options import OptionError, check_save_path
from jitscope.api.ranks import merged
from jitscope.api.report import Report
from jitscope.export.summary import summary_of_ranks
from jitscope.report.comparison import Comparison
from jitscope.report.data import ReportData
from jitscope.traces.folders import is_report

_RANK = re.compile(r".*\.rank(\d+)\.json")
_RANK_OF_LOG = re.compile(r".*torch_trace_rank_(\d+)[^/\\]*")
_USAGE = "Name two or more reports, one folder of several ranks, or one or two with --targets."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="reports, logs or folders, the earlier first")
    add("--targets", nargs=2, metavar="TARGET", help="compare two targets, of one or two reports")
    add("--source", metavar="DIR", help="a folder with the source files of the logs")
    add("--exit-code", action="store_true", help="exit with status 1 if anything differs")
    add("--save", metavar="PATH", help="write the first comparison to a .html or .json file")


def execute(
    paths: list[str],
    targets: list[str] | None,
    exit_code: bool,
    save: str | None,
    source: str | None = None,
) -> int:
    load = functools.partial(_opened, source=source)
    if save is not None:
        check_save_path(save)
    if targets and len(paths) > 2:
        raise OptionError(_USAGE)
    if not targets and (job := _job(paths, load)):
        print(*summary_of_ranks(job), sep="\n")
        if len(paths) == 2:
            whole = compare(load(paths[0]), load(paths[1]), _names(*paths))
            print(f"\n{comparison_text(whole)}")
        _save(job, save)
        return int(exit_code and bool(job.ranks and job.ranks.groups[1:]))
    ranks = _ranks(paths)
    if not targets and (ranks or len(paths) > 2):
        comparison, report = _many(ranks or {path: path for path in paths}, load)
    else:
        first = load(paths[0])
        before, report = equally_redacted(first, load(paths[1]) if paths[1:] else first)
        try:
            comparison = compare(before, report, _names(paths[0], paths[-1]), targets)
        except ValueError as error:
            raise OptionError(str(error)) from None
        print(comparison_text(comparison))
        for path, each in zip(paths, (before, report), strict=False):
            if each.ranks and each.ranks.groups[1:]:
                shown = each.ranks.groups[0].shown
                print(f"\nThe ranks of {path} differ, and only its rank {shown} is compared.")
    _save(with_comparison(report, comparison), save)
    return int(exit_code and bool(comparison))


def _opened(path: str, source: str | None) -> Report:
    """One side may be a report, which has its source already."""
    is_saved = source and Path(path).is_file() and is_report(Path(path))
    return Report.of(load_data(path, None if is_saved else source))


def _save(report: ReportData, path: str | None) -> None:
    if path is not None:
        Report.of(report).save(path)
        print(f"\n{saved_notice(path, redacted=report.redacted)}")


def _job(paths: list[str], load: Callable[[str], Report]) -> ReportData | None:
    """Of one path that holds several ranks, or of logs that are each of another rank."""
    if len(paths) == 1:
        report = load(paths[0])
        if report.ranks is None:
            raise OptionError(_USAGE)
        return report
    logs = _by_rank(paths, _RANK_OF_LOG)
    return merged((rank, load(path)) for rank, path in logs.items()) if logs else None


def _names(first: str, second: str) -> tuple[str, str]:
    """As short as tells them apart, because they go into the saved file."""
    one, other = Path(first), Path(second)
    if one.name == other.name:
        return f"{one.parent.name}/{one.name}", f"{other.parent.name}/{other.name}"
    return one.name, other.name


def _ranks(paths: list[str]) -> dict[str, str]:
    """The paths by rank, if `jitscope run` wrote each for a rank of its own."""
    return {f"rank {rank}": path for rank, path in _by_rank(paths, _RANK).items()}


def _by_rank(paths: list[str], name: re.Pattern[str]) -> dict[int, str]:
    found = {int(rank[1]): path for path in paths if (rank := name.fullmatch(path))}
    return dict(sorted(found.items())) if len(found) == len(paths) else {}


def _many(paths: dict[str, str], load: Callable[[str], Report]) -> tuple[Comparison, ReportData]:
    reports = {name: load(path) for name, path in paths.items()}
    most, *others = camps(reports)
    shown = []
    for camp in others or [most[-1:]]:
        comparison = compare(reports[most[0]], reports[camp[0]], _names(most[0], camp[0]))
        shown.append((comparison, reports[camp[0]]))
        if others:
            print(*divergence(comparison, camp, most), sep="\n")
    if others:
        print(*(f"\n{comparison_text(comparison)}" for comparison, _ in shown), sep="\n")
    else:
        comparison = shown[0][0]
        print(f"No divergence: {listed(most)} have {comparison.gist.rpartition('; ')[2]}.")
        if comparison.misses:
            print(f"\n{comparison_text(comparison)}")
    return shown[0]
