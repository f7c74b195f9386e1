"""Each frame's bytecode before and after Dynamo, with an outline of what the new code does."""

import dis
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import Any

from msgspec.structs import replace

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.naming import MAX_TEXT, source_name
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones, stacks
from jitscope.probes.dynamo.drafts import FrameDraft, FrameLog
from jitscope.probes.dynamo.frames import resume_line
from jitscope.probes.dynamo.shared_bytecode import FunctionCode
from jitscope.probes.probe import Probe
from jitscope.report.bytecode import Instruction, Step
from jitscope.traces.names import in_user_terms

MAX_NAMES = 6
_EFFECTS_REPLAYED = Milestone("Dynamo wrote code for a side effect")
_CHECK = Step("guards", "Check the guards. If one fails, try the next entry or recompile.")


class BytecodeProbe(Probe):
    part = "bytecode"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import convert_frame
        from torch._dynamo.output_graph import OutputGraph
        from torch._dynamo.resume_execution import ContinueExecutionCache
        from torch._dynamo.side_effects import SideEffects

        self._log = self.recorder.shared(FrameLog)
        self._steps: dict[FrameDraft | None, list[Step]] = defaultdict(list)
        self._resumed = ContinueExecutionCache.generated_code_metadata
        self._pieces: dict[object, FunctionCode] = defaultdict(FunctionCode)
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.before(convert_frame, "trace_frame", self._attempt_begins)
            hooks.after(OutputGraph, "compile_subgraph", self._tracing_ended)
        with hooks.due_when(milestones.GRAPH_COMPILED):
            hooks.after(OutputGraph, "call_user_compiler", self._graph_compiled)
        with hooks.due_when(_EFFECTS_REPLAYED):
            hooks.before(SideEffects, "codegen_update_mutated", self._side_effects)
        with hooks.due_when(milestones.RESUME_FUNCTION_MADE):
            hooks.after(ContinueExecutionCache, "lookup", self._resumes)
        self._log.when_closed(hooks, self._frame_closed)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        for frame in milestones.compiled_frames(seen.report):
            outline = frame.bytecode.outline if frame.bytecode else ()
            if not any(step.kind in ("return", "eager") for step in outline):
                yield f"The new code of `{frame.function}` was not followed to its end."
                return

    def _add(self, step: Step) -> None:
        steps = self._steps[self._log.current]
        if step not in steps:  # Dynamo generates the code twice, to find shared values.
            steps.append(step)

    def _attempt_begins(self, *_: Any, **__: Any) -> None:
        self._steps.pop(self._log.current, None)

    def _graph_compiled(
        self, _compiled: Any, _output: Any, module: Any, *_: Any, **__: Any
    ) -> None:
        inputs = [node.meta.get("grapharg") for node in module.graph.find_nodes(op="placeholder")]
        names = [in_user_terms(source_name(each.source)) for each in inputs if each and each.source]
        self._add(Step("graph", f"Call the compiled graph{_listed(' with ', names)}."))

    def _side_effects(self, effects: Any, *_: Any, **__: Any) -> None:
        for variable in effects._get_modified_vars():
            if type(variable.mutation_type).__name__.endswith("New"):
                continue  # Building a new object is part of making the result.
            path = in_user_terms(source_name(variable.source)) or "an object"
            attributes = effects.store_attr_mutations.get(variable, {})
            if type(variable).__name__ == "NewGlobalVariable":
                changed = list(attributes)
            else:
                changed = [f"{path}.{name}" for name in attributes if name != "cell_contents"]
            for name in changed or [path]:
                self._add(Step("side_effect", f"Update `{name}`, as the traced code did."))

    def _tracing_ended(self, _result: Any, output: Any, translator: Any, **options: Any) -> None:
        if not output.side_effects.is_empty():
            self.recorder.witness(_EFFECTS_REPLAYED)
        at = stacks.traced_location(self.recorder.sources, translator)
        if not options["reason"].graph_break:
            self._add(Step("return", "Return the result.", at))
        elif options["reason"].reason == "step_unsupported":
            self.recorder.witness(milestones.REST_LEFT_EAGER)
            self._add(Step("eager", "Run the rest of the function as plain Python.", at))
        else:
            self._add(
                Step("eager", "Run the instruction that broke the graph as plain Python.", at)
            )

    def _resumes(self, code: CodeType, *_: Any, **__: Any) -> None:
        name = stacks.function_name(code)
        at = self.recorder.sources.location(code.co_filename, resume_line(code), name)
        text = f"Continue at line {at.line} in a resume function, which is compiled on its own."
        self._add(Step("resume", text, at))

    def _frame_closed(self, draft: FrameDraft) -> None:
        steps = self._steps.pop(draft, [])
        resumed = self._resumed.get(draft.code)
        function = resumed.code if resumed else draft.code
        pieces = self._pieces[function.co_filename, function.co_firstlineno, function.co_name]
        code = pieces.add(tuple(_instructions(draft.code)))
        if draft.rewritten is not None:
            order = ["graph", "side_effect", "eager", "resume", "return"]
            steps.sort(key=lambda step: order.index(step.kind))
            rewritten = tuple(_instructions(draft.rewritten))
            code = replace(code, rewritten=rewritten, outline=(_CHECK, *steps))
        draft.bytecode = code


def _instructions(code: CodeType) -> Iterator[Instruction]:
    for each in dis.get_instructions(code):
        argument = each.argrepr or ("" if each.arg is None else str(each.arg))
        if isinstance(each.argval, CodeType):
            argument = f"<code of {each.argval.co_name}>"
        elif each.opcode in dis.hasjrel:
            argument = f"to {each.argval}"  # Python 3.13 would name a label.
        line = each.positions.lineno if each.positions else None
        yield Instruction(each.offset, each.opname, argument[:MAX_TEXT], line)


def _listed(prefix: str, names: list[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:MAX_NAMES])
    more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
    return f"{prefix}{shown}{more}" if names else ""
