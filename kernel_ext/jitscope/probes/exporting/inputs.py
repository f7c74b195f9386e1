"""The inputs of an export under the user's names, and which of their sizes were to be dynamic."""

import contextlib
import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import torch
from msgspec.structs import replace
from torch.utils import _pytree as pytree

from jitscope.probes.dynamo.symbol_trace import bound_text
from jitscope.report.exports import Dimension
from jitscope.report.shapes import SizeSymbol
from jitscope.traces.names import in_user_terms

_BY_PLACE = re.compile(r"^flat_args\[(\d+)\]")
_HINTS: dict[str, Literal["auto", "dynamic"]] = {"AUTO": "auto", "DYNAMIC": "dynamic"}


class Inputs:
    """Torch has yet to check the call. What does not fit is left for it to complain of."""

    def __init__(self, module: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> None:
        self.names: list[str] = []
        """Of the leaves of `(args, kwargs)`, such as `batch['ids']`."""
        self.dimensions: list[Dimension] = []
        self._keywords = ""
        """The name of a `**kwargs` parameter, whose entries go by their own names."""
        with contextlib.suppress(Exception):
            self._read(module, args, dict(kwargs or {}), dynamic_shapes)

    def subject_of(self, source: str) -> str:
        """Strict export knows the inputs only by their places."""
        name = in_user_terms(source)
        if (found := _BY_PLACE.match(name)) and int(found[1]) < len(self.names):
            return self.names[int(found[1])] + name[found.end() :]
        return self._unpacked(name)

    def outcomes(self, symbols: Sequence[SizeSymbol], *, traced: bool) -> Iterator[Dimension]:
        """Torch makes no symbol for an example's size of 0 or 1."""
        for asked in self.dimensions:
            if symbol := next((each for each in symbols if asked.subject in each.subjects), None):
                yield replace(asked, size=symbol.becomes or symbol.name, symbol=symbol.id)
            else:
                is_fixed = traced and asked.example in ("0", "1")
                yield replace(asked, size=asked.example if is_fixed else "")

    def _read(self, module: Any, args: Any, kwargs: dict[str, Any], shapes: Any) -> None:
        from torch.export.dynamic_shapes import _combine_args, _tree_map_with_path

        positional: list[str] = []
        for name, parameter in inspect.signature(module.forward).parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                positional += [f"{name}[{n}]" for n in range(len(args))]
            elif parameter.kind is parameter.VAR_KEYWORD:
                self._keywords = name
            else:
                positional.append(name)
        for name, value in (*zip(positional, args, strict=False), *kwargs.items()):
            leaves, _ = pytree.tree_flatten_with_path(value)
            self.names += [name + pytree.keystr(path) for path, _ in leaves]
        if isinstance(shapes, torch.export.ShapesCollection | torch.export.AdditionalInputs):
            shapes = shapes.dynamic_shapes(module, args, kwargs)
        named = _combine_args(module, args, kwargs)
        if isinstance(shapes, tuple | list):
            shapes = dict(zip(named, shapes, strict=True))
        for name, value in named.items() if shapes else ():
            if name not in shapes and name == self._keywords:
                parts = [(key, each, shapes.get(key)) for key, each in value.items()]
            else:
                parts = [(name, value, shapes.get(name))]
            for key, part, spec in parts:
                if spec is not None:
                    _tree_map_with_path(self._asked, {key: part}, {key: spec}, tree_name="inputs")

    def _asked(self, path: Any, leaf: Any, spec: Any) -> Any:
        name = self._unpacked(path[0].key + pytree.keystr(path[1:]))
        if type(leaf) is int:
            self._add(name, leaf, spec)
        elif isinstance(leaf, torch.Tensor) and spec is not None:
            for axis, dim in spec.items() if isinstance(spec, dict) else enumerate(spec):
                self._add(f"{name}.size({axis})", leaf.shape[axis], dim)
        return leaf

    def _add(self, subject: str, example: Any, dim: Any) -> None:
        is_named = isinstance(dim, torch.export.Dim)
        hint = _HINTS.get(getattr(getattr(dim, "type", None), "name", ""))
        if kind := "named" if is_named else hint:
            bounds = bound_text(dim.min), bound_text(dim.max)
            name = dim.__name__ if is_named else ""
            self.dimensions.append(Dimension(subject, kind, name, *bounds, str(example)))

    def _unpacked(self, name: str) -> str:
        return re.sub(rf"^{self._keywords}\['(\w+)'\]", r"\1", name) if self._keywords else name
