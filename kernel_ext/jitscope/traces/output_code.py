"""Finds the kernels and the wrapper in the text of Inductor's output, in Python or C++."""

import functools
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from jitscope.report.graphs import Graph
from jitscope.report.kernels import CodeLine, Kernel, Wrapper
from jitscope.report.record import KernelId, NodeId, StackId
from jitscope.sequences import unique
from jitscope.traces.launches import Launch, LaunchLinker, Provenance

VALUE_STATEMENT = re.compile(
    r"\s*(?:(?:auto|float|double|bool|\w+_t) )?_?tmp\w*(?:\[.*\])?(?:, \w+)* =[^=]"
    r"|\s*(?:\w+_ptr\d+\[.*\] =[^=]|tmp\w*\.store\(|tl\.(?:store|atomic_\w+)\()"
)
"""A kernel's line that loads, computes or stores a value, unlike loops and indices."""

_WHOLE_KERNELS = "Only the whole kernel is linked, because this code was not watched being written."
_DEFINITION = re.compile(r"async_compile\.\w+\((?:'(\w+)'|\[[^\]\n]*\]), (r?)'''")
_CPP_DEFINITION = re.compile(r'^extern "C" +(?:\S+ +)?void +(cpp_\w+)\([^;{]*\)\s*\{', re.MULTILINE)
_PYTHON_LAUNCHER = re.compile(r"^( *)def (\w+)\((?:self, )?\w*args\):\n", re.MULTILINE)
_CPP_LAUNCHER = re.compile(r"^void (?:AOTInductorModel::run_impl|inductor_entry_impl)\(", re.M)
_FRAGMENT = re.compile(r"^(?:#|//)   %(\w+) : .*= call_", re.MULTILINE)
_CALLED = re.compile(r"(?:\w+ = |AOTI_TORCH_ERROR_CODE_CHECK\()?([\w.]+)\(")
_EXTERN = re.compile(
    r"(?:extern_kernels|torch\.ops|aten|inductor_ops|_quantized)\.[\w.]+"
    r"|aoti_torch_(?:cpu|cuda|xpu|mps)_\w+|aoti_torch_proxy_executor_call_function"
)
_NOT_A_LAUNCH = ("benchmark_compiled_module", "torch.ops.inductor._alloc_from_pool")
_ESCAPE = re.compile(r"\\([\\'])")


@dataclass
class _Callee:
    id: KernelId
    name: str
    kind: Literal["cpp", "triton", "extern"]
    source: str
    fragment: Sequence[str] = ()
    """The nodes that a comment lists, for the first place that needed this kernel."""
    nodes: list[NodeId] = field(default_factory=list)
    derived: str = ""
    stacks: set[StackId] = field(default_factory=set)


def read_output_code(
    text: str,
    graph: Graph,
    new_id: Callable[[], int],
    provenance: Provenance | None = None,
    earlier: Sequence[Graph] = (),
) -> tuple[list[Kernel], Wrapper]:
    """`graph` is the post-grad graph, and may be empty. `earlier` are the frame's other graphs.

    Kernels come in the order of their first launch.
    """
    generated = {each.name: each for each in _definitions(text, new_id)}
    lines = _launchers(text)
    callees: dict[int, _Callee] = {}
    launches: dict[int, Launch] = {}
    comments: list[str] = []
    for place, line in enumerate(lines):
        code = line.strip()
        if code.startswith(("#", "//")):
            comments.append(code)
        elif (called := _CALLED.match(code)) and (callee := _callee(called[1], generated, new_id)):
            callee.source = callee.source or code
            callees[place] = callee
            is_extern = callee.kind == "extern"
            launches[place] = Launch(callee.name, is_extern, code, comments, callee.fragment)
            callee.fragment, comments = (), []
    linker = LaunchLinker(graph, earlier, provenance or Provenance(), list(launches.values()))
    wrapper = [CodeLine(line) for line in lines]
    for place, launch in launches.items():
        nodes, derived = linker.nodes_of(launch)
        callees[place].nodes += nodes
        callees[place].stacks |= linker.stacks[launch]
        callees[place].derived = callees[place].derived or derived
        wrapper[place] = CodeLine(lines[place], nodes, callees[place].id)
    ordered = {each.id: each for each in (*callees.values(), *generated.values())}
    return [_kernel(each, graph) for each in ordered.values()], Wrapper(graph.id, tuple(wrapper))


def _definitions(text: str, new_id: Callable[[], int]) -> Iterator[_Callee]:
    end = 0
    while found := _DEFINITION.search(text, end):
        before = text[end : found.start()]
        end = text.find("'''", found.end())
        end = len(text) if end < 0 else end
        source = text[found.end() : end]
        source = textwrap.dedent(source) if source.startswith("\n ") else source
        source = source if found[2] else _ESCAPE.sub(r"\1", source)
        name = before.rpartition("\n")[2].strip().removesuffix(" =") or found[1]
        if name and ("@triton." in source or 'extern "C"' in source):
            kind: Literal["cpp", "triton"] = "triton" if "@triton." in source else "cpp"
            yield _Callee(KernelId(new_id()), name, kind, source, _FRAGMENT.findall(before))
    end = 0 if _CPP_LAUNCHER.search(text) else len(text)
    while found := _CPP_DEFINITION.search(text, end):
        end = _end_of_function(text, found.end())
        yield _Callee(KernelId(new_id()), found[1], "cpp", text[found.start() : end])


def _end_of_function(text: str, start: int) -> int:
    end = text.find("\n}", start)
    return len(text) if end < 0 else end + 2


def _launchers(text: str) -> list[str]:
    """The functions that launch kernels, without the imports and the benchmark around them."""
    if found := _CPP_LAUNCHER.search(text):
        return text[found.start() : _end_of_function(text, found.end())].split("\n")
    functions, end = [], 0
    while found := _PYTHON_LAUNCHER.search(text, end):
        dedented = re.compile(rf"^(?!{found[1]} ).", re.MULTILINE).search(text, found.end())
        end = dedented.start() if dedented else len(text)
        if found[2] not in _NOT_A_LAUNCH:
            functions.append(textwrap.dedent(text[found.start() : end]).strip("\n"))
    return "\n\n".join(functions or [text]).split("\n")


def _callee(name: str, generated: dict[str, _Callee], new_id: Callable[[], int]) -> _Callee | None:
    if known := generated.get(name.removesuffix(".run").removeprefix("call_")):
        return known
    if _EXTERN.fullmatch(name) and name not in _NOT_A_LAUNCH:
        return _Callee(KernelId(new_id()), name, "extern", "")
    return None


def _kernel(callee: _Callee, graph: Graph) -> Kernel:
    nodes = tuple(sorted(unique(callee.nodes)))
    texts = callee.source.strip("\n").split("\n")
    lines = (CodeLine(callee.source, nodes),) if callee.kind == "extern" else (*map(_line, texts),)
    where = graph.phase, graph.target, graph.id
    kernel = Kernel(callee.id, callee.name, callee.kind, *where, lines, nodes)
    return replace(kernel, derived=callee.derived, stacks=tuple(sorted(callee.stacks)))


@functools.lru_cache(maxsize=2**15)
def _line(text: str) -> CodeLine:
    """Kernels repeat their lines a great deal, and then share one record."""
    return CodeLine(text, unlinked=_WHOLE_KERNELS * bool(VALUE_STATEMENT.match(text)))
