"""Each attempt by Dynamo at a frame, and how it ended."""

import dis
import re
import time
from collections import Counter
from collections.abc import Iterator
from types import CodeType
from typing import Any

from jitscope.hooks import compat
from jitscope.hooks.drift import Evidence
from jitscope.hooks.naming import owner_of, source_name
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones, stacks
from jitscope.probes.dynamo.decorators import FrameNames, names_in
from jitscope.probes.dynamo.drafts import FrameDraft, FrameLog
from jitscope.probes.graphs.snapshot import abandoned_graph
from jitscope.probes.probe import Probe
from jitscope.probes.sources import last_line
from jitscope.report.builder import ReportBuilder
from jitscope.report.frames import Attempt, DynamicValue, SkipCause
from jitscope.report.graphs import Graph, without_calls
from jitscope.report.privacy import without_home
from jitscope.report.record import FrameId
from jitscope.report.source import Location, Region
from jitscope.traces.break_messages import parse_break

MAX_REASON = 4000


class FramesProbe(Probe):
    part = "frames"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import config, convert_frame, exc, resume_execution

        self._exc, self._config = exc, config
        self._resume_cache = resume_execution.ContinueExecutionCache
        self._log = self.recorder.shared(FrameLog)
        self._resumed_from: dict[int, FrameDraft] = {}
        # Nothing may wrap the frame callback itself: torch tells that a function is under
        # `disable(recursive=False)` from the Python frame directly above that callback.
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.around(convert_frame, "_compile", self._compile)
            hooks.around(convert_frame, "trace_frame", self._trace)
            hooks.after(convert_frame, "has_tensor_in_frame", self._tensor_check)
            hooks.after(convert_frame, "is_generator", self._generator_check)
        with hooks.due_when(milestones.RESUME_FUNCTION_MADE):
            hooks.after(self._resume_cache, "lookup", self._resume_function_made)

    def add_so_far(self, preview: ReportBuilder) -> None:
        drafts = self.recorder.shared(FrameLog).drafts.copy().values()
        numbers: dict[int, int] = {}
        compiles: Counter[int] = Counter()
        for draft in drafts:
            number = numbers.setdefault(id(draft.code), len(numbers))
            label = f"{number}/{compiles[number]}"
            compiles[number] += 1
            preview.add(draft.frozen(label))

    def finish(self) -> None:
        self.add_so_far(self.recorder.report)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        if seen.reached(milestones.FRAME_COMPILED) and not milestones.compiled_frames(seen.report):
            yield "Dynamo compiled a frame, but none was recorded as compiled."

    def _open(self, code: CodeType) -> FrameDraft:
        sources = self.recorder.sources
        resumed = self._resume_cache.generated_code_metadata.get(code)
        original = resumed.code if resumed else code
        inside, outside = stacks.running_stack(sources, code)
        users = [at for at in inside if sources.is_users(at)]
        draft = FrameDraft(
            FrameId(self.recorder.new_id()),
            code,
            function=stacks.function_name(code),
            owner=owner_of(original),
            location=None if stacks.is_plumbing(code) else stacks.definition(sources, original),
            caller=users[-1] if users else outside,
        )
        if resumed:
            before = self._resumed_from.get(id(code))
            draft.resumed_at = self._resume_point(code)
            draft.resumes = before.id if before else None
        self._log.drafts[draft.id] = draft
        return draft

    def _resume_point(self, code: CodeType) -> Location:
        return self.recorder.sources.location(
            code.co_filename, resume_line(code), stacks.function_name(code)
        )

    def _resume_function_made(self, code: CodeType, *_: Any, **__: Any) -> None:
        if draft := self._log.current:
            self._resumed_from[id(code)] = draft

    def _compile(
        self, code: CodeType, _scope: Any, variables: Any, *_: Any, **__: Any
    ) -> Observation:
        if self.recorder.position.exporting:
            return
        draft = self._open(code)
        before = self._resumed_from.get(id(code))
        if before and draft.resumed_at:
            draft.names = before.names.resumed(
                code, draft.resumed_at.line, next(_resumed_steps(code), None)
            )
        else:
            draft.names = names_in(code, variables)
        draft.never_dynamic = not self._config.automatic_dynamic_shapes
        position = self.recorder.position
        outer, position.frame = position.frame, draft.id
        sources = self.recorder.sources
        # A library's frame would otherwise have no line of the user's in its stacks.
        stranded = not sources.call_site and not stacks.is_users(sources, code.co_filename)
        started = time.perf_counter()
        try:
            with sources.called_from(draft.caller if stranded else None):
                result = yield
        except BaseException as error:
            self._stopped(draft, error)
        else:
            if result.guarded_code is not None:
                draft.rewritten = result.guarded_code.code
                draft.guard_manager = result.guarded_code.guard_manager
                if _has_new_resume_function(code, result.guarded_code.code):
                    self.recorder.witness(milestones.RESUME_FUNCTION_MADE)
            elif not draft.skip_cause:
                self._skipped(draft, "other", "Dynamo gave no reason.")
        finally:
            draft.seconds = round(time.perf_counter() - started, 4)
            position.frame = outer
            self._log.close(draft)

    def _trace(self, *_: Any, **__: Any) -> Observation:
        draft = self._log.current
        if draft is None:
            return
        try:
            traced = yield
        except self._exc.RestartAnalysis as restart:
            attempt = Attempt(self._restart_reason(restart), self._partial_graph(restart))
            draft.abandoned += (attempt,)
        except self._exc.SkipFrame as skip:
            if compat.says_no_operations(str(skip)):
                self._skipped(draft, "no_operations", "It has no tensor operation to compile.")
            else:
                self._skipped(draft, "other", str(skip))
        else:
            draft.dynamic = _dynamic_values(traced.output_graph.shape_env, draft.names)

    def _restart_reason(self, restart: Any) -> str:
        if isinstance(restart, self._exc.TensorifyScalarRestartAnalysis):
            return "A Python float could not stay a graph input, and became a constant."
        if isinstance(restart, self._exc.SpeculationRestartAnalysis):
            return "It met a graph break, and started again to stop just before it."
        return str(restart.restart_reason or type(restart).__name__)

    def _partial_graph(self, restart: Any) -> Graph | None:
        traced = getattr(restart, "_torch_dynamo_tracer_output", None)
        output = traced and (traced.output_graph or traced.output_graph_for_cleanup)
        if not output or not any(node.op.startswith("call_") for node in output.graph.nodes):
            return None
        # The report keeps the calls of the final attempt only.
        return without_calls(abandoned_graph(self.recorder, output.graph, output.nn_modules))

    def _stopped(self, draft: FrameDraft, error: BaseException) -> None:
        soft = isinstance(error, self._exc.Unsupported | self._exc.UserError)
        if compat.is_recompile_limit(error):
            limit = self._config.recompile_limit
            draft.outcome, draft.reason = "limit", f"It reached the limit of {limit} compiles."
            if not soft:
                draft.error = type(error).__name__
        elif soft and draft.skipped_by_break:
            self._skipped(draft, "break", parse_break(str(error)).reason)
        else:
            cause = error.__cause__ if getattr(error, "real_stack", None) is None else error
            draft.reason = without_home(str(error).strip())[:MAX_REASON] or type(error).__name__
            draft.outcome, draft.error = "failed", type(error).__name__
            summaries = getattr(cause, "real_stack", None) or ()
            draft.stack = stacks.summary_stack(self.recorder.sources, summaries)
            return
        if draft.outcome == "limit":
            self._mark_eager(
                draft, "After the recompile limit, calls that fit no graph ran eagerly."
            )

    def _tensor_check(self, has_tensor: bool, frame: Any) -> None:
        code = frame.f_code
        if has_tensor or code.co_name == "<module>" or self.recorder.position.exporting:
            return
        if stacks.is_users(self.recorder.sources, code.co_filename):
            self._skipped(self._open(code), "no_tensors", "It has no tensor in reach.")

    def _generator_check(self, is_generator: bool, code: CodeType) -> None:
        if is_generator and stacks.is_users(self.recorder.sources, code.co_filename):
            self._skipped(self._open(code), "generator", "A generator cannot be a compiled frame.")

    def _skipped(self, draft: FrameDraft, cause: SkipCause, reason: str) -> None:
        reason = without_home(reason)[:MAX_REASON]
        draft.reason, draft.skip_cause, draft.outcome = reason, cause, "skipped"
        # The tail of a function often only returns, and that is not worth shading.
        if not (stacks.is_resumed(draft.code) and cause in ("no_operations", "no_tensors")):
            self._mark_eager(draft, f"Dynamo skipped this frame. {reason.splitlines()[0]}")

    def _mark_eager(self, draft: FrameDraft, reason: str) -> None:
        start = draft.resumed_at or draft.location
        if start:
            region = Region(start.file, start.line, last_line(draft.code), "eager", reason)
            self.recorder.report.add(region)


def resume_line(code: CodeType) -> int:
    after = (step.positions for step in _resumed_steps(code))
    return next((at.lineno for at in after if at and at.lineno), code.co_firstlineno)


def _resumed_steps(code: CodeType) -> Iterator[dis.Instruction]:
    """A resume function's prologue ends in a jump into the original code."""
    instructions = list(dis.get_instructions(code))
    target = next((i.argval for i in instructions if i.opname == "JUMP_FORWARD"), 0)
    return (each for each in instructions if each.offset >= target)


def _has_new_resume_function(code: CodeType, rewritten: CodeType) -> bool:
    """It is a global, or in torch 2.11 a constant if it needs a closure."""
    names = set(rewritten.co_names) - set(code.co_names)
    codes = (each for each in rewritten.co_consts if isinstance(each, CodeType))
    return any(name.startswith("__resume_at_") for name in names) or any(
        stacks.is_resumed(each) and each not in code.co_consts for each in codes
    )


def _dynamic_values(shape_env: Any, names: FrameNames) -> tuple[DynamicValue, ...]:
    found: dict[DynamicValue, None] = {}
    for symbol, sources in shape_env.var_to_sources.items():
        current = shape_env.replacements.get(symbol, symbol)
        for source in sources if not current.is_number else ():
            found[DynamicValue(names.of_source(source_name(source)), str(current))] = None
    # Strides follow from sizes, and torch gives every integer scalar tensor a symbol just in case.
    return tuple(value for value in found if not re.search(r"\.(stride|item)\(", value.subject))
