"""The source of each C++ kernel that this process or its workers have generated.

Only these are ever compiled. A report may be a file from anywhere, so it holds just a digest.
"""

import dataclasses
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from jitscope.codegen.devices import CPU, Device
from jitscope.report.kernels import Kernel

MAX_KERNELS = 20_000


@dataclass(frozen=True)
class CppSource:
    """`definition` is the wrapper's call that builds the kernel, and is parsed but never run.

    `settings` are those of Inductor's that shape its compiler's command. `device` names the worker
    that has to build it, if that is not this machine's `CPU`.
    """

    definition: str
    settings: dict[str, Any]
    isa: str
    target: str
    device: Device = CPU


Sources = dict[str, CppSource]

_sources: Sources = {}


def put(source: CppSource) -> str:
    """Returns the digest, which a report holds as `Build.recipe`."""
    digest = hashlib.sha256(repr(source).encode()).hexdigest()[:24]
    adopt({digest: source})
    return digest


def adopt(sources: Sources) -> None:
    for digest, source in sources.items():
        _sources.pop(digest, None)
        _sources[digest] = source
    while len(_sources) > MAX_KERNELS:
        del _sources[next(iter(_sources))]


def find(digest: str) -> CppSource | None:
    return _sources.get(digest)


def handed_over(kernels: Iterable[Kernel], worker: Device) -> Sources:
    """What a worker sends along with these kernels, so that they outlive it."""
    device = worker if worker.is_cpu else CPU
    digests = {kernel.build.recipe for kernel in kernels if kernel.build} & _sources.keys()
    return {each: dataclasses.replace(_sources.pop(each), device=device) for each in digests}
