"""The module that each node of a graph belongs to."""

import re
from collections.abc import Iterable
from typing import Any

from jitscope.hooks.naming import dotted, source_name

_IMPLICIT_ROOTS = ("self", "fn", "args.0")
"""What the compiled module is called in the frame that Dynamo sees, which may be a decorator's."""

_OWN_MEMBER = re.compile(r"(L\['self'\]|L\['args'\]\[0\])\._(?:modules|parameters|buffers)\[")
_EXPORT_WRAPPER = re.compile(r"^(self\.)?_export_root\.?|^_empty_nn_module_stack.*")


class ModuleNames:
    """Paths like those of `named_modules`. They start with a variable only if there are several.

    Some libraries make a module of a plain function, so that its implementation can be swapped.
    Such a helper has no place in the model, and its nodes belong to the module that called it.
    """

    def __init__(self, nodes: Iterable[Any]) -> None:
        nodes = list(nodes)
        inputs = [source for node in nodes if (source := input_source(node))]
        self._holders = {holder for source in inputs for holder in _prefixes(dotted(source))}
        # The module whose `forward` is the frame itself is on no node's stack.
        owners = (found[1] for each in inputs if (found := _OWN_MEMBER.match(each)))
        self._outermost = [dotted(owner) for owner in set(owners)]
        paths = {dotted(path) for node in nodes for path, _ in self._modules_around(node)}
        roots = {_split(path)[0] for path in paths}
        only = next(iter(roots)) if len(roots) == 1 else None
        is_implied = only in (*map(_unpacked, paths), *_IMPLICIT_ROOTS)
        self._hidden = {"self", only} if is_implied else {"self"}

    def of_node(self, node: Any) -> tuple[str, str]:
        """The path and class of the innermost module that made `node`."""
        modules = self._modules_around(node)
        if not modules:
            return "", ""
        path, kind = modules[-1]
        name = kind.rpartition(".")[2] if isinstance(kind, str) else kind.__name__
        return self.shorten(path), name

    def shorten(self, source: str) -> str:
        root, rest = _split(dotted(source))
        return rest if root in self._hidden else _unpacked(dotted(source))

    def _modules_around(self, node: Any) -> list[tuple[str, Any]]:
        """Outermost first, and without helpers."""
        stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
        modules, callers = [], self._outermost.copy()
        for source, kind in stack.values():
            path = dotted(source)
            # One that holds tensors is a model in its own right, whoever calls it.
            if not callers or path in self._holders or any(_is_kin(path, c) for c in callers):
                modules.append((source, kind))
                callers.append(path)
        return modules


def exported_module(node: Any) -> tuple[str, str]:
    """The path and class of the innermost submodule that made a node of an exported graph."""
    around = (node.meta.get("nn_module_stack") or {}).values()
    # Strict export also lists a helper module that it found among the globals.
    stack = [(path, kind) for path, kind in around if not re.match(r"G\b|__import_", str(path))]
    path, kind = stack[-1] if stack else ("", "")
    path = _EXPORT_WRAPPER.sub("", dotted(str(path)))
    name = kind.rpartition(".")[2] if isinstance(kind, str) else kind.__name__
    return (path, name) if path else ("", "")


def input_source(node: Any) -> str:
    """Dynamo's path to the value of an input, or empty."""
    source = getattr(node.meta.get("grapharg"), "source", None)
    return source_name(source)


def _unpacked(path: str) -> str:
    """A keyword argument goes by its keyword, also inside a decorator."""
    return path.removeprefix("kwargs.")


def _split(path: str) -> tuple[str, str]:
    """The variable and the rest. Each of a decorator's `*args` is a variable of its own."""
    steps = _unpacked(path).split(".")
    length = 2 if steps[0] == "args" and steps[1:] and steps[1].isdecimal() else 1
    return ".".join(steps[:length]), ".".join(steps[length:])


def _prefixes(path: str) -> list[str]:
    return [path[:at] for at, character in enumerate(path) if character == "."]


def _is_kin(path: str, caller: str) -> bool:
    """Whether plain attributes lead to both from one variable, with no closure or class between."""
    if path.startswith(f"{caller}."):
        return ".__" not in path[len(caller) :]
    return _split(path)[0] == _split(caller)[0] and ".__" not in path
