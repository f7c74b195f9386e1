"""Says what to write when the program asks for CUDA on a machine that has no GPU."""

import re
import sys

import torch

from jitscope.codegen.probes.target_log import TargetLog
from jitscope.hooks.machine import NO_GPU_ERROR, has_gpu
from jitscope.hooks.patching import Hooks
from jitscope.hooks.tracebacks import entries_of, with_causes
from jitscope.probes.probe import Probe
from jitscope.probes.stacks import is_users, summary_stack
from jitscope.report.findings import Finding
from jitscope.report.source import Location

_NAMES_CUDA = re.compile(r"\bcuda:\d|device\(type='cuda'|device = cuda")
_DEVICE = '`device = "cuda" if torch.cuda.is_available() else "cpu"`'


class MissingGpuProbe(Probe):
    part = "advice for a missing GPU"

    def install(self, hooks: Hooks) -> None:
        self._earlier_error = sys.exception()

    def finish(self) -> None:
        error = sys.exception()
        if error is None or error is self._earlier_error or not _asks_for_gpu(error) or has_gpu():
            return
        has_target = self.recorder.shared(TargetLog).wants_gpu
        uses = '`.to(device)` for `.cuda()` and `device` for `"cuda"`'
        if getattr(torch.utils._device.CURRENT_DEVICE, "type", "") == "cuda":
            uses = "`torch.set_default_device(device)`"
        target = "`--target`" if has_target else "add `--target h100`, which"
        sentence = (
            f"This machine has no GPU, so write {_DEVICE}, then {uses}, and {target} "
            "generates the GPU's code from CPU tensors."
        )
        self.recorder.report.add(Finding("no_gpu", "error", sentence, location=self._place(error)))
        if has_target:  # A script that raises shows no report.
            error.add_note(f"jitscope: {sentence}")

    def _place(self, error: BaseException) -> Location | None:
        sources = self.recorder.sources
        traced = summary_stack(sources, getattr(error, "real_stack", None) or ())
        if place := next(filter(sources.is_users, reversed(traced)), None):
            return place
        for entry in reversed(list(entries_of(error.__traceback__))):
            code = entry.tb_frame.f_code
            if is_users(sources, code.co_filename):
                return sources.location(code.co_filename, entry.tb_lineno, code.co_name)
        return None


def _asks_for_gpu(error: BaseException) -> bool:
    """By torch's own messages. The text of a user's exception may take their code to make."""
    for each in with_causes(error):
        module = type(each).__module__.partition(".")[0]
        if module in ("builtins", "torch") and all(type(part) is str for part in each.args):
            if NO_GPU_ERROR.search(text := " ".join(each.args)):
                return True
            if module == "torch" and _NAMES_CUDA.search(text):
                return True
    return False
