"""The one module that talks to Storm.

Storm gets a matrix, sets of states, a reward vector and a formula over those; never the model's
text. A matrix of fractions is solved exactly.
"""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import stormpy as sp

from secateur.arrays import Array, Bools, Ints
from secateur.checking.estimates import EPSILON, Estimate, TooCoarseError
from secateur.checking.matrix import Matrix
from secateur.errors import UnsupportedError
from secateur.prism.program import Variable
from secateur.workers.apart import apart

_CHUNK = 30_000  # One call for a whole matrix is five times slower.
# Past this many iterations for each state, rational arithmetic is the quicker way.
_ITERATIONS_PER_STATE, _FEWEST_ITERATIONS = 1000, 20_000

_QUICK_ENTRIES, _QUICK_FORMULA = 1000, 100  # Below these, forking costs more than solving.

Answer = TypeVar("Answer")
Labels = Mapping[str, Bools]

_TURN = threading.RLock()
# A fork must not copy what another thread has half done.
os.register_at_fork(
    before=_TURN.acquire, after_in_parent=_TURN.release, after_in_child=_TURN.release
)


@contextmanager
def _in_turn() -> Iterator[None]:
    """Storm lets go of Python's lock, yet has global tables: two threads in LTL hang or crash."""
    with _TURN:
        yield


class Storm:
    """One matrix in Storm's hands."""

    @_in_turn()
    def __init__(self, matrix: Matrix) -> None:
        # Storm logs to standard output, where it would corrupt JSON. Its errors are raised too.
        sp.developer.set_log_level(sp.developer.LogLevel.OFF)
        self._matrix = matrix
        self._number = sp.Rational if matrix.exact else float
        self._transitions = self._build(matrix.sorted())

    def solve(
        self,
        formula: str,
        labels: Labels,
        precision: float,
        rewards: Array | None = None,
        *,
        by_state: bool = False,
        bounds: bool = True,
    ) -> Estimate:
        """The value in every state. Rewards are for each row, or else `by_state`.

        Where Storm gives no `bounds`, its sound methods are left to run until they reach the
        precision. Where it does, they may stop early, and the bounds then show it.
        """
        structures = {}
        if rewards is not None:
            structures["r"] = (rewards, None) if by_state else (None, rewards)
        parts = self._parts(labels, structures)
        return self._stoppably(formula, lambda: self._solve(formula, parts, precision, bounds))

    def _stoppably(self, formula: str, question: Callable[[], Answer]) -> Answer:
        quick = len(self._matrix.targets) <= _QUICK_ENTRIES and len(formula) <= _QUICK_FORMULA
        return question() if quick else apart(question, "Storm")

    def _solve(self, formula: str, parts: Any, precision: float, bounds: bool) -> Estimate:
        result = self._check(formula, parts, precision, bounds)
        if self._matrix.exact:
            values = [_fraction(result.get_value(state)) for state in range(self._matrix.states)]
            return Estimate.exactly(np.array(values, object))
        value = _vector(result.get_value_vector())
        if not bounds:
            return Estimate.around(value, precision * np.abs(value))
        if not (result.has_lower_bounds() and result.has_upper_bounds()):
            raise TooCoarseError
        low = _vector(result.get_lower_bound_vector())
        high = _vector(result.get_upper_bound_vector())
        # Storm's bounds leave rounding out.
        slack = max(precision / 100, 1000 * EPSILON)
        return Estimate(value, low * (1 - slack), high * (1 + slack))

    def holds(self, formula: str, labels: Labels) -> Bools:
        """The states that satisfy a threshold of 0 or 1, which the graph alone decides."""
        parts, truths = self._parts(labels, {}), np.zeros(self._matrix.states, bool)

        def satisfying() -> list[int]:
            return list(self._check(formula, parts, 1e-6, False).get_truth_values_vector())

        truths[self._stoppably(formula, satisfying)] = True
        return truths

    @_in_turn()
    def export(
        self,
        path: Path,
        labels: Labels,
        rewards: Mapping[str, tuple[Array, Array]],
        actions: Labels,
        variables: Sequence[Variable],
        values: Ints,
    ) -> None:
        """Write DRN. Rewards are by state and by row, actions by row, and values by state."""
        parts = self._parts(labels, rewards)
        choices = sp.models.ChoiceLabeling(self._matrix.rows)
        for name, rows in actions.items():
            choices.add_label(name)
            choices.set_choices(name, _bits(rows))
        parts.choice_labeling = choices
        parts.state_valuations = _valuations(variables, values)
        options = sp.io.DirectEncodingExporterOptions()
        options.output_precision = 17
        try:
            sp.io.export_to_drn(self._model(parts), str(path), options=options)
        except (RuntimeError, sp.exceptions.StormError) as error:
            raise OSError(str(error)) from None

    @_in_turn()
    def _check(self, formula: str, parts: Any, precision: float, may_stop: bool) -> Any:
        environment = sp.environments.exact() if self._matrix.exact else sp.environments.sound()
        solvers = (environment.solver().min_max(), environment.solver().native())
        for solver in () if self._matrix.exact else solvers:
            solver.precision = sp.Rational(precision)
            solver.relative_termination_criterion = True
            if may_stop:
                most = _ITERATIONS_PER_STATE * self._matrix.states
                solver.maximal_number_of_iterations = max(most, _FEWEST_ITERATIONS)
        try:
            query = sp.parse_property(formula)
            return sp.model_checking(self._model(parts), query, environment=environment)
        except (RuntimeError, sp.exceptions.StormError) as error:
            raise UnsupportedError(f"Storm cannot answer this property: {error}") from None

    def _model(self, parts: Any) -> Any:
        kind = sp.models.SparseMdp if self._matrix.has_choices else sp.models.SparseDtmc
        return kind[self._number](parts)

    @_in_turn()
    def _parts(
        self, labels: Labels, rewards: Mapping[str, tuple[Array | None, Array | None]]
    ) -> Any:
        labelling = sp.models.StateLabeling(self._matrix.states)
        for name, states in {"init": np.ones(1, bool), **labels}.items():
            labelling.add_label(name)
            labelling.set_states(name, _bits(states, self._matrix.states))
        structures = {
            name: sp.models.SparseRewardModel[self._number](
                *(None if vector is None else self._numbers(vector) for vector in vectors)
            )
            for name, vectors in rewards.items()
        }
        return sp.models.SparseModelComponents[self._number](
            self._transitions, labelling, structures
        )

    def _build(self, matrix: Matrix) -> Any:
        grouped, rows = matrix.has_choices, matrix.entry_rows()
        builder = sp.datastructures.SparseMatrixBuilder[self._number](
            rows=matrix.rows,
            columns=matrix.states,
            entries=len(rows),
            has_custom_row_grouping=grouped,
            row_groups=matrix.states if grouped else 0,
        )
        state_start = matrix.row_start[matrix.first_row]
        cuts = np.searchsorted(state_start, [*range(0, len(rows), _CHUNK), len(rows)])
        for first, end in pairwise(cuts):
            chunk = slice(state_start[first], state_start[end])
            builder.add_next_values(
                rows[chunk].tolist(),
                matrix.targets[chunk].tolist(),
                self._numbers(matrix.probabilities[chunk]),
                matrix.first_row[first:end].tolist() if grouped else [],
            )
        return builder.build()

    def _numbers(self, values: Array) -> list[Any]:
        if self._matrix.exact:
            return [sp.Rational(Fraction(value)) for value in values]
        return list(values.tolist())


def _bits(members: Bools, size: int | None = None) -> Any:
    return sp.datastructures.BitVector(size or len(members), np.flatnonzero(members).tolist())


def _vector(values: Sequence[Any]) -> Array:
    return np.array(values, float)


def _fraction(value: Any) -> Fraction | float:
    text = str(value)
    return np.inf if "inf" in text else Fraction(text)


def _valuations(variables: Sequence[Variable], values: Ints) -> Any:
    manager = sp.expressions.ExpressionManager()
    description = sp.models.ValuationDescriptionBuilder(manager)
    handles = []
    for variable in variables:
        # Booleans go as 0 and 1: Storm would leave out the names of those that are true.
        handles.append(manager.declare_integer_variable(variable.name))
        description.add_integer_variable(handles[-1], variable.low, variable.high)
    valuations = sp.models.Valuations(description.build_class_description(), manager, len(values))
    for handle, column in zip(handles, values.T, strict=True):
        for state, value in enumerate(column.tolist()):
            valuations.write_int64_value(state, handle, value)
    return valuations
