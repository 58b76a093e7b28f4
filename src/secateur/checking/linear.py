"""The fast path for unbounded questions on a chain: solve x = b + A x, and prove the answer.

A is the chain among the unknown states, every one of which is left for good sooner or later, and
the solution is positive. A small residual alone proves nothing. But if it is at most e * x in every
state, and some y >= 0 has y - A y >= x / 2, then the error is at most 2 e y: the residual times the
expected stay, taken relative to x so that tiny values keep their digits.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from secateur import threads
from secateur.arrays import Bools, Floats, Ints
from secateur.checking.estimates import EPSILON, SMALLEST, Estimate
from secateur.checking.graphs import Predecessors, successors_first
from secateur.checking.matrix import Matrix, row_product
from secateur.kernels import kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SWEEPS, _MOST_SWEEPS = 12, 1000
_KRYLOV_STEPS = 500
_KRYLOV_ROUNDS = 3
_TIGHT, _LOOSE, _RIGHT_ORDER = 1e-14, 1e-1, 0.1
# Factorising fills in. It comes first for thin systems, such as walks along a line, and last for
# those that it finishes in seconds. These count its operations, for each entry and in all.
_THIN, _BEARABLE = 100, 3e10
_SPARSE = 4  # Entries for each state.

Method = Callable[[Floats, Floats, float], Floats]
"""From a right-hand side, a guess and a relative tolerance to a better guess."""


def solve(
    chain: Matrix, unknown: Bools, known: Floats, earned: Floats, precision: float
) -> Estimate | None:
    """The value of each state: what it has `earned`, plus the expected value of its successor.

    States that are not `unknown` have the `known` value. None if no method proves the precision.
    """
    value, error = known.copy(), np.zeros(chain.states)
    if unknown.any():
        system = _System(chain, unknown, known, earned, _leaving(chain))
        if (solution := system.solve(precision)) is None:
            return None
        value[system.states], error[system.states] = solution
    return Estimate.around(value, error)


def visits(chain: Matrix, within: Bools, starts: Floats, precision: float) -> Floats | None:
    """How often a run is in each state before it first leaves those `within`, as it surely does."""
    turned, found = chain.transposed(), np.zeros(chain.states)
    if (reached := Predecessors(turned).reaching(within & (starts > 0), within)).any():
        system = _System(turned, reached, found, starts, _leaving(chain))
        if (solution := system.solve(precision)) is None:
            return None
        found[system.states] = solution[0]
    return found


def _leaving(chain: Matrix) -> Floats:
    """The chance to leave each state, by a sum that loses no digits where a self-loop is near 1."""
    chances = np.zeros(chain.states)
    _add_leaving(*chain[1:], chances)
    return chances


class _System:
    def __init__(
        self, chain: Matrix, unknown: Bools, known: Floats, earned: Floats, leaving: Floats
    ) -> None:
        self.states = states = successors_first(chain, unknown)
        position = np.zeros(chain.states, np.uint32)
        position[states] = np.arange(1, len(states) + 1)
        lengths = np.diff(chain.row_start)[states]
        start, room = np.zeros(len(states) + 1, np.int64), lengths.sum()
        columns, weights = np.empty(room, np.uint32), np.empty(room)
        self._constant = earned[states]
        given = (*chain[1:], states, position, known, leaving)
        _restrict(*given, start, columns, weights, self._constant)
        self._entries = (start, columns[: start[-1]], weights[: start[-1]])
        self._rounding = (lengths + 16) * EPSILON

    @np.errstate(all="ignore")
    def solve(self, precision: float) -> tuple[Floats, Floats] | None:
        x = y = np.zeros(len(self.states))
        for method, tolerance in self._methods(precision):
            x = np.fmax(method(self._constant, x, tolerance), SMALLEST)
            image = self._constant + self._times(x)
            residual = np.max(np.abs(image - x) / x + self._rounding)
            if residual <= precision:
                y = np.fmax(method(x, np.fmax(x, y), _LOOSE), 0)
                proven = np.all(y - self._times(y) - self._rounding * y >= x / 2)
                if proven and np.all(2 * residual * y <= precision * x):
                    return x, 2 * residual * y
        return None

    def _methods(self, precision: float) -> Iterator[tuple[Method, float]]:
        yield self._sweep, _TIGHT
        entries = len(self._entries[1])
        if entries < _SPARSE * len(self.states) and self._factorising_work < _THIN * entries:
            yield self._factorise, _TIGHT
        yield self._krylov, max(precision / 100, _TIGHT)
        yield from [(self._krylov, _TIGHT)] * _KRYLOV_ROUNDS
        if self._factorising_work < _BEARABLE:
            yield self._factorise, _TIGHT

    def _times(self, x: Floats) -> Floats:
        product = np.empty(len(x))
        _relax(*self._entries, np.zeros(len(x)), x, product)
        return product

    def _swept(self, constant: Floats, guess: Floats) -> Floats:
        x = guess.copy()
        _relax(*self._entries, constant, x, x)
        return x

    def _sweep(
        self, constant: Floats, guess: Floats, tolerance: float, most: int = _SWEEPS
    ) -> Floats:
        """Gauss-Seidel, which is done after one sweep where there are no cycles."""
        x = guess.copy()
        for _ in range(most):
            if _relax(*self._entries, constant, x, x) <= tolerance:
                break
        return x

    def _krylov(self, constant: Floats, guess: Floats, tolerance: float) -> Floats:
        """BiCGSTAB, preconditioned by a sweep, on a correction relative to the guess, so that
        small values count as much as large ones."""
        from scipy.sparse.linalg import LinearOperator, bicgstab

        if tolerance < _LOOSE:  # Where values span many orders, sweeps find those far sooner.
            guess = self._sweep(constant, guess, _RIGHT_ORDER, _MOST_SWEEPS)
        scale, nothing = np.fmax(guess, SMALLEST), np.zeros(len(guess))
        # A guess that many states have not heard of yet is no scale.
        if np.max((constant + self._times(scale)) / scale) > 2.5:
            scale = np.full(len(guess), scale.max())
        relative = LinearOperator(
            shape=(len(guess), len(guess)),
            matvec=lambda z: z - self._swept(nothing, z * scale) / scale,
            dtype=np.float64,
        )
        residual = (self._swept(constant, guess) - guess) / scale
        size = np.linalg.norm(residual) or 1.0  # BiCGSTAB tests for breakdown in absolute terms.
        goal = tolerance * np.min(np.fmax(constant, guess * (tolerance < _LOOSE)) / scale)
        step, _ = bicgstab(
            relative, residual / size, rtol=max(goal / size, 1e-13), maxiter=_KRYLOV_STEPS
        )
        better: Floats = guess + size * step * scale
        return self._swept(constant, np.fmax(better, 0)) if np.isfinite(better).all() else guess

    def _factorise(self, constant: Floats, guess: Floats, _: float) -> Floats:
        from scipy.sparse.linalg import splu

        try:
            with threads.using(None):
                return splu(self._difference.tocsc()).solve(constant)
        except RuntimeError:  # Singular, to double precision.
            return guess

    @cached_property
    def _factorising_work(self) -> float:
        """An estimate from above: that of elimination within a narrow band."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        place = np.argsort(reverse_cuthill_mckee(self._difference))
        rows, columns = (place[part] for part in self._difference.nonzero())
        widths = np.zeros(len(place))
        np.maximum.at(widths, np.maximum(rows, columns), np.abs(rows - columns).astype(float))
        return float(widths @ widths)

    @cached_property
    def _difference(self) -> "csr_array[np.float64]":
        from scipy.sparse import csr_array, eye_array

        size = len(self.states)
        start, columns, weights = self._entries
        return eye_array(size, format="csr") - csr_array((weights, columns, start), (size, size))


@kernel
def _add_leaving(row_start: Ints, targets: Ints, probabilities: Floats, leaving: Floats) -> None:
    for state in range(len(leaving)):
        total = 0.0
        for entry in range(np.uint64(row_start[state]), np.uint64(row_start[state + 1])):
            total += probabilities[entry] * (targets[entry] != state)
        leaving[state] = total


@kernel
def _restrict(
    row_start: Ints,
    targets: Ints,
    probabilities: Floats,
    states: Ints,
    position: Ints,
    known: Floats,
    leaving: Floats,
    start: Ints,
    columns: Ints,
    weights: Floats,
    constant: Floats,
) -> None:
    """Write A and b. Self-loops are divided out."""
    count = 0
    for row in range(len(states)):
        state = states[row]
        for entry in range(np.uint64(row_start[state]), np.uint64(row_start[state + 1])):
            target = targets[entry]
            if target == state:
                continue
            if position[target]:
                columns[count] = position[target] - 1
                weights[count] = probabilities[entry] / leaving[state]
                count += 1
            else:
                constant[row] += probabilities[entry] * known[target]
        constant[row] /= leaving[state]
        start[row + 1] = count


@kernel
def _relax(
    start: Ints, columns: Ints, weights: Floats, constant: Floats, x: Floats, result: Floats
) -> float:
    """Set result = constant + A x, row by row; the two may be one array. Give the largest
    relative change."""
    change = 0.0
    for row in range(len(x)):
        total = constant[row] + row_product(start, columns, weights, row, x)
        if abs(total - x[row]) > change * total:
            change = abs(total - x[row]) / total
        result[row] = total
    return change
