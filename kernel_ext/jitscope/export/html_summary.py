"""A report as static HTML, for hosts that run no script, such as GitHub and nbconvert.

Those hosts may also strip styles, so it must read well as bare markup.
"""

from collections import Counter
from html import escape

from jitscope.analysis.links import stack_home
from jitscope.analysis.partial import shown_findings, untold_gaps
from jitscope.analysis.wording import shortest_place, split_at_code
from jitscope.export.summary import headline
from jitscope.report.data import ReportData

_MOST_ROWS = 12
_LEFT = 'style="text-align: left"'
_BOX = 'style="border: 1px solid #8884; border-radius: 8px; padding: 4px 12px"'


def html_summary(report: ReportData) -> str:
    findings = shown_findings(report)
    notes = [f"<b>{_prose(finding.text)}</b> {_prose(finding.advice)}" for finding in findings]
    notes += [f"Not captured: {escape(str(gap))}" for gap in untold_gaps(report)]
    parts = [f"<p><b>jitscope</b> · {escape(headline(report))}</p>"]
    if notes:
        items = "".join(f"<li>{note}</li>" for note in notes[:_MOST_ROWS])
        parts.append(f"<ul>{items}</ul>{_rest(len(notes))}")
    parts.append(_kernel_table(report))
    parts.append(
        "<p><small>This is a summary. With jitscope installed, JupyterLab shows this output as "
        "an interactive explorer, and so does VS Code after <code>jitscope vscode</code>."
        "</small></p>"
    )
    return f'<div class="jitscope-summary" {_BOX}>{"".join(parts)}</div>'


def _kernel_table(report: ReportData) -> str:
    if not report.kernels:
        return ""
    rows = [_row("th", "Kernel", "Phase", "Mostly from")]
    for kernel in report.kernels[:_MOST_ROWS]:
        lines: Counter[str] = Counter()
        for stack in (stack for node in kernel.nodes for stack in report.node(node).stacks):
            home = stack_home(report, stack)
            place = shortest_place(home)
            lines[f"{escape(place)}: <code>{escape(home.text.strip())}</code>"] += 1
        sources = "<br>".join(line for line, _ in lines.most_common(3))
        phase = escape(f"{kernel.phase}, {kernel.target}")
        rows.append(_row("td", f"<code>{escape(kernel.name)}</code>", phase, sources))
    return f"<table>{''.join(rows)}</table>{_rest(len(report.kernels))}"


def _row(tag: str, *cells: str) -> str:
    return f"<tr>{''.join(f'<{tag} {_LEFT}>{cell}</{tag}>' for cell in cells)}</tr>"


def _rest(total: int) -> str:
    return f"<p>… and {total - _MOST_ROWS} more.</p>" if total > _MOST_ROWS else ""


def _prose(text: str) -> str:
    parts = enumerate(split_at_code(escape(text)))
    return "".join(f"<code>{part}</code>" if at % 2 else part for at, part in parts)
