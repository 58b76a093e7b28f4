"""Holds text within the limits while formulas are substituted and modules are copied.

Each operator is a level of nesting, and so is each use of a formula, a constant or a label.
Substituted parts are shared, so a size is known long before anything that large is built.
"""

from collections.abc import Iterable

from secateur import limits
from secateur.errors import Span
from secateur.prism.expressions import Expression


class Depth:
    """The `level` of the term that is being resolved, and the `deepest` one so far."""

    def __init__(self) -> None:
        self.level = self.deepest = 0

    def reach(self, level: int, span: Span) -> None:
        if level > self.deepest:
            require_depth(level, span)
            self.deepest = level


class Copies:
    """Counts the terms that are read again for renamed modules."""

    def __init__(self) -> None:
        self._terms = 0

    def add(self, terms: int, module: Span) -> None:
        self._terms += terms
        limits.RENAMING_SIZE.require(self._terms, "renaming has copied {} terms by here", module)


def require_depth(level: int, span: Span) -> None:
    limits.NESTING.require(level, "this is nested {} levels deep", span)


def require_total(expressions: Iterable[Expression], whole: str) -> None:
    """Refuse expressions that are too large together, and point at the largest."""
    if counted := list(expressions):
        cause = f"with its formulas {whole} has {{}} operations, and this is the largest part"
        largest = max(counted, key=lambda each: each.size)
        limits.MODEL_SIZE.require(sum(each.size for each in counted), cause, largest.span)
