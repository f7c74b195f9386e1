"""Reports as JSON text and as files."""

import os
import secrets
from pathlib import Path

import msgspec

from jitscope.report.integrity import MAX_DEPTH, ReportError, check_links
from jitscope.report.model import FORMAT_VERSION, Report

MAX_BYTES = 1000 * 2**20


class _Header(msgspec.Struct):
    version: int


def encode(report: Report) -> bytes:
    return msgspec.json.encode(report)


def decode(text: str | bytes) -> Report:
    version = msgspec.json.decode(text, type=_Header).version
    if version != FORMAT_VERSION:
        advice = " Upgrade jitscope to open it." if version > FORMAT_VERSION else ""
        raise ReportError(
            f"its format is version {version}, and this release reads {FORMAT_VERSION}.{advice}"
        )
    report = msgspec.json.decode(text, type=Report)
    check_links(report)
    return report


def load(path: str | os.PathLike[str]) -> Report:
    """Open a report that was saved as JSON. This needs no torch and runs no code from the file."""
    file = Path(path).expanduser()
    try:
        if file.suffix.lower() == ".ipynb":
            raise ReportError("it is a notebook. `%%jit --save r.json` writes a cell's report.")
        if file.stat().st_size > MAX_BYTES:
            raise ReportError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB.")
        return decode(file.read_text(encoding="utf-8-sig"))
    except RecursionError:
        cause = f"it is nested more than {MAX_DEPTH} deep."
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text."
    except msgspec.ValidationError as error:
        cause = str(error)
    except msgspec.DecodeError as error:
        is_page = file.suffix.lower() == ".html"
        cause = (
            "a page opens in a browser." if is_page else f"it is cut short or not JSON ({error})."
        )
    except ReportError as error:
        cause = str(error)
    raise ReportError(f"Cannot open {path} as a jitscope report: {cause}")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """A failure part-way leaves an earlier file of that name whole."""
    file = Path(path).expanduser().resolve()
    partial = file.with_name(f".{file.name}.{secrets.token_hex(4)}")
    try:
        partial.write_bytes(content)
        partial.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
