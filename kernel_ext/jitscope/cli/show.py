"""Print the summary of a saved report or a TORCH_TRACE log, or save it as a page."""

import argparse

from jitscope.analysis.wording import saved_notice
from jitscope.api.options import check_save_path
from jitscope.api.report import load
from jitscope.export.summary import text_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a report, a log, or a folder of either")
    parser.add_argument("--source", metavar="DIR", help="a folder with the source files of a log")
    parser.add_argument("--save", metavar="PATH", help="also write it to a .html or .json file")


def execute(path: str, save: str | None, source: str | None = None) -> int:
    if save is not None:
        check_save_path(save)
    report = load(path, source=source)
    print(text_summary(report))
    if save is not None:
        report.save(save)
        print(f"\n{saved_notice(save, redacted=report.redacted)}")
    return 0
