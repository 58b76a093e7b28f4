"""Values over a fixed number of steps, by multiplying with the matrix that many times.

Every term of a probability is positive, so its rounding error is relative, however small it is.
"""

from typing import Any

import numpy as np

from secateur import limits, threads
from secateur.arrays import Array, Bools, Ints
from secateur.checking.estimates import EPSILON, SMALLEST, Estimate
from secateur.checking.matrix import Matrix, row_product
from secateur.kernels import interpreted, kernel
from secateur.prism.arithmetic import Number
from secateur.prism.formulas import Direction
from secateur.progress import progress

_WORTH_A_THREAD = 150_000  # Entries.
_NEARLY_ONE = 1 - 1e-9
_BELOW_ONE = 1 - EPSILON / 2


def probability_after(
    matrix: Matrix, last: Estimate, moving: Bools, fixed: Bools, steps: int, direction: Direction
) -> Estimate:
    """The expectation of `last` after some steps. A path that meets a state that is not `moving`
    before then counts as `fixed` there."""

    def run(values: Array) -> Array:
        nothing = np.zeros(matrix.rows, values.dtype)
        ends = fixed.astype(int).astype(values.dtype)
        return _iterate(
            matrix, values, moving, ends, nothing, 1, steps, direction, not matrix.exact
        )

    value = run(last.value)
    if matrix.exact:
        return Estimate.exactly(value)
    low, high = (value, value) if last.low is last.high else (run(last.low), run(last.high))
    error = relative_error(matrix, steps)
    bounds = Estimate(value, low * (1 - error), high * (1 + error))
    return bounds.as_probability(high == 0, low == 1)


def reward_over(
    matrix: Matrix, last: Array, earned: Array, discount: Number, steps: int, direction: Direction
) -> Estimate:
    """The discounted sum of what each row has `earned` for some steps, and of `last` after them."""
    moving = np.ones(matrix.states, bool)
    value = _iterate(matrix, last, moving, last, earned, discount, steps, direction, False)
    if matrix.exact:
        return Estimate.exactly(value)
    size = np.abs(value)
    if min(last.min(), earned.min()) < 0 < max(last.max(), earned.max()):
        last, earned = np.abs(last), np.abs(earned)
        size = _iterate(matrix, last, moving, last, earned, discount, steps, "max", False)
    return Estimate.around(value, size * relative_error(matrix, steps + 1))


def relative_error(matrix: Matrix, steps: int) -> float:
    # Some more than the longest row, for the rounding in the probabilities themselves.
    return steps * (int(np.diff(matrix.row_start).max()) + 16) * EPSILON


def require_feasible(matrix: Matrix, steps: int) -> None:
    """Fractions grow longer with every step."""
    if matrix.exact:
        cause = "rounding leaves this property open, and its {} steps would need fractions"
        limits.EXACT_STEPS.require(steps, cause, advice="Or leave the step bound out.")


def _iterate(
    matrix: Matrix,
    last: Array,
    moving: Bools,
    fixed: Array,
    earned: Array,
    discount: Number,
    steps: int,
    direction: Direction,
    probability: bool,
) -> Array:
    require_feasible(matrix, steps)
    step = interpreted(_step) if matrix.exact else _step
    factor = discount if matrix.exact else float(discount)
    rows = np.flatnonzero(moving).astype(np.uint32)
    setting = (earned, factor, direction == "max", probability)
    values, spare = last.copy(), fixed.copy()
    parts = threads.shares(len(rows), 1 + _WORTH_A_THREAD * matrix.states // len(matrix.targets))

    def advance(part: slice) -> bool:
        return step(*matrix, rows[part], *setting, values, spare)

    with progress("solving", "steps", steps) as bar:
        for done in range(steps):
            changed = any(threads.each(advance, parts))
            values, spare = spare, values if done else fixed.copy()
            bar.update()
            if done and not changed:
                break
    return values


@kernel
def _step(
    first_row: Ints,
    row_start: Ints,
    targets: Ints,
    probabilities: Array,
    moving: Ints,
    earned: Array,
    discount: Any,
    maximise: bool,
    probability: bool,
    values: Array,
    next_values: Array,
) -> bool:
    """One step back in time for the `moving` states. Say whether any of them changed.

    A `probability` is 1 only if all its successors are, and 0 only if all are.
    """
    changed, choices = False, len(row_start) > len(first_row)
    for state in moving:
        best = values[state]
        first = np.uint64(first_row[state] if choices else state)
        last = np.uint64(first_row[state + 1] if choices else state + 1)
        for row in range(first, last):
            total = row_product(row_start, targets, probabilities, row, values)
            if not probability:
                total = earned[row] + discount * total
            elif total > _NEARLY_ONE:
                entry, end = np.uint64(row_start[row]), np.uint64(row_start[row + np.uint64(1)])
                while entry < end and values[targets[entry]] == 1:
                    entry += np.uint64(1)
                total = 1.0 if entry == end else min(total, _BELOW_ONE)
            elif 0 < total < SMALLEST:
                total = SMALLEST
            if row == first or (total > best) == maximise:
                best = total
        changed |= best != values[state]
        next_values[state] = best
    return changed
