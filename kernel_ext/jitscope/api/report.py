"""The report as users hold it: the plain data, with what can be done to it."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from jitscope.analysis import fusion, links, vanished
from jitscope.api import display, loading, ranks, repros, trial_store
from jitscope.api.options import Options
from jitscope.codegen import machine_code, recompile
from jitscope.export.dot import to_dot
from jitscope.export.page import html_page
from jitscope.export.perfetto import trace_events
from jitscope.export.summary import headline, text_summary
from jitscope.report import file_format
from jitscope.report.data import ReportData
from jitscope.report.graphs import Graph, Node
from jitscope.report.kernels import Kernel
from jitscope.report.passes import Edit, Pass, Vanished
from jitscope.report.privacy import shareable

if TYPE_CHECKING:
    import graphviz


class Report(ReportData):
    """What the compiler did, and why. Displays as the explorer in a notebook.

    Its fields are those of `jitscope.report.data.ReportData`.
    """

    @staticmethod
    def of(data: ReportData) -> "Report":
        return data if isinstance(data, Report) else Report(*msgspec.structs.astuple(data))

    def rank(self, number: int) -> "Report":
        """In a report of several ranks, the whole report of this one's group.

        Ranks that behave alike share one, whose times are those of the group's `shown` rank.
        """
        return Report.of(ranks.report_of(self, number))

    def history(self, node: Node) -> tuple[tuple[Pass, Edit], ...]:
        """What each pass did to `node`, to what it came from, and to what it became."""
        return links.history(self, node)

    def why_no_kernel(self, subject: links.Subject) -> tuple[Vanished, ...]:
        """The operations of a line, location or node that have no kernel of their own, and why."""
        return vanished.why_no_kernel(self, subject)

    def why_not_fused(
        self, first: links.Subject, second: links.Subject, *, phase: str = "", target: str = ""
    ) -> fusion.FusionAnswer:
        """Whether two lines, locations or nodes share a loop, and what keeps them apart if not."""
        return fusion.why_not_fused(self, first, second, phase=phase, target=target)

    def to_dot(self, graph: Graph | None = None) -> "graphviz.Digraph":
        """A drawing of `graph` (by default the first post-grad one), with kernels as clusters."""
        return to_dot(self, graph)

    def lower(self, *kernels: Kernel, config: int | None = None) -> "Report":
        """A copy in which these Triton or C++ kernels, or else all, have their `stages`.

        For Triton, `config` is an index into `kernel.launch.configs`. By default it is the one that
        a real GPU chose, or else the first.
        """
        return self._derived(machine_code.lower(self, kernels, config))

    def recompile(
        self,
        *,
        dynamic: bool | None = None,
        mode: str | None = None,
        target: str | None = None,
        options: Mapping[str, object] | None = None,
    ) -> "Report":
        """A copy with code generated anew from the Dynamo graphs, and the difference in `diff`.

        None of the user's code runs again. It works only in the process that made the report.
        """
        if dynamic is not None and not isinstance(dynamic, bool):
            raise TypeError(f"dynamic takes True, False or None, not {dynamic!r}.")
        Options.checked(mode=mode, target=target, options=options or {})
        return self._derived(recompile.recompile(self, dynamic, mode, target, options or {}))

    def try_fixes(self, *, seconds: float = trial_store.BUDGET_SECONDS) -> "Report":
        """A copy in which each fix that can be tried has its outcome, as with `--try`.

        It works only in the process that made the report, while the call's objects still exist.
        """
        Options.checked(try_seconds=seconds)
        trial_store.run(self, seconds, lambda _: None)
        return self.with_trials()

    def with_trials(self) -> "Report":
        """A copy with what trials have shown so far, as after an interrupt."""
        return self._derived(trial_store.with_outcomes(self))

    def save(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        """Write the report as an offline page if `path` ends in `.html`, else as JSON.

        The file holds source code, file paths, names, shapes, error messages, and the numbers and
        strings that the code used, which include the elements of small constant tensors. It holds
        no input or weight, and no value of an environment variable. With `redact`, the strings,
        comments and messages of exceptions are replaced. Everything else stays.
        """
        report = shareable(self, redact=True) if redact or self.redacted else self
        if os.fspath(path).lower().endswith(".html"):
            file_format.write_atomically(path, html_page(report).encode())
        else:
            file_format.write_atomically(path, file_format.encode(report))

    def save_repro(self, path: str | os.PathLike[str]) -> repros.Repro:
        """Write a short script that shows the wrong value or the compiler's crash with torch alone.

        It is run both ways before it is written. This works only in the process that made the
        report, and raises `ReproError` with the reason if no such script can be made.
        """
        return repros.save(self, path, lambda _: None)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the compile's timeline as a JSON trace, which Perfetto opens."""
        file_format.write_atomically(path, msgspec.json.encode(trace_events(self)))

    def widget(self) -> Any:
        """This report's `Explorer`, an ipywidget. Every display of the report is linked to it."""
        return display.host().explorer_of(self)

    def _repr_mimebundle_(self, **_: object) -> display.Bundle:
        return display.host().mime_bundle(self)

    def __repr__(self) -> str:
        return f"<Report: {headline(self)}>"

    def __str__(self) -> str:
        return text_summary(self)

    def _derived(self, report: ReportData) -> "Report":
        """New code comes from the real graph, which still has the values that were hidden."""
        return self if report is self else Report.of(shareable(report, redact=self.redacted))


def load(path: str | os.PathLike[str], *, source: str | os.PathLike[str] | None = None) -> Report:
    """Open a saved report, a `TORCH_TRACE` log, or a folder with either for each rank.

    This needs no torch and runs no code from a file. A log quotes single lines, and `source` is a
    folder in which to look for their whole files.
    """
    return Report.of(loading.load_data(path, source))


def decode(text: str | bytes) -> Report:
    return Report.of(file_format.decode(text))
