"""Reads a binary's instructions and their lines, with GNU `objdump` and `addr2line`."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

_FUNCTION = re.compile(r"([0-9a-f]+) <(.+)>:")
_INSTRUCTION = re.compile(r" *([0-9a-f]+):\t(.+)")
_REFERENCE = re.compile(r"(?P<comment># )?(?<!\w)(?P<address>[0-9a-f]+) <(?P<name>.+)>$")
_PADDING = re.compile(r"(?:data16 |cs )*nop|xchg +ax,ax|int3")
_PLACE = re.compile(r"(.*):(\d+)(?: \(discriminator \d+\))?")


class AssemblyError(Exception):
    """Why a kernel has no assembly, in words for the user."""


@dataclass(frozen=True, slots=True)
class Instruction:
    """`target` is the address that it names, and `symbol` what `objdump` calls that.

    `text` lacks that operand if it is a jump's or a call's, and has `[rip+…]` if it is data.
    """

    address: int
    text: str
    target: int | None = None
    symbol: str = ""


@dataclass
class Function:
    name: str
    address: int
    instructions: list[Instruction] = field(default_factory=list)


def why_unavailable() -> str:
    """Empty if assembly can be read here."""
    system, machine = platform.system(), platform.machine()
    if (system, machine) != ("Linux", "x86_64"):
        return f"Assembly is read only on x86-64 Linux, and this is {system} on {machine}."
    if missing := [f"`{tool}`" for tool in ("objdump", "addr2line") if not shutil.which(tool)]:
        return f"Assembly needs {' and '.join(missing)}. Install the package `binutils`."
    return ""


def functions(binary: Path) -> list[Function]:
    """Demangled, in Intel's syntax, and without the padding that aligns them."""
    flags = "--disassemble --demangle --wide --no-show-raw-insn --section=.text -Mintel"
    found: list[Function] = []
    for line in _run("objdump", *flags.split(), str(binary)):
        if start := _FUNCTION.fullmatch(line):
            found.append(Function(start[2], int(start[1], 16)))
        elif found and (parts := _INSTRUCTION.fullmatch(line)) and not _PADDING.match(parts[2]):
            address, text = int(parts[1], 16), parts[2].strip()
            if to := _REFERENCE.search(text):
                bare = text[: to.start()].rstrip()
                instruction = Instruction(address, bare, int(to["address"], 16), to["name"])
            else:
                instruction = Instruction(address, text)
            found[-1].instructions.append(instruction)
    return found


def lines_at(binary: Path, addresses: Sequence[int]) -> dict[int, list[int]]:
    """For each address, its lines in the compiled file, from the innermost inlined call outward."""
    request = "".join(f"{address:x}\n" for address in addresses)
    own_file = f"{binary.stem}.cpp"
    found: dict[int, list[int]] = {}
    lines: list[int] = []
    for line in _run("addr2line", "-ais", "-e", str(binary), given=request):
        if line.startswith("0x"):
            lines = found[int(line, 16)] = []
        elif (place := _PLACE.fullmatch(line)) and place[1] == own_file:
            lines.append(int(place[2]))
    return found


def _run(tool: str, *arguments: str, given: str = "") -> list[str]:
    try:
        done = subprocess.run(
            [tool, *arguments],
            input=given,
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | {"LC_ALL": "C"},
        )
    except OSError as failure:
        raise AssemblyError(f"`{tool}` could not be started: {failure.strerror}.") from None
    if done.returncode:
        raise AssemblyError(f"`{tool}` failed, with status {done.returncode}.")
    return done.stdout.splitlines()
