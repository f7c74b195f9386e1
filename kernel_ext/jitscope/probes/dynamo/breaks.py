"""Graph breaks, merged into one entry for each place and reason."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from jitscope.hooks.drift import Evidence, Milestone
from jitscope.hooks.patching import Hooks, Observation
from jitscope.probes import milestones, running, stacks
from jitscope.probes.dynamo.drafts import FrameDraft, FrameLog
from jitscope.probes.probe import Probe
from jitscope.probes.sources import last_line
from jitscope.report.builder import ReportBuilder
from jitscope.report.frames import Break, BreakEffect, EagerPart, ModuleCall, failing_calls
from jitscope.report.record import BreakId
from jitscope.report.source import Location, Region
from jitscope.traces.break_merging import EFFECTS, BreakSite, logged_effect
from jitscope.traces.break_messages import BreakMessage, parse_break

_LOGGED = "_jitscope_logged"


@dataclass
class _Met:
    message: BreakMessage
    stack: tuple[Location, ...]
    effect: BreakEffect
    modules: tuple[ModuleCall, ...]
    rest: Location | None = None
    """From where the frame was left to Python."""


def _has_eager_step(seen: Evidence) -> bool:
    outlines = (frame.bytecode.outline for frame in seen.report.frames if frame.bytecode)
    return any(step.kind == "eager" for outline in outlines for step in outline)


_GRAPH_BROKEN = Milestone("Dynamo broke a graph", _has_eager_step)


class BreaksProbe(Probe):
    part = "graph breaks"

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import convert_frame, exc
        from torch._dynamo.symbolic_convert import InstructionTranslatorBase

        self._unsupported = (exc.Unsupported, exc.UserError)
        self._log = self.recorder.shared(FrameLog)
        self._met: dict[FrameDraft, _Met] = {}
        self._breaks: dict[object, Break] = {}
        self._ids: dict[object, BreakId] = {}
        with hooks.due_when(_GRAPH_BROKEN):
            hooks.before(InstructionTranslatorBase, "log_graph_break", self._logged)
        with hooks.due_when(milestones.REST_LEFT_EAGER):
            hooks.before(InstructionTranslatorBase, "step_graph_break", self._gave_up_on_rest)
        with hooks.due_when(milestones.FRAME_COMPILED):
            hooks.around(convert_frame, "trace_frame", self._trace)
        self._log.when_closed(hooks, self._frame_closed)

    def add_so_far(self, preview: ReportBuilder) -> None:
        breaks = self._breaks.copy()
        for draft, met in self._met.copy().items():
            preview.add(*self._merge(breaks, draft, met))
        preview.add(*breaks.values())

    def finish(self) -> None:
        self.recorder.report.add(*self._breaks.values())

    def breaches(self, seen: Evidence) -> Iterator[str]:
        if seen.reached(_GRAPH_BROKEN) and not seen.report.breaks:
            yield "Dynamo broke a graph, but no break was recorded."
        effects = {each.effect for each in seen.report.breaks}
        if seen.reached(milestones.REST_LEFT_EAGER) and effects == {"resumed"}:
            yield f"{milestones.REST_LEFT_EAGER.text}, but every break was recorded as resumed."

    def _logged(self, translator: Any, _options: Any, reason: str, exc: Any) -> None:
        if draft := self._log.current:
            effect = logged_effect(reason)
            draft.skipped_by_break = effect == "frame_skipped"
            self._meet(draft, exc, effect, translator)
            setattr(exc, _LOGGED, True)

    def _trace(self, *_: Any, **__: Any) -> Observation:
        try:
            yield
        except self._unsupported as error:
            # Under fullgraph, torch raises the break and logs nothing.
            draft = self._log.current
            if draft and not draft.skipped_by_break:
                if hasattr(error, _LOGGED):
                    self.recorder.breach(self.part, "What came of a break could not be read.")
                self._meet(draft, error, "error")

    def _meet(self, draft: FrameDraft, error: Any, effect: BreakEffect, *translators: Any) -> None:
        # A frame ends at one break, so a later attempt's break replaces an earlier attempt's.
        sources = self.recorder.sources
        inside, outside = stacks.running_stack(sources, draft.code)
        stack = (*inside, *stacks.stack_of_error(sources, error, *translators))
        if outside and not any(sources.is_users(at) for at in stack):
            stack = (outside, *stack)
        message = parse_break(getattr(error, "msg", str(error)))
        self._met[draft] = _Met(message, stack, effect, running.modules())
        if category := getattr(error, "gb_type", None):
            if getattr(error, "real_stack", None) is None:
                self.recorder.breach(self.part, "A break came with no stack.")
            is_free_text = type(error).__name__ == "UserError"  # It has a type too, in torch 2.11.
            if not is_free_text and message.category.count("\n") > category.count("\n"):
                self.recorder.breach(self.part, "The message of a break could not be taken apart.")

    def _gave_up_on_rest(self, translator: Any, *_: Any) -> None:
        start = stacks.traced_location(self.recorder.sources, translator)
        reason = "Dynamo could not resume after a graph break, so the rest ran eagerly."
        region = Region(start.file, start.line, last_line(translator.f_code), "eager", reason)
        self.recorder.report.add(region)
        if met := self._met.get(self._log.current):  # type: ignore[arg-type]
            met.rest = start

    def _frame_closed(self, draft: FrameDraft) -> None:
        if met := self._met.pop(draft, None):
            self.recorder.report.add(*self._merge(self._breaks, draft, met))

    def _merge(self, breaks: dict[object, Break], draft: FrameDraft, met: _Met) -> list[Region]:
        """Returns the lines that are newly known to have run eagerly."""
        message, stack, effect = met.message, met.stack, met.effect
        site = BreakSite(message, stack, self.recorder.sources.kind_at)
        key, place, by_design = site.key, site.place, site.by_design
        found = breaks.get(key)
        regions = [_eager(place)] if found is None and place and effect != "error" else []
        if found is None:
            callees = failing_calls(draft.calls)
            found = Break(
                self._ids.setdefault(key, BreakId(self.recorder.new_id())),
                message.reason,
                message.hints,
                count=0,
                location=site.location,
                category=message.category,
                context=message.context,
                callee="" if not callees else callees[0 if by_design else -1].asked_for,
                by_design=by_design,
            )
        breaks[key] = replace(
            found,
            stack=max(found.stack, stack, key=len),
            count=found.count + 1,
            frames=(*found.frames, draft.id),
            effect=max(found.effect, effect, key=EFFECTS.index),
            obstacle=found.obstacle or message.obstacle,
            modules=max(found.modules, met.modules, key=len),
            eager=tuple(dict.fromkeys((*found.eager, *self._eager_parts(draft, met)))),
        )
        return regions

    def _eager_parts(self, draft: FrameDraft, met: _Met) -> Iterator[EagerPart]:
        whole = met.effect == "frame_skipped" and not draft.resumed_at
        start = (draft.resumed_at or draft.location) if met.effect == "frame_skipped" else met.rest
        # What a decorator's wrapper does around its call is not the work that the user means.
        if start and not draft.stands_for and not draft.function.endswith("comp>"):
            yield EagerPart(draft.title, start, last_line(draft.code), whole)


def _eager(at: Location) -> Region:
    last = at.span.end_line if at.span and not at.text.rstrip().endswith(":") else at.line
    return Region(at.file, at.line, last, "eager", "This ran eagerly, at a graph break.")
