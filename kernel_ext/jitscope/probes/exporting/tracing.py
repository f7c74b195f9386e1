"""What is gathered while one call of `torch.export` traces."""

import contextlib
import re
import types
from collections.abc import Iterator
from typing import Any

import torch

from jitscope.hooks import patching
from jitscope.hooks.tracebacks import entries_of, with_causes
from jitscope.probes import stacks
from jitscope.probes.dynamo.symbol_trace import SymbolLog, SymbolTrace
from jitscope.probes.exporting.inputs import Inputs
from jitscope.probes.exporting.places import ENTRY, Places, is_models_file
from jitscope.probes.exporting.stack_traces import all_nodes
from jitscope.probes.graphs import describe
from jitscope.probes.graphs.lineage import Lineage
from jitscope.probes.graphs.origins import Origin
from jitscope.probes.recorder import Recorder
from jitscope.report.record import FrameId
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Location

_DYNAMOS_PREFIX = re.compile(r"^L_(_self_+export_root_)?")


class Tracing:
    def __init__(self, recorder: Recorder, inputs: Inputs, *, strict: bool) -> None:
        self._recorder = recorder
        self._origins = recorder.shared(Lineage).origins
        self._places = recorder.shared(Places)
        self.inputs = inputs
        self._strict = strict
        self._nodes: list[Any] = []
        self._traces: list[SymbolTrace] = []
        self._dynamo_graph: Any = None
        self._dynamo_environment: Any = None
        self._tracer: Any = None
        """The outermost one that makes ATen operators."""

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        position, symbols = self._recorder.position, self._recorder.shared(SymbolLog).exporting
        position.exporting, symbols.trace_of = True, self._trace_of
        try:
            with _hooks_unmentioned():
                yield
        finally:
            position.exporting, symbols.trace_of = False, None

    def node_made(self, node: Any, tracer: Any) -> None:
        from torch.fx.experimental.proxy_tensor import PythonKeyTracer

        if isinstance(tracer, PythonKeyTracer):
            self._tracer = self._tracer or tracer
        elif self._strict and not self._tracer and getattr(tracer, "parent", True) is None:
            self._dynamo_graph = node.graph  # The last, if Dynamo starts again.
            self._dynamo_environment = tracer.output_graph.shape_env
        if node.op not in ("placeholder", "output") and (stack := self._places.current()):
            self._origins[node] = Origin((stack,))
            self._nodes.append(node)

    def carry_origins_to(self, module: Any) -> None:
        """Passes, such as the one for `no_grad`, make new nodes with the old ones' metadata.

        Each traced node has a `stack_trace` string of its own, so that object tells which it was.
        """
        traces = ((node.meta.get("stack_trace"), node) for node in reversed(self._nodes))
        known = {id(trace): self._origins[node] for trace, node in traces if trace}
        for node in all_nodes(module):
            if node not in self._origins and (same := known.get(id(node.meta.get("stack_trace")))):
                self._origins[node] = same

    def graph_so_far(self) -> tuple[Any, dict[str, Any]] | None:
        """After a failure: the graph, and its subgraphs by name."""
        if self._tracer and not self._strict:
            return self._tracer.graph, dict(self._tracer.root.named_children())
        return (self._dynamo_graph, {}) if self._dynamo_graph else None

    def labels_so_far(self, graph: Any, module: Any) -> dict[Any, str]:
        """Torch gives inputs their names last of all."""
        tensors = (
            *module.named_parameters(remove_duplicate=False),
            *module.named_buffers(remove_duplicate=False),
        )
        held, given = [path for path, _ in tensors], self.inputs.names
        if not self._strict:
            placeholders = graph.find_nodes(op="placeholder")
            fits = len(placeholders) == len(held) + len(given)
            return dict(zip(placeholders, (*held, *given), strict=True)) if fits else {}
        names = {f"flat_args_{place}": name for place, name in enumerate(given)}
        names |= {path.replace(".", "_"): path for path in held}
        inputs = (node for node in graph.nodes if node.op in ("placeholder", "get_attr"))
        found = (
            (node, names.get(_DYNAMOS_PREFIX.sub("", node.target).rstrip("_"))) for node in inputs
        )
        return {node: name for node, name in found if name}

    def symbols(self, frame: FrameId) -> list[SizeSymbol]:
        environment = self._dynamo_environment or self._environment()
        if environment is None:
            return []
        trace = self._trace_of(environment)
        return list(trace.symbols(self._recorder, frame, self.inputs.subject_of))

    def stack_of(self, error: BaseException) -> tuple[Location, ...]:
        """The model's calls that were open when it was raised, in Python and then in Dynamo."""
        found = (tuple(self._models_frames(each.__traceback__)) for each in with_causes(error))
        python = next(filter(None, found), ())
        traced = next((e for e in with_causes(error) if getattr(e, "real_stack", None)), None)
        if traced is None:
            return python
        inner = stacks.stack_of_error(self._recorder.sources, traced)
        return inner if self._strict else (*python, *inner)

    def _models_frames(self, traceback: types.TracebackType | None) -> Iterator[Location]:
        entries = list(entries_of(traceback))
        names = [entry.tb_frame.f_code.co_name for entry in entries]
        for entry in entries[names.index(ENTRY) if ENTRY in names else 0 :]:
            if is_models_file(entry.tb_frame.f_code.co_filename):
                yield self._places.of_instruction(entry.tb_frame.f_code, entry.tb_lasti)

    def _environment(self) -> Any:
        inputs = self._tracer.graph.find_nodes(op="placeholder") if self._tracer else ()
        for example in map(describe.example_value, inputs):
            if isinstance(example, torch.SymInt):
                return example.node.shape_env
            if mode := getattr(example, "fake_mode", None):
                return mode.shape_env
        return self._traces[0].environment if self._traces else None

    def _trace_of(self, environment: Any) -> SymbolTrace:
        for trace in self._traces:
            if trace.environment is environment:
                return trace
        self._traces.append(SymbolTrace(environment, lambda: (self._places.current(), False)))
        return self._traces[-1]


@contextlib.contextmanager
def _hooks_unmentioned() -> Iterator[None]:
    """Torch's errors blame the innermost frame that is not its own, which would be a hook's."""
    from torch.fx.experimental.symbolic_shapes import uninteresting_files

    skipped = uninteresting_files()
    added = {patching.__file__} - skipped
    skipped |= added
    try:
        yield
    finally:
        skipped -= added
