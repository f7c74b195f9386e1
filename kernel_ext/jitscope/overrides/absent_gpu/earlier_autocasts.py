"""Tells whether a `torch.autocast("cuda")` from before the capture was meant to be on.

Torch has overwritten its `enabled` argument, so that is read from the source. None means unknown.
"""

import ast
import functools
import gc
import inspect
import linecache
import sys
import traceback
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import torch

from jitscope.hooks import peek


class Written(NamedTuple):
    device: object
    enabled: bool | None


def innermost_entered() -> Any:
    """The running block for CUDA: its object, or else its call as `Written`. None without one."""
    depth = torch.autocast_increment_nesting() - 1
    torch.autocast_decrement_nesting()
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    blocks = (block for frame in frames for block in _blocks_around(frame))
    for _ in range(depth):
        block = next(blocks, None)
        if block is None or not peek.is_known(block.device):
            return Written("cuda", block and block.enabled) if _any_was_entered() else None
        if block.device == "cuda":
            return block
    return None


def as_decorator(context: Any) -> bool | None:
    shared_code = torch.amp.autocast_mode.autocast_decorator(context, len).__code__
    for wrapper in gc.get_referrers(shared_code):
        if type(wrapper) is FunctionType:
            held = inspect.getclosurevars(wrapper).nonlocals
            if held["autocast_instance"] is context:
                return _among_decorators(inspect.unwrap(held["func"]))
    return None


def _among_decorators(function: Any) -> bool | None:
    if type(function) is not FunctionType:
        return None
    for node in _nodes(function.__code__):
        decorators = getattr(node, "decorator_list", None)
        if decorators and decorators[0].lineno == function.__code__.co_firstlineno:
            calls = filter(None, (_written(each, function.__globals__) for each in decorators))
            return next((each.enabled for each in calls if each.device != "cpu"), None)
    return None


def _blocks_around(frame: FrameType) -> Iterator[Any]:
    """The innermost first."""
    first, line = frame.f_code.co_firstlineno, frame.f_lineno
    statements = [
        node
        for node in _nodes(frame.f_code)
        if isinstance(node, ast.With) and first <= node.lineno <= line <= (node.end_lineno or 0)
    ]
    for statement in reversed(statements):
        names = {**frame.f_globals, **frame.f_locals}
        for item in reversed(statement.items):
            if peek.is_a(stored := _value(item.context_expr, names), torch.autocast):
                yield stored
            elif written := _written(item.context_expr, names):
                yield written


def _written(call: ast.expr, names: Mapping[str, Any]) -> Written | None:
    kind = _value(call.func, names) if isinstance(call, ast.Call) else None
    if not (isinstance(call, ast.Call) and peek.is_a(kind, type)):
        return None
    if kind not in (torch.autocast, torch.cuda.amp.autocast, torch.cpu.amp.autocast):
        return None
    parameters = list(inspect.signature(kind.__init__).parameters)[1:]
    given = dict(zip(parameters, call.args, strict=False))
    given |= {each.arg or "**": each.value for each in call.keywords}
    is_unpacked = "**" in given or any(isinstance(each, ast.Starred) for each in call.args)
    default = peek.UNKNOWN if is_unpacked else True
    enabled = _value(given["enabled"], names) if "enabled" in given else default
    device: object = "cuda" if kind is torch.cuda.amp.autocast else "cpu"
    if kind is torch.autocast:
        device = _value(given.get("device_type"), names)
    return Written(device, bool(enabled) if type(enabled) in (bool, int) else None)


def _value(node: ast.expr | None, names: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return names.get(node.id, peek.UNKNOWN)
    if isinstance(node, ast.Attribute):
        return peek.attribute(_value(node.value, names), node.attr)
    return peek.UNKNOWN


def _nodes(code: CodeType) -> tuple[ast.AST, ...]:
    return _parsed("".join(linecache.getlines(code.co_filename)))


@functools.lru_cache(4)
def _parsed(source: str) -> tuple[ast.AST, ...]:
    """Each node comes after those around it."""
    try:
        return tuple(ast.walk(ast.parse(source)))
    except SyntaxError:
        return ()


def _any_was_entered() -> bool:
    """For a block that no `with` statement shows, as under an `ExitStack`."""
    found = gc.get_referrers(torch.autocast, torch.cuda.amp.autocast)
    states = (vars(each) for each in found if peek.is_a(each, torch.autocast))
    return any(each.get("device") == "cuda" and "prev" in each for each in states)
