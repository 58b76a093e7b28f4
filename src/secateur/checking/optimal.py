"""The fast path for unbounded until where choices remain: value iteration between proven bounds.

The values are the least fixed point of a step. Steps from 0, rounded down, stay below them. A
vector that no step would raise lies above them, and one is found by raising the lower bounds a
little too far each time. A step adds up differences from the state's own value, so among equal
neighbours it has no rounding. That lets it settle where a policy could wait almost for ever.
"""

from typing import Any

import numpy as np

from secateur.arrays import Bools, Floats, Ints
from secateur.checking.estimates import EPSILON, SMALLEST, Estimate
from secateur.checking.graphs import components
from secateur.checking.matrix import Matrix
from secateur.kernels import inner, kernel
from secateur.progress import progress

_SWEEPS = 1000  # Of one component. Storm is faster on one that takes more.
_STAYS = (1e3, 1e5, 1e7)  # Guesses at the steps over which a small error adds up.
_UPDATES_PER_CALL = 1 << 20


def absorption(
    matrix: Matrix, zero: Bools, one: Bools, maximise: bool, precision: float
) -> Estimate | None:
    """The best or worst probability of reaching `one`. None if the precision is not proven."""
    order, starts = components(matrix, ~(zero | one))
    low = one.astype(float)
    with progress("solving", "updates") as bar:

        def settle(values: Floats, tolerance: float, excess: float, ceiling: Floats) -> bool:
            done = sweeps = 0
            setting = (maximise, tolerance, excess, values)
            while done < len(starts) - 1:
                done, sweeps, updates = _settle(*matrix, order, starts, done, sweeps, *setting)
                bar.update(updates)
                if sweeps == _SWEEPS or (values > ceiling).any():
                    return False
            return True

        for stay in _STAYS:
            excess = max(precision / stay, 2 * EPSILON)
            if not settle(low, excess, 0, np.ones(1)):
                break
            high = np.where(zero, 0, np.maximum(low, SMALLEST))
            if settle(high, 0, excess, high * (1 + precision)):
                return Estimate(low, low, high)
    return None


@kernel
def _settle(
    first_row: Ints,
    row_start: Ints,
    targets: Ints,
    probabilities: Floats,
    order: Ints,
    starts: Ints,
    done: int,
    sweeps: int,
    maximise: bool,
    tolerance: float,
    excess: float,
    values: Floats,
) -> tuple[int, int, int]:
    """Sweep each component from `done` on, until none of its values rises by more than a share of
    itself. Give the component that is reached, its sweeps so far, and the number of updates."""
    updates = 0
    while done < len(starts) - 1 and sweeps < _SWEEPS and updates < _UPDATES_PER_CALL:
        states, settled = order[starts[done] : starts[done + 1]], True
        for state in states:
            best = 0.0 if maximise else 1.0
            for row in range(np.uint64(first_row[state]), np.uint64(first_row[state + 1])):
                stepped = _step(row_start, targets, probabilities, row, state, excess, values)
                best = max(best, stepped) if maximise else min(best, stepped)
            if best > values[state]:
                settled &= best <= values[state] * (1 + tolerance)
                values[state] = best
        updates += len(states)
        done, sweeps = (done + 1, 0) if settled else (done, sweeps + 1)
    return done, sweeps, updates


@inner
def _step(
    row_start: Ints,
    targets: Ints,
    probabilities: Floats,
    row: Any,
    state: Any,
    excess: float,
    values: Floats,
) -> float:
    """What a row raises its state to, with its self-loop divided out.

    With an `excess`, that is rounded up and goes that share further, though never past the highest
    successor. With none it is rounded down.
    """
    first, end = np.uint64(row_start[row]), np.uint64(row_start[row + np.uint64(1)])
    own: float = values[state]
    gain = spread = leaving = highest = 0.0
    for entry in range(first, end):
        value, chance = values[targets[entry]], probabilities[entry]
        gain += chance * (value - own)
        spread += chance * abs(value - own)
        leaving += chance if targets[entry] != state else 0.0
        highest = value if value > highest else highest
    rounding = spread * (np.int64(end - first) + 16) * EPSILON
    gain += rounding if excess else -rounding
    if gain <= 0:
        return own
    return min((own + gain / leaving) * (1 + (excess or -2 * EPSILON)), highest)
