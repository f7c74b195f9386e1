"""Where `torch.export` is in the user's source. It runs Python, with Dynamo for some or all."""

import functools
import itertools
import re
import sysconfig
from types import CodeType, FrameType

import torch

from jitscope.hooks.paths import kind_of_path
from jitscope.probes import running, stacks
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.graphs.tracing import node_running_in
from jitscope.probes.recorder import Recorder
from jitscope.report.record import StackId
from jitscope.report.source import Location

ENTRY = "_export_for_training"

_TORCHS_MODULES = re.compile(r"torch[/\\](ao[/\\])?nn[/\\].*modules[/\\]")
_MACHINERY = re.compile(r"^<(eval_with_key|frozen |string>)|[/\\](sympy|optree)[/\\]")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class Places:
    def __init__(self, recorder: Recorder) -> None:
        self._sources = recorder.sources
        self._origins = recorder.shared(Lineage).origins
        self._located: dict[tuple[int, int], tuple[CodeType, Location]] = {}
        """By the id of the code, which is slow to hash. Holding it keeps that id its own."""

    def current(self) -> StackId | None:
        """The calls that are open inside the export, whoever is running them."""
        sources = self._sources
        found: list[Location] = []  # The innermost first.
        in_dynamo = False
        for frame in running.frames():
            code = frame.f_code
            if code.co_name == ENTRY:
                break
            if stacks.is_translators_step(code) and not in_dynamo:
                in_dynamo = True
                found += reversed(
                    stacks.inlined_stack(sources, frame.f_locals["self"], is_models_file)
                )
            elif is_models_file(code.co_filename):
                found.append(self.of_frame(frame))
            elif known := self._known_stack(frame):
                return sources.stack((*sources.locations(known), *reversed(found)))
        return sources.stack((*sources.call_site, *reversed(found))) if found else None

    def caller(self) -> Location | None:
        """The user's innermost line that Python is running."""
        files = ((frame, frame.f_code.co_filename) for frame in running.frames())
        own = (frame for frame, file in files if stacks.is_users(self._sources, file))
        return next(map(self.of_frame, own), None)

    def of_frame(self, frame: FrameType) -> Location:
        return self.of_instruction(frame.f_code, frame.f_lasti)

    def of_instruction(self, code: CodeType, offset: int) -> Location:
        key = id(code), offset
        if key not in self._located:
            if code.co_name != "<module>":
                self._sources.include(code)
            line, end_line, column, end = next(
                itertools.islice(code.co_positions(), offset // 2, None)
            )
            at = code.co_filename, line or code.co_firstlineno, code.co_name
            self._located[key] = code, self._sources.location(*at, (column, end_line, end))
        return self._located[key][1]

    def _known_stack(self, frame: FrameType) -> StackId | None:
        """A graph that was traced earlier is run again, node by node or as generated Python."""
        node = frame.f_locals.get("n") if frame.f_code.co_name == "run_node" else None
        node = node if isinstance(node, torch.fx.Node) else node_running_in(frame)
        origin = None if node is None else self._origins.get(node)
        return origin.stacks[0] if origin and origin.stacks else None


@functools.lru_cache(maxsize=4096)
def is_models_file(filename: str) -> bool:
    """Whether it can hold a model's code, and not only what traces or dispatches that."""
    if _MACHINERY.search(filename) or stacks.is_plumbing_file(filename):
        return False
    if _TORCHS_MODULES.search(filename):
        return True
    is_standard = filename.startswith(_STANDARD_LIBRARY) and "-packages" not in filename
    return not is_standard and kind_of_path(filename) != "torch"
