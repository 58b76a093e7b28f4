"""What it means to keep a property.

A threshold is kept while it is true. A value is kept while it is within the tolerance of the
original's, on either side: an absolute one for a probability, and a relative one for a reward.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from secateur.checking.answers import within
from secateur.checking.results import Answer, CheckResult
from secateur.prism.expressions import Constant, Expression, Operation, Type
from secateur.prism.formulas import Probability, Property, Reward

_PRECISION = 2e-7  # Of the difference between two values that were each solved to 1e-7.


class Requirement(NamedTuple):
    """A property, and the `original` answer that another one is held to."""

    property: Property
    original: Answer
    tolerance: float

    def kept(self, answer: Answer) -> bool:
        if isinstance(answer.value, bool):
            return answer.value
        ends = zip(self.original.numbers(), answer.numbers(), strict=True)
        return all(old == new or abs(new - old) <= self._allowed(old) for old, new in ends)

    def room(self) -> tuple[float, float]:
        """How far the number behind the property may fall, and how far it may rise."""
        formula, number = self.property.formula, self.original.numbers()[0]
        if not (self.property.quantity and isinstance(formula, Operation)):
            return self._allowed(number), self._allowed(number)
        (bound,) = (float(each.value) for each in formula.arguments if isinstance(each, Constant))
        from_above = formula.arguments[0] is self.property.quantity
        return (math.inf, bound - number) if from_above else (number - bound, math.inf)

    def _allowed(self, number: float) -> float:
        if math.isinf(number):
            return 0
        if _is_reward(self.property.formula):
            return abs(number) * max(self.tolerance, _PRECISION)
        return max(self.tolerance, 0 if number == 1 else abs(number) * _PRECISION)


def requirements(
    properties: Sequence[Property], original: CheckResult, tolerance: float
) -> list[Requirement]:
    pairs = zip(properties, original.results, strict=True)
    return [Requirement(property, answer, tolerance) for property, answer in pairs]


def keeps(required: Sequence[Requirement], result: CheckResult) -> bool:
    return all(each.kept(answer) for each, answer in zip(required, result.results, strict=True))


def _is_reward(formula: Expression) -> bool:
    def counts(part: Expression) -> bool:
        return not (part.local or part.type is Type.BOOL or isinstance(part, Probability))

    return any(isinstance(each, Reward) for each in within(formula, counts))
