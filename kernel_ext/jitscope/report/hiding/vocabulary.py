"""The words that a report holds for reasons of its own. A string that equals one is no secret."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from jitscope.report.data import ReportData
from jitscope.report.hiding.source import MaskedSource
from jitscope.report.hiding.texts import Role
from jitscope.report.source import Location

WORD = re.compile(r"[^\W_]+")

_CODE_IN_PROSE = re.compile(r"`[^`]*`?|(?<!\w)['\"].*")


class Vocabulary:
    def __init__(self, report: ReportData, texts: Mapping[Role, Collection[Any]]) -> None:
        self.source = MaskedSource(texts["source"])
        graphs = (graph for each in report.all_reports() for graph in each.all_graphs())
        nodes = (node for graph in graphs for node in graph.nodes)
        operators = {node.target for node in nodes if node.op in ("call_function", "call_method")}
        functions = {each.function for each in texts["source"] if isinstance(each, Location)}
        self.names = {*self.source.names, *texts["name"], *operators, *functions}
        """Of variables, functions, classes, operators and the like."""
        self._words = set(WORD.findall(" ".join(self.names).lower()))
        advice = _CODE_IN_PROSE.sub("", "\n".join(texts["advice"]))
        self._prose = set(WORD.findall(advice.lower()))

    def has_word(self, word: str) -> bool:
        return word.lower() in self._words

    def has_phrase(self, text: str) -> bool:
        """Whether it is a name, or a few words that our own sentences may well have too."""
        words = WORD.findall(text.lower())
        known = all(word in self._words or word in self._prose for word in words)
        return text in self.names or (known and 0 < len(words) <= 3)
