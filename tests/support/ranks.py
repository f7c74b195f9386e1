"""Real reports of one program, compiled as different ranks would, in this process."""

import contextlib
import os
import sys
from functools import cache
from unittest import mock

import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as collectives

import jitscope
from jitscope.api.ranks import merged

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}


@contextlib.contextmanager
def process_group():
    with mock.patch.dict(os.environ, LOOPBACK):
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        yield
    finally:
        dist.destroy_process_group()


def prepare(x):
    return x.cos()


def step(x, offset, quirk):
    y = x.sin() + offset
    if quirk == "break":
        print(end="hunter2 token"[:0])
    if quirk == "operation":
        y = y.tanh()
    if quirk == "order":
        y = collectives.broadcast(y, 0, dist.group.WORLD)
    return collectives.all_reduce(y, "sum", dist.group.WORLD) * 2


@cache
def compiled(offset=7, quirk="", backend="inductor"):
    torch.compiler.reset()
    options = {"cpp.simdlen": 1} if quirk == "settings" else {}
    with (
        process_group(),
        jitscope.capture(build=False) as run,
        torch._inductor.config.patch(options),
    ):
        torch.compile(prepare, backend="eager")(torch.ones(4))
        function = torch.compile(step, backend=backend)
        function(torch.ones(48 if quirk == "shape" else 32), offset, quirk)
        if quirk == "recompile":
            function(torch.ones(32).double(), offset, quirk)
        if quirk == "barrier":
            dist.barrier()
    return run.report


def job(*reports):
    return jitscope.Report.of(merged(enumerate(reports)))


def groups_of(report):
    return [group.ranks for group in report.ranks.groups]
