"""Differences between the supported versions of torch."""

import importlib
import importlib.util
import inspect
from types import CodeType, SimpleNamespace
from typing import Any, Literal

import torch

TESTED = ("2.11", "2.16")
"""The oldest and the newest release."""


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def is_tested() -> bool:
    return _release(TESTED[0]) <= _release(torch.__version__) <= _release(TESTED[1])


def why_too_old() -> str:
    """Empty if a capture can run. Older releases lack so many hooks that a report would mislead."""
    if _release(torch.__version__) >= _release(TESTED[0]):
        return ""
    return (
        f"A capture needs torch {TESTED[0]} or later, and this is {torch.__version__}. Upgrade "
        "torch, or run the program with TORCH_TRACE=trace and open its log: `jitscope show trace`."
    )


def entry_list(entries: Any) -> list[Any]:
    """Dynamo passes its cache entries as a linked list before 2.13, and as a list since."""
    if isinstance(entries, list):
        return entries
    found = []
    while entries is not None:
        found.append(entries)
        entries = entries.next
    return found


def entries_like(entries: Any, chosen: list[Any]) -> Any:
    """`chosen`, in the form in which torch passed `entries`."""
    if isinstance(entries, list):
        return chosen
    head = None
    for entry in reversed(chosen):
        head = SimpleNamespace(
            guard_manager=entry.guard_manager,
            code=entry.code,
            compile_id=entry.compile_id,
            backend=entry.backend,
            next=head,
        )
    return head


def cache_entries(code: CodeType) -> list[Any]:
    return list(torch._C._dynamo.eval_frame._debug_get_cache_entry_list(code))


def set_frame_action(code: CodeType, action: Literal["DEFAULT", "SKIP"]) -> None:
    """What Dynamo does on meeting a frame of `code`, and the frames that it calls."""
    eval_frame = torch._C._dynamo.eval_frame
    chosen = getattr(eval_frame._FrameAction, action)
    eval_frame.set_code_exec_strategy(code, eval_frame._FrameExecStrategy(chosen, chosen))


def is_live(entry: Any) -> bool:
    return not hasattr(entry.guard_manager, "invalidation_reason")


def invalidate(entry: Any, deleted_guard_manager: Any) -> None:
    eval_frame = torch._C._dynamo.eval_frame
    if hasattr(eval_frame, "_invalidate_cache_entry"):  # Since 2.16.
        eval_frame._invalidate_cache_entry(entry.guard_manager, deleted_guard_manager)
    else:
        entry.guard_manager.extra_state.invalidate(entry, deleted_guard_manager)


def is_recompile_limit(error: BaseException) -> bool:
    named = type(error).__name__ == "FailOnRecompileLimitHit"
    return named or getattr(error, "gb_type", "") == "Dynamo recompile limit exceeded"


def says_no_operations(skip_message: str) -> bool:
    return "No ops traced" in skip_message


def subgraph_inliners() -> list[tuple[Any, str]]:
    """The rewrites that Dynamo applies just before it calls the backend.

    Torch 2.11 has neither. Since 2.13 a missing one stays in the list, so that it shows as a gap.
    """
    name = "torch._higher_order_ops.passes.inline_invoke_subgraph"
    if not importlib.util.find_spec(name.rpartition(".")[0]) or not importlib.util.find_spec(name):
        return []
    module = importlib.import_module(name)
    inliners = ("inline_invoke_subgraph", "inline_single_use_invoke_subgraph")
    has_both = torch.__version__ >= "2.13"
    return [(module, each) for each in inliners if has_both or hasattr(module, each)]


def backward_fetcher() -> tuple[Any, str] | None:
    """The method that each run of a backward gets its code from. Older torch has a closure."""
    import torch._dynamo  # noqa: F401  Imported second, it would meet a half-made `runtime_wrappers`.
    from torch._functorch._aot_autograd import runtime_wrappers

    owner = getattr(runtime_wrappers, "_AutogradBackwardCompiler", None)
    return (owner, "get_or_compile") if owner else None


def backward_compiler(aot_config: Any, later_arguments: tuple[Any, ...]) -> Any:
    """The compiler given to `_aot_stage2b_bw_compile`. Before 2.13 it is in the config."""
    return later_arguments[0] if later_arguments else aot_config.bw_compiler


def autograd_backward_marks() -> tuple[Any, Any]:
    """The calls that tell FX that a gradient formula starts and ends. Torch 2.11 has none."""
    names = ("_mark_autograd_backward", "_reset_autograd_backward")
    start, end = (getattr(torch.fx.traceback, name, lambda: None) for name in names)
    return start, end


def selected_algorithm(node: Any, choice: Any) -> Any:
    """What Inductor's algorithm selector returns for `choice`. Torch 2.11 gives the node alone."""
    return node if torch.__version__ < "2.12" else (node, choice)


def undecided_template(layout: Any, inputs: Any, timings: dict[Any, float]) -> Any:
    """A node whose choice is left to the scheduler. Torch 2.16 takes one more set of inputs."""
    from torch._inductor.ir import MultiTemplateBuffer
    from torch.utils._ordered_set import OrderedSet

    given = layout, inputs, lambda *_, **__: timings, list(timings)
    missing = len(inspect.signature(MultiTemplateBuffer).parameters) - len(given)
    return MultiTemplateBuffer(*given, *(OrderedSet() for _ in range(missing)))


def distinct_tensor_sources(guard_manager: Any) -> list[str]:
    """The inputs that are guarded to be different tensors: text, but objects since 2.15."""
    return [getattr(source, "name", source) for source in guard_manager.no_tensor_aliasing_sources]


def variable_fields(variable: Any) -> dict[str, Any]:
    """The fields of a callee's `VariableTracker`. Since 2.15, a method's function has its own."""
    fields = vars(variable)
    return {**vars(fields["im_func"]), **fields} if "im_func" in fields else fields


def example_sizes(shape_env: Any) -> dict[Any, Any]:
    """The value that each symbol had at the traced call. The old name is deprecated."""
    name = "backed_var_to_val" if hasattr(shape_env, "backed_var_to_val") else "var_to_val"
    return getattr(shape_env, name)  # type: ignore[no-any-return]
