"""How a report gets shown. The widget is built on this layer, so the package supplies it."""

from collections.abc import Callable
from typing import Any, Protocol

Bundle = dict[str, Any] | tuple[dict[str, Any], dict[str, Any]]
"""An output by MIME type, or that and its metadata."""


class Host(Protocol):
    def explorer_of(self, report: Any) -> Any: ...

    def mime_bundle(self, report: Any, static: dict[str, str] | None = None) -> Bundle: ...


host: Callable[[], Host]
"""Set by `jitscope/__init__.py`. Calling it imports ipywidgets."""
