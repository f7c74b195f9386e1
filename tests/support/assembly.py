"""A small program with a vector loop, and an account of a binary that does not come from us."""

import re
import subprocess
import sys
from pathlib import Path

import torch

import jitscope


def rooted(a, b):
    root = a.sqrt()
    return (root * b).sum(-1)


def arguments():
    return torch.rand(96, 1003), torch.rand(1003)


def instructions(kernel):
    return [line for line in kernel.stages["asm"] if not line.text.endswith(":")]


def named(kernel, mnemonic):
    return [line for line in instructions(kernel) if line.text.split()[0] == mnemonic]


def expressions(report, line):
    places = report.sources(line)
    return {at.text[at.span.column : at.span.end_column] for at in places if at.span}


def loaded_binaries():
    modules = (module for name, module in list(sys.modules.items()) if name.endswith(".kernel"))
    files = (getattr(module, "__file__", None) or "" for module in modules)
    return {Path(file) for file in files if file.endswith(".main.so")}


def essence(text):
    """The mnemonic, the registers and the constants, which no way of writing changes."""
    mnemonic, _, operands = text.strip().partition(" ")
    if mnemonic.startswith(("j", "call")):
        return (mnemonic,)
    operands = re.sub(r"rip\+.*?\]|#.*", "", operands).lower()
    return (mnemonic, *re.findall(r"\w+", operands))


def disassembled(binary, function):
    command = ["objdump", f"--disassemble={function}", "-Mintel", "--no-show-raw-insn", binary]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    texts = re.findall(r"(?m)^ +[0-9a-f]+:\t(.+)", said)
    return [essence(text) for text in texts if not re.search(r"\bnop|xchg +ax,ax", text)]


def by_function(kernel):
    found = {}
    for line in kernel.stages["asm"]:
        if line.text.startswith(" "):
            found[next(reversed(found))].append(essence(line.text))
        elif not re.fullmatch(r"\.L\d+:", line.text):
            found[line.text[:-1]] = []
    return found


def check_against_plain_torch():
    """The listing of a kernel that was not built is the binary that plain torch loads and runs."""
    (kernel,) = jitscope.capture(build=False, asm=True).explore(rooted, *arguments()).kernels
    torch.compiler.reset()
    before = loaded_binaries()
    torch.compile(rooted)(*arguments())
    (binary,) = loaded_binaries() - before
    functions = by_function(kernel)
    assert "kernel" in functions and any("omp" in name for name in functions)
    for name, listed in functions.items():
        assert listed == disassembled(binary, name), name
    return kernel
