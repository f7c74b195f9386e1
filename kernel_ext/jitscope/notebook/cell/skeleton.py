"""Rewrites a cell so that, as it runs, it asks a director which of its parts to compile.

The cell stays one piece of module-level Python, so loops, `try`, `await` and tracebacks are
Python's own. Three kinds of question are put into it:

    if not director.ran_in_graph(3): <statement 3>
    director.value(7) if director.computes(7) else <expression 7>
    director.callee(9, <the function of call 9>)(<its arguments>)
"""

import ast
import copy
import secrets
from dataclasses import dataclass, field
from types import CodeType

_SIMPLE = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_MAY_COMPUTE = ast.Call | ast.BinOp | ast.UnaryOp | ast.Compare | ast.Subscript | ast.Attribute
_MAY_HOLD_COMPUTATION = ast.Tuple | ast.List | ast.Dict | ast.ListComp | ast.DictComp | ast.IfExp
_PASS_THROUGH = {"append", "extend", "float", "int", "grad", "backward"}
"""Calls whose arguments are results. Those of others, such as `print`, are left to Python."""


@dataclass
class Skeleton:
    tree: ast.Module
    placeholder: str = field(default_factory=lambda: f"jitscope-{secrets.token_hex(8)}")
    statements: list[ast.stmt] = field(default_factory=list)
    """The cell's simple statements as written, outside functions and classes."""
    following: dict[int, int] = field(default_factory=dict)
    """For a statement, the next one in its block, if nothing stands between them."""
    expressions: list[tuple[int, ast.expr]] = field(default_factory=list)
    """Expressions as written, each with the statement that it is in."""
    final: int | None = None
    """The statement whose value is the cell's."""
    echoed: set[int] = field(default_factory=set)
    """Earlier statements whose values are displayed, as under `ast_node_interactivity = "all"`."""

    def bind(self, code: CodeType, director: object) -> CodeType:
        """The director goes in as a constant, so that it takes no name in the user's namespace."""
        return code.replace(
            co_consts=tuple(
                self.bind(constant, director)
                if isinstance(constant, CodeType)
                else (director if constant == self.placeholder else constant)
                for constant in code.co_consts
            )
        )


def build_skeleton(tree: ast.Module, *, wrap: bool, interactivity: str) -> Skeleton:
    skeleton, body = Skeleton(ast.Module([], [])), tree.body
    if interactivity == "last_expr_or_assign" and body:
        body = [*body, *_reading_of_target(body[-1])]
    echoing = {"all": body, "last": body[-1:]}.get(interactivity, [])
    echoed = {node for statement in echoing for node in ast.walk(statement)}
    skeleton.tree.body = _Builder(skeleton, body[-1] if body else None, echoed, wrap).block(body)
    ast.fix_missing_locations(skeleton.tree)
    return skeleton


def _reading_of_target(statement: ast.stmt) -> list[ast.stmt]:
    match statement:
        case (
            ast.Assign(targets=[ast.Name() as target])
            | ast.AugAssign(target=ast.Name() as target)
            | ast.AnnAssign(target=ast.Name() as target)
        ):
            name = ast.copy_location(ast.Name(target.id, ast.Load()), target)
            return [ast.copy_location(ast.Expr(name), target)]
    return []


class _Builder:
    def __init__(
        self, skeleton: Skeleton, last: ast.stmt | None, echoed: set[ast.AST], wrap: bool
    ) -> None:
        self._skeleton = skeleton
        self._last = last
        self._echoed = echoed
        self._wrap = wrap

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        rewritten = []
        previous = None
        for statement in statements:
            number = None
            if isinstance(statement, _SIMPLE | ast.Assert | ast.Import | ast.ImportFrom):
                number = len(self._skeleton.statements)
                self._skeleton.statements.append(statement)
                if previous is not None:
                    self._skeleton.following[previous] = number
                statement = self._simple(statement, number)
            elif not isinstance(statement, _DEFINITIONS):
                self._compound(statement)
            rewritten.append(statement)
            previous = None if number in self._skeleton.echoed else number
        return rewritten

    def _compound(self, node: ast.AST) -> None:
        for name in ("body", "orelse", "finalbody"):
            if hasattr(node, name):
                setattr(node, name, self.block(getattr(node, name)))
        for clause in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            self._compound(clause)

    def _simple(self, original: ast.stmt, number: int) -> ast.stmt:
        statement = copy.copy(original)
        if isinstance(statement, ast.Assert) and self._wrap:
            statement.test = self._expression(statement.test, number, is_result=False)
        if not isinstance(statement, _SIMPLE) or statement.value is None:
            return statement
        if self._wrap:
            statement.value = self._expression(statement.value, number, is_result=True)
        if original is self._last and isinstance(statement, ast.Expr):
            self._skeleton.final = number
            statement.value = self._ask("show", statement.value, statement.value)
        elif original in self._echoed and isinstance(statement, ast.Expr):
            self._skeleton.echoed.add(number)
            statement.value = self._ask("echo", statement.value, statement.value)
        if not self._wrap:
            return statement
        ran = self._ask("ran_in_graph", original, ast.Constant(number))
        return ast.copy_location(ast.If(ast.UnaryOp(ast.Not(), ran), [statement], []), original)

    def _expression(self, original: ast.expr, statement: int, *, is_result: bool) -> ast.expr:
        if isinstance(original, ast.Lambda | ast.Constant | ast.Name):
            return original
        number = ast.Constant(len(self._skeleton.expressions))
        self._skeleton.expressions.append((statement, original))
        node = copy.copy(original)
        if isinstance(node, ast.Call):
            self._call(node, number, statement, is_result)
        else:
            # The names of a comprehension are not in the namespace, and text is for reading.
            closed = isinstance(node, ast.JoinedStr) or hasattr(node, "generators")
            self._children(node, statement, is_result and not closed)
        if not is_result or not isinstance(node, _MAY_COMPUTE | _MAY_HOLD_COMPUTATION):
            return node
        choice = ast.IfExp(
            self._ask("computes", original, number), self._ask("value", original, number), node
        )
        return ast.copy_location(choice, original)

    def _call(self, node: ast.Call, number: ast.expr, statement: int, is_result: bool) -> None:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        function = copy.copy(node.func)
        if isinstance(function, ast.Attribute):
            function.value = self._expression(function.value, statement, is_result=is_result)
        else:
            function = self._expression(function, statement, is_result=False)
        node.func = ast.Constant(None)
        self._children(node, statement, is_result and name in _PASS_THROUGH)
        node.func = self._ask("callee", function, number, function)

    def _children(self, node: ast.AST, statement: int, is_result: bool) -> None:
        def rewrite(child: object) -> object:
            if isinstance(child, ast.keyword | ast.comprehension):
                child = copy.copy(child)
                self._children(child, statement, is_result)
            elif isinstance(child, ast.expr) and not _is_target(child):
                return self._expression(
                    child, statement, is_result=is_result and not _is_index(child)
                )
            return child

        for name, value in ast.iter_fields(node):
            setattr(
                node, name, [*map(rewrite, value)] if isinstance(value, list) else rewrite(value)
            )

    def _ask(self, question: str, at: ast.AST, *arguments: ast.expr) -> ast.expr:
        method = ast.Attribute(ast.Constant(self._skeleton.placeholder), question, ast.Load())
        return ast.copy_location(ast.Call(method, list(arguments), []), at)


def _is_target(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _is_index(node: ast.expr) -> bool:
    """`a[1:, 2]` holds a tuple that is no expression on its own."""
    return isinstance(node, ast.Tuple) and any(isinstance(item, ast.Slice) for item in node.elts)
