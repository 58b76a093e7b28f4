"""Numbers with bounds, and arithmetic and comparisons that respect the bounds.

Nothing is guessed. A comparison that the bounds leave open raises `TooCoarseError`, and the whole
property is then worked out again more finely. Fractions, in arrays of objects, have no error.
"""

from typing import NamedTuple

import numpy as np

from secateur.arrays import Array, Bools
from secateur.prism.arithmetic import Op, calculate_exactly, compare

RELATIVE_ERROR = 1e-6
EPSILON = float(np.finfo(float).eps)
SMALLEST = 1e-280
"""A probability that is not 0 is reported as at least this."""

_BELOW_ONE = float(np.nextafter(1, 0))
_VECTORISED = {Op.ADD: np.add, Op.SUBTRACT: np.subtract, Op.MULTIPLY: np.multiply}


class TooCoarseError(Exception):
    """The bounds at this precision do not settle the question."""


class Estimate(NamedTuple):
    value: Array
    low: Array
    high: Array

    @classmethod
    def exactly(cls, value: Array) -> "Estimate":
        return cls(value, value, value)

    @classmethod
    def around(cls, value: Array, error: Array) -> "Estimate":
        """An infinite value has no error."""
        error = np.where(np.isfinite(value), error, 0)
        return cls(value, value - error, value + error)

    def at(self, positions: Array) -> "Estimate":
        return Estimate._make(part[positions] for part in self)

    def negated(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low)

    def replaced(self, where: Bools, value: float) -> "Estimate":
        return Estimate._make(np.where(where, value, part) for part in self)

    def as_probability(self, zero: Bools, one: Bools) -> "Estimate":
        """Exactly 0 and 1 where the graph says so, and strictly between them elsewhere."""
        value = np.clip(self.value, SMALLEST, _BELOW_ONE)
        low = np.where(self.low > SMALLEST, np.minimum(self.low, value), np.nextafter(0, 1))
        high = np.clip(self.high, value, _BELOW_ONE)
        return Estimate(value, low, high).replaced(zero, 0).replaced(one, 1)

    def require_precise(self) -> None:
        inexact = self.at(self.low != self.high)
        error = np.maximum(inexact.high - inexact.value, inexact.value - inexact.low)
        if not np.all(error <= RELATIVE_ERROR * np.abs(inexact.value) + 10 * SMALLEST):
            raise TooCoarseError


def calculate(op: Op, a: Estimate, b: Estimate) -> Estimate:
    """Apply an arithmetic operator. The extremes of each lie at the corners of the bounds."""
    exact = a.value.dtype == object
    apply = np.frompyfunc(lambda x, y: calculate_exactly(op, x, y), 2, 1)
    if exact:
        with np.errstate(all="ignore"):
            return Estimate.exactly(apply(a.value, b.value))
    with np.errstate(all="ignore"):
        pairs = [(a.value, b.value)] + [(x, y) for x in a[1:] for y in b[1:]]
        results = np.array([_VECTORISED.get(op, apply)(x, y) for x, y in pairs], float)
    low, high = results.min(axis=0), results.max(axis=0)
    inexact = (a.low != a.high) | (b.low != b.high)
    pole = b if op is Op.DIVIDE else a if op is Op.POWER else None
    if pole is not None and np.any((pole.low < 0) & (pole.high > 0)):
        raise TooCoarseError
    if op >= Op.INTEGER_POWER:
        if np.any(inexact & (low != high)):
            raise TooCoarseError
        return Estimate.exactly(results[0])
    # Only a whole number that came from exact operands is certain not to have been rounded.
    whole = [part == np.rint(part) for part in (results[0], a.value, b.value)]
    rounded = np.where(np.isfinite(results[0]) & (inexact | ~np.all(whole, axis=0)), EPSILON, 0)
    with np.errstate(invalid="ignore"):
        slack = np.nan_to_num(rounded * np.maximum(np.abs(low), np.abs(high)))
    return Estimate(results[0], low - slack, high + slack)


@np.errstate(invalid="ignore")
def decide(op: Op, a: Estimate, b: Estimate) -> Bools:
    """Apply a comparison that the bounds settle."""
    if op is Op.EQUAL:
        open_ = (a.low <= b.high) & (b.low <= a.high) & ((a.low != a.high) | (b.low != b.high))
    else:
        open_ = compare(op, a.high, b.low) != compare(op, a.low, b.high)
    if open_.any():
        raise TooCoarseError
    return np.asarray(compare(op, a.value, b.value), bool)
