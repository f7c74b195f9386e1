"""The frames of exported programs, while their steps are still being taken."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from typing import Any

from msgspec.structs import replace

from jitscope.hooks import user_code
from jitscope.probes import stacks
from jitscope.probes.dynamo.frames import MAX_REASON
from jitscope.probes.dynamo.symbol_trace import SymbolLog
from jitscope.probes.exporting import signatures, stack_traces
from jitscope.probes.exporting.places import Places
from jitscope.probes.graphs.derived_origins import Origins
from jitscope.probes.graphs.lineage import Compilation, Lineage
from jitscope.probes.graphs.origins import Origin, derive
from jitscope.probes.graphs.snapshot import Snapshot, subgraph_modules
from jitscope.probes.recorder import Recorder
from jitscope.report.exports import Export, ExportStep
from jitscope.report.frames import Frame
from jitscope.report.graphs import Graph, Stage
from jitscope.report.privacy import without_home
from jitscope.report.record import FrameId, NodeId

_ORDER: tuple[ExportStep, ...] = ("export", "run_decompositions", "aot_inductor")
_TITLES = {"export": "", "run_decompositions": "run_decompositions", "aot_inductor": "AOTInductor"}


@dataclass(eq=False)
class Draft:
    frame: Frame
    export: Export
    compilation: Compilation
    graph: Graph | None = None
    """Of the latest program."""
    attributes: dict[str, Origin] = field(default_factory=dict)
    """Its parameters, buffers and constants, by path."""
    inputs: list[Origin | None] = field(default_factory=list)
    """And the inputs that the user gives it."""


class Programs:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._lineage = recorder.shared(Lineage)
        self.drafts: list[Draft] = []
        self._homes: dict[NodeId, tuple[Draft, Graph]] = {}

    def open(self, module: Any, **facts: Any) -> Draft:
        """`module` is None where the model is not at hand. `facts` are fields of the `Export`."""
        sources = self._recorder.sources
        caller = self._recorder.shared(Places).caller()  # So the user's file is the report's first.
        forward = None if module is None else user_code.python_function(module.forward)
        has_source = forward and not forward.__code__.co_filename.startswith("<eval_with_key>")
        frame = Frame(
            FrameId(self._recorder.new_id()),
            "forward",
            "compiled",
            label=f"export {len(self.drafts)}",
            location=stacks.definition(sources, forward.__code__)
            if forward and has_source
            else None,
            owner="" if module is None else type(module).__name__,
            caller=caller,
            exported=True,
        )
        export = Export(frame.id, steps=(), **facts)
        self.drafts.append(Draft(frame, export, self._lineage.new_compilation(frame.id)))
        return self.drafts[-1]

    def draft_for(self, step: ExportStep | None, module: Any, program: Any = None) -> Draft:
        """The frame in which `step` can follow the graph of `module`. None has a stage twice."""
        known = (self._lineage.node_id(node) for node in module.graph.nodes)
        home, graph = next((self._homes[n] for n in known if n in self._homes), (None, None))
        if home and step and graph is home.graph and home.frame.outcome == "compiled":
            done = home.export.steps
            if not done or _ORDER.index(done[-1]) < _ORDER.index(step):
                return home
        if home:
            draft = self.open(None, strict=home.export.strict, continues=home.frame.id)
            draft.frame = replace(draft.frame, owner=home.frame.owner, location=home.frame.location)
        else:
            draft = self.open(None, earlier=True)
            draft.frame = replace(draft.frame, owner=_root_class(module))
        with self.timed(draft, "export", "reading the program"):
            self.show(draft, "export", module, program)
        if draft.graph and draft.export.signatures:
            own = draft.export.signatures[0], draft.graph, draft.frame.id, self._recorder.new_id
            self._recorder.shared(SymbolLog).symbols += signatures.symbols_in(*own)
        return draft

    @contextlib.contextmanager
    def step(self, draft: Draft, step: ExportStep) -> Iterator[None]:
        draft.export = replace(draft.export, steps=(*draft.export.steps, step))
        title = _TITLES[step] or f"{draft.frame.owner}.forward"
        try:
            with self.timed(draft, step, title):
                yield
        except BaseException as error:
            reason = without_home(str(error).strip())[:MAX_REASON] or type(error).__name__
            failure = {"outcome": "failed", "error": type(error).__name__, "reason": reason}
            draft.frame = replace(draft.frame, **failure)
            raise

    @contextlib.contextmanager
    def timed(self, draft: Draft, event: str, title: str) -> Iterator[None]:
        clock, position = self._recorder.clock, self._recorder.position
        mark = clock.begin(title, "frame", draft.frame.id)
        mark.event = event
        outer, position.frame = position.frame, draft.frame.id
        for listener in clock.on_event:
            listener(mark, True)
        # A frame without a time is one that is still being compiled.
        before, draft.frame = draft.frame.seconds, replace(draft.frame, seconds=0.0)
        try:
            with self._lineage.compiling(draft.compilation):
                yield
        finally:
            position.frame = outer
            clock.end(mark)
            seconds = max(round(before + time.perf_counter() - mark.start, 4), 1e-4)
            draft.frame = replace(draft.frame, seconds=seconds)
            for listener in clock.on_event:
                listener(mark, False)

    def show(
        self, draft: Draft, stage: Stage, module: Any, program: Any, names: Sequence[str] = ()
    ) -> None:
        """Add the graph of a program. `names` are the user's for its inputs, if they are known."""
        origins = self._lineage.origins
        specs = program.graph_signature.input_specs if program else ()
        placeholders = module.graph.find_nodes(op="placeholder")
        pairs = list(zip(placeholders, specs, strict=False))
        given = [node for node, spec in pairs if spec.kind.name == "USER_INPUT"]
        given = given if program else placeholders
        held = {spec.target: node for node, spec in pairs if spec.target}
        if stage == "export":
            stack_traces.fill_origins(self._recorder.sources, origins, module)
            _credit_holders(origins, module)
            labels = {node: node.name for node in given} | {n: path for path, n in held.items()}
            labels.update(zip(given, names, strict=True) if len(given) == len(names) else ())
            self.label(labels)
        else:
            earlier = [(node, draft.attributes.get(path)) for path, node in held.items()]
            earlier += zip(given, draft.inputs, strict=False)
            origins.update({n: with_fields(known, node=None) for n, known in earlier if known})
        graph = draft.graph = self.capture(draft, stage, module.graph, subgraph_modules(module))
        self._homes.update((node.id, (draft, graph)) for node in graph.nodes)
        draft.attributes = {path: origins[node] for path, node in held.items()}
        draft.inputs = [origins[node] for node in given]
        if program:
            signature = signatures.signature_of(program, graph)
            draft.export = replace(draft.export, signatures=(*draft.export.signatures, signature))

    def label(self, labels: Mapping[Any, str]) -> None:
        origins = self._lineage.origins
        for node, label in labels.items():
            known = origins.get(node)
            origins[node] = Origin(label=known.label if known and known.label else label)

    def capture(self, draft: Draft, stage: Stage, graph: Any, parts: Mapping[str, Any]) -> Graph:
        lineage = self._lineage
        taken = Snapshot(lineage, draft.compilation, stage, "forward").take(graph, parts)
        lineage.publish(*draft.compilation.node_sources.take_new(), taken)
        return taken


def _credit_holders(origins: Origins, module: Any) -> None:
    """Export wraps each `no_grad` or `autocast` block in a node, after it has traced them."""
    parts = subgraph_modules(module)
    for part in parts.values():
        _credit_holders(origins, part)
    for node in module.graph.find_nodes(op="get_attr"):
        inner = parts[node.target].graph.nodes if node.target in parts else ()
        if known := [origins[n] for n in inner if n in origins and origins[n].stacks]:
            for each in (node, *node.users):
                origins.setdefault(each, derive("neighbour", known, "the nodes of its subgraph"))


def _root_class(module: Any) -> str:
    """Each node of an exported graph names the modules around it, starting with the model."""
    modules = ((node.meta.get("nn_module_stack") or {}).values() for node in module.graph.nodes)
    roots = (kind for path, kind in itertools.chain.from_iterable(modules) if not path)
    return str(next(roots, "")).rpartition(".")[2].removesuffix("'>")
