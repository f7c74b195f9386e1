"""Follows the dtypes that autocast would change on a GPU: through `x.dtype`, and across graphs.

Dynamo traces the CPU's dtypes, and writes them into the graph as constants.
"""

import functools
import threading
import uuid
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from jitscope.codegen.probes.target_log import TargetLog
from jitscope.codegen.transport import dtype_sources
from jitscope.hooks import gpu_autocast
from jitscope.hooks.patching import Hooks
from jitscope.probes import milestones
from jitscope.probes.probe import Probe


class _Tracing(threading.local):
    read_from: Any = None
    """The node whose dtype is among the arguments of the node that is about to be made."""


class GpuDtypesOverride(Probe):
    part = "dtypes for absent GPUs"

    def install(self, hooks: Hooks) -> None:
        if not self.recorder.shared(TargetLog).wants_gpu:
            return
        from torch._dynamo.output_graph import OutputGraph, SubgraphTracer
        from torch._dynamo.variables import ConstantVariable, TensorVariable

        self._thread = _Tracing()
        self._read: Any = WeakIdKeyDictionary()
        hooks.on_close(self._read.clear)
        hooks.after(TensorVariable, "method_attr_dtype", self._dtype_read)
        hooks.before(ConstantVariable, "as_proxy", self._constant_passed)
        with hooks.due_when(milestones.GRAPH_COMPILED):
            hooks.after(SubgraphTracer, "create_node", self._node_made)
            hooks.replace(OutputGraph, "_call_user_compiler", _compile)

    def _dtype_read(self, constant: Any, tensor: Any, *_: Any) -> None:
        if constant is not None and tensor.dtype is torch.float32:
            self._read[constant] = tensor.as_proxy().node

    def _constant_passed(self, constant: Any) -> None:
        if constant.value is torch.float32:
            self._thread.read_from = self._read.get(constant)

    def _node_made(self, node: Any, *_: Any, **__: Any) -> None:
        if node.op.startswith("call"):
            source, self._thread.read_from = self._thread.read_from, None
            if source is not None and source.graph is node.graph:
                node.meta[dtype_sources.READ_FROM] = source.name


def _compile(
    compile_graph: Callable[..., Any], output: Any, module: Any, inputs: list[Any]
) -> Callable[..., Any]:
    if not (
        gpu_autocast.wanted()
        or any(map(dtype_sources.result_behind, inputs))
        or module.graph.find_nodes(op="call_function", target=torch.amp._enter_autocast)
    ):
        return compile_graph(output, module, inputs)  # type: ignore[no-any-return]
    key = module.meta[dtype_sources.GRAPH_KEY] = uuid.uuid4().hex
    compiled = compile_graph(output, module, inputs)

    @functools.wraps(compiled, updated=())
    def noting(*args: Any) -> Any:
        __tracebackhide__ = True
        outputs = compiled(*args)
        dtype_sources.note_results(key, outputs or ())
        return outputs

    return noting
