"""A report as one HTML file that holds the whole explorer and needs no network."""

import re
from html import escape

from jitscope.analysis.html_summary import html_summary
from jitscope.analysis.summary import headline
from jitscope.analysis.wording import contents
from jitscope.notebook.payload import payload, static_text, viewer_payload
from jitscope.report.model import Report


def html_page(report: Report) -> str:
    """The page's text. Its URL fragment keeps the selection, so a link can point at a node."""
    packed = payload(report)
    slots = {
        "title": escape(headline(report)),
        "summary": f"{html_summary(report)}<p>This page {contents(redacted=report.redacted)}</p>",
        "report": packed["gzip"],
        "opening": packed.get("opening", ""),
        "redaction": packed.get("redaction", ""),
        "viewer": viewer_payload()["gzip"],
    }
    return re.sub(r"@(\w+)@", lambda slot: slots.get(slot[1], slot[0]), static_text("page.html"))
