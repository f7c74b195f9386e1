"""Print the summary of a saved report or a TORCH_TRACE log, or save it as a page."""

import argparse

from jitscope.analysis.wording import saved_notice
from jitscope.api.options import check_save_path
from jitscope.api.report import Report, load
from jitscope.export.summary import text_summary
from jitscope.report.privacy import shareable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a report, a log, or a folder of either")
    parser.add_argument("--source", metavar="DIR", help="a folder with the source files of a log")
    parser.add_argument("--save", metavar="PATH", help="also write it to a .html or .json file")
    parser.add_argument("--redact", action="store_true", help="leave out the program's strings")


def execute(path: str, save: str | None, source: str | None = None, redact: bool = False) -> int:
    if save is not None:
        check_save_path(save)
    report = load(path, source=source)
    report = Report.of(shareable(report, redact=True)) if redact else report
    print(text_summary(report))
    if save is not None:
        report.save(save)
        print(f"\n{saved_notice(save, redacted=report.redacted)}")
    return 0
