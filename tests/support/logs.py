"""Logs that plain torch wrote, and the means to take one apart and put it together."""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

JOB = Path(__file__).with_name("logged_job.py")
PREFIX = "V0101 10:00:00.000000 77 torch/_logging/structured.py:28] "


def written_log(script, **variables):
    """With the graph caches off, unless a variable says otherwise."""
    with tempfile.TemporaryDirectory() as folder:
        off = {"TORCHINDUCTOR_FX_GRAPH_CACHE": "0", "TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
        environment = os.environ | off | {"TORCH_TRACE": folder} | variables
        subprocess.run([sys.executable, script], env=environment, check=True, capture_output=True)
        return max(Path(folder).iterdir(), key=lambda path: path.stat().st_size).read_text()


@functools.cache
def job_log():
    return written_log(JOB, INDUCTOR_PROVENANCE="1")


def line_of(text):
    return next(n for n, line in enumerate(JOB.read_text().split("\n"), 1) if text in line)


def records(log):
    """Each with its payload, and without its last line end."""
    return re.split(r"\n(?!\t)", log.removesuffix("\n"))


def joined(parts):
    return "".join(f"{part}\n" for part in parts)


def parts_of(text):
    head, has_payload, payload = text.partition("\n\t")
    envelope = json.loads(head[head.index("] {") + 2 :])
    return envelope, payload.replace("\n\t", "\n") if has_payload else None


def record(envelope, payload=None, like=PREFIX):
    """With the right checksum, and the process of the record that it is `like`."""
    start = like[: like.index("] ") + 2]
    if payload is None:
        return start + json.dumps(envelope)
    checksum = hashlib.md5(payload.encode(), usedforsecurity=False).hexdigest()
    head = start + json.dumps({**envelope, "has_payload": checksum})
    return "\n\t".join([head, *payload.split("\n")])


def without(log, *words):
    return joined(r for r in records(log) if not any(w in r.partition("\n")[0] for w in words))
