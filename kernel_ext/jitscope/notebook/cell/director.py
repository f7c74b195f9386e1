"""Answers the questions that a rewritten cell asks as it runs. `skeleton` lists them."""

import ast
import functools
import sys
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

from jitscope.api import Capture
from jitscope.notebook.cell.callables import Use, computes_unaided, holds_tensor, use_of
from jitscope.notebook.cell.functions import NAME, function_of, names_assigned_by, returning
from jitscope.notebook.cell.grouping import group_from, is_lone_call
from jitscope.notebook.cell.roles import Judge, Role, names_in
from jitscope.notebook.cell.skeleton import Skeleton
from jitscope.report.source import Region

_UNASSIGNED = object()
_SCALARS = (int, float, bool, str, type(None))


class Director:
    def __init__(
        self, skeleton: Skeleton, capture: Capture, filename: str, namespace: dict[str, Any]
    ) -> None:
        self.shown: object = None
        self._skeleton = skeleton
        self._capture: Capture | None = capture
        self._filename = filename
        self._namespace = namespace
        self._judge = Judge(namespace, {})
        self._names = [set(names_in(statement)) for statement in skeleton.statements]
        self._scalar_only = False
        self._ran_ahead: set[int] = set()
        self._compiled: set[int] = set()
        self._made: tuple[ast.expr, ...] = ()
        self._functions: dict[object, tuple[FunctionType, list[CodeType]]] = {}

    def close(self) -> None:
        """A generator that the cell made may still ask later. It is told to compile nothing."""
        self._capture = None
        self._functions.clear()

    def regions(self, cell_name: str) -> Iterator[Region]:
        for number, statement in enumerate(self._skeleton.statements):
            last = statement.end_lineno or statement.lineno
            yield Region(
                cell_name,
                statement.lineno,
                last,
                "compiled" if number in self._compiled else "setup",
            )

    def show(self, value: object) -> None:
        self.shown = value

    def echo(self, value: object) -> None:
        sys.displayhook(value)

    def ran_in_graph(self, number: int) -> bool:
        __tracebackhide__ = True
        if number in self._ran_ahead:
            self._ran_ahead.remove(number)
            return True
        # A loop over plain numbers should not pay for judging its statements.
        values = self._namespace
        self._scalar_only = all(
            name not in values or type(values[name]) in _SCALARS for name in self._names[number]
        )
        members = [] if self._scalar_only else group_from(self._from(number), self._namespace)
        if not members:
            return False
        body = [member.statement for member in members]
        last = members[-1].number
        shows = last == self._skeleton.final or last in self._skeleton.echoed
        if shows:
            assert isinstance(body[-1], ast.Expr)
            body[-1] = returning(body[-1].value)
        numbers = tuple(member.number for member in members)
        self._compiled.update(numbers)
        result = self._run(numbers, body, [part for m in members for part in m.verdict.made])
        if shows:
            (self.show if last == self._skeleton.final else self.echo)(result)
        self._ran_ahead.update(numbers[1:])
        return True

    def computes(self, number: int) -> bool:
        if self._scalar_only:
            return False
        _, expression = self._skeleton.expressions[number]
        verdict = self._judge(expression)
        self._made = verdict.made
        return verdict.role is Role.COMPUTED and not is_lone_call(expression, self._judge)

    def value(self, number: int) -> object:
        __tracebackhide__ = True
        statement, expression = self._skeleton.expressions[number]
        self._compiled.add(statement)
        return self._run(number, [returning(expression)], self._made)

    def callee(self, number: int, function: Any) -> Any:
        if self._capture is None or isinstance(function, type | ModuleType):
            return function
        use = use_of(function)
        if use not in (Use.MODEL, Use.FUNCTION):
            return function
        return functools.partial(self._call, number, function, use)

    def _call(self, number: int, function: Any, use: Use, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        given_tensors = holds_tensor((*args, *kwargs.values()), depth=4)
        if self._capture is None or not (
            use is Use.MODEL or given_tensors or computes_unaided(function)
        ):
            return function(*args, **kwargs)
        statement, call = self._skeleton.expressions[number]
        self._compiled.add(statement)
        sources = self._capture.recorder.sources
        extent = (call.col_offset, call.end_lineno, call.end_col_offset)
        with sources.called_from(sources.location(self._filename, call.lineno, NAME, extent)):
            return self._capture.compile(function)(*args, **kwargs)

    def _from(self, first: int) -> Iterator[tuple[int, ast.stmt]]:
        number: int | None = first
        while number is not None:
            yield number, self._skeleton.statements[number]
            number = self._skeleton.following.get(number)

    def _run(self, what: object, body: Sequence[ast.stmt], made: Sequence[ast.expr]) -> object:
        __tracebackhide__ = True
        assert self._capture
        key = (what, *made)
        if key not in self._functions:
            makers = [compile(ast.Expression(part), self._filename, "eval") for part in made]
            self._functions[key] = function_of(body, made, self._filename, self._namespace), makers
        function, makers = self._functions[key]
        arguments = [eval(maker, self._namespace) for maker in makers]
        # Dynamo takes a global that does not exist yet for a builtin, even once it is assigned.
        new = [name for name in names_assigned_by(body) if name not in self._namespace]
        self._namespace.update(dict.fromkeys(new, _UNASSIGNED))
        try:
            return self._capture.compile(function)(*arguments)
        finally:
            for name in new:
                if self._namespace.get(name) is _UNASSIGNED:
                    del self._namespace[name]
