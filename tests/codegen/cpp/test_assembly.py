"""The assembly of C++ kernels, held to the binary that plain torch runs."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace
from support.assembly import (
    arguments,
    check_against_plain_torch,
    expressions,
    instructions,
    loaded_binaries,
    named,
    rooted,
)

import jitscope
from jitscope.codegen.cpp import binutils, sources

pytestmark = [
    pytest.mark.skipif(bool(binutils.why_unavailable()), reason="assembly cannot be read here"),
    pytest.mark.usefixtures("two_threads"),
]


@pytest.fixture
def two_threads():
    with torch._inductor.config.patch({"cpp.threads": 2}):
        yield


def explored(function=rooted, *given, **options):
    run = jitscope.capture(**{"build": False, **options})
    return run.explore(function, *(given or arguments()))


@functools.cache
def lowered():
    return explored(asm=True)


def lines_of(kernel, cycle):
    return [line for first, last in cycle.spans for line in kernel.stages["asm"][first : last + 1]]


def test_the_instructions_are_those_of_the_binary_that_plain_torch_runs():
    check_against_plain_torch()


@pytest.mark.on_demand
@pytest.mark.skipif(not shutil.which("clang++"), reason="clang is not installed")
def test_so_are_those_of_clang():
    """Torch settles on one compiler for each process."""
    code = (
        "from support.assembly import *\n"
        "torch._inductor.config.cpp.threads = 2\n"
        "kernel = check_against_plain_torch()\n"
        "assert kernel.build.compiler.startswith('clang'), kernel.build\n"
        "roots = named(kernel, 'vsqrtps')\n"
        "assert roots and all('sqrt' in kernel.lines[line.source].text for line in roots)\n"
        "(hot,) = (loop for loop in kernel.loops if loop.is_hot)\n"
        "assert any(cycle.source == hot.line for cycle in kernel.listings[0].loops)\n"
    )
    path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    environment = os.environ | {"CXX": "clang++", "PYTHONPATH": path}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_an_instruction_leads_to_its_statement_and_its_expression():
    report = lowered()
    (kernel,) = report.kernels
    assert named(kernel, "vsqrtps")
    for line in named(kernel, "vsqrtps"):
        assert ".sqrt()" in kernel.lines[line.source].text
        assert expressions(report, line) == {"a.sqrt()"}
    linked = [line for line in instructions(kernel) if line.source is not None]
    assert len(linked) > 0.9 * len(instructions(kernel))


def test_a_listing_has_no_directive_mangled_name_path_or_dangling_jump():
    (kernel,) = lowered().kernels
    text = "\n".join(line.text for line in kernel.stages["asm"])
    assert not re.search(r"\b_Z\w+|/|^\s+\.|@|nop", text, re.MULTILINE)
    labels = set(re.findall(r"(?m)^(\S+):$", text))
    assert set(re.findall(r"(?m)^\s+j\w+ +(\.L\d+)$", text)) <= labels


def test_the_hot_cycle_holds_the_work_and_a_jump_back_but_not_the_tail():
    (kernel,) = lowered().kernels
    (hot,) = (loop for loop in kernel.loops if loop.is_hot)
    (cycle,) = (each for each in kernel.listings[0].loops if each.source == hot.line)
    inside = lines_of(kernel, cycle)
    mnemonics = [line.text.split()[0] for line in inside]
    assert "vsqrtps" in mnemonics and "vmaskmovps" not in mnemonics
    assert any(each.startswith("j") for each in mnemonics) and not cycle.is_unrolled
    assert {each.source for each in kernel.listings[0].loops} >= {kernel.loops[0].line}


def test_only_a_loop_whose_trips_are_all_written_out_is_called_unrolled():
    def short_and_long(a):
        return a.sqrt().sum(-1), torch.zeros(4096 * 8)

    (kernel,) = explored(short_and_long, torch.rand(40, 32), asm=True).kernels
    (cycle,) = (each for each in kernel.listings[0].loops if each.is_unrolled)
    (loop,) = (each for each in kernel.loops if each.line == cycle.source)
    roots = [line for line in lines_of(kernel, cycle) if "vsqrtps" in line.text]
    assert len(roots) == loop.elements // loop.step


def test_lowering_later_gives_the_same_and_loads_nothing():
    report, before = explored(), loaded_binaries()
    assert not report.kernels[0].stages and not any(
        f.kind == "scalar_loop" for f in report.findings
    )
    with torch._inductor.config.patch({"cpp.enable_floating_point_contract_flag": "fast"}):
        (kernel,) = report.lower().kernels
    (at_once,) = lowered().kernels
    assert [(each.text, each.source) for each in kernel.stages["asm"]] == [
        (each.text, each.source) for each in at_once.stages["asm"]
    ]
    assert loaded_binaries() == before


def test_a_saved_and_redacted_report_keeps_its_assembly(tmp_path):
    lowered().save(tmp_path / "report.json", redact=True)
    (kernel,) = jitscope.load(tmp_path / "report.json").kernels
    assert (kernel.listings, kernel.loops) == (
        lowered().kernels[0].listings,
        lowered().kernels[0].loops,
    )


def test_the_text_of_a_report_is_never_compiled(monkeypatch):
    report = explored()
    (kernel,) = report.kernels
    lines = tuple(replace(line, text="#error from the file") for line in kernel.lines)
    (forged,) = replace(report, kernels=(replace(kernel, lines=lines),)).lower().kernels
    assert named(forged, "vsqrtps")
    monkeypatch.setattr(sources, "_sources", {})
    with pytest.raises(jitscope.GpuError, match=r"another process.*--asm"):
        report.lower()


def test_a_kernel_that_is_launched_twice_leads_to_both_places():
    def twice(a, weight):
        first = (a @ weight).sqrt()
        return (first @ weight).sqrt() @ weight

    report = explored(twice, torch.rand(64, 64), torch.rand(64, 64), asm=True)
    (kernel,) = (each for each in report.kernels if each.kind == "cpp")
    found = expressions(report, named(kernel, "vsqrtps")[0])
    assert found == {"(a @ weight).sqrt()", "(first @ weight).sqrt()"}
    with pytest.raises(ValueError, match="library"):
        report.lower(next(each for each in report.kernels if each.kind == "extern"))


def gap_of(report):
    (gap,) = report.gaps
    assert all(not kernel.stages and kernel.build.error == gap.reason for kernel in report.kernels)
    assert any(gap.reason in finding.text for finding in report.findings)
    return gap.reason


@pytest.mark.parametrize("tool", ["objdump", "addr2line"])
def test_a_missing_tool_is_a_gap(monkeypatch, tool):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **k: None if name == tool else which(name, **k)
    )
    assert re.search(f"`{tool}`.*binutils", gap_of(explored(asm=True)))


def test_a_missing_compiler_is_a_gap():
    with torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",)}):
        assert "No C++ compiler" in gap_of(explored(asm=True))


def test_another_kind_of_machine_is_a_gap(monkeypatch):
    report = explored()
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert "aarch64" in report.lower().kernels[0].build.error


def test_a_cpp_wrapper_is_a_gap():
    assert "cpp_wrapper" in gap_of(explored(asm=True, options={"cpp_wrapper": True}))


def test_another_instruction_set_gets_its_own_tiling_and_is_never_loaded(needs_triton):
    before = loaded_binaries()
    other = "avx2" if lowered().kernels[0].build.isa == "AVX-512" else "avx512"
    report = explored(asm=True, target=other)
    assert not report.gaps and loaded_binaries() == before
    by_isa = {kernel.build.isa: kernel for kernel in report.kernels}
    for isa, register, lanes in (("AVX2", "ymm", 8), ("AVX-512", "zmm", 16)):
        kernel = by_isa[isa]
        (hot,) = (loop for loop in kernel.loops if loop.is_hot)
        assert hot.width == lanes and f"({lanes}L)" in kernel.lines[hot.line].text
        root = named(kernel, "vsqrtps")[0]
        assert register in root.text and expressions(report, root) == {"a.sqrt()"}
    assert not any("zmm" in line.text for line in instructions(by_isa["AVX2"]))
    assert any(each.kind == "absent_cpu" for each in report.findings)

    again = explored().recompile(target=other)
    (later,) = (each for each in again.lower().kernels if each.target == other)
    (early,) = (each for each in report.kernels if each.target == other)
    assert [line.text for line in later.stages["asm"]] == [x.text for x in early.stages["asm"]]
    with pytest.raises(jitscope.GpuError, match="never run"):
        again.recompile(target=other, mode="max-autotune")


@pytest.mark.on_demand
def test_a_gemm_template_has_assembly_but_no_hot_loop():
    model = torch.nn.Sequential(torch.nn.Linear(64, 96), torch.nn.ReLU()).eval()
    settings = {"freezing": True, "max_autotune_gemm_backends": "CPP"}
    with torch.no_grad(), torch._inductor.config.patch(settings):
        report = explored(model, torch.rand(48, 64), asm=True, build=True, mode="max-autotune")
    (kernel,) = (k for k in report.kernels if any(loop.kind == "template" for loop in k.loops))
    products = [line for line in instructions(kernel) if "vfmadd" in line.text]
    assert products and all("fmadd" in kernel.lines[line.source].text for line in products)
    assert not any(loop.is_hot or loop.runs for loop in kernel.loops)
