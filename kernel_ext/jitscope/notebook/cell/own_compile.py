"""Whether a cell compiles or exports by itself, in which case nothing in it is wrapped."""

import ast
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from jitscope.hooks import callables, peek
from jitscope.hooks.peek import UNKNOWN, is_a

_COMPILING_NAMES = ("compile", "optimize", *callables.EXPORTING_NAMES)


def has_own_compile(tree: ast.Module, namespace: Mapping[str, Any]) -> bool:
    imported = _imports(tree)
    # What the cell rebinds must not be judged by a value that an earlier cell left.
    stale = _rebound(tree) | set(imported)

    def resolve(node: ast.expr) -> Any:
        match node:
            case ast.Name(name) if name not in stale:
                return namespace.get(name, UNKNOWN)
            case ast.Attribute(owner, name):
                return peek.attribute(resolve(owner), name)
            case ast.Subscript(container, ast.Constant(key)):
                return peek.item(resolve(container), key)
        return UNKNOWN

    def package_of(node: ast.expr) -> str:
        while isinstance(node, ast.Attribute):
            node = node.value
        if isinstance(node, ast.Name) and node.id in imported:
            return imported[node.id].partition(".")[0]
        root = resolve(node)
        return str(root.__name__).partition(".")[0] if is_a(root, ModuleType) else ""

    # `torch.export` is also a module, as in `torch.export.load`.
    owners = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        match node:
            case ast.Name() | ast.Attribute() if node in owners and _is_export(node, imported):
                pass
            case ast.Name(name) if name in imported:
                path = imported[name].split(".")
                if path[0] == "torch" and path[-1] in _COMPILING_NAMES:
                    return True
            case ast.Name() if callables.is_compiler(resolve(node)):
                return True
            case ast.Name() if callables.is_exporter(resolve(node)):
                return True
            case ast.Attribute(owner, name) if name in _COMPILING_NAMES:
                if package_of(owner) == "torch" or name == "run_decompositions":
                    return True
            case ast.Call(ast.Attribute(owner, "compile"), args=[]) if not package_of(owner):
                return True  # model.compile()
            case ast.Call(callee) if callables.is_compiled(resolve(callee)):
                return True
    return False


def _is_export(node: ast.Name | ast.Attribute, imported: Mapping[str, str]) -> bool:
    path = imported.get(node.id, "") if isinstance(node, ast.Name) else node.attr
    return path.rpartition(".")[2] == "export"


def _imports(tree: ast.Module) -> dict[str, str]:
    """The dotted name behind each name that the cell imports."""
    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top = alias.name.partition(".")[0]
                found[alias.asname or top] = prefix + (alias.name if alias.asname else top)
    return found


def _rebound(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
    return names
