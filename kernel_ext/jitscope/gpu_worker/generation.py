"""Runs Inductor on a transported graph, under the same probes as in the notebook."""

import contextlib
import pickle
import traceback
from collections.abc import Iterator

import torch
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._inductor import compile_fx

from jitscope.codegen.client import GpuError
from jitscope.codegen.cpp import sources
from jitscope.codegen.devices import CPU, Device
from jitscope.codegen.transport.programs import Program
from jitscope.gpu_worker import constants, dtypes, fake_cpu
from jitscope.gpu_worker.choices import untimed
from jitscope.gpu_worker.errors import explain
from jitscope.gpu_worker.rebuild import Rebuilt
from jitscope.probes.graphs.snapshot import continuing
from jitscope.probes.recorder import Recorder, Settings
from jitscope.report.data import ReportData
from jitscope.report.graphs import Graph
from jitscope.session.lifecycle import Session
from jitscope.session.probe_list import AFTER_DYNAMO

Answer = tuple[ReportData, str, sources.Sources]
"""Every stage that was reached, the error that ended the compile if any, and the C++ to build."""


def generate(device: Device, packed: bytes, dynamo: Graph, first_id: int) -> Answer:
    return compile_program(device, pickle.loads(packed), dynamo, first_id, backward=True)


def compile_program(
    device: Device, program: Program, dynamo: Graph, first_id: int, backward: bool
) -> Answer:
    settings = Settings(build=False, backward=backward, target=device.name, first_id=first_id)
    if device.is_cpu:
        _keep_on_cpu(device, program)
    else:
        program.inductor_options = untimed(program.inductor_options)
        program.autocast = program.gpu_autocast or program.autocast
        if program.key:
            with _state_of(program, "cuda"):
                dtypes.follow_autocast(program)
    with _state_of(program, "cpu" if device.is_cpu else "cuda"):
        try:
            report, failure = _compile(program, settings, dynamo, constant_floats=False)
        except TensorifyScalarRestartAnalysis:
            report, failure = _compile(program, settings, dynamo, constant_floats=True)
    return report, failure, sources.handed_over(report.kernels, device)


def _keep_on_cpu(device: Device, program: Program) -> None:
    if program.on_gpu:
        raise GpuError("A graph that was traced on a GPU cannot be compiled for the CPU.")
    if device != CPU:
        fake_cpu.check(program.inductor_options)
    torch.set_num_threads(program.threads)
    program.on_gpu = True  # Which leaves every tensor on the device where it is.


def _compile(
    program: Program, settings: Settings, dynamo: Graph, constant_floats: bool
) -> tuple[ReportData, str]:
    rebuilt = Rebuilt(program, constant_floats)
    recorder = Recorder(settings)
    session, failure = Session(recorder, AFTER_DYNAMO), ""
    session.start()
    try:
        with (
            torch._guards.tracing(torch._guards.TracingContext(rebuilt.fake_mode)),
            continuing(recorder, rebuilt.module, dynamo),
            constants.lone_constants_filled(),
        ):
            options = program.inductor_options
            compile_fx.compile_fx(rebuilt.module, rebuilt.inputs, config_patches=options)
    except Exception as error:
        if isinstance(error, TensorifyScalarRestartAnalysis) and not constant_floats:
            raise
        traceback.print_exc()
        failure = explain(error)
    finally:
        report = session.stop()
    return report, failure


@contextlib.contextmanager
def _state_of(program: Program, device: str) -> Iterator[None]:
    torch.backends.cuda.matmul.fp32_precision = program.matmul_precision
    for name, enabled in program.attention_backends.items():
        getattr(torch.backends.cuda, f"enable_{name}_sdp")(enabled)
    torch.use_deterministic_algorithms(program.deterministic)
    torch.set_default_dtype(program.default_dtype)
    try:
        with (
            torch.set_grad_enabled(program.grad_enabled),
            torch.autocast(device, program.autocast, enabled=program.autocast is not None),
            torch._functorch.config.patch(program.autograd_options),
        ):
            yield
    finally:
        torch.set_default_dtype(torch.float32)
        torch._dynamo.symbolic_convert.TensorifyState.clear()
