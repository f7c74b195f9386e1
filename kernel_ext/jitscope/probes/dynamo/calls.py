"""The tree of calls that Dynamo met in each frame, and what it decided about each."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import torch

from jitscope.hooks.drift import Evidence
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones, stacks
from jitscope.probes.dynamo.callees import Callee, CallName, identify, name_of
from jitscope.probes.dynamo.drafts import FrameDraft, FrameLog
from jitscope.probes.probe import Probe
from jitscope.probes.sources import last_line
from jitscope.report.builder import ReportBuilder
from jitscope.report.frames import Call, Decision
from jitscope.report.privacy import without_home
from jitscope.report.record import CallId
from jitscope.report.source import Location, Region
from jitscope.sequences import reach
from jitscope.traces.break_messages import parse_break

MAX_DEPTH = 100
"""Calls nested deeper than this are listed beside their ancestor at this depth."""

_ATTRIBUTE_HOOKS = ("__getattribute__", "__getattr__", "__setattr__")
_RULE_PATH = re.compile(r" \(\S*[/\\]\S*\)")
_GRAPH_OP_REASONS = {
    "higher_order": "A higher-order operator: one node, with its functions traced as subgraphs.",
    "autograd": "An autograd.Function that needs gradients: one node, with forward and backward "
    "as subgraphs.",
    "allowed": "Marked with allow_in_graph: Dynamo does not look inside, but AOTAutograd will.",
    "operator": "A torch operator, which goes into the graph as it is.",
    "method": "A tensor method, which goes into the graph as it is.",
}
_DISABLED_REASONS = {
    "recursively": "Marked with torch.compiler.disable: it and all that it calls run eagerly.",
    "alone": "Marked with torch.compiler.disable(recursive=False): its own body runs eagerly, but "
    "functions that it calls are compiled as frames of their own.",
}


@dataclass(eq=False)
class _Draft:
    id: CallId
    site: Location
    from_plumbing: bool
    variable: Any = None
    """Dynamo's stand-in for the callee, held only while the call is open."""
    callee: Callee | None = None
    code: CodeType | None = None
    """Set once Dynamo has been asked to inline the call."""
    decision: Decision = "inlined"
    reason: str = ""
    cached: bool | None = None
    seconds: float = 0.0
    children: list["_Draft"] = field(default_factory=list)


@dataclass
class _Trace:
    """The calls of a frame's current attempt."""

    roots: list[_Draft] = field(default_factory=list)
    open: list[_Draft] = field(default_factory=list)
    by_tracer: dict[int, _Draft] = field(default_factory=dict)
    broke: _Draft | None = None
    """The call that ended an earlier attempt. The final attempt stops just short of it."""


class CallsProbe(Probe):
    part = "inlining decisions"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import convert_frame, exc
        from torch._dynamo.symbolic_convert import (
            InliningInstructionTranslator,
            InstructionTranslatorBase,
        )

        self._exc = exc
        self._translators = reach([InstructionTranslatorBase], type.__subclasses__)
        self._calling: set[type] = set()
        self._log = self.recorder.shared(FrameLog)
        self._traces: dict[FrameDraft, _Trace] = {}
        self._definitions: dict[int, Location] = {}
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.before(convert_frame, "trace_frame", self._attempt_begins)
        with hooks.due_when(milestones.CALL_TRACED):
            hooks.around(InstructionTranslatorBase, "call_function", self._call)
        with hooks.due_when(milestones.CALL_INLINED):
            hooks.around(InliningInstructionTranslator, "build_inline_tracer", self._verdict)
            hooks.after(InliningInstructionTranslator, "check_inlineable", self._checked_afresh)
            hooks.around(InliningInstructionTranslator, "inline_call_", self._inline)
        self._log.when_closed(hooks, self._frame_closed)

    def add_so_far(self, preview: ReportBuilder) -> None:
        for draft, trace in self._traces.copy().items():
            draft.calls_so_far = self._calls_of(draft, trace)

    def breaches(self, seen: Evidence) -> Iterator[str]:
        if seen.reached(milestones.CALL_TRACED) and not any(f.calls for f in seen.report.frames):
            yield "Dynamo traced a call, but no frame has any."
        for kind in self._translators:
            milestone = milestones.call_traced_by(kind.__name__)
            if kind not in self._calling and seen.reached(milestone):
                yield f"{milestone.text}, but not through `call_function`."

    @property
    def _trace(self) -> _Trace | None:
        draft = self._log.current
        return self._traces.get(draft) if draft else None

    def _attempt_begins(self, *_: Any, **__: Any) -> None:
        if draft := self._log.current:
            before = self._traces.get(draft, _Trace())
            ended_in_break = before.roots and before.roots[-1].decision in ("break", "skipped")
            self._traces[draft] = _Trace(broke=before.roots[-1] if ended_in_break else before.broke)

    def _add(self, trace: _Trace, translator: Any) -> _Draft:
        call = _Draft(
            CallId(self.recorder.new_id()),
            stacks.traced_location(self.recorder.sources, translator),
            stacks.is_plumbing(translator.f_code),
        )
        _siblings(trace).append(call)
        return call

    def _within(self, trace: _Trace, call: _Draft) -> Observation:
        """Make `call` the innermost open call while the original runs, and time it."""
        position = self.recorder.position
        nested = not trace.open or trace.open[-1] is not call
        trace.open.append(call)
        outer, position.call = position.call, call.id
        mark = self.recorder.clock.begin("", "call", call.id)
        try:
            return (yield)  # type: ignore[no-any-return]
        except (self._exc.ObservedException, self._exc.RestartAnalysis):
            raise
        except Exception as error:
            self._broke(call, error)
            raise
        finally:
            if nested:
                self.recorder.clock.end(mark)
                call.seconds += mark.end - mark.start - mark.overhead
            position.call = outer
            trace.open.pop()

    def _call(self, translator: Any, variable: Any, *_: Any) -> Observation:
        trace = self._trace
        if trace is None:
            return
        self._calling.add(type(translator))
        call = self._add(trace, translator)
        call.variable = variable
        graph = translator.output.current_tracer.graph
        size_before, last_before = len(graph.nodes), next(iter(reversed(graph.nodes)), None)
        try:
            yield from self._within(trace, call)
        finally:
            idle = (
                not (call.code or call.reason or call.children) and len(graph.nodes) == size_before
            )
            if idle and not self.recorder.sources.is_users(call.site):
                # Libraries make thousands of calls such as `isinstance`, which leave no trace.
                _siblings(trace).remove(call)
            else:
                call.callee = call.callee or identify(variable)
                if call.code is None and not call.reason:
                    _decide_without_inlining(call, _nodes_after(graph, last_before))
            call.variable = None

    def _verdict(self, parent: Any, function: Any, *_: Any, **__: Any) -> Observation:
        trace = self._trace
        if trace is None:
            return
        code = function.get_code()
        call = trace.open[-1] if trace.open else None
        if call is None or not _is_body_of(call, code):
            call = self._add(trace, parent)
        call.code, call.cached = code, True
        tracer: Any = yield from self._within(trace, call)  # type: ignore[func-returns-value]
        if call.cached:
            verdict = parent.output.tracing_context.previously_inlined_functions.get(code)
            call.reason = _inlining_reason(verdict)
        trace.by_tracer[id(tracer)] = call

    def _checked_afresh(self, verdict: Any, *_: Any) -> None:
        if (trace := self._trace) and trace.open:
            call = trace.open[-1]
            call.cached, call.reason = False, _inlining_reason(verdict)
            if torch._dynamo.config.dont_skip_tracing:
                call.reason += " Under dont_skip_tracing, skip rules and the cache are bypassed."

    def _inline(self, tracer: Any) -> Observation:
        trace = self._trace
        if trace and (call := trace.by_tracer.get(id(tracer))):
            yield from self._within(trace, call)

    def _broke(self, call: _Draft, error: Exception) -> None:
        if call.decision != "inlined":
            return
        message = parse_break(getattr(error, "msg", None) or str(error))
        callee = call.callee or (identify(call.variable) if call.variable is not None else None)
        fatal = not isinstance(error, self._exc.Unsupported | self._exc.UserError)
        call.decision = "break"
        if call.code and not call.reason:
            call.cached = False  # The check itself refused it.
        if callee and callee.disabled:
            call.decision, call.reason = "skipped", _DISABLED_REASONS[callee.disabled]
            self._shade(callee, call.reason)
        elif call.children and call.children[-1].decision in ("break", "skipped"):
            call.reason = "A call inside it " + ("failed." if fatal else "broke the graph.")
        else:
            is_python = call.code or (callee and callee.code)
            if "marked as skipped" in message.category and is_python:
                call.decision = "skipped"
            call.reason = message.reason.partition("\n")[0]

    def _shade(self, callee: Callee, reason: str) -> None:
        if callee.code and stacks.is_users(self.recorder.sources, callee.code.co_filename):
            start = self._definition(callee.code)
            region = Region(start.file, start.line, last_line(callee.code), "eager", reason)
            self.recorder.report.add(region)

    def _frame_closed(self, draft: FrameDraft) -> None:
        if trace := self._traces.get(draft):
            draft.final_calls = self._calls_of(draft, trace)
            del self._traces[draft]

    def _calls_of(self, draft: FrameDraft, trace: _Trace) -> tuple[Call, ...]:
        stopped_short = trace.broke and draft.outcome == "compiled"
        roots = [*trace.roots, trace.broke] if trace.broke and stopped_short else trace.roots
        return self._freeze(roots)

    def _freeze(self, calls: list[_Draft]) -> tuple[Call, ...]:
        return tuple(self._freeze_one(call) for call in calls)

    def _freeze_one(self, call: _Draft) -> Call:
        callee = call.callee or Callee("function", "")
        name = name_of(callee, call.code)
        code = callee.code if callee.disabled else call.code or callee.code
        return Call(
            call.id,
            name.function,
            call.decision,
            call.reason,
            cached=call.cached,
            site=call.site,
            definition=self._definition(code) if code and call.decision != "graph_op" else None,
            owner=name.owner,
            module=callee.module,
            plumbing=self._is_plumbing(call, name),
            seconds=round(max(0.0, call.seconds), 5),  # Our overhead is an estimate.
            children=self._freeze(call.children),
            wraps=name.wraps,
            last_line=last_line(code) if code and call.decision == "break" else 0,
        )

    def _is_plumbing(self, call: _Draft, name: CallName) -> bool:
        sources = self.recorder.sources
        if call.code is None:
            if call.decision == "graph_op" and call.children:
                return False
            return call.from_plumbing
        if stacks.is_plumbing(call.code):
            stands_in = bool(name.wraps) or name.function != call.code.co_name
            return call.from_plumbing or not stands_in
        is_hook = name.function in _ATTRIBUTE_HOOKS
        return is_hook and not stacks.is_users(sources, call.code.co_filename)

    def _definition(self, code: CodeType) -> Location:
        if id(code) not in self._definitions:  # The capture's sources keep the code alive.
            self._definitions[id(code)] = stacks.definition(self.recorder.sources, code)
        return self._definitions[id(code)]


def _siblings(trace: _Trace) -> list[_Draft]:
    return trace.open[min(len(trace.open), MAX_DEPTH) - 1].children if trace.open else trace.roots


def _is_body_of(call: _Draft, code: CodeType) -> bool:
    """Whether inlining `code` is this call itself, rather than a call that it makes on the way."""
    if call.code is not None or call.variable is None:
        return False
    call.callee = callee = identify(call.variable)
    if callee.kind not in ("function", "module", "method"):
        return False
    special = code.co_name.startswith("__") and code.co_name != "__call__"
    return not special or code.co_name == callee.name


def _nodes_after(graph: Any, last_before: Any) -> list[Any]:
    made = []
    for node in reversed(graph.nodes):
        if node is last_before:
            break
        if node.op.startswith("call_"):
            made.append(node)
    return made


def _decide_without_inlining(call: _Draft, nodes: list[Any]) -> None:
    assert call.callee
    kind = call.callee.kind
    wraps = any(isinstance(node.target, torch._ops.HigherOrderOperator) for node in nodes)
    if nodes and (not call.children or (wraps and kind in ("higher_order", "autograd"))):
        call.decision = "graph_op"
        call.reason = _GRAPH_OP_REASONS.get(kind, "Dynamo has a rule that records it in the graph.")
    elif kind == "class":
        call.reason = "Dynamo models the new object, and inlines its constructor."
    elif call.children:
        call.reason = "Dynamo models this call itself, and inlines what it calls."
    else:
        call.reason = "Evaluated while tracing, so it leaves no node."


def _inlining_reason(verdict: Any) -> str:
    return _reason_for_rule(str(getattr(verdict, "reason", "") or "unknown"))


@functools.lru_cache(maxsize=256)
def _reason_for_rule(text: str) -> str:
    rule = without_home(_RULE_PATH.sub("", text))
    if rule == "inlined by default":
        return "Python code that no rule skips is inlined by default."
    if listed := re.search(r"\w*INLINELIST", rule):
        return f"Torch skips most of its own code, but lists this file to inline ({listed[0]})."
    return f"Inlined by torch's rule: {rule}."
