"""Tries the probes on the installed torch, for `jitscope doctor`."""

from typing import Any

import torch

from jitscope.capture.recorder import Recorder, Settings
from jitscope.capture.session import ALL_PROBES, Session
from jitscope.capture.wrapping.wrapper import Wrapper


def probe_faults() -> dict[str, str]:
    """What went wrong in each probe, if anything, on a program that reaches every stage."""

    def helper(x: Any) -> Any:
        return x.sin()

    def program(x: Any) -> Any:
        x = helper(x).softmax(0)
        torch._dynamo.graph_break()
        return x.sum()

    session = Session(Recorder(Settings(build=False, check=True)))
    session.start()
    faults = dict.fromkeys((probe.part for probe in ALL_PROBES), "")
    try:
        compiled = session.recorder.shared(Wrapper).compile(program)
        for size in (4, 8):
            compiled(torch.ones(size, requires_grad=True)).backward()
        session.wind_up()
    except Exception as error:
        faults["a trial compile"] = f"{type(error).__name__}: {error}"
    finally:
        report = session.stop()
    return faults | {gap.part: gap.reason for gap in report.gaps}
