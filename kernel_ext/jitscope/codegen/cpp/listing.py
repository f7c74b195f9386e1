"""Makes a kernel's listing from its binary: the functions that it runs, with labels and lines."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from jitscope.codegen.cpp import binutils, flow
from jitscope.codegen.cpp.binutils import AssemblyError, Function, Instruction
from jitscope.codegen.cpp.building import Binary
from jitscope.report.kernels import CodeLine, Kernel, Listing
from jitscope.sequences import unique

STAGE = "asm"

_FORMATS_AN_ERROR = re.compile(
    r"(\S+ )?(c10::detail::_str|std::(__cxx11::)?(basic_string|to_string))|__clang_call_terminate"
)
_MNEMONIC = re.compile(r"((?:(?:lock|rep\w*|notrack|bnd|data16|rex\.\w+|\{\w+\}) +)*\S+) *(.*)")
_RELATIVE = re.compile(r"rip[+-]0x[0-9a-f]+")
_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]")
_MNEMONIC_WIDTH = 11


def listing_of(kernel: Kernel, binary: Binary) -> Listing:
    everything = binutils.functions(binary.path)
    shown = _reached(everything)
    sources = _sources(kernel, binary, shown)
    labels = _labels(shown, everything)
    lines: list[CodeLine] = []
    rows: dict[int, int] = {}
    for function in shown:
        callers = _calling_lines(function, shown, sources)
        if len(callers) == 1:
            sources |= dict.fromkeys((each.address for each in function.instructions), callers[0])
        served = unique(node for line in callers for node in kernel.lines[line].nodes)
        for instruction in function.instructions:
            if instruction.address in labels:
                lines.append(CodeLine(f"{labels[instruction.address]}:"))
            rows[instruction.address] = len(lines)
            source = sources[instruction.address]
            nodes = served if source is None else kernel.lines[source].nodes
            lines.append(CodeLine(_text(instruction, labels), nodes, source=source))
    return Listing(STAGE, tuple(lines), flow.machine_loops(kernel, shown, sources, rows))


def _callee(instruction: Instruction) -> str:
    return re.sub(r"(@plt|\+0x[0-9a-f]+)$", "", instruction.symbol)


def _reached(functions: Sequence[Function]) -> list[Function]:
    """The kernel, and what it names: the bodies that OpenMP outlined, and helpers not inlined."""
    named = {each.name: each for each in functions if not _FORMATS_AN_ERROR.match(each.name)}
    if "kernel" not in named:
        raise AssemblyError("`objdump` shows no function `kernel` in the binary.")
    reached = {"kernel": named["kernel"]}
    pending = [named["kernel"]]
    for function in pending:
        for instruction in function.instructions:
            callee = named.get(_callee(instruction))
            is_data = "rip" in instruction.text and instruction.symbol != _callee(instruction)
            if callee and not is_data and callee.name not in reached:
                reached[callee.name] = callee
                pending.append(callee)
    return sorted(reached.values(), key=flow.is_cold)


def _sources(kernel: Kernel, binary: Binary, shown: Sequence[Function]) -> dict[int, int | None]:
    addresses = [each.address for function in shown for each in function.instructions]
    found = binutils.lines_at(binary.path, addresses)
    sources: dict[int, int | None] = {}
    for address in addresses:
        places = (line - binary.first_line for line in found.get(address, ()))
        own = [place for place in places if 0 <= place < len(kernel.lines)]
        linked = [place for place in own if kernel.lines[place].nodes]
        sources[address] = next(iter(linked or own), None)
    if all(source is None for source in sources.values()):
        raise AssemblyError("`addr2line` found no lines in the binary. It may be too old.")
    return sources


def _calling_lines(
    function: Function, shown: Sequence[Function], sources: Mapping[int, int | None]
) -> tuple[int, ...]:
    """For a header's function that was not inlined, and so has no line of the kernel itself."""
    if any(sources[each.address] is not None for each in function.instructions):
        return ()
    others = (each for other in shown if other is not function for each in other.instructions)
    lines = unique(sources[each.address] for each in others if _callee(each) == function.name)
    known = tuple(line for line in lines if line is not None)
    return known if len(known) == len(lines) else ()


def _labels(shown: Sequence[Function], everything: Sequence[Function]) -> dict[int, str]:
    """For each address that is named: a function's name, `.L3` for code, or `.LC3` for data."""
    code = flow.landings(shown)
    starts = {function.address for function in everything}
    labels = {code[function.address]: name for function, name in _titles(shown)}
    named = [each for function in shown for each in function.instructions if each.target]
    targets = {code[each.target] for each in named if each.target in code} - labels.keys()
    labels |= {address: f".L{number}" for number, address in enumerate(sorted(targets), 1)}
    labels |= {each.target: labels[code[each.target]] for each in named if each.target in code}
    # A helper that another library could replace is called through a stub.
    own = {function.name: labels[code[function.address]] for function in shown}
    stubs = (each for each in named if each.symbol.endswith("@plt") and _callee(each) in own)
    labels |= {each.target: own[_callee(each)] for each in stubs if each.target}
    unnamed = (each for each in named if "rip" in each.text and each.target not in starts)
    data = {each.target: None for each in unnamed if re.search(r"[+-]0x", each.symbol)}
    return {to: f".LC{number}" for number, to in enumerate(data) if to} | labels


def _titles(shown: Sequence[Function]) -> Iterator[tuple[Function, str]]:
    """Functions that differ only in their types are numbered."""
    seen: Counter[str] = Counter()
    for function in shown:
        name = _short(function.name)
        seen[name] += 1
        yield function, name if seen[name] == 1 else f"{name}.{seen[name]}"


def _short(name: str) -> str:
    """Without the types, which run to hundreds of characters."""
    name = name.removesuffix("@plt").partition("@")[0].replace("(anonymous namespace)::", "")
    clones = "".join(re.findall(r"\[clone (\.cold)", name))
    name = name.replace("operator()", "operator\0")
    if re.search(r"operator ?[^\0]", name):
        return _without_arguments(name).replace("\0", "()")
    while (shorter := _BRACKETS.sub("", name)) != name:
        name = shorter
    words = [word for word in name.replace(" const::", "::").split() if word != "const"]
    return words[-1].replace("\0", "()") + clones if words else name


def _without_arguments(name: str) -> str:
    """An operator's name may hold brackets that close nothing."""
    found = re.search(r"operator ?(?:\w+|[^\w(<]+|<<?=?)(?:\[\])?", name)
    return found[0] if found else name


def _text(instruction: Instruction, labels: Mapping[int, str]) -> str:
    parts = _MNEMONIC.fullmatch(instruction.text)
    mnemonic, operands = parts.groups() if parts else (instruction.text, "")
    operands = re.sub(r"\w+ (PTR|BCST)", lambda size: size[0].lower(), operands).replace(",", ", ")
    if instruction.target is not None:
        name = labels.get(instruction.target) or _short(instruction.symbol)
        operands = _RELATIVE.sub(lambda _: f"rip+{name}", operands) if operands else name
    return f"  {' '.join(mnemonic.split()):{_MNEMONIC_WIDTH}} {operands}".rstrip()
