"""What torch's timed events are called in the flame chart. Probes use this too."""

from jitscope.report.timing import Activity

SHORTEST_SHARE = 1e-4
"""Intervals below this share of the compile are left out, except passes: there are thousands."""

_EVENTS: dict[str, tuple[str, Activity]] = {
    "dynamo": ("frame", "frame"),
    "entire_backward_compile": ("backward", "frame"),
    "bytecode_tracing": ("Dynamo tracing", "tracing"),
    "build_guards": ("building guards", "guards"),
    "backend_compile": ("backend", "other"),
    "create_aot_dispatcher_function": ("AOTAutograd", "autograd"),
    "aot_collect_metadata": ("finding mutations and aliases", "autograd"),
    "aot_trace_joint_graph": ("tracing forward and backward", "autograd"),
    "min_cut_rematerialization_partition": ("partitioning", "autograd"),
    "_recursive_pre_grad_passes": ("pre-grad passes", "pass"),
    "_recursive_joint_graph_passes": ("joint passes", "pass"),
    "_recursive_post_grad_passes": ("post-grad passes", "pass"),
    "inductor_compile": ("Inductor", "lowering"),
    "GraphLowering.run": ("lowering", "lowering"),
    "Scheduler.__init__": ("scheduling", "scheduling"),
    "Scheduler.fused_nodes": ("fusion", "scheduling"),
    "Scheduler.codegen": ("generating kernels", "codegen"),
    "PythonWrapperCodegen.generate": ("generating the wrapper", "codegen"),
    "GraphLowering.codegen": ("scheduling and code generation", "codegen"),
    "CppWrapperCpu.generate": ("generating the C++ wrapper", "codegen"),
    "AotCodeCompiler.compile": ("building the library", "build"),
    "PyCodeCache.load_by_key_path": ("building and loading kernels", "build"),
}
WRAPPERS = (
    "entire_frame_compile",
    "compile_attempt_",
    "fx_codegen_and_compile",
    "code_gen",
    "GraphLowering.compile_to_fn",
    "compile_fx.<locals>.fw_compiler_base",
    "compile_fx.<locals>.bw_compiler",
    "backward",
    "bytecode_hooks",
    "compile_file",
    "compile_fx_aot",
)
"""Events that only repeat the one around them."""


def named(event: str, around: Activity) -> tuple[str, Activity]:
    """An event that is not known belongs to the activity `around` it."""
    if event.startswith("pass."):
        return event.split(".", 2)[-1], "pass"
    return _EVENTS.get(event, (event, around))
