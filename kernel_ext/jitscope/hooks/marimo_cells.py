"""Whether marimo runs the user's code, and how it places that code in its file."""

import ast
import importlib
import linecache
import sys


def is_running() -> bool:
    return bool(getattr(sys.modules.get("marimo"), "running_in_notebook", lambda: False)())


def lost_indent(filename: str, line: int) -> int:
    """What to add to Python's columns on this line, to get the file's.

    `marimo run` (0.26) compiles a cell with the file's lines, but with its own unindented columns.
    """
    if not is_running() or filename != getattr(sys.modules["__main__"], "__file__", None):
        return 0
    compiler = importlib.import_module("marimo._ast.compiler")
    placed_cells = getattr(compiler, "_build_source_position_map", lambda _: ())
    in_file = linecache.getline(filename, line).rstrip("\r\n")
    for code, position in placed_cells(filename):
        lines, index = code.split("\n"), line - position.lineno - 1
        if 0 <= index < len(lines) and in_file.endswith(lines[index]):
            return int(len(in_file) - len(lines[index]) - position.col_offset)
    return 0


def as_run(module: ast.Module) -> ast.Module:
    """A notebook's file has a function for each cell, but its body runs at the top level."""
    if not any(ast.unparse(each) == "import marimo" for each in module.body[:3]):
        return module
    statements: list[ast.stmt] = []
    for each in module.body:
        if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef) and any(
            ast.unparse(decorator).startswith("app.cell") for decorator in each.decorator_list
        ):
            statements += [inner for inner in each.body if not isinstance(inner, ast.Return)]
        else:
            statements.append(each)
    return ast.Module(statements, module.type_ignores)
