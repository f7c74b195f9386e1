"""Says why torch left a graph out of a cache, at which line, and what lets it in."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jitscope.analysis.caches import remedies
from jitscope.analysis.caches.words import FrameFacts
from jitscope.analysis.fixes import Advice, advise
from jitscope.analysis.links import files_of_kind, home, users_innermost
from jitscope.analysis.wording import code, first_line
from jitscope.report.caches import TURNED_OFF, CacheEvent
from jitscope.report.data import ReportData
from jitscope.report.graphs import Node
from jitscope.report.source import Location


class Cause(NamedTuple):
    """`text` ends a sentence that starts with "because". `setting` is one that the user made."""

    text: str
    advice: Advice = Advice()
    node: Node | None = None
    setting: str = ""


_FUNCTION = re.compile(r"Function module: (.*?), \nFunction name: (.+)")
_OPERATOR = re.compile(r"Can't cache HigherOrderOperator: (\w+)")
_METHOD = re.compile(r"Unsupported call_method target (\w+)")
_PASS = re.compile(r"Unsupported (pre grad|post grad|joint|_pre_fusion|_post_fusion)[ _]custom")
_BUDGET = re.compile(r"activation_memory_budget_\w+|Custom(?:RuntimeEstimator|KnapsackSolver)")
_AUTOGRAD_FUNCTION = ("FunctionCtx", "autograd_function_apply")
_MOVE_OUT = "Keep that call out of the graph, with `torch.compiler.disable`."

_SETTINGS = {
    "freezing enabled": ("freezing", "it is frozen: its parameters have become constants"),
    "frozen constants": ("freezing", "it is frozen: its parameters have become constants"),
    "Runtime constant folding": (
        "use_runtime_constant_folding",
        "constants are folded at run time",
    ),
    "FX graph cache is not enabled": (
        "fx_graph_cache",
        "caching is turned off by `fx_graph_cache`",
    ),
    "fakify_first_call": ("optimize_ddp", "Dynamo has split it into pieces for DDP"),
}
_WITHOUT_FIX = {
    "compiler bisector": "the compiler bisector is running",
    "No shape env": "it was compiled outside `torch.compile`, with no symbolic shapes to check",
    "mkldnn": "it holds an MKL-DNN tensor, which cannot be hashed",
    "torchbind": "it holds a TorchBind object, which cannot be hashed",
    "Reduce unsupported": "it carries Python state to its backward, as for a tensor's hook",
    "Failed to pickle": "a setting or a constant of it cannot be pickled into a key",
    "unpicklable type": "it holds an object that cannot be pickled into a key",
    "requires triton": "Triton is older than 3.2",
    "_fuse_ddp_communication": "a pass in `_fuse_ddp_communication_passes` has no `uuid()`",
    "nested region config": "a nested region of it has a function among its settings",
}


def cause_of(event: CacheEvent, frame: FrameFacts, report: ReportData) -> Cause:
    reason, options = event.reason, None if report.logs else event.options
    if "mkldnn" in reason:  # Freezing makes such tensors of the weights.
        reasons = (each.reason for each in frame.looks)
        reason = next((each for each in reasons if "freezing" in each), reason)

    def node(is_it: Callable[[Node], bool]) -> Node | None:
        return next(filter(is_it, _nodes(frame)), None)

    if reason == TURNED_OFF:
        text = f"caching is turned off{f' by {code(event.setting)}' * bool(event.setting)}"
        return Cause(text, remedies.for_setting(event.setting, options), setting=event.setting)
    if found := _FUNCTION.search(reason) or _OPERATOR.search(reason):
        name = found.groups()[-1].strip()
        module = found[1] if found.re is _FUNCTION else "torch.ops.higher_order"
        names = _AUTOGRAD_FUNCTION if name in _AUTOGRAD_FUNCTION else (name,)
        called = node(lambda each: each.is_operation and each.target.split(".")[-1] in names)
        return _of_call(module, name, called, options)
    if found := _METHOD.search(reason):
        receiver = found[1]
        called = node(lambda n: n.op == "call_method" and _first_word(n.arguments) == receiver)
        text = "it calls a method of an object that is no tensor"
        return Cause(text, advise("", _MOVE_OUT), called)
    if "context_fn" in reason:
        called = node(lambda each: each.target.endswith("tag_activation_checkpoint"))
        at = location_of(Cause("", node=called), frame, report)
        text = "the `context_fn` of its checkpoint has no `cache_hash`"
        return Cause(text, remedies.for_context_function(at, report), called)
    if found := _PASS.search(reason):
        name = event.location.function if event.location else ""
        own = f"the pass {code(name)}" if name.isidentifier() and name != "__call__" else "a pass"
        where = f"in {code(event.setting)}" if event.setting else f"of yours ({found[1]})"
        text = f"{own} {where} has no `uuid()`, so torch cannot tell when it changes"
        return Cause(text, remedies.for_pass(event.setting, options), setting=event.setting)
    if found := _BUDGET.search(reason):
        fix = "Use one of torch's own, or subclass its base class and give it a `uuid()`."
        return Cause(f"{code(found[0])} has no `uuid()`", advise("", fix), setting=found[0])
    for words, (setting, text) in _SETTINGS.items():
        if words in reason:
            return Cause(text, remedies.for_setting(setting, options), setting=setting)
    known = (text for words, text in _WITHOUT_FIX.items() if words in reason)
    told = first_line(reason).strip().rstrip(".")[:200]
    return Cause(next(known, f"torch refuses it ({told})" if told else "torch refuses it"))


def _of_call(module: str, name: str, node: Node | None, options: tuple[str, ...] | None) -> Cause:
    if name in _AUTOGRAD_FUNCTION:
        text = "it holds a custom `autograd.Function`"
        return Cause(text, remedies.AUTOGRAD_FUNCTION, node)
    if module == "torch.ops.higher_order":
        text = f"torch does not count the higher-order operator {code(name)} as cacheable"
        return Cause(text, remedies.for_operator(name), node)
    text = f"it calls {code(name)}, whose body Dynamo did not trace, so no key would cover it"
    return Cause(text, remedies.for_function(module, name, options), node)


def location_of(cause: Cause, frame: FrameFacts, report: ReportData) -> Location | None:
    """That of the node, or else the one line of the user's that names the setting."""
    if cause.node and cause.node.stacks:
        stack = report.stack(cause.node.stacks[0])
        # A log has only the innermost line, which may be torch's.
        defined = filter(None, [frame.definition])
        return users_innermost((*defined, *stack), report) or home(report, cause.node)
    if not cause.setting:
        return None
    assignment = re.compile(rf"[^#]*\b{re.escape(cause.setting)}\b")
    own = files_of_kind(report, "cell", "user")
    lines = [
        Location(file.name, number, line)
        for file in report.files
        for excerpt in (file.excerpts if file.name in own else ())
        for number, line in enumerate(excerpt.lines, excerpt.first_line)
        if assignment.match(line)
    ]
    return lines[0] if len(lines) == 1 else None


def _nodes(frame: FrameFacts) -> Iterator[Node]:
    """In the order in which torch checks them."""
    pending = frame.graphs.copy()
    for graph in pending:
        pending += graph.subgraphs
        yield from graph.nodes


def _first_word(text: str) -> str:
    return next(iter(re.findall(r"\w+", text)), "")
