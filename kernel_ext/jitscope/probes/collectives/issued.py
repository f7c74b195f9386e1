"""Reads the collectives that ran from torch's flight recorder.

That sees those of C++ code too, such as DDP's reducer, and costs a running program nothing more.
"""

import bisect
import pickle
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from jitscope.hooks.drift import Evidence, Hook, Milestone
from jitscope.hooks.patching import Hooks
from jitscope.hooks.paths import is_ours
from jitscope.probes.collectives.origins import Origin, is_generated, origin_of
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder
from jitscope.report.builder import ReportBuilder
from jitscope.report.collectives import Issued, Issuer
from jitscope.report.record import StackId

Entry = dict[str, Any]
"""Of the flight recorder. Its `frames` are Python's, the innermost first."""

_FSDP = "torch.distributed.fsdp._fully_shard._fsdp_param_group"
_FSDP_STEPS = ("unshard", "post_backward")
_KEPT_STEPS = 20_000
_ISSUERS: tuple[tuple[str, Issuer], ...] = (
    ("/distributed/fsdp/", "fsdp"),
    ("/nn/parallel/distributed.py", "ddp"),
    ("/distributed/algorithms/ddp_comm_hooks/", "ddp"),
    ("/distributed/tensor/", "dtensor"),
    ("/_functorch/_aot_autograd/", "graph"),
    ("/_inductor/", "graph"),
    ("/fx/graph_module.py", "graph"),
    ("/autograd/graph.py", "autograd"),
)
_DTYPES = {
    "Float": "float32", "Double": "float64", "Half": "float16", "Long": "int64", "Int": "int32",
    "Short": "int16", "Char": "int8", "Byte": "uint8",
}  # fmt: skip


class CollectivesProbe(Probe):
    part = "the collectives that ran"
    outlasts_errors = True

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._before: dict[str, int] = {}
        """By backend, how many had run when the capture began."""
        self._steps: dict[str, deque[tuple[int, str, str]]] = {
            name: deque(maxlen=_KEPT_STEPS) for name in _FSDP_STEPS
        }
        """The times at which FSDP began to move a module's parameters, with its path and class."""
        self._world_size = 0
        self._final: tuple[list[Entry], int] | None = None
        self._origins: dict[tuple[str, int], Origin] = {}

    def install(self, hooks: Hooks) -> None:
        for backend, dump in _recorded(with_stacks=False):
            entries = dump.get("entries")
            self._before[backend] = entries[-1]["record_id"] + 1 if entries else 0
        self._patches: dict[str, Hook] = {}
        if fsdp := sys.modules.get(_FSDP):  # Dynamo imports it, if this torch has it.
            for name in _FSDP_STEPS:
                with hooks.due_when(_fsdp_ran(name)):
                    noting = _noting(self._steps[name])
                    self._patches[name] = hooks.patch(fsdp.FSDPParamGroup, name, noting)

    def add_so_far(self, preview: ReportBuilder) -> None:
        preview.set(Issued, self._issued(preview))
        preview.world_size = self._world_size

    def wind_up(self) -> None:
        self._final = self._entries()  # What experiments run after this is not the program's.
        for step in set(map(_fsdp_step, self._final[0])) - {""}:
            self.recorder.witness(_fsdp_ran(step))
        for name, hook in self._patches.items():
            if self._steps[name]:
                hook.note_call()

    def finish(self) -> None:
        self.add_so_far(self.recorder.report)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        entries = zip((self._final or ([], 0))[0], seen.report.issued, strict=False)
        if any(_fsdp_step(entry) and not issued.module_class for entry, issued in entries):
            yield "FSDP ran a collective, but its module was not recorded."

    def _entries(self) -> tuple[list[Entry], int]:
        """Those of this capture, and how many more of them the recorder has forgotten."""
        found: list[Entry] = []
        forgotten = 0
        for backend, dump in _recorded(with_stacks=True):
            before = self._before.get(backend, 0)
            own = [each for each in dump.get("entries", ()) if each["record_id"] >= before]
            for group in dump.get("pg_config", {}).values() if own else ():
                ranks = map(int, re.findall(r"\d+", group["ranks"]))
                self._world_size = max(self._world_size, max(ranks, default=-1) + 1)
            forgotten += own[0]["record_id"] - before if own else 0
            found += (each for each in own if not each["is_p2p"])
        return sorted(found, key=lambda each: each["time_created_ns"]), forgotten

    def _issued(self, report: ReportBuilder) -> Iterator[Issued]:
        entries, forgotten = self._final or self._entries()
        self._origins.clear()  # A later graph may have the same code as an earlier.
        steps = {name: list(each.copy()) for name, each in self._steps.items()}
        for number, entry in enumerate(entries, forgotten + 1):
            frames = entry.get("frames", ())
            issuer = self._issuer(frames)
            item, stack = self._origin(frames, report) if issuer == "graph" else Origin()
            begun = steps.get(_fsdp_step(entry), [])
            at = bisect.bisect_left(begun, (entry["time_created_ns"] + 1,))
            yield Issued(
                number,
                entry["profiling_name"].partition(":")[2].strip("_"),
                ", ".join(map(_tensor_text, entry["input_dtypes"], entry["input_sizes"])),
                entry["process_group"][0],
                issuer,
                self._stack(frames) if stack is None else stack,
                *(begun[at - 1][1:] if at else ("", "")),
                item,
            )

    def _issuer(self, frames: Sequence[Entry]) -> Issuer:
        """The innermost that tells, short of the user's own code."""
        for depth, frame in enumerate(frames):
            file = frame["filename"]
            if is_generated(file):
                return "graph"
            if is_ours(file):
                continue
            if self.recorder.sources.kind(file) != "torch":
                break
            for part, issuer in _ISSUERS:
                if part in file.replace("\\", "/") and (issuer != "autograd" or not depth):
                    return issuer
        return "code"

    def _stack(self, frames: Sequence[Entry]) -> StackId | None:
        sources = self.recorder.sources
        places = [
            (frame["filename"], frame["line"], frame["name"])
            for frame in reversed(frames)
            if not is_ours(frame["filename"]) and not is_generated(frame["filename"])
        ]
        kinds = [sources.kind(file) for file, _, _ in places]
        # What is outside the user's code only started it.
        first = next((at for at, kind in enumerate(kinds) if kind in ("cell", "user")), 0)
        kept = zip(places[first:], kinds[first:], strict=True)
        return sources.stack(sources.location(*place) for place, kind in kept if kind != "torch")

    def _origin(self, frames: Sequence[Entry], report: ReportBuilder) -> Origin:
        """Of a call from generated code. Its stack counts only if it leads to the user's code."""
        frame = next((each for each in frames if is_generated(each["filename"])), None)
        if frame is None:
            return Origin()
        key = frame["filename"], frame["line"]
        if (origin := self._origins.get(key)) is None:
            sources = self.recorder.sources
            item, stack = origin_of(*key, report, sources)
            is_users = any(map(sources.is_users, sources.locations(stack)))
            origin = self._origins[key] = Origin(item, stack if is_users else None)
        return origin


def _recorded(*, with_stacks: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    if not torch.distributed.is_available():
        return
    c10d = torch._C._distributed_c10d
    dumps = {"gloo": c10d._dump_fr_trace}
    if torch.cuda.is_initialized() and hasattr(c10d, "_dump_nccl_trace"):
        dumps["nccl"] = c10d._dump_nccl_trace
    for backend, dump in dumps.items():
        # Only the pickled form has the stacks. This process has just written it.
        yield backend, pickle.loads(dump(includeStackTraces=with_stacks))


def _noting(steps: deque[tuple[int, str, str]]) -> Callable[[Any], Callable[..., Any]]:
    def make(original: Any) -> Callable[..., Any]:
        def noted(group: Any, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if not torch.compiler.is_dynamo_compiling():  # Torch 2.11 can trace FSDP's hooks.
                modules = getattr(group, "modules", ())
                classes = ", ".join(type(each).__name__.removeprefix("FSDP") for each in modules)
                steps.append((time.time_ns(), getattr(group, "_module_fqn", "") or "", classes))
            return original(group, *args, **kwargs)

        return noted

    return make


def _fsdp_ran(step: str) -> Milestone:
    return Milestone(f"FSDP ran a collective in its `{step}`")


def _fsdp_step(entry: Entry) -> str:
    frames = entry.get("frames", ())
    own = (each["name"] for each in frames if each["filename"].endswith("_fsdp_param_group.py"))
    return next((name for name in own if name in _FSDP_STEPS), "")


def _tensor_text(dtype: str, sizes: Sequence[int]) -> str:
    return f"{_DTYPES.get(dtype, dtype.lower())}[{', '.join(map(str, sizes))}]"
