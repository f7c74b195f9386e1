"""Takes apart the message of a graph break."""

import re
import textwrap
from dataclasses import dataclass

from jitscope.report.privacy import without_home
from jitscope.traces.names import without_addresses

_CHAINED = re.compile(r"\n\n\*\*\* While handling this graph break.*\*\*\*\n\n")
_SECTION = re.compile(
    r"\n\s*(Explanation|Hint|Developer debug context|For more details about this graph break"
    r"[^:]*|from user code):"
)


@dataclass(frozen=True)
class BreakMessage:
    category: str
    explanation: str
    hints: tuple[str, ...]
    context: str
    obstacle: str
    """The category of a second break, met while Dynamo tried to resume from the first."""

    @property
    def reason(self) -> str:
        return f"{self.category}: {self.explanation}" if self.explanation else self.category


def parse_break(message: str) -> BreakMessage:
    first, *later = _CHAINED.split(without_addresses(without_home(message)))
    category, *rest = _SECTION.split(first)
    sections = [(name, _unindent(text)) for name, text in zip(rest[::2], rest[1::2], strict=True)]
    return BreakMessage(
        category=category.strip(),
        explanation=dict(sections).get("Explanation", ""),
        hints=tuple(text for name, text in sections if name == "Hint"),
        context=dict(sections).get("Developer debug context", ""),
        obstacle=later[-1].partition("\n")[0] if later else "",
    )


def _unindent(text: str) -> str:
    head, _, tail = text.strip().partition("\n")
    return f"{head}\n{textwrap.dedent(tail)}".strip()
