"""Origins for an exported graph's nodes from `stack_trace`, where their tracing was not seen."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from jitscope.probes.exporting.places import is_models_file
from jitscope.probes.graphs.derived_origins import Origins
from jitscope.probes.graphs.origins import Origin
from jitscope.probes.graphs.snapshot import subgraph_modules
from jitscope.probes.sources import Sources
from jitscope.report.graphs import Link

MAX_LINE = 1_000_000
"""A loaded program may say anything."""

_ENTRY = re.compile(r'^ *File "(.+)", line (\d{1,9}), in (.+)(?:\n {4}(.*))?', re.MULTILINE)
_TORCH_ELSEWHERE = re.compile(r"(^|-packages[/\\])torch[/\\](?!(ao[/\\])?nn[/\\].*modules[/\\])")


def all_nodes(module: Any) -> Iterator[Any]:
    yield from module.graph.nodes
    for part in subgraph_modules(module).values():
        yield from all_nodes(part)


def fill_origins(sources: Sources, origins: Origins, module: Any) -> None:
    """A file that disagrees with the lines that the traces quote is not shown."""
    unseen = [n for n in all_nodes(module) if n not in origins and n.op != "placeholder"]
    traces = {node: _entries(node.meta.get("stack_trace") or "") for node in unseen}
    quoted: dict[str, dict[int, str]] = defaultdict(dict)
    for entries in traces.values():
        for file, line, _, text in entries:
            quoted[file][line] = text
    names = {file: sources.add_quoted(file, lines) for file, lines in quoted.items()}
    for node, entries in traces.items():
        places = (sources.location(names[file], line, name) for file, line, name, _ in entries)
        if (stack := sources.stack(places)) is not None:
            origins[node] = Origin((stack,), (Link("stack_trace", ()),))


def _entries(trace: str) -> list[tuple[str, int, str, str]]:
    return [
        (file, int(line), name, text.strip())
        for file, line, name, text in _ENTRY.findall(trace)
        if is_models_file(file) and not _TORCH_ELSEWHERE.search(file) and int(line) <= MAX_LINE
    ]
