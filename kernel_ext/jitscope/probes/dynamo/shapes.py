"""Each frame's symbolic sizes: where they came from, and which line assumed what of them."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones, running
from jitscope.probes.dynamo.drafts import FrameDraft, FrameLog
from jitscope.probes.dynamo.symbol_trace import SymbolLog, SymbolTrace
from jitscope.probes.probe import Probe
from jitscope.report.graphs import TRACED_STAGES, Graph
from jitscope.report.record import FrameId, NodeId
from jitscope.report.shapes import ConditionKind, SizeCondition

_SYMBOL = re.compile(r"\b(?:s|u|zf|zuf)\d+\b")
_ON_A_SYMBOL = re.compile(r"data-dependent expression|jump with SymNodeVariable")
_RELATIONS = {"Equality": "==", "Unequality": "!="}

_ASSUMED = Milestone("Torch made an assumption about a size")
_REPLACED = Milestone("Torch replaced a symbolic size")
_READ_FROM_DATA = Milestone("Torch made a symbol for a value that depends on data")
_UNDECIDED = Milestone(
    "Torch could not decide a condition on data",
    lambda seen: any(_ON_A_SYMBOL.search(b.reason + b.context) for b in seen.report.breaks),
)


class ShapesProbe(Probe):
    part = "symbolic sizes"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo.output_graph import OutputGraph
        from torch.fx.experimental import symbolic_shapes
        from torch.fx.experimental.symbolic_shapes import ShapeEnv

        self._log = self.recorder.shared(FrameLog)
        self._attempts: dict[FrameDraft, list[SymbolTrace]] = {}
        self._has_seen_a_guard = False
        self._symbols = self.recorder.shared(SymbolLog).symbols
        self._exporting = self.recorder.shared(SymbolLog).exporting
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.after(OutputGraph, "__init__", self._trace_begins)
        with hooks.due_when(_ASSUMED):
            # A hook on `_log_guard` itself is what `draft_export` would blame for a guard.
            hooks.before(symbolic_shapes, "trace_structured", self._logged)
        with hooks.due_when(_REPLACED):
            hooks.after(ShapeEnv, "_set_replacement", self._replaced)
        with hooks.due_when(_READ_FROM_DATA):
            hooks.before(ShapeEnv, "_log_create_unbacked_symbol", self._made)
        with hooks.due_when(_UNDECIDED):
            hooks.before(ShapeEnv, "_make_data_dependent_error", self._undecided)
        self._log.when_closed(hooks, self._frame_closed)

    def finish(self) -> None:
        users = _nodes_by_symbol(self.recorder.report.items(Graph)) if self._symbols else {}
        for symbol in self._symbols:
            nodes = tuple(users.get((symbol.frame, symbol.name), ()))
            self.recorder.report.add(replace(symbol, nodes=nodes))

    def breaches(self, seen: Evidence) -> Iterator[str]:
        if any(frame.dynamic for frame in seen.report.frames) and not seen.report.symbols:
            yield "A frame has dynamic sizes, but no symbol was recorded."
        if seen.reached(_ASSUMED) and not self._has_seen_a_guard:
            yield "Torch made an assumption about a size, but none was seen."

    def _trace_begins(self, _: None, output: Any, *__: Any, **___: Any) -> None:
        if draft := self._log.current:
            place = functools.partial(running.compilers_place, self.recorder)
            self._attempts.setdefault(draft, []).append(SymbolTrace(output.shape_env, place))

    def _attempt_of(self, environment: Any) -> SymbolTrace | None:
        if self._exporting.trace_of:
            return self._exporting.trace_of(environment)
        attempts = self._attempts.get(self._log.current, ())  # type: ignore[arg-type]
        return next((each for each in attempts if each.environment is environment), None)

    def _made(self, environment: Any, _prefix: str, symbol: Any, *_: Any, **__: Any) -> None:
        if attempt := self._attempt_of(environment):
            attempt.made[symbol] = attempt.place()[0]

    def _replaced(self, _: None, environment: Any, symbol: Any, *__: Any, **___: Any) -> None:
        attempt = self._attempt_of(environment)
        if attempt and symbol in environment.replacements and symbol not in attempt.replaced:
            attempt.replaced[symbol] = attempt.place()[0]

    def _logged(self, name: str, *_: Any, **__: Any) -> None:
        if name == "guard_added_fast":
            self._has_seen_a_guard = True
            logging = next(each for each in running.frames() if each.f_code.co_name == "_log_guard")
            self._assumed(*map(logging.f_locals.__getitem__, ("self", "prefix", "g")))

    def _assumed(self, environment: Any, prefix: str, condition: Any) -> None:
        if "assert" in prefix and self._exporting.trace_of and _is_guessing():
            self._note(environment, "guessed", condition)
        elif "suppressed" not in prefix:
            self._note(environment, "assert" if "assert" in prefix else "guard", condition)

    def _undecided(self, environment: Any, condition: Any, *_: Any, **__: Any) -> None:
        self._note(environment, "undecided", condition)

    def _note(self, environment: Any, kind: ConditionKind, condition: Any) -> None:
        if attempt := self._attempt_of(environment):
            noted = SizeCondition(kind, _text(condition), *attempt.place())
            for symbol in condition.free_symbols:
                attempt.conditions.setdefault(symbol, {}).setdefault(noted.text, noted)

    def _frame_closed(self, draft: FrameDraft) -> None:
        attempts = self._attempts.pop(draft, ())
        if not attempts:
            return
        # A trace that met a question it could not answer starts again, and stops short of it.
        last = attempts[-1]
        stuck = next((each for each in attempts if each.is_stuck), None)
        self._witness(last.environment)
        owner = self.recorder, draft.id, draft.names.of_source
        symbols = {each.name: each for each in stuck.symbols(*owner)} if stuck else {}
        for symbol in () if stuck is last else last.symbols(*owner):
            symbols.setdefault(symbol.name, symbol)
        self._symbols += symbols.values()

    def _witness(self, environment: Any) -> None:
        for milestone, evidence in (
            (_ASSUMED, environment.guards),
            (_REPLACED, environment.replacements),
            (_READ_FROM_DATA, environment.var_to_stack),
        ):
            if evidence:
                self.recorder.witness(milestone)


def _is_guessing() -> bool:
    """`draft_export` answers a question from the example's values, and asserts that answer."""
    asking = (frame for frame in running.frames() if frame.f_code.co_name == "_evaluate_expr")
    return any(frame.f_locals.get("unsound_result") is not None for frame in asking)


def _text(condition: Any) -> str:
    if relation := _RELATIONS.get(type(condition).__name__):
        return f"{condition.lhs} {relation} {condition.rhs}"
    return str(condition)


def _nodes_by_symbol(graphs: tuple[Graph, ...]) -> dict[tuple[FrameId | None, str], list[NodeId]]:
    found: dict[tuple[FrameId | None, str], list[NodeId]] = {}
    for graph in graphs:
        for node in graph.nodes if graph.stage in TRACED_STAGES else ():
            sizes = " ".join(
                size for each in node.values for size in (*(each.shape or ()), each.text)
            )
            for name in set(_SYMBOL.findall(sizes)):
                found.setdefault((graph.frame, name), []).append(node.id)
    return found
