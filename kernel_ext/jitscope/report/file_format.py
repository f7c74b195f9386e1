"""Reports as JSON text and as files."""

import contextlib
import errno
import os
import stat
import typing
from codecs import BOM_UTF8
from pathlib import Path

import msgspec
from msgspec.structs import replace

from jitscope.report.data import FORMAT_VERSION, ReportData, each_changed
from jitscope.report.deduplication import Pool, with_code_held_once, with_code_linked
from jitscope.report.integrity import MAX_DEPTH, ReportError, check_links

MAX_BYTES = 1000 * 2**20


class _Header(msgspec.Struct):
    version: int


_LISTS = {
    field.name: msgspec.json.Decoder(typing.get_args(field.type)[0])
    for field in msgspec.structs.fields(ReportData)
    if typing.get_origin(field.type) is tuple
}


def encode(report: ReportData) -> bytes:
    stored = each_changed(report, lambda it: replace(it, frames=with_code_held_once(it.frames)))
    return msgspec.json.encode(stored)


def decode(text: str | bytes) -> ReportData:
    return _checked(_parsed(text.encode() if isinstance(text, str) else text))


def _parsed(content: bytes) -> ReportData:
    text = memoryview(content)[len(BOM_UTF8) * content.startswith(BOM_UTF8) :]
    try:
        _check_version(msgspec.json.decode(text, type=_Header).version)
        try:
            return _item_by_item(text)
        except msgspec.ValidationError:
            return msgspec.json.decode(
                text, type=ReportData
            )  # Its error has the field's whole path.
    except msgspec.DecodeError:
        content.decode()  # Not being text is the better explanation.
        raise


def _check_version(version: int) -> None:
    if version != FORMAT_VERSION:
        advice = " Upgrade jitscope to open it." if version > FORMAT_VERSION else ""
        raise ReportError(
            f"its format is version {version}, and this release reads {FORMAT_VERSION}.{advice}"
        )


def _item_by_item(text: memoryview) -> ReportData:
    """Decoded in one go, a report takes three times its file, mostly in repeated strings."""
    fields = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    pool, lists = Pool(), {}
    for name in [name for name in fields if name in _LISTS]:
        items = msgspec.json.decode(fields.pop(name), type=list[msgspec.Raw])
        lists[name] = tuple(pool.thinned(_LISTS[name].decode(item)) for item in items)
    return replace(msgspec.json.decode(msgspec.json.encode(fields), type=ReportData), **lists)


def _checked(report: ReportData) -> ReportData:
    report = each_changed(report, lambda it: replace(it, frames=with_code_linked(it.frames)))
    check_links(report)
    return report


def load(path: str | os.PathLike[str]) -> ReportData:
    file = Path(path).expanduser()
    try:
        if file.suffix.lower() == ".ipynb":
            raise ReportError("it is a notebook. `%%jit --save r.json` writes a cell's report.")
        if file.stat().st_size > MAX_BYTES:
            raise ReportError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB.")
        return _checked(_parsed(file.read_bytes()))  # The bytes are freed before the check.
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
    file, partial = _with_partial(path)
    try:
        partial.write_bytes(content)
        partial.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the `OSError` that would waste a long run. This leaves no file and changes none."""
    file, partial = _with_partial(path)
    with contextlib.suppress(FileNotFoundError):
        mode = file.stat().st_mode
        if stat.S_ISDIR(mode):
            raise OSError(errno.EISDIR, "It is a folder")
        if not stat.S_ISREG(mode):
            raise OSError(errno.EINVAL, "It is not a regular file")
        if not os.access(file, os.W_OK):
            raise OSError(errno.EACCES, "It is read-only")
    try:
        partial.write_bytes(b" ")  # An empty file fits on a full disk.
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _with_partial(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The file behind any links, and a name beside it to write under."""
    file = Path(os.path.realpath(Path(path).expanduser()))
    return file, file.with_name(f".jitscope-{os.urandom(4).hex()}")
