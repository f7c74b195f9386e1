"""`jitscope.diff`, and the naming of the reports that it is given."""

import os
from collections.abc import Sequence
from html import escape
from pathlib import Path

from msgspec.structs import astuple

from jitscope.analysis.compare import text
from jitscope.analysis.compare.reports import compare, equally_redacted, with_comparison
from jitscope.api import display
from jitscope.api.report import Report, load
from jitscope.report.comparison import Comparison
from jitscope.report.data import ReportData

Source = ReportData | str | os.PathLike[str]


class Diff(Comparison, kw_only=True):
    """A whole comparison. It displays as `report`, which is the later one with the comparison."""

    report: Report

    def save(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        self.report.save(path, redact=redact)

    def __str__(self) -> str:
        return text.comparison_text(self)

    def __repr__(self) -> str:
        return f"<Diff: {self.gist}>"

    def _repr_mimebundle_(self, **_: object) -> display.Bundle:
        static = {"text/plain": str(self), "text/html": f"<pre>{escape(str(self))}</pre>"}
        return display.host().mime_bundle(self.report, static)


def diff(a: Source, b: Source | None = None, *, targets: Sequence[str] | None = None) -> Diff:
    """What changed from `a` to `b`, each a report or the path of a saved one. This needs no torch.

    `targets`, such as `("cpu", "sm_90")`, compares the first one's code in `a` with the second
    one's in `b`. With it, `b` may be left out. The result is false if nothing changed.
    """
    if b is None and targets is None:
        raise TypeError("diff() takes two reports, or one report and two targets.")
    before = opened(a)
    before, after = equally_redacted(before, before if b is None else opened(b))
    found = compare(before, after, (name_of(a), name_of(a if b is None else b)), targets)
    return Diff(*astuple(found), report=Report.of(with_comparison(after, found)))


def opened(source: Source) -> ReportData:
    if isinstance(source, ReportData):
        return source
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"Expected a report or the path of one, not {type(source).__name__}.")
    return load(source)


def name_of(source: Source) -> str:
    """A saved report's file name, or a report's cell. Empty if it has neither."""
    if not isinstance(source, ReportData):
        return Path(source).name
    return next((file.name for file in source.files[:1] if file.kind == "cell"), "")
