"""What travels to the browser: the report, and the front end's built files."""

import base64
import gzip
from functools import cache
from importlib.resources import files

from jitscope.report.model import Report
from jitscope.report.storage import encode

MIME_TYPE = "application/vnd.jitscope.report+json"


def payload(report: Report, *, quickly: bool = False) -> dict[str, str]:
    """The report in the form that the viewer's `mount` takes.

    `quickly` packs it less tightly, for a preview, which no notebook keeps.
    """
    return _packed(encode(report), level=1 if quickly else 6)


@cache
def viewer_payload() -> dict[str, str]:
    return _packed(static_text("viewer.js").encode())


def static_text(name: str) -> str:
    path = files("jitscope") / "static" / name
    if not path.is_file():
        raise FileNotFoundError(
            f"jitscope's front end is not built ({path} is missing). Run `make frontend`."
        )
    return path.read_text(encoding="utf-8")


def _packed(data: bytes, level: int = 6) -> dict[str, str]:
    # With no timestamp, an unchanged report leaves a saved notebook's diff empty.
    return {"gzip": base64.b64encode(gzip.compress(data, level, mtime=0)).decode()}
