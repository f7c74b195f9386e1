"""`torch.compile` for code that jitscope wraps: isolated, and failing as plain Python does."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from jitscope.hooks.callables import entry_function, forget_entry_functions, global_hooks
from jitscope.hooks.naming import qualified_name
from jitscope.hooks.patching import Hooks
from jitscope.hooks.paths import CALLER_FILE, CELL_FUNCTION
from jitscope.overrides.isolation import Isolation
from jitscope.overrides.wrapping.failures import Handled
from jitscope.overrides.wrapping.graph_call import CurrentCall, GraphCall
from jitscope.overrides.wrapping.indices import IndexCheck
from jitscope.overrides.wrapping.milestones import (
    BUILTIN_LOADED,
    CONSTANTS_FOLDED,
    DONATING,
    GLOBAL_INT_READ,
    LAZY_MODULE_TRACED,
    witness_milestones,
)
from jitscope.overrides.wrapping.outlook import Outlook
from jitscope.overrides.wrapping.random_state import RandomState
from jitscope.probes import milestones, stacks
from jitscope.probes.probe import Probe
from jitscope.probes.recorder import Recorder

Compiled = Callable[..., Any]

_FORWARD_MODE = "forward-mode differentiation is on, and a compiled graph would drop the tangents"


class Situation(NamedTuple):
    """How a call is treated. Its `depth` is 0 unless jitscope wrapped it."""

    is_isolated: bool = False
    depth: int = 0
    outlook: Outlook | None = None
    is_timed: bool = False


class WrappedCompiler:
    def __init__(self, recorder: Recorder) -> None:
        self.options: Mapping[str, Any] = {}
        """What goes to `torch.compile`."""
        self._recorder = recorder
        self._isolation = recorder.shared(Isolation)
        self._current = CurrentCall()
        self._codes: dict[object, tuple[CodeType, CodeType]] = {}
        self._functions: weakref.WeakKeyDictionary[Any, Compiled] = weakref.WeakKeyDictionary()
        self._global_hooks = global_hooks()
        self._callers: dict[object, Compiled] = {}

    def install(self, hooks: Hooks) -> None:
        from torch._dynamo import convert_frame
        from torch._dynamo.output_graph import OutputGraph
        from torch._dynamo.symbolic_convert import InstructionTranslatorBase
        from torch._dynamo.variables import builder, nn_module
        from torch._functorch._aot_autograd import graph_compile
        from torch._inductor import compile_fx
        from torch._inductor.fx_passes import joint_graph

        self._hooks = hooks
        hooks.on_close(forget_entry_functions)
        hooks.on_close(self._forget_compiles)
        witness_milestones(self._recorder, hooks)
        for milestone, owner, name, substitute in (
            (milestones.FRAME_COMPILED, convert_frame, "_compile", self._compile_frame),
            (milestones.GRAPH_COMPILED, OutputGraph, "call_user_compiler", self._compile_graph),
            (milestones.INDUCTOR_RAN, compile_fx, "_compile_fx_inner", self._generate_code),
            (GLOBAL_INT_READ, builder, "is_int_specialization_case", self._is_constant),
            (LAZY_MODULE_TRACED, nn_module, "initialize_lazy_module", self._initialise),
            (DONATING, graph_compile, "collect_bw_donated_buffer_idxs", self._donated_buffers),
            (CONSTANTS_FOLDED, joint_graph, "remove_no_ops", self._remove_no_ops),
            (BUILTIN_LOADED, InstructionTranslatorBase, "load_builtin", _load_new_global),
        ):
            with hooks.due_when(milestone):
                hooks.replace(owner, name, substitute)

    def _forget_compiles(self) -> None:
        for held in (self._codes, self._functions, self._callers):
            held.clear()

    def compile(self, target: Any) -> Compiled:
        return functools.partial(self._call_with, target)

    def _call_with(self, target: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return self.call(target, None, args, kwargs)

    def call(
        self, target: Any, outlook: Outlook | None, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Cheap enough for every step of a loop, also for a target that is made anew."""
        __tracebackhide__ = True
        if outlook and forward_ad._current_level >= 0:  # Torch 2.11 to 2.16 drop the tangents.
            outlook.ran_uncompiled(_FORWARD_MODE)
            return target(*args, **kwargs)
        # In torch 2.11 to 2.16 no guard looks at these.
        if (shared := global_hooks()) != self._global_hooks:
            self._global_hooks = shared
            self._forget_compiles()
        entry = entry_function(target)
        if entry is None:
            compiled, args = self._caller_of(target, outlook), (target, *args)
        elif isinstance(entry, MethodType):
            compiled, args = self._copy_of(entry.__func__), (entry.__self__, *args)
        else:
            compiled = self._copy_of(entry)
        current = self._current
        outer, current.outlook = current.outlook, outlook
        current.depth += 1
        try:
            with self._isolation:
                result = compiled(*args, **kwargs)
        except Handled as handled:
            result = handled.value
        finally:
            current.depth -= 1
            current.outlook = outer
            error, current.compile_error = current.compile_error, None
        if error:
            raise error  # Eager mode got through, so the fault is the compiler's.
        return result

    @property
    def situation(self) -> Situation:
        return Situation(self._isolation.is_entered, self._current.depth, self._current.outlook)

    @contextlib.contextmanager
    def as_in(self, situation: Situation) -> Iterator[None]:
        """For a replay, which is to be treated as the call that it repeats was."""
        current = self._current
        outer = current.depth, current.outlook, current.is_timed, current.compile_error
        _, current.depth, current.outlook, current.is_timed = situation
        try:
            with self._isolation if situation.is_isolated else contextlib.nullcontext():
                yield
        finally:
            current.depth, current.outlook, current.is_timed, current.compile_error = outer

    def _copy_of(self, function: Any) -> Compiled:
        """Dynamo's state lives on a code object, so ours is a copy. Closures of one share it."""
        if (compiled := self._functions.get(function)) is None:
            code = function.__code__
            key = (id(code), id(function.__globals__), function.__qualname__)
            if key not in self._codes:
                # A decorator's wrapper takes the name of what it wraps, by which the user knows it.
                own = code.replace(co_name=function.__name__, co_qualname=function.__qualname__)
                self._codes[key] = code, own
            own = self._codes[key][1]
            copy = FunctionType(
                own, function.__globals__, own.co_name, function.__defaults__, function.__closure__
            )
            copy.__kwdefaults__ = function.__kwdefaults__
            compiled = self._functions[function] = torch.compile(copy, **self.options)
        return compiled

    def _caller_of(self, target: Any, place: object) -> Compiled:
        """For a target with no frame of its own. Like ones at one place share their compiles."""
        itself = (id(target), type(target))
        if itself not in self._callers:
            name = qualified_name(target)
            alike = (place or id(target), name)
            if alike not in self._callers:
                code = _call.__code__.replace(
                    co_filename=CALLER_FILE, co_name=name, co_qualname=name
                )
                self._callers[alike] = torch.compile(FunctionType(code, globals()), **self.options)
            self._callers[itself] = self._callers[alike]
        return self._callers[itself]

    def _compile_frame(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        from torch._dynamo import config, exc

        if not self._current.depth:
            return original(*args, **kwargs)
        # By default no guard notices a hook that is added to a module later (torch 2.11 to 2.16).
        settings = {"skip_nnmodule_hook_guards": False} if self._current.outlook else {}
        try:
            with config.patch(settings):
                return original(*args, **kwargs)
        except (exc.TorchRuntimeError, exc.InternalTorchDynamoError, IndexError) as error:
            # Most likely the user's own mistake. Running the frame eagerly raises the real thing.
            self._current.compile_error = error
            return _skip_frame(for_good=False)
        except exc.BackendCompilerFailed as error:
            # Torch 2.11 to 2.16 trace the backward early. Eager mode objects only if it is run.
            if "modified by an inplace operation" not in str(error):
                raise
            return _skip_frame(for_good=True)
        finally:
            drawn, self._current.drawn = self._current.drawn, None
            if drawn:
                drawn.restore()

    def _initialise(self, original: Callable[..., Any], tx: Any, module: Any, *args: Any) -> Any:
        """A lazy module draws its weights as it is traced. Torch 2.11 to 2.16 rewind the seed."""
        current = self._current
        if not current.depth or not hasattr(module, "_initialize_hook"):
            return original(tx, module, *args)
        if current.drawn:
            current.drawn.restore()
        result = original(tx, module, *args)
        current.drawn = RandomState()
        return result

    def _is_constant(self, original: Callable[..., bool], value: int, source: Any) -> bool:
        """Torch 2.11 to 2.16 recompile for each value of a global integer, unlike an argument."""
        outlook = self._current.outlook
        is_counter = outlook and getattr(source, "global_name", None) in outlook.counters
        return not is_counter and original(value, source)

    def _remove_no_ops(self, original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        """It makes `x / 1` into `x`. Once the graph has changed `x`, that is too late to copy.

        This gives wrong values in torch 2.11 to 2.14, and not in 2.16.
        """
        if not self._current.writes_inputs:
            original(*args, **kwargs)

    def _donated_buffers(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """In torch 2.11 to 2.16, a backward that reuses saved tensors refuses `retain_graph`."""
        outlook = self._current.outlook
        return [] if outlook and outlook.retains_graph else original(*args, **kwargs)

    def _compile_graph(
        self, backend: Callable[..., Any], output: Any, module: Any, examples: Any
    ) -> Any:
        __tracebackhide__ = True
        call = None
        if self._current.depth and not output.export:
            with self._hooks.contained():
                call = GraphCall(self._current, module, examples, output.side_effects)
        if call is None:
            return backend(output, module, examples)
        call.compile(functools.partial(backend, output, module, examples))
        return call.run

    def _generate_code(
        self, inductor: Callable[..., Any], module: Any, *args: Any, **kwargs: Any
    ) -> Any:
        __tracebackhide__ = True
        check = None
        if self._current.depth and not kwargs.get("is_backward"):
            with self._hooks.contained():
                check = IndexCheck(module)
        generated = inductor(module, *args, **kwargs)
        if check and check.is_needed and (launch := generated.current_callable):
            current = self._current

            def checked(inputs: list[Any]) -> Any:
                if current.depth:  # A replay times the kernels alone.
                    check(inputs)
                return launch(inputs)

            generated.current_callable = checked
        return generated


class WrappingOverride(Probe):
    part = "eager mode's behaviour in wrapped code"

    def install(self, hooks: Hooks) -> None:
        self.recorder.shared(WrappedCompiler).install(hooks)


def _call(target: Any, /, *args: Any, **kwargs: Any) -> Any:
    return target(*args, **kwargs)


def _skip_frame(*, for_good: bool) -> Any:
    from torch._dynamo.types import ConvertFrameReturn, FrameAction, FrameExecStrategy

    strategy = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
    return ConvertFrameReturn(frame_exec_strategy=strategy, apply_to_code=for_good)


def _load_new_global(original: Callable[..., None], translator: Any, instruction: Any) -> None:
    """Torch 2.11 to 2.14 take a global that the frame is first to assign for a builtin."""
    output, name = translator.output, instruction.argval
    in_cell = stacks.function_name(output.root_tx.f_code) == CELL_FUNCTION
    is_assigned = (
        translator.f_globals is output.global_scope and name in translator.symbolic_globals
    )
    if not (in_cell and is_assigned):
        return original(translator, instruction)
    effects = output.side_effects
    return translator.push(effects.load_global(effects[translator.symbolic_globals[name]], name))  # type: ignore[no-any-return]
