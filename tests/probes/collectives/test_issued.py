"""Two real processes over gloo. The oracle is the profiler, in a run without jitscope."""

import json
import os
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from support.ranks import LOOPBACK, groups_of, process_group

import jitscope
from jitscope.analysis.collectives import users_line

JOB = """\
import contextlib, json, os, sys
import torch, torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = torch.nn.Linear(8, 16), torch.nn.Linear(16, 4)

    def forward(self, x):
        x = self.up(x).relu()
        return self.down(x) * RANK

@torch.compile(backend=sys.argv[1])
def total(loss):
    loss = loss.clone()
    dist.all_reduce(loss)
    return loss.exp() if RANK else loss.sin()

def train():
    torch.manual_seed(0)
    replicated = torch.nn.parallel.DistributedDataParallel(Net())
    sharded, mesh = Net(), init_device_mesh("cpu", (2,))
    for module in (sharded.up, sharded.down, sharded):
        fully_shard(module, mesh=mesh)
    for model in (replicated, sharded):
        compiled = torch.compile(model, backend=sys.argv[1])
        for _ in range(2):
            loss = compiled(torch.ones(4, 8)).sum()
            loss.backward()
    total(loss.detach())
    dist.barrier()
    return replicated.module.up.weight.grad.tolist(), sharded.up.weight.grad.to_local().tolist()

dist.init_process_group("gloo")
RANK = dist.get_rank()
is_plain = "jitscope" not in sys.modules
with torch.profiler.profile() if is_plain else contextlib.nullcontext() as seen:
    gradients = train()
events = sorted(seen.events(), key=lambda each: each.time_range.start) if is_plain else []
calls = [each.name for each in events if each.name.startswith("c10d::")]
with open(f"{'plain' if is_plain else 'watched'}{RANK}.txt", "w") as file:
    json.dump([gradients, calls], file)
dist.destroy_process_group()
"""
BACKENDS_NAMES = {
    "allreduce": {"all_reduce"},
    "allgather": {"all_gather"},
    "allgather_base": {"all_gather", "all_gather_base"},
    "reduce_scatter_base": {"all_reduce", "reduce_scatter_base"},
}


def torchrun(folder, *program, **environment):
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback]
    environment = os.environ | LOOPBACK | environment
    subprocess.run([*command, *program], cwd=folder, env=environment, check=True, timeout=600)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.on_demand
def test_ddp_and_fsdp_have_every_collective_linked_to_its_cause(tmp_path, backend):
    (tmp_path / "job.py").write_text(JOB)
    torchrun(tmp_path, "-m", "--", "jitscope", "run", "-q", "job.py", backend)
    live = jitscope.load(tmp_path)
    torchrun(tmp_path, "job.py", backend, TORCH_TRACE=str(tmp_path / "trace"))
    logged = jitscope.load(tmp_path / "trace")

    for rank in range(2):
        (gradients, profiled), (ours, _) = (
            json.loads((tmp_path / f"{run}{rank}.txt").read_text()) for run in ("plain", "watched")
        )
        assert ours == gradients
        issued = live.rank(rank).issued
        assert len(issued) == len(profiled)
        for each, name in zip(issued, profiled, strict=True):
            name = name.removeprefix("c10d::").strip("_")
            assert each.operator in BACKENDS_NAMES.get(name, {name})

    causes = {(i.issuer, i.module, users_line(live, i.stack).text.strip()) for i in live.issued}
    assert causes == {
        ("ddp", "", "replicated = torch.nn.parallel.DistributedDataParallel(Net())"),
        ("ddp", "", "loss = compiled(torch.ones(4, 8)).sum()"),
        ("autograd", "", "loss.backward()"),
        ("fsdp", "up", "x = self.up(x).relu()"),
        ("fsdp", "down", "return self.down(x) * RANK"),
        ("fsdp", "up", "loss.backward()"),
        ("fsdp", "down", "loss.backward()"),
        ("graph", "", "dist.all_reduce(loss)"),
        ("code", "", "dist.barrier()"),
    }
    sizes = {"up": (8 * 16 + 16) // 2, "down": (16 * 4 + 4) // 2}
    gathers = [each for each in live.issued if each.module and "gather" in each.operator]
    assert gathers and all(each.inputs == f"float32[{sizes[each.module]}]" for each in gathers)
    (in_graph,) = (each for each in live.issued if each.issuer == "graph")
    assert in_graph.item in (live.collectives[0].kernel, live.collectives[0].node)

    for report in (live, logged):
        assert groups_of(report) == [(0,), (1,)]
        group = report.ranks.groups[1]
        assert "loss.exp() if RANK" in group.divergence.location.text and group.parting is None
        assert [each.operator for each in report.collectives] == ["all_reduce", "wait_tensor"]
        assert report.collectives[0].location.file.endswith("job.py")
        assert "all_reduce" in report.node(report.collectives[0].node).target
    assert not logged.issued and live.world_size == 2


def test_only_the_captures_own_are_listed_and_the_forgotten_are_counted():
    one = torch.ones(1)
    with process_group():
        dist.barrier()
        with jitscope.capture(build=False) as short:
            dist.all_reduce(torch.ones(2, 3, dtype=torch.int64))
        with jitscope.capture(build=False) as long:
            for _ in range(2100):
                dist.broadcast(one, 0)
    (only,) = short.report.issued
    assert (only.number, only.operator, only.inputs) == (1, "all_reduce", "int64[2, 3]")
    numbers = [each.number for each in long.report.issued]
    assert numbers == list(range(numbers[0], 2101))
